"""Brute force for small cases. It shares nothing with the solver but the reader."""

from itertools import product

import numpy as np

from alisp_py.diagnostics import Source
from alisp_py.syntax.data import Cons, Symbol
from alisp_py.syntax.reader import read


def _plain(form):
    if isinstance(form, Cons):
        return _plain(form.car) if isinstance(form.car, Cons) else tuple(map(_plain, form))  # no annotations
    return form.name if isinstance(form, Symbol) else form


def program_optimum(text, world, discount):
    """Value iteration over continuations, for the forms that `programs` makes, in a world that always ends."""
    forms = [_plain(form) for form, _ in read(Source("oracle", text))]
    bodies = {form[1]: form[3] for form in forms if form[0] == "defun"}

    def value(form, k, state):
        return k if form == "k" else state[int(form[0][1:])] if isinstance(form, tuple) else form

    def holds(test, k, state):
        return value(test[1], k, state) == value(test[2], k, state)

    def actions(start, state):
        found, seen, todo = [], set(), [start]
        while todo:
            stack = todo.pop() or ((bodies["root"], None),)
            if stack in seen:
                continue
            seen.add(stack)
            (form, k), rest = stack[0], stack[1:]
            match form:
                case None:
                    todo.append(rest)
                case ("action", action):
                    found.append((action, rest))
                case ("call", name, argument):
                    todo.append(((bodies[name], value(argument, k, state)), *rest))
                case ("progn", *parts):
                    todo.append((*((part, k) for part in parts), *rest))
                case ("choice", _, *options):
                    todo += [((option, k), *rest) for option in options]
                case ("if", test, yes, no):
                    todo.append(((yes if holds(test, k, state) else no, k), *rest))
                case ("loop", "until", test, "do", body):
                    todo.append(rest if holds(test, k, state) else ((body, k), *stack))
        return found

    nodes = [((), state) for state in world.table]
    numbers, rows = {node: at for at, node in enumerate(nodes)}, []
    for at, (stack, state) in enumerate(nodes):
        for action, rest in actions(stack, state):
            outcomes = world.table[state][action]
            onward = [(p, (rest, following)) for p, following, _, end in outcomes if p and not end]
            for _, node in onward:
                if numbers.setdefault(node, len(nodes)) == len(nodes):
                    nodes.append(node)
            rows.append((at, sum(p * reward for p, _, reward, _ in outcomes), onward))
    owners, rewards, matrix = [row[0] for row in rows], [row[1] for row in rows], np.zeros((len(rows), len(nodes)))
    for at, (_, _, onward) in enumerate(rows):
        for p, node in onward:
            matrix[at, numbers[node]] += discount * p
    values = np.zeros(len(nodes))
    for _ in range(150):
        best = np.full(len(nodes), -np.inf)
        np.maximum.at(best, owners, rewards + matrix @ values)
        values = best
    return values[: len(world.table)].mean()


def undiscounted_optimum(world):
    """The best mean return over every flat policy: inf if one gains for ever, -inf if none has a bounded return."""
    states = list(world.table)
    best = -np.inf
    for policy in product(range(len(world.table[states[0]])), repeat=len(states)):
        matrix, rewards = np.zeros((len(states), len(states))), np.zeros(len(states))
        for at, (state, action) in enumerate(zip(states, policy, strict=True)):
            for p, following, reward, end in world.table[state][action]:
                rewards[at] += p * reward
                matrix[at, states.index(following)] += p * (not end)
        limit = np.linalg.matrix_power((matrix + np.eye(len(states))) / 2, 1 << 16)  # lazy, so that it converges
        if (limit @ rewards > 1e-9).any():
            return np.inf
        if not (limit @ np.abs(rewards) > 1e-9).any():
            best = max(best, np.linalg.solve(np.eye(len(states)) - matrix + limit, rewards).mean())
    return best
