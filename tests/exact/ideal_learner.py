"""A second opinion on `check`: the learner's equations, iterated naively. It shares nothing with it but the reader.

It has its own small interpreter. A node is (what is left to run, the waiting callers, the state, whether it must act).
The world must end with a fair chance at every step.
"""

from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from alisp_py.diagnostics import Source
from alisp_py.syntax.data import Cons, Symbol
from alisp_py.syntax.reader import read

PARTS = REWARD, COMPLETION, EXTERNAL = ":reward-depends-on", ":completion-depends-on", ":external-depends-on"
PSEUDO = ":pseudo-reward"  # a number here, which only actions earn
EQUAL, WORSE = 1e-8, 1e-5
ROUNDS = 100


class Form(tuple):
    """Equal only to itself, as two actions that are spelt alike are two sites."""

    __hash__, __eq__ = object.__hash__, object.__eq__


class Option(NamedTuple):
    kind: str  # action, call or exit
    chances: tuple  # of the nodes that follow, discounted
    reward: float = 0.0
    entries: tuple = (None, None, None)  # of each part; None if it is not pooled
    dropped: bool = False
    pseudo: float = 0.0


def _plain(form):
    return Form(map(_plain, form)) if isinstance(form, Cons) else form.name if isinstance(form, Symbol) else form


class Program:
    def __init__(self, text, outcomes, starts, discount):
        forms = [_plain(form) for form, _ in read(Source("oracle", text))]
        self.functions = {form[1]: form[2:] for form in forms if form[0] == "defun"}
        self.outcomes, self.discount, self.options = outcomes, discount, cache(self.options)
        self.first = (((self.functions["root"][1], (), ()),), ())
        self.nodes = [(*self.first, state, True) for state in starts]
        seen = set(self.nodes)
        for node in self.nodes:
            new = dict.fromkeys(to for each in self.options(node) for _, to in each.chances if to not in seen)
            seen.update(new)
            self.nodes += new

    def value(self, form, names, state):
        if isinstance(form, str):
            return dict(names)[form] if form in dict(names) else state[int(form[1:])]
        if not isinstance(form, tuple):
            return form
        if form[0] == "=":
            return self.value(form[1], names, state) == self.value(form[2], names, state)
        return state[int(form[0][1:])]

    def options(self, node):
        """All that the program allows."""
        return list(self.walk(node, None, exits=not node[3]))

    def exits(self, node):
        return [each for each in self.walk(node, None, True) if each.kind == "exit"]

    def walk(self, node, idles, exits, passed=(), dropped=False):
        """Runs through the choices. `idles` says whether a callee that ignores what follows returns at once."""
        start, callers, state, _ = node
        seen, todo = set(passed), [(start, dropped)]
        while todo:
            left, dropped = todo.pop()
            if left in seen:
                continue
            seen.add(left)
            if not left:
                caller = (callers[-1], callers[:-1], state, False) if callers else (*self.first, state, True)
                if exits:
                    yield Option("exit", ((1.0, caller),), dropped=dropped)
                continue
            (form, names, notes), rest = left[0], left[1:]
            drops, branches = dict(notes).get(EXTERNAL, True) is None, []
            match form:
                case None:
                    branches = [[]]
                case ("action", action):
                    outcomes = self.outcomes(state, action)
                    after = [
                        (self.discount * p, (rest, callers, to, False)) for p, to, _, end in outcomes if p and not end
                    ]
                    reward = sum(p * reward for p, _, reward, _ in outcomes)
                    entries = self.entries(form, action, left[0], state)
                    yield Option("action", tuple(after), reward, entries, drops, dict(notes).get(PSEUDO, 0.0))
                case ("call", name, *arguments):
                    parameters, body = self.functions[name]
                    values = tuple(self.value(each, names, state) for each in arguments)
                    callee = (
                        ((body, tuple(zip(parameters or (), values, strict=True)), ()),),
                        (*callers, rest),
                        state,
                        True,
                    )
                    returns = self.exits(callee)
                    acts, passes = bool(self.options(callee)), bool(returns)
                    if acts and passes and returns[0].dropped and idles:
                        # The callee decides, unless returning at once leads to nothing new.
                        onward, passes = (rest, callers, state, False), False
                        if any(self.walk(onward, None, True, seen)) and idles(callee):
                            yield from self.walk(onward, idles, exits, seen, drops)
                            continue
                    if acts:
                        entries = None, *self.entries(form, values, left[0], state)[1:]
                        yield Option("call", ((1.0, callee),), 0.0, entries, drops)
                    branches, dropped = [[]] * passes, drops
                case ("progn", *parts):
                    branches = [parts]
                case ("choice", _, *options):
                    branches, dropped = [[option] for option in options], drops
                case ("if", test, yes, no):
                    branches = [[yes if self.value(test, names, state) else no]]
                case ("loop", "until", ("and", test, ("choice", _, "t", None)), "do", body):
                    there = self.value(test, names, state)
                    branches, dropped = [[]] * there + [[body, form]], drops if there else dropped
                case ("loop", "until", test, "do", body):
                    branches = [[] if self.value(test, names, state) else [body, form]]
                case (Form() as inner, *pairs):
                    lists = {
                        part: items[1] if isinstance(items, Form) else items
                        for part, items in zip(pairs[::2], pairs[1::2], strict=True)
                    }
                    notes, branches = tuple((dict(notes) | lists).items()), [[inner]]
                case _:
                    raise ValueError(form)
            todo += [((*((each, names, notes) for each in forms), *rest), dropped) for forms in reversed(branches)]

    def entries(self, site, arguments, frame, state):
        _, names, notes = frame
        lists = dict(notes)
        return tuple(
            (part, site, arguments, *(self.value(item, names, state) for item in lists[part] or ()))
            if part in lists
            else None
            for part in PARTS
        )


