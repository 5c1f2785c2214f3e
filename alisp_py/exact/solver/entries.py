"""Which table entry holds each part of each option, and so which options are pooled.

An entry is a row of a table. `joint.keys` names both by text, as the learners do; here they are numbered, so that
whole arrays of options can be grouped at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, pairwise
from typing import TypeVar, cast

import numpy as np
from scipy import sparse

from alisp_py.cached import cached_property
from alisp_py.exact.solver.decomposition import AS_OF_RETURN, Parts
from alisp_py.exact.solver.process import Process
from alisp_py.joint.entry_text import text_of
from alisp_py.joint.keys import Keys, TableName
from alisp_py.joint.menus import Exit, Step
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD, STORED, Scheme
from alisp_py.language.machine import Acting, Items
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, ratio, selection, starts_of

SOLVED_COUNT = 100  # a solved entry counts as so many updates, if learning resumes from it
CALL_REWARD = len(STORED)  # treated as one more part
_ANNOTATED_AS = (REWARD, COMPLETION, EXTERNAL, *[COMPLETION] * 3, REWARD)  # whose items give each part its row
_NO_ITEMS: Items = (None, None, None)
Array = TypeVar("Array", bound=np.ndarray)


@dataclass(eq=False)
class Pool:
    """The entries of one part. A *member* of one is an action or a call in a joint state, by its first option."""

    entry: Ints  # of each option, or NONE
    members: Ints  # sorted by entry
    table: Ints  # of each entry
    row: Ints  # of each entry

    @property
    def size(self) -> int:
        return len(self.table)

    @cached_property
    def member_counts(self) -> Ints:
        return np.bincount(self.entry[self.members], minlength=self.size)

    @cached_property
    def first(self) -> Ints:
        """Where each entry's members start."""
        return starts_of(self.member_counts)[:-1]

    @cached_property
    def pooled(self) -> Bools:
        """The options whose entry has other members."""
        return self.read(self.member_counts > 1)

    @cached_property
    def averaging(self) -> sparse.csr_array:
        """Entries by options: members weigh equally."""
        entries = self.entry[self.members]
        return selection(entries, self.members, (self.size, len(self.entry)), 1 / self.member_counts[entries])

    @cached_property
    def reading(self) -> sparse.csr_array:
        """Options by entries."""
        options = np.flatnonzero(self.entry != NONE)
        return selection(options, self.entry[options], (len(self.entry), self.size))

    def members_of(self, entry: int) -> Ints:
        return self.members[self.first[entry] : self.first[entry] + self.member_counts[entry]]

    def read(self, values: Array) -> Array:
        """The value of each option's entry, or 0 if it has none."""
        return cast(Array, np.append(values, np.zeros(1, values.dtype))[self.entry])

    def lowest(self, values: Array) -> Array:
        """The lowest among each entry's members."""
        return cast(Array, np.minimum.reduceat(values[self.members], self.first))

    def highest(self, values: Array) -> Array:
        return cast(Array, np.maximum.reduceat(values[self.members], self.first))


