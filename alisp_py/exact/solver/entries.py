"""Which table entry holds each part of each option, and so which options are pooled.

An entry is a row of a table. `joint.keys` names both by text, as the learners do; here they are numbered, so that
whole arrays of options can be grouped at once.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
from scipy import sparse

from alisp_py.cached import cached_property
from alisp_py.exact.solver.decomposition import AS_OF_RETURN, Parts
from alisp_py.exact.solver.process import Process
from alisp_py.joint.entry_text import text_of
from alisp_py.joint.keys import Keys, TableName
from alisp_py.joint.menus import Step
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD, STORED, Scheme
from alisp_py.language.ir import PARTS
from alisp_py.language.machine import Acting
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, ratio, selection, starts_of

SOLVED_COUNT = 100  # the updates that a solved entry passes for, should learning go on from it
CALL_REWARD = len(STORED)  # treated as one more part
_OF_AN_EXIT = [NONE] * (1 + 2 * (CALL_REWARD + 1))
Array = TypeVar("Array", bound=np.ndarray)


@dataclass(eq=False)
class Pool:
    """The entries of one part. A *member* of one is an action or a call in a joint state, by its first option."""

    entry: Ints  # of each option, or NONE
    members: Ints  # sorted by entry
    keys: Ints  # of each entry: its table and its row, as one number
    table: Ints  # of each entry

    @property
    def size(self) -> int:
        return len(self.keys)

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
        self.process = process
        self._keys = Keys(process.menus, scheme)
        self._tables: dict[TableName, int] = {}
        self._rows: dict[str, int] = {}
        self._machines: dict[Hashable, int] = {}
        steps = {each: self._describe(each) for each in dict.fromkeys(process.templates) if isinstance(each, Step)}
        described = np.array([steps[each] if isinstance(each, Step) else _OF_AN_EXIT for each in process.templates])
        self._table_of, self._row_of = described[:, 1::2].T, described[:, 2::2].T  # by part and template

        state, texts = process.state[process.mdp.owner], process.task.states.text
        by_state = ((self._table_of != NONE) & (self._row_of == NONE)).any(axis=0)[process.template]
        named, state_rows = np.unique(state[by_state]), np.zeros(state.max() + 1, np.int64)
        state_rows[named] = [self._row(texts(each)) for each in named.tolist()]
        self._state_row = state_rows[state]
        self._member = described[process.template, 0] * len(state_rows) + state  # a step may be on several menus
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
        names, texts, found = list(self._tables), list(self._rows), {}
        for pool, each in zip(self.stored, values, strict=True):
            tables, rows = np.divmod(pool.keys, len(texts))
            firsts = np.flatnonzero(np.diff(tables, prepend=NONE)).tolist()
            for first, last in zip(firsts, [*firsts[1:], pool.size], strict=False):
                listed = [texts[row] for row in rows[first:last].tolist()]
                found[names[tables[first]]] = Table(listed, each[first:last], np.full(len(listed), SOLVED_COUNT))
        return found

    def _describe(self, step: Step) -> list[int]:
        """The number of its machine state, then a table and a row for each part. A row of NONE is the state's own."""
        stop, arguments = step.stop, self._keys.arguments(step)
        machine = stop.after if isinstance(stop, Acting) else (stop.pending, stop.callee)
        found = [self._machines.setdefault((step.site, arguments, machine), len(self._machines))]
        addresses: list[tuple[TableName, str | None] | None] = [*self._keys.all_addresses(step), None]
        if step.callee and (items := stop.items[REWARD]) is not None:
            name = TableName(PARTS[REWARD], step.site.function.name, step.site.index, arguments, None)
            addresses[CALL_REWARD] = name, text_of(items)
        for address in addresses:
            table, row = address or (None, None)
            found.append(self._tables.setdefault(table, len(self._tables)) if table else NONE)
            found.append(NONE if row is None else self._row(row))
        return found

    def _row(self, text: str) -> int:
        return self._rows.setdefault(text, len(self._rows))

    def _pool(self, part: int) -> Pool:
        table, row = self._table_of[part][self.process.template], self._row_of[part][self.process.template]
        options = np.flatnonzero(table != NONE)
        keys = (table * len(self._rows) + np.where(row == NONE, self._state_row, row))[options]
        order = np.lexsort((self._member[options], keys))
        options, keys = options[order], keys[order]
        new_entry = np.diff(keys, prepend=NONE) != 0
        new_member = new_entry | (np.diff(self._member[options], prepend=NONE) != 0)
        entry = np.full(len(table), NONE, np.int32)
        entry[options] = np.cumsum(new_entry) - 1
        return Pool(entry, options[new_member], keys[new_entry], table[options[new_entry]])
