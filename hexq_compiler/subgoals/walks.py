"""Solves a walk as one small MDP, in which the states that its tables cannot tell apart are one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection
from hexq_compiler.groups import ColumnNumbering, grouped
from hexq_compiler.model.optimum import FlatOptimum, ties
from hexq_compiler.settings import SETTINGS
from hexq_compiler.sub_mdps import DISCOUNT, PSEUDO, REWARD, solve_sub_mdp
from hexq_compiler.subgoals.effects import Navigation, Target, holds, located
from hexq_compiler.subgoals.steps import StepModel, chances_of, mixture
from hexq_compiler.subgoals.subroutines import Walk
from hexq_compiler.subgoals.tables import Item, SiteTable, SubroutineTables, stored_parts


class _Trip(NamedTuple):
    """The walk to one target. By state: its items' values, whether it is over, and whether it may be under way."""

    keys: Ints
    arrived: Bools  # in the states that end the task too
    under_way: Bools


class SolvedWalk:
    """By target, `models` has what it does from each state, and `estimates` the reward and discount in its tables."""

    def __init__(self, walk: Walk, optimum: FlatOptimum, navigation: Navigation, actions: list[StepModel]) -> None:
        self.walk, self.optimum, self.navigation, self.model = walk, optimum, navigation, optimum.model
        self.actions, self.legal = [actions[each] for each in walk.actions], optimum.model.legal[:, walk.actions]
        position = sorted(navigation.position, key=lambda each: self.model.variables[each].declared)
        coordinates = (each for target in walk.targets for each in zip(navigation.position, target, strict=True))
        relative = {variable for variable, (anchor, _) in coordinates if walk.relative and anchor != NONE}
        self.items = [Item("target", each) for each in position if each not in relative and not walk.subgoal]
        self.items += [Item("offset" if each in relative else "value", each) for each in position]
        self.items += [Item("value", each) for each in walk.context]
        self._trips = {target: self._trip(target) for target in walk.targets or [()]}
        self._rows = ColumnNumbering(np.hstack([trip.keys[:, trip.under_way] for trip in self._trips.values()]))
        self.least_values = len(self._rows) * self.legal.sum(axis=1).min() * (1 + (self.model.program.discount < 1))
        self.models: dict[Target, StepModel] = {}
        self.estimates: dict[Target, Floats] = {}

    def solved(self) -> SolvedWalk:
        self._pool()
        self._solve()
        for target, trip in self._trips.items():
            self._follow(() if self.walk.subgoal else target, trip)
        return self

    def _trip(self, target: Target) -> _Trip:
        states, subgoal, position = self.model.transitions.values, self.walk.subgoal, self.navigation.position
        there = dict(zip(position, located(target, states), strict=False))
        keys = [
            states[each] if kind == "value" else there[each] - states[each] * (kind == "offset")
            for kind, each in self.items
        ]
        if subgoal:
            arrived = holds(subgoal.effect, states) if subgoal.effect else np.zeros(states.shape[1], bool)
        else:
            arrived = (located(target, states) == states[position]).all(axis=0)
        under_way = (holds(subgoal.guard if subgoal else {}, states) & ~arrived)[: self.model.size]
        return _Trip(np.array(keys)[:, : self.model.size], arrived, under_way & self.navigation.supplied)

    def _nodes(self, trip: _Trip) -> Ints:
        """Each state's entry in the tables, or NONE."""
        return np.where(trip.arrived[: self.model.size], NONE, self._rows.find(trip.keys))

    def _pool(self) -> None:
        """Averages what each action earns and leads to over the states that share an entry."""
        count, size, width = len(self._rows), self.model.size, len(self.actions)
        members, earned = np.zeros(count * width), np.zeros((count * width, 3))
        onward = sparse.csr_array((count * width, count))
        for trip in self._trips.values():
            nodes = self._nodes(trip)
            listed = np.flatnonzero(nodes != NONE)
            to_nodes = selection(listed, nodes[listed], (size, count))
            for index, (action, model) in enumerate(zip(self.walk.actions, self.actions, strict=True)):
                states = np.flatnonzero(trip.under_way & self.legal[:, index])
                summing = selection(nodes[states] * width + index, states, (count * width, size))
                arrives = model.onward @ trip.arrived[:size], chances_of(self.optimum, action, trip.arrived)
                members += summing.sum(axis=1)
                earned += summing @ np.column_stack([model.reward, *arrives])
                onward += summing @ model.onward @ to_nodes
        shares = 1 / np.maximum(members, 1)
        self._earned, self._usable = earned * shares[:, None], members > 0
        self._onward = sparse.csr_array(sparse.diags_array(shares) @ onward)

    def _solve(self) -> None:
        """It pays itself for arriving where steps are free, or where it would otherwise sooner end the episode."""
        self.pseudo_reward = self.optimum.pseudo_reward if self._earned[:, PSEUDO].any() else 0.0
        self._parts = self._values(self.pseudo_reward)
        if self.pseudo_reward and self.model.steps_cost:
            plain = self._values(0.0)
            if self._arrival(plain) > self._arrival(self._parts) - SETTINGS.loss:
                self.pseudo_reward, self._parts = 0.0, plain

    def _values(self, pseudo_reward: float) -> Floats:
        """By entry and action, the best policy's reward, discount and pseudo-reward until the walk is over."""
        earned, width = self._earned * [1, 1, pseudo_reward], len(self.actions)
        values = solve_sub_mdp(np.arange(len(earned)) // width, self._onward, earned, self._usable)
        return (earned + self._onward @ values).reshape(-1, width, 3)

    def _arrival(self, parts: Floats) -> float:
        """The mean of the expected discounts, which is low if the walk is slow or seldom arrives."""
        scores = parts[..., REWARD] + parts[..., PSEUDO]
        return float(parts[..., DISCOUNT][ties(scores, self._usable.reshape(scores.shape))].mean())

    def _follow(self, target: Target, trip: _Trip) -> None:
        nodes, arrived = self._nodes(trip), trip.arrived[: self.model.size]
        parts = self._parts[nodes] * (nodes != NONE)[:, None, None]
        chosen = ties(parts[..., REWARD] + parts[..., PSEUDO], self.legal)
        chosen[nodes == NONE, 1:] = False  # a walk that is never taken from there need not be followed closely
        best = parts[np.arange(len(nodes)), chosen.argmax(axis=1)]
        self.models[target] = mixture(self.actions, chosen).until(arrived)
        self.estimates[target] = np.column_stack([best[:, REWARD], best[:, DISCOUNT] + arrived])

    def solution(self) -> SubroutineTables:
        """An action's own reward does not depend on the target, and mostly on nothing."""
        usable, tables, gamma = self._usable.reshape(len(self._rows), -1).T, [], self.model.program.discount
        rewards = [self._earned[site :: len(usable), REWARD][rows] for site, rows in enumerate(usable)]
        varies = any(np.ptp(each) > 1e-9 for each in rewards if len(each))
        kept = [index for index, item in enumerate(self.items) if varies and item.kind != "target"]
        for site, (action, rows, reward) in enumerate(zip(self.walk.actions, usable, rewards, strict=True)):
            keys, rest = self._rows.columns[:, rows], self._parts[rows, site]
            alike = grouped(keys[kept])
            means = alike.mean(reward, np.ones(len(reward)))
            rest[:, REWARD] -= means[alike.numbers]
            parts = stored_parts(rest.T, gamma, self.pseudo_reward, is_root=False, is_call=False)
            tables.append(SiteTable("reward", site, action, keys[kept][:, alike.firsts], means))
            tables += [SiteTable(part, site, action, keys, values) for part, values in parts.items()]
        return SubroutineTables([self.items[index] for index in kept], self.items, self.pseudo_reward, tables)
