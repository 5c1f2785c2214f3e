"""Solves a program of subgoals on the model, and pools its values into the smallest tables that hold them.

It takes three passes. From the bottom up, each subroutine is solved over whole states. From the top down, the states
in which each site can be reached are marked. From the bottom up again, the values in those states are pooled, and
the policy that the tables then give is evaluated. So the value is that of the very program that is written.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.mdp.arrays import Bools, Floats, Ints, ratio
from alisp_py.mdp.graph import reachable
from hexq_compiler.groups import ColumnNumbering, Groups, grouped
from hexq_compiler.model.optimum import FlatOptimum, ties
from hexq_compiler.settings import SETTINGS
from hexq_compiler.sub_mdps import PSEUDO, REWARD, solve_sub_mdp
from hexq_compiler.subgoals.effects import Navigation, holds, located
from hexq_compiler.subgoals.steps import NEGLIGIBLE, StepModel, TooLarge, action_models, chances_of, mixture
from hexq_compiler.subgoals.subroutines import Call, Step, Subroutine, Walk, with_callees
from hexq_compiler.subgoals.tables import Item, SiteTable, SubroutineTables, stored_parts
from hexq_compiler.subgoals.walks import SolvedWalk


class _Site(NamedTuple):
    """The states where a step is taken, and in each what its tables should hold. `weights` says how much it matters."""

    states: Ints
    arguments: Ints
    values: Floats
    weights: Floats


class Solver:
    """Solves programs for one model. They may share walks."""

    def __init__(self, optimum: FlatOptimum, navigation: Navigation) -> None:
        self.optimum, self.navigation, self.model = optimum, navigation, optimum.model
        self.is_discounted = self.model.program.discount < 1
        self.actions = action_models(optimum)
        self.walks: dict[Walk, SolvedWalk] = {}
        self.solved: dict[Subroutine, _SolvedSubroutine] = {}

    def solve(self, root: Subroutine, most_values: float) -> tuple[float, dict[Subroutine | Walk, SubroutineTables]]:
        """The program's value, and each subroutine's tables."""
        everything = with_callees(root)
        walks = [each for each in everything if isinstance(each, Walk)]
        unsolved = {each: SolvedWalk(each, self.optimum, self.navigation, self.actions) for each in walks}
        if sum(each.least_values for each in unsolved.values()) > most_values:
            raise TooLarge
        self.walks |= {walk: each.solved() for walk, each in unsolved.items() if walk not in self.walks}
        self.solved = {each: _SolvedSubroutine(self, each) for each in everything if isinstance(each, Subroutine)}
        for each in reversed(self.solved.values()):
            each.optimise()
        self.solved[root].entered = self.model.may_start
        for each in self.solved.values():
            each.mark_sites()
        solutions: dict[Subroutine | Walk, SubroutineTables] = {
            key: each.pool() for key, each in reversed(self.solved.items())
        }
        value = float(self.model.starts @ self.solved[root].model.reward)
        solutions |= {walk: self.walks[walk].solution() for walk in walks}
        return value, {each: solutions[each] for each in everything}

    def model_of(self, step: Step) -> StepModel:
        if isinstance(step, int):
            return self.actions[step]
        if isinstance(step.callee, Walk):
            return self.walks[step.callee].models[step.target]
        return self.solved[step.callee].model

    def estimate_of(self, call: Call) -> Floats:
        """By state: its reward and its discount, as the tables have them."""
        if isinstance(call.callee, Walk):
            return self.walks[call.callee].estimates[call.target]
        return self.solved[call.callee].estimate

    def arguments_of(self, step: Step) -> Ints:
        """By variable of the position and state."""
        target = step.target if isinstance(step, Call) else ()
        return located(target, self.model.values) if target else np.zeros((0, self.model.size), int)

    def acts(self, step: Step) -> Bools:
        """The states in which it takes time. A walk that is at its target returns at once."""
        there = self.arguments_of(step)
        if not len(there):
            return np.ones(self.model.size, bool)
        return (there != self.model.values[self.navigation.position]).any(axis=0)


class _SolvedSubroutine:
    """One subroutine through the three passes. `entered` has the states in which it may be called."""

    def __init__(self, solver: Solver, subroutine: Subroutine) -> None:
        self.solver, self.subroutine, self.optimum = solver, subroutine, solver.optimum
        model, subgoal = solver.model, subroutine.subgoal
        effect = subgoal.effect if subgoal else None
        self.achieved = holds(effect or {}, model.transitions.values) & bool(effect)
        self.is_once = subgoal is not None and effect is None
        self.returns = self.achieved[: model.size] | self.is_once  # after an alternative
        self.offered = subroutine.offered(model)
        pays_itself = effect and not (subroutine.ordered or model.steps_cost)
        self.pseudo_reward = self.optimum.pseudo_reward if pays_itself else 0.0
        self.entered = np.zeros(model.size, bool)

    def _alternatives(self) -> list[StepModel]:
        models = [[self.solver.model_of(step) for step in each.steps] for each in self.subroutine.alternatives]
        return [first.then(*rest) if rest else first for first, *rest in models]

    def _follow(self, alternatives: list[StepModel], chosen: Bools) -> StepModel:
        step = mixture(alternatives, chosen)
        return step if self.is_once else step.until(self.returns)

    def _backed_up(self, after: Floats) -> Iterator[list[Floats]]:
        """For each alternative and step: from each state, its reward, discount and pseudo-reward until the return."""
        for alternative in self.subroutine.alternatives:
            values, backwards = after, []
            for step in reversed(alternative.steps):
                model = self.solver.model_of(step)
                values = model.onward @ values
                values[:, REWARD] += model.reward
                if self.pseudo_reward and isinstance(step, int):
                    values[:, PSEUDO] += self.pseudo_reward * chances_of(self.optimum, step, self.achieved)
                elif self.pseudo_reward:
                    values[:, PSEUDO] += self.pseudo_reward * (model.onward @ self.returns)
                backwards.append(values)
            yield backwards[::-1]

    def optimise(self) -> None:
        """The first pass."""
        size, alternatives = len(self.returns), self._alternatives()
        at_return = np.outer(self.returns, [0.0, 1.0, 0.0])
        earned = np.stack([steps[0] for steps in self._backed_up(at_return)], axis=1)  # by state, alternative and part
        by_state = np.arange(size * len(alternatives)).reshape(-1, size).T.ravel()
        onward = sparse.vstack([each.onward * ~self.returns for each in alternatives], "csr")[by_state]
        values = solve_sub_mdp(by_state % size, onward, earned.reshape(-1, 3), self.offered.ravel())
        by_alternative = list(self._backed_up(np.where(self.returns[:, None], at_return, values)))
        self.values = [each for steps in by_alternative for each in steps]
        q = np.stack([steps[0] for steps in by_alternative], axis=1)
        if self.subroutine.subgoal:
            self.model = self._follow(alternatives, ties(q[..., REWARD] + q[..., PSEUDO], self.offered))

    def mark_sites(self) -> None:
        """The second pass."""
        graph = sparse.csr_array(mixture(self._alternatives(), self.offered).onward * ~self.returns)
        graph.eliminate_zeros()
        choosing, self.reached = reachable(graph, self.entered), list[Bools]()
        for alternative, offered in zip(self.subroutine.alternatives, self.offered.T, strict=True):
            states = choosing & offered
            for step in alternative.steps:
                self.reached.append(states & self.solver.acts(step))
                if isinstance(step, Call) and isinstance(step.callee, Subroutine):
                    self.solver.solved[step.callee].entered |= states
                states = states @ self.solver.model_of(step).onward > 0

    def pool(self) -> SubroutineTables:
        """The third pass."""
        steps = list(enumerate(self.subroutine.steps))
        actions = [(site, step) for site, step in steps if isinstance(step, int)]
        rewards = {site: self._site(site, each, self.solver.actions[each].reward[:, None]) for site, each in actions}
        rests = [self._completion_site(site, step) for site, step in steps]
        reward_items, items = self._items(list(rewards.values())), self._items(rests)
        tables, estimates, gamma = [], [], self.solver.model.program.discount
        for site, step in steps:
            arguments, keys, pooled, estimate = self._pooled(step, self._undivided(rests[site]), items)
            is_root, is_call = not self.subroutine.subgoal, isinstance(step, Call)
            parts = stored_parts(pooled.T, gamma, self.pseudo_reward, is_root=is_root, is_call=is_call)
            tables += [SiteTable(part, site, arguments, keys, values) for part, values in parts.items()]
            if isinstance(step, int):
                _, keys, pooled, reward = self._pooled(step, rewards[site], reward_items)
                tables.append(SiteTable("reward", site, step, keys, pooled[:, 0]))
                estimate[:, REWARD] += reward[:, 0]
            else:
                inside, discount = self.solver.estimate_of(step).T
                estimate *= discount[:, None] if self.solver.is_discounted else 1
                estimate[:, REWARD] += inside
            estimates.append(estimate)
        self._follow_tables(estimates)
        listed = [[Item("value", variable) for variable in each] for each in (reward_items, items)]
        return SubroutineTables(listed[0], listed[1], self.pseudo_reward, tables)

    def _follow_tables(self, estimates: list[Floats]) -> None:
        """Follows the policy that these values of each site give, as the runtime will."""
        by_alternative, site = [], 0
        for _, steps in self.subroutine.alternatives:
            acts = self.solver.acts(steps[0])[:, None]
            by_alternative.append(np.where(acts, estimates[site], estimates[site + len(steps) - 1]))
            site += len(steps)
        values = np.stack(by_alternative, axis=1)
        chosen = ties(values[..., REWARD] + values[..., PSEUDO], self.offered)
        self.estimate = values[np.arange(len(values)), chosen.argmax(axis=1), :PSEUDO]
        self.model = self._follow(self._alternatives(), chosen)

    def _site(self, site: int, step: Step, values: Floats, weights: Floats | float = 1.0) -> _Site:
        states, weights = np.flatnonzero(self.reached[site]), weights * np.ones(len(values))
        return _Site(states, self.solver.arguments_of(step)[:, states], values[states], weights[states])

    def _completion_site(self, site: int, step: Step) -> _Site:
        """What follows a call is as of its return. At a choice, it also makes up for what the callee's tables miss."""
        model, values = self.solver.model_of(step), self.values[site].copy()
        if isinstance(step, int):
            values[:, REWARD] -= model.reward
            return self._site(site, step, values)
        exact = model.reward, model.onward.sum(axis=1)
        inside, discount = exact if self.subroutine.ordered else self.solver.estimate_of(step).T
        values[:, REWARD] -= inside
        if not self.solver.is_discounted and self.solver.model.steps_cost:
            return self._site(site, step, values)
        weights = discount * (discount > NEGLIGIBLE)
        return self._site(site, step, values * ratio(np.ones(len(values)), weights)[:, None], weights)

    def _undivided(self, site: _Site) -> _Site:
        """Tables with no discount factors hold what follows a call as of its start."""
        if self.solver.is_discounted:
            return site
        return site._replace(values=site.values * site.weights[:, None], weights=np.ones(len(site.weights)))

    def _items(self, sites: list[_Site]) -> list[int]:
        """The fewest variables that tell the values apart. Without a choice, the position and resources are ignored."""
        model, navigation, subgoal = self.solver.model, self.solver.navigation, self.subroutine.subgoal
        ignored = {*navigation.position, *navigation.resources} if self.subroutine.ordered else set()
        items = sorted(set(model.tracked) - ignored, key=lambda each: (each not in navigation.position, each))
        counted = np.flatnonzero([True, bool(subgoal) and self.solver.is_discounted, self.pseudo_reward])
        scales = np.array([self.optimum.scale, 1, self.pseudo_reward])

        def pooled(variables: list[int], site: _Site) -> tuple[Floats, Floats]:
            rows, columns = site.weights > 0, counted[: site.values.shape[1]]
            groups = grouped(np.vstack([site.arguments, model.values[:, site.states][variables]])[:, rows])
            return _means(groups, site.values[rows][:, columns], site.weights[rows])[groups.numbers], scales[columns]

        full = [pooled(items, site) for site in sites]
        for variable in items.copy():
            fewer = [each for each in items if each != variable]
            if all(
                np.allclose(pooled(fewer, site)[0], means, SETTINGS.alike, SETTINGS.alike / 10 * scale)
                for site, (means, scale) in zip(sites, full, strict=True)
            ):
                items = fewer
        return sorted(items, key=lambda each: model.variables[each].declared)

    def _pooled(self, step: Step, site: _Site, items: list[int]) -> tuple[int | Ints, Ints, Floats, Floats]:
        """A site's entries: their arguments, keys and values. Then the values that each state reads, or zeros."""
        arguments = self.solver.arguments_of(step)
        keys = np.vstack([arguments, self.solver.model.values[items]])
        index = ColumnNumbering(keys[:, site.states])
        entries, found = index.columns, index.find(keys)
        groups = Groups(found[site.states])
        pooled = np.zeros((len(index) + 1, site.values.shape[1]))  # the last row is for NONE
        pooled[found[site.states[groups.firsts]]] = _means(groups, site.values, site.weights + NEGLIGIBLE**2)
        passed = step if isinstance(step, int) else entries[: len(arguments)]
        return passed, entries[len(arguments) :], pooled[:-1], pooled[found]


def _means(groups: Groups, values: Floats, weights: Floats) -> Floats:
    return np.column_stack([groups.mean(column, weights) for column in values.T])
