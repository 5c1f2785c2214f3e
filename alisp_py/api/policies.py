"""The ways in which a caller gives a policy: as an object, as a file, or as values that were worked out elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.joint.entry_text import text_of
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import Policy, Table
from alisp_py.joint.schemes import STORED, Scheme
from alisp_py.joint.task import Task
from alisp_py.language.ir import Action
from alisp_py.syntax.data import Value

PathLike: TypeAlias = str | os.PathLike[str]
GivenPolicy: TypeAlias = Policy | PathLike
GivenTransfers: TypeAlias = GivenPolicy | Iterable[GivenPolicy | tuple[GivenPolicy, str | None]]
GIVEN_COUNT = 100  # how many updates a value that was worked out elsewhere is taken to be worth


class Entry(NamedTuple):
    """One value of an annotated table. `site` counts the function's actions and subroutine calls from 0."""

    part: str
    function: str
    site: int
    arguments: tuple[Value, ...]  # of a call; for an action, its integer
    values: tuple[Value, ...]  # of the annotation's items


def as_policy(policy: GivenPolicy) -> Policy:
    given = policy if isinstance(policy, Policy) else Policy.load(policy)
    given.fingerprint.require_functions({name.function for name in given.tables})
    return given


def as_transfers(given: GivenTransfers) -> list[tuple[Policy, str | None]]:
    sources = [given] if isinstance(given, Policy | str | os.PathLike) else given
    pairs = (each if isinstance(each, tuple | list) else (each, None) for each in sources)
    return [(as_policy(policy), function) for policy, function in pairs]


def policy_from(task: Task, entries: Mapping[Entry, float], origin: str, steps: int, *, decomposed: bool) -> Policy:
    task.require_root()
    grouped: dict[TableName, dict[str, float]] = {}
    sites = {(each.name, site.index): site for each in task.linked.functions for site in each.sites}
    for (part, function, site, arguments, values), value in entries.items():
        if (function, site) not in sites or part not in STORED:
            hints = suggest(function, {name for name, _ in sites} - {function})
            raise ALispError(f"the program has no {part} table for site {site} of `{function}`", hints=hints)
        is_action = isinstance(sites[function, site], Action)
        passed = task.action_text(*arguments) if is_action else text_of(arguments)
        grouped.setdefault(TableName(part, function, site, passed, None), {})[text_of(values)] = value
    tables = {
        name: Table(list(rows), np.fromiter(rows.values(), float), np.full(len(rows), GIVEN_COUNT))
        for name, rows in grouped.items()
    }
    factored = task.discount < 1 and any(name.part == "discount" for name in tables)
    scheme = Scheme(decomposed=decomposed, factored=factored)
    return Policy(Fingerprint.of(task, scheme), scheme, origin, tables, steps)