class Entries:
    """`stored` has a pool for each part in STORED. The scheme is that of the process, unless one is given."""

    def __init__(self, process: Process, scheme: Scheme | None = None) -> None:
        self.process, self._keys = process, Keys(process.menus, scheme)
        self._tables: dict[TableName | None, int] = defaultdict(count().__next__, {None: NONE})
        self._rows: dict[str, int] = defaultdict(count().__next__)
        self._kinds: dict[Hashable, int] = {}  # steps of one kind differ only in their annotations' items
        self._tables_of_kind: list[list[int]] = []
        self._kind = np.array(list(map(cache(self._kind_of), process.templates)), np.int32)[process.template]
        self._state = process.state[process.mdp.owner]
        self._annotated_rows = self._rows_of_items()
        self._state_row = cache(lambda state: self._rows[process.task.states.text(state)])
        self.stored = [self._pool(part) for part in range(len(STORED))]

    @cached_property
    def call_rewards(self) -> Pool:
        """What the reward annotations of calls claim. Nothing is stored: the callee's tables give the value."""
        return self._pool(CALL_REWARD)

    @property
    def parameters(self) -> int:
        return sum(pool.size for pool in self.stored)

    @property
    def pools_values(self) -> bool:
        """Whether any completion or external entry has several members."""
        return any(self.stored[part].pooled.any() for part in (COMPLETION, EXTERNAL))

    def averaged(self, parts: Parts) -> list[Floats]:
        """The mean of each entry's members. A call's is E[γ^N V] / E[γ^N] where its discount is a factor."""
        means = [pool.averaging @ parts[part] for part, pool in enumerate(self.stored)]
        for part in AS_OF_RETURN:
            means[part] = ratio(means[part], self.stored[part].averaging @ parts.factor)
        return means

    def read(self, values: list[Floats]) -> list[Floats]:
        """For each part, what each option's entry holds."""
        return [pool.read(each) for pool, each in zip(self.stored, values, strict=True)]

    def tables(self, values: list[Floats]) -> dict[TableName, Table]:
        names, texts, found = list(filter(None, self._tables)), list(self._rows), {}
        for pool, each in zip(self.stored, values, strict=True):
            for first, last in pairwise([*np.flatnonzero(np.diff(pool.table, prepend=NONE)).tolist(), pool.size]):
                rows = [texts[row] for row in pool.row[first:last].tolist()]
                found[names[pool.table[first]]] = Table(rows, each[first:last], np.full(len(rows), SOLVED_COUNT))
        return found

    def _kind_of(self, step: Step | Exit) -> int:
        if isinstance(step, Exit):
            return NONE
        stop, site, arguments = step.stop, step.site, self._keys.arguments(step)
        machine = stop.after if isinstance(stop, Acting) else (stop.pending, stop.callee)
        kind = self._kinds.setdefault((site, arguments, machine), len(self._kinds))
        if kind == len(self._tables_of_kind):
            addresses = self._keys.all_addresses(replace(step, stop=stop._replace(items=_NO_ITEMS)))
            of_call = TableName("reward", site.function.name, site.index, arguments, None)
            tables = [each and each.table for each in addresses]
            tables.append(of_call if step.callee and site.items[REWARD] is not None else None)
            self._tables_of_kind.append([self._tables[each] for each in tables])
        return kind

    def _rows_of_items(self) -> Ints:
        """Each option's row for each of the three parts, or NONE where the part has no annotation."""
        process, menus = self.process, self.process.menus
        if not self._keys.scheme.annotated:
            return np.full((len(self._kind), 3), NONE, np.int32)
        numbers: dict[Hashable, int] = defaultdict(count().__next__)
        cases = np.array([numbers[_inputs_of_items(each)] for each in process.templates])[process.template] * (
            self._state.max() + 1
        )
        is_deferred = process.where(lambda each: isinstance(each, Step) and menus.defers_items(each.site))
        _, firsts, which = np.unique(cases + self._state * is_deferred, return_index=True, return_inverse=True)
        rows = []
        for template, state in zip(process.template[firsts].tolist(), self._state[firsts].tolist(), strict=True):
            items = _NO_ITEMS
            if isinstance(step := process.templates[template], Step):
                items = menus.deferred_items(step, state) if menus.defers_items(step.site) else step.stop.items
            rows.append([NONE if each is None else self._rows[text_of(each)] for each in items[:3]])
        return np.array(rows, np.int32)[which]

    def _pool(self, part: int) -> Pool:
        tables = np.array([*(each[part] for each in self._tables_of_kind), NONE])[self._kind]
        options = np.flatnonzero(tables != NONE)
        table, row, state = tables[options], self._annotated_rows[options, _ANNOTATED_AS[part]], self._state[options]
        states, which = np.unique(state[row == NONE], return_inverse=True)
        row[row == NONE] = np.array([*map(self._state_row, states.tolist())], int)[which]
        # A step may be on several menus, and is still one member.
        key, member = table * len(self._rows) + row, self._kind[options] * np.int64(self._state.max() + 1) + state
        order = np.lexsort((member, key))
        new_entry = np.diff(key[order], prepend=NONE) != 0
        new_member = new_entry | (np.diff(member[order], prepend=NONE) != 0)
        entry = np.full(len(tables), NONE, np.int32)
        entry[options[order]] = np.cumsum(new_entry) - 1
        return Pool(entry, options[order[new_member]], table[order[new_entry]], row[order[new_entry]])


def _inputs_of_items(step: Step | Exit) -> Hashable:
    """All that an option's items depend on, apart from the state."""
    return isinstance(step, Step) and (*step.site.annotations.items(), step.stop.items, step.frame.memory)
