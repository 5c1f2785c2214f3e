"""Whether tables can serve a program, which a short random walk shows."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from math import prod
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.joint.menus import Menus
from alisp_py.joint.network_inputs import MAX_INPUTS
from alisp_py.joint.schemes import EXTERNAL, Scheme
from alisp_py.joint.stepper import Rollout, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.machine import Acting
from alisp_py.syntax.data import Cons, Value

MAX_COMBINATIONS = 1_000_000  # of the integers' values, for a table that experience can fill
# Steps of the walk, and the share of new rows in their second half above which tables will not do.
# Floats are told at the first look, which spares a slow simulator the rest.
LOOKS = ((100, 0.9), (2_000, 0.1))


def needs_networks(task: Task) -> bool:
    """Whether the rows of its tables hold floats that vary continuously, or integers with too many combinations."""
    states, sites = task.states, [site for function in task.linked.running() for site in function.sites]
    if not (task.linked.choices and states.many):
        return False
    whole = any(Scheme().needs_whole_state(site, part) for site in sites for part in range(EXTERNAL + 1))
    observed = states.data_flow.observed()
    items = (item for site in sites for listed in site.items[: EXTERNAL + 1] for item in listed or ())
    state_varies = whole and (not states.declared or not observed.isdisjoint(states.variables.values()))
    if not state_varies and observed.isdisjoint(items):
        return False
    walk, rows = _rows(task, whole), list[tuple[Value, ...]]()
    for steps, share in LOOKS:
        rows += islice(walk, steps - len(rows))
        new = len(set(rows[steps // 2 :]) - set(rows[: steps // 2])) / (steps / 2)
        columns = [set(column) - {None} for column in set(zip_longest(*rows))]  # several parts may list one item
        is_continuous = any(sum(type(each) is float for each in column) > steps / 4 for column in columns)
        if new > share and (is_continuous or prod(map(len, columns)) > MAX_COMBINATIONS):
            return True
    return False


def _rows(task: Task, whole: bool) -> Iterator[tuple[Value, ...]]:
    """The atoms that name the entries of each action."""
    environment, chance = task.environment, random.Random(0)
    with suppress(ALispError):
        environment = environment.twin()
    stepper = Stepper(Menus(task, Scheme()))
    while True:
        rollout = Rollout(stepper, environment, chance.getrandbits(31))
        while not rollout.over:
            position = rollout.position
            if isinstance(position.stop, Acting):
                atoms = _atoms((task.states.values(position.state) if whole else (), position.stop.items))
                yield tuple(islice(atoms, MAX_INPUTS))
                rollout.act()
            else:
                rollout.choose(chance.choice(rollout.allowed()))


def _atoms(value: Any) -> Iterator[Value]:
    while isinstance(value, Cons):
        yield from _atoms(value.car)
        value = value.cdr
    if isinstance(value, tuple):
        for part in value:
            yield from _atoms(part)
    elif value is not None:
        yield value
