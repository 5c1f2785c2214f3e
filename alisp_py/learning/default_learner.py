"""Whether tables can serve a program, which a short random walk shows."""

from __future__ import annotations

import random
from collections import defaultdict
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
from alisp_py.language.compilation.linker import Linked, choices_in
from alisp_py.language.ir import Site
from alisp_py.language.machine import Acting, Calling, Frame, Stop
from alisp_py.syntax.data import Cons, Value, split

MAX_COMBINATIONS = 1_000_000  # of the integers' values, for a table that experience can fill
FEW_FLOATS = 25  # so many values may be those of a coarse scale
# Steps of the walk, and the share of new rows in their second half above which tables will not do.
# Floats are told at the first look, which spares a slow simulator the rest.
LOOKS = ((100, 0.9), (2_000, 0.1))
MAX_TURNS, MIN_STEPS = 4_000, 40  # a step of a team is a turn of every thread, so a large team takes fewer
WHOLE_STATE = None  # in place of a site, for the rows of the parts that have no annotation

Row = tuple[Value, ...]  # the atoms that name an entry


def needs_networks(task: Task) -> bool:
    """Whether the rows of its tables hold floats that vary continuously, or integers with too many combinations.

    Integers count only in a table that a choice depends on, since the others need never be filled.
    """
    states, sites = task.states, [site for function in task.linked.running() for site in function.sites]
    if not (task.linked.choices and states.many):
        return False
    whole = [site for site in sites if any(Scheme().needs_whole_state(site, part) for part in range(EXTERNAL + 1))]
    observed = states.data_flow.observed()
    items = (item for site in sites for listed in site.items[: EXTERNAL + 1] for item in listed or ())
    state_varies = whole and (not states.declared or not observed.isdisjoint(states.variables.values()))
    if not state_varies and observed.isdisjoint(items):
        return False
    deciding = _deciding_sites(task.linked)
    if not deciding.isdisjoint(whole):
        deciding.add(WHOLE_STATE)
    most = max(MAX_TURNS // len(task.effectors.all), MIN_STEPS) if task.threaded else MAX_TURNS
    walk, taken, tables = _walk(task, bool(whole)), 0, defaultdict[Site | None, list[Row]](list)
    for steps, share in LOOKS:
        for rows in islice(walk, min(steps, most) - taken):
            taken += 1
            for site, row in rows.items():
                tables[site].append(row)
        if any(_new_share(rows) > share and _is_too_large(rows, site in deciding) for site, rows in tables.items()):
            return True
    return False


def _deciding_sites(linked: Linked) -> set[Site | None]:
    """Those of the functions that choose and of their callees, and of their callers if external values are kept."""
    choosing = [function for function in linked.running() if choices_in(function)]
    outward = [each for each in choosing if not all(choice.drops_external for choice in choices_in(each))]
    return {site for function in (*linked.reach(choosing), *linked.with_callers(outward)) for site in function.sites}


def _new_share(rows: list[Row]) -> float:
    half = len(rows) // 2
    return len(set(rows[half:]) - set(rows[:half])) / (len(rows) - half)


def _is_too_large(rows: list[Row], must_be_filled: bool) -> bool:
    columns = [set(column) - {None} for column in set(zip_longest(*rows))]  # several parts may list one item
    floats = max((sum(type(each) is float for each in column) for column in columns), default=0)
    return floats > max(len(rows) / 4, FEW_FLOATS) or (must_be_filled and prod(map(len, columns)) > MAX_COMBINATIONS)


def _walk(task: Task, whole: bool) -> Iterator[dict[Site | None, Row]]:
    """For each step, a row of the whole state, and one of every action and call that was reached."""
    environment, chance = task.environment, random.Random(0)
    with suppress(ALispError):
        environment = environment.twin()
    stepper, reached = Stepper(Menus(task, Scheme()), revisits=False), dict[Site | None, Any]()

    def advance(frame: Frame) -> Stop:
        stop = stepper.machine.advance(frame)
        if isinstance(stop, Acting | Calling):
            reached[stop.end] = stop.items
        return stop

    stepper.advance = advance
    while True:
        rollout = Rollout(stepper, environment, chance.getrandbits(31))
        while not rollout.over:
            if rollout.acting:
                reached[WHOLE_STATE] = task.states.values(rollout.position.state) if whole else ()
                yield {site: tuple(islice(_atoms(each), MAX_INPUTS)) for site, each in reached.items()}
                reached.clear()
                rollout.act()
            else:
                rollout.choose(chance.choice(rollout.allowed()))


def _atoms(value: Any) -> Iterator[Value]:
    if isinstance(value, Cons):
        elements, tail = split(value)
        value = (*elements, tail)
    if isinstance(value, tuple):
        for part in value:
            yield from _atoms(part)
    elif value is not None:
        yield value