class QParts(NamedTuple):
    """What a level has from some point on. `arrival` is the expected discount until that level next runs."""

    inside: float = 0.0
    external: float = 0.0
    discount: float = 0.0
    pseudo: float = 0.0
    arrival: float = 1.0

    @property
    def total(self):
        return self.inside + self.external

    @property
    def rank(self):
        return self.total + self.pseudo


class Learner:
    """From the `exact` values on, each pooled entry backs up from the one member that `seed` draws.

    With no `exact`, nothing is pooled, dropped or paid as a pseudo-reward. `scatter` adds noise to the first values.
    `choices` has the options that look best once it has settled, or at any late round if it does not.
    """

    def __init__(self, program, exact=None, seed=0, scatter=0):
        self.program, self.exact, chance = program, exact, Random(seed)
        self.members = {}
        for node in program.nodes:
            for option in program.options(node):
                for entry in filter(None, option.entries):
                    self.members.setdefault(entry, []).append((len(node[1]), option))
        self.settled = {entry: chance.choice(members) for entry, members in self.members.items()}
        self.old = {  # for each level of a node's stack
            node: [each._replace(external=each.external + scatter * chance.uniform(-1, 1)) for each in exact.old[node]]
            if exact
            else [QParts()] * (len(node[1]) + 1)
            for node in program.nodes
        }
        self.choices = set()
        for round_ in range(ROUNDS):
            self.offers, self.new = {}, {}
            change = max(np.abs(np.subtract(self.values(node), self.old[node])).max() for node in program.nodes)
            if (has_settled := change < EQUAL / 100) or round_ > ROUNDS * 0.75:
                self.choices |= {(node, option) for node in self.visited() for option, _ in self.best(node)}
            self.old = self.new
            if has_settled:
                break

    def following(self, level, option):
        """What a level has next. Only an action looks to the last round."""
        values = self.old.__getitem__ if option.kind == "action" else self.values
        nexts = [(chance, values(to)[level]) for chance, to in option.chances]
        return QParts(*(sum(chance * worth[at] for chance, worth in nexts) for at in range(5)))

    def stored(self, level, option):
        """What a member teaches its entries. Under a discount, a call's are as of its return."""
        after = self.following(level, option)
        divisor = after.arrival if option.kind == "call" and self.program.discount < 1 else 1
        after = after._replace(pseudo=after.pseudo + option.pseudo * bool(self.exact))
        return QParts(*(each / divisor for each in after))

    def worth(self, depth, option):
        dropped = self.exact and option.dropped
        if option.kind == "exit":
            return QParts(0.0, 0.0 if dropped else self.following(-1, option).total, 1.0)
        members = [self.settled[entry] if entry and self.exact else (depth, option) for entry in option.entries]
        reward, factor = members[0][1].reward, 1
        if option.kind == "call":
            callee = self.following(-1, option)
            reward, factor = callee.inside, callee.discount if self.program.discount < 1 else 1
        after, external = self.stored(*members[1]), 0.0 if dropped else self.stored(*members[2]).external
        return QParts(reward + factor * after.inside, factor * external, factor * after.discount, factor * after.pseudo)

    def offered(self, node):
        """Each option that the learner considers, with its worth."""
        if node not in self.offers:
            gated = self.exact and list(self.program.walk(node, self.idles, not node[3]))
            self.offers[node] = [(each, self.worth(len(node[1]), each)) for each in gated or self.program.options(node)]
        return self.offers[node]

    def idles(self, opening):
        considered = list(self.program.walk(opening, self.idles, True))
        ranks = [self.worth(len(opening[1]), each).rank for each in considered if each.kind != "exit"]
        return len(ranks) < len(considered) and max(ranks, default=-1) < 0

    def visited(self):
        """All nodes but the openings of callees that could return at once, and that it never calls to act."""
        found = [node for node in self.program.nodes if not (node[3] and node[1] and self.program.exits(node))]
        for node in found:
            found += {each.chances[0][1] for each, _ in self.offered(node) if each.kind == "call"} - set(found)
        return found

    def best(self, node):
        top = max(worth.rank for _, worth in self.offered(node))
        return [(option, worth) for option, worth in self.offered(node) if worth.rank >= top - EQUAL]

    def values(self, node):
        if node not in self.new:
            option, worth = self.best(node)[0]
            self.new[node] = [*(self.following(level, option) for level in range(len(node[1]))), worth]
        return self.new[node]

    def has_unequal_members(self):
        """Whether the members of a reward or completion entry differ, under its own policy."""
        for (part, *_), members in self.members.items():
            stored = [self.stored(*member) for member in members]
            has_discount = self.program.discount < 1 and members[0][0] > 0
            values = {
                REWARD: [option.reward for _, option in members],
                COMPLETION: [(each.inside, each.discount * has_discount, each.pseudo) for each in stored],
                EXTERNAL: [0],
            }
            if np.ptp(values[part], axis=0).max() > WORSE:
                return True
        return False

    def goes_wrong(self):
        exact = self.exact
        losses = (exact.old[node][-1].total - exact.worth(len(node[1]), option).total for node, option in self.choices)
        return max(losses) > WORSE or self.has_unequal_members()


def agrees(verdict, program):
    """Whether no mixture tried goes wrong from any start where the verdict is `safe`, and one does if `unsafe`."""
    exact = Learner(program)
    if verdict == "unsafe" and exact.has_unequal_members():
        return True
    pooled = any(part == EXTERNAL and not members[0][1].dropped for (part, *_), members in exact.members.items())
    mixtures = {"safe": 3, "unsafe": 300}[verdict] if pooled else 1
    learners = (Learner(program, exact, seed, scatter=10 * (verdict == "safe")) for seed in range(mixtures))
    return any(each.goes_wrong() for each in learners) == (verdict == "unsafe")
