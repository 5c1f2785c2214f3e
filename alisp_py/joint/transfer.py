"""Carrying tables or networks into another program or world: one subroutine's, or all that still fit after an edit.

The reward and completion parts say nothing of what follows a subroutine, so they hold wherever it behaves alike.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import ALispError, suggest
from alisp_py.joint.fingerprint import Fingerprint, Recorded, difference
from alisp_py.joint.keys import TableName
from alisp_py.joint.networks import Network
from alisp_py.joint.policy import Policy, Table, count_parameters
from alisp_py.joint.schemes import Scheme
from alisp_py.syntax.data import Value, lisp_list, show, split, symbol
from alisp_py.syntax.reader import read_datum

Tables = dict[TableName, Table]
Remarks = defaultdict[tuple[str, str], list[str]]  # the names of parts, by their function and a remark on them
CALLER = re.compile(r"([^\s()]+)\.\d+\(")  # as the machine state of a key names each


class Transfer(NamedTuple):
    """`kept` and `dropped` tell of each function's tables or networks."""

    tables: Tables
    networks: dict[str, Network]
    kept: list[str]
    dropped: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"parameters": count_parameters(self.tables, self.networks), "kept": self.kept, "dropped": self.dropped}


def transferred(source: Policy, function: str | None, target: Fingerprint, scheme: Scheme, *, frozen: bool) -> Transfer:
    """The tables of `function` and of the subroutines that it calls. With no function, all that still fit."""
    is_alike = source.scheme._replace(factored=scheme.factored, recursive=scheme.recursive) == scheme
    given = source.scheme if source.pooled is None else Scheme()
    if source.scheme.neural != scheme.neural:
        learner = "neural" if source.scheme.neural else "model-based"
        raise ALispError("tables and networks cannot start from each other", hints=[f"choose the learner {learner}"])
    if scheme.neural and frozen:
        raise ALispError("networks cannot be frozen", hints=["without --freeze, they are a first guess"])
    if not (all(each.annotated and each.decomposed for each in (given, scheme)) or (is_alike and not function)):
        raise ALispError(
            "only a policy that is decomposed and follows the annotations can give or take a subroutine",
            hints=["use the learners alispq, maxq or model-based, or `solve`"],
        )
    changes = _Changes(source, target, scheme)
    if scheme.neural:
        return _networks(source.networks, function, changes)
    tables = source.tables if is_alike else _as_annotated(source)
    if function:
        tables = _of_subroutine(tables, function.lower(), changes)
    taken, kept, dropped = Tables(), Remarks(list), Remarks(list)
    for name, table in tables.items():
        owner = changes.owner(name)
        if reason := changes.why_unfit(name):
            dropped[owner, reason].append(name.part)
        elif not function and changes.is_outdated(name):
            taken[name] = table._replace(counts=np.minimum(np.abs(table.counts), 1))  # so that it is soon unlearnt
            kept[owner, "as a first guess"].append(name.part)
        else:
            taken[name] = table._replace(counts=(-1 if frozen else 1) * np.abs(table.counts))
            kept[owner, ""].append(name.part)
    return Transfer(taken, {}, _listed(kept), _listed(dropped))


def _networks(networks: dict[str, Network], function: str | None, changes: _Changes) -> Transfer:
    """A network fits where the tables that it stands for would. It goes on learning, so all are first guesses."""
    used = _used_by_subroutine(function.lower(), changes) if function else None
    transfer = Transfer({}, {}, [], [])
    for name, network in networks.items():
        owner, _, items = name.partition(" ")
        part = "external" if any("external" in each for each in network.outputs) else "completion"
        table = TableName(part, owner, 0, "", None if items else "")
        if used is not None and changes.key(table) not in used:
            continue
        if reason := changes.why_unfit(table):
            transfer.dropped.append(f"the network {name}: {reason}")
        else:
            transfer.networks[name] = network
            transfer.kept.append(f"the network {name}")
    return transfer


def _used_by_subroutine(function: str, changes: _Changes) -> list[str]:
    for side, fingerprint in (("policy", changes.source), ("program", changes.target)):
        if f"defun {function}" not in fingerprint.definitions:
            known = [key.removeprefix("defun ") for key in fingerprint.definitions if key.startswith("defun ")]
            raise ALispError(f"the {side} has no subroutine `{function}`", hints=suggest(function, known))
    used = changes.used_by(f"defun {function}")
    if differences := [*changes.of_actions, *filter(None, map(changes.of_definition, used))]:
        raise ALispError(f"the policy's `{function}` does not match the program's", hints=differences)
    return used


def _of_subroutine(tables: Tables, function: str, changes: _Changes) -> Tables:
    source, target, used = changes.source, changes.target, _used_by_subroutine(function, changes)
    tables = {name: each for name, each in tables.items() if name.part != "external" and changes.key(name) in used}
    if not tables:
        raise ALispError(f"the policy holds no values for `{function}`")
    if source.state != target.state and any(name.machine is not None for name in tables):
        raise ALispError(
            f"`{function}` has values that depend on the whole state, which is {' '.join(source.state)} "
            f"in the policy and {' '.join(target.state)} in the program",
            hints=["annotate its reward and its completion, so that they can be carried"],
        )
    return tables


