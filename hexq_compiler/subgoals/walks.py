"""Solves a walk as one small MDP, in which the states that its tables cannot tell apart are one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.linear_system import LinearSystem
from hexq_compiler.groups import keys_of, positions
from hexq_compiler.model.optimum import FlatOptimum, solve, ties
from hexq_compiler.settings import SETTINGS
from hexq_compiler.subgoals.effects import Navigation, Target, holds, located
from hexq_compiler.subgoals.options import (
    DISCOUNT,
    PSEUDO,
    REWARD,
    Estimate,
    Item,
    OptionModel,
    Solution,
    Table,
    chances_of,
    mixture,
    stored_parts,
)
from hexq_compiler.subgoals.subroutines import Walk


class _Trip(NamedTuple):
    """The walk to one target. By state: its items' values, whether it is over, and whether it may be under way."""

    keys: Ints
    arrived: Bools  # in the states that end the task too
    under_way: Bools


class SolvedWalk:
    """`models` and `estimates` are by target."""

    def __init__(self, walk: Walk, optimum: FlatOptimum, navigation: Navigation, actions: list[OptionModel]) -> None:
        self.walk, self.optimum, self.navigation, self.model = walk, optimum, navigation, optimum.model
        self.actions, self.legal = [actions[each] for each in walk.actions], optimum.model.legal[:, walk.actions]
        position = sorted(navigation.position, key=lambda each: self.model.variables[each].position)
        coordinates = (each for target in walk.targets for each in zip(navigation.position, target, strict=True))
        relative = {variable for variable, (anchor, _) in coordinates if walk.relative and anchor != NONE}
        self.items = [Item("target", each) for each in position if each not in relative and not walk.subgoal]
        self.items += [Item("offset" if each in relative else "value", each) for each in position]
        self.items += [Item("value", each) for each in walk.context]
        self._trips = {target: self._trip(target) for target in walk.targets or [()]}
        every_key = np.hstack([trip.keys[:, trip.under_way] for trip in self._trips.values()])
        self._hashes, firsts = np.unique(keys_of(every_key), return_index=True)
        self._keys = every_key[:, firsts]
        self.least_values = len(firsts) * self.legal.sum(axis=1).min() * (1 + (self.model.program.discount < 1))
        self.models: dict[Target, OptionModel] = {}
        self.estimates: dict[Target, Estimate] = {}

    def solved(self) -> SolvedWalk:
        self._pool(list(self._trips.values()))
        self._solve()
        for target, trip in self._trips.items():
            key = () if self.walk.subgoal else target
            self.models[key], self.estimates[key] = self._follow(trip)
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
        return np.where(trip.arrived[: self.model.size], NONE, positions(self._hashes, keys_of(trip.keys)))

    def _pool(self, trips: list[_Trip]) -> None:
        """Averages what each action earns and leads to over the states that share an entry."""
        count, size, width = len(self._hashes), self.model.size, len(self.actions)
        members, earned = np.zeros(count * width), np.zeros((count * width, 3))
        onward = sparse.csr_array((count * width, count))
        for trip in trips:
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
        self.prize = self.optimum.prize if self._earned[:, PSEUDO].any() else 0.0
        self._parts = self._values(self.prize)
        if self.prize and self.model.steps_cost:
            plain = self._values(0.0)
            if self._arrival(plain) > self._arrival(self._parts) - SETTINGS.loss:
                self.prize, self._parts = 0.0, plain

    def _values(self, prize: float) -> Floats:
        """By entry and action, the best policy's reward, discount and pseudo-reward until the walk is over."""
        earned, width = self._earned * [1, 1, prize], len(self.actions)
        mdp = Mdp.of(np.arange(len(earned)) // width, self._onward, earned[:, REWARD] + earned[:, PSEUDO])
        mdp.usable = mdp.or_else(self._usable, mdp.usable)
        policy = solve(mdp)[1]
        return (earned + self._onward @ LinearSystem(mdp.chain(policy)).solve(earned[policy])).reshape(-1, width, 3)

    def _arrival(self, parts: Floats) -> float:
        """The mean of the expected discounts, which is low if the walk is slow or seldom arrives."""
        scores = parts[..., REWARD] + parts[..., PSEUDO]
        return float(parts[..., DISCOUNT][ties(scores, self._usable.reshape(scores.shape))].mean())

    def _follow(self, trip: _Trip) -> tuple[OptionModel, Estimate]:
        """What the tables' policy really does from each state, and what the tables say that it does."""
        nodes, arrived = self._nodes(trip), trip.arrived[: self.model.size]
        parts = self._parts[nodes] * (nodes != NONE)[:, None, None]
        chosen = ties(parts[..., REWARD] + parts[..., PSEUDO], self.legal)
        chosen[nodes == NONE, 1:] = False  # a walk that is never taken from there need not be followed closely
        best = parts[np.arange(len(nodes)), chosen.argmax(axis=1)]
        return mixture(self.actions, chosen).until(arrived), Estimate(best[:, REWARD], best[:, DISCOUNT] + arrived)

    def solution(self) -> Solution:
        usable = self._usable.reshape(len(self._hashes), -1)
        rewards = self._earned[:, REWARD].reshape(usable.shape)
        varies = any(
            np.ptp(column[rows]) > 1e-9 for column, rows in zip(rewards.T, usable.T, strict=True) if rows.any()
        )
        tables = []
        for site, action in enumerate(self.walk.actions):
            rows = usable[:, site]
            keys, reward = self._keys[:, rows], rewards[rows, site]
            tables.append(Table("reward", site, action, *((keys, reward) if varies else (keys[:0, :1], reward[:1]))))
            rest = self._parts[rows, site] - np.outer(reward, [1, 0, 0])
            parts = stored_parts(self.optimum, rest, is_root=False, prize=self.prize, is_call=False)
            tables += [Table(part, site, action, keys, values) for part, values in parts.items()]
        return Solution(self.items if varies else [], self.items, self.prize, tables)