class _Changes:
    """How the program differs from the one that a policy was made for."""

    def __init__(self, policy: Policy, target: Fingerprint, scheme: Scheme) -> None:
        source = policy.fingerprint
        self.source, self.target = source, target
        self._same_world = source.spaces == target.spaces
        same_goal = (source.discount, source.constants) == (target.discount, target.constants)
        self._same_task = self._same_world and same_goal
        self._same_program = not source.differences(target)
        self._drops_external = scheme.recursive
        self._factoring_differs = policy.scheme.factored != scheme.factored
        self._action_sites = {(name.function, name.site) for name in policy.tables if name.part == "reward"}
        self._subroutines = {self.key(name) for name in (*policy.tables, *(policy.pooled or ()))}
        if policy.networks:  # no function's edit changes what another's outputs stand for
            self._subroutines = {key for key in source.definitions if key.startswith("defun ")}
        self._reasons = {key: self._own_change(key) for key in self._subroutines}
        self._outdated = {key for key in self._subroutines if any(map(self.of_definition, self.used_by(key)))}
        shared = [key for key in (*source.definitions, *target.definitions) if key.startswith(("defvar", "defparam"))]
        shared += [used for name in source.state for used in self.used_by(f"deffeature {name}")]
        self._same_state = source.state == target.state and not any(map(self.of_definition, shared))

    @property
    def of_actions(self) -> list[str]:
        ours, theirs = " ".join(self.source.actions), " ".join(self.target.actions)
        differ = self._same_world and ours != theirs
        return [f"the actions: the policy has {ours}, the program {theirs}"] if differ else []

    def of_definition(self, key: str) -> str | None:
        """Another world may compute its features in its own way, and external annotations belong to the caller."""
        ours, theirs = self.source.definitions.get(key), self.target.definitions.get(key)
        found = difference(key, ours, theirs) if ours or theirs else None
        if found and ours and theirs:
            is_excused = self._is_redefined(key) or not difference(key, _internal(ours), _internal(theirs))
            return None if is_excused else found
        return found

    def used_by(self, key: str, follows: Callable[[str], bool] = lambda key: True) -> list[str]:
        """A definition and all that it names, directly or not."""

        def named_by(each: str) -> Iterable[str]:
            recorded = self.source.definitions.get(each)
            return filter(follows, recorded.mentions) if recorded and not self._is_redefined(each) else ()

        return breadth_first([key], named_by)

    def owner(self, name: TableName) -> str:
        """The top-level function. A local one's name starts with it."""
        return name.function if f"defun {name.function}" in self.source.definitions else name.function.partition("/")[0]

    def key(self, name: TableName) -> str:
        return f"defun {self.owner(name)}"

    def why_unfit(self, name: TableName) -> str | None:
        """Why the table's entries no longer mean what they did, if so."""
        if self.of_actions:
            return "the actions have changed"
        if reason := self._reasons[self.key(name)]:
            return reason
        if name.part == "external" and (self._drops_external or not self._same_annotations(self.key(name))):
            return "its annotations have changed"
        if self._factoring_differs and self._action_sites and (name.function, name.site) not in self._action_sites:
            return "the discount has changed"
        if name.machine is not None:
            edited = [key.removeprefix("defun ") for key, reason in self._reasons.items() if reason]
            callers = {caller.partition("/")[0] for caller in CALLER.findall(name.machine)}
            if not self._same_state or not callers.isdisjoint(edited):
                return "keyed by a joint state that has changed"
        return None

    def is_outdated(self, name: TableName) -> bool:
        """Whether its values may have changed, with the code that it calls or that follows it."""
        follows = name.part == "external" and not self._same_program
        return follows or not self._same_task or self.key(name) in self._outdated

    def _own_change(self, key: str) -> str | None:
        """A subroutine that it calls has tables of its own, so a change there leaves its keys as they are."""
        for used in self.used_by(key, lambda each: each not in self._subroutines):
            if self.of_definition(used):
                return f"`{used.partition(' ')[2]}` {'has changed' if used in self.target.definitions else 'is gone'}"
        return None

    def _same_annotations(self, key: str) -> bool:
        return self.source.definitions.get(key) == self.target.definitions.get(key)

    def _is_redefined(self, key: str) -> bool:
        return key.startswith("deffeature ") and not self._same_world


def _listed(parts: Remarks) -> list[str]:
    return [
        f"{function} ({', '.join(dict.fromkeys(names))}){f': {remark}' if remark else ''}"
        for (function, remark), names in sorted(parts.items())
    ]


def _as_annotated(policy: Policy) -> Tables:
    pooled = policy.pooled or {}
    parts = {(name.part, name.function, name.site) for name in pooled}
    rest = {name: table for name, table in policy.tables.items() if (name.part, name.function, name.site) not in parts}
    return rest | pooled


def _internal(recorded: Recorded) -> Recorded:
    """A definition without its external annotations."""

    def strip(form: Value) -> Value:
        items, tail = split(form)
        if (keyword := symbol(":external-depends-on")) not in items[:-1]:
            return lisp_list(map(strip, items), tail)
        at = items.index(keyword)
        return strip(lisp_list(items[:at] + items[at + 2 :], tail))

    try:
        return recorded._replace(text=show(strip(read_datum(recorded.text))))
    except ALispError:  # a Python function
        return recorded
