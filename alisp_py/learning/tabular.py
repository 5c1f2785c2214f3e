"""What a learner needs of its method, and the method of all learners that update tables by temporal differences."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import MAX_COUNT, Table
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.layout import NEVER, NOWHERE, Records
from alisp_py.learning.run import Run


class Tabular:
    """The kernel does all the learning. A method that works between steps overrides `steps_left` and `pause`."""

    evaluation_share = 0.02  # of the steps, for the points along the curve, and as much again for the last
    steps_left = NEVER  # until the next pause

    def __init__(self, run: Run) -> None:
        self.run, self.graph = run, run.graph
        if not run.get("counts"):
            self.graph.keep_step_sizes()

    def pause(self) -> None:
        pass

    def snapshot(self) -> Any:
        """A copy of what the greedy policy follows."""
        return self.graph.used("entries").copy()

    def final_snapshot(self) -> Any:
        """The best that can be made of the experience so far. Learning goes on as if it had not been asked for."""
        return self.snapshot()

    @contextmanager
    def using(self, snapshot: Any) -> Iterator[None]:
        present = self.snapshot()
        self.restore(snapshot)
        try:
            yield
        finally:
            self.restore(present)

    def restore(self, snapshot: Any) -> None:
        entries = self.graph.used("entries").view(np.uint8)  # as records, they would go field by field
        entries[: snapshot.nbytes], entries[snapshot.nbytes :] = snapshot.view(np.uint8), 0

    def start_from(self, tables: dict[TableName, Table]) -> None:
        """Takes values that were learnt or worked out elsewhere."""
        self.run.load(tables)

    def memory(self) -> dict[str, Any]:
        """All that `recall` needs. The policy's own tables may be those of an earlier, better time."""
        graph = self.graph
        met = np.flatnonzero(graph.used("entries")["visits"])[NOWHERE + 1 :]
        arrays = graph.names, graph.entries, *([graph.step_sizes] if len(graph.step_sizes) else [])
        texts = json.dumps([graph.tables.items, graph.rows.items]).encode()
        entries = {field: array[field][met] for array in arrays for field in array.dtype.names or ()}
        return {"names": np.frombuffer(texts, np.uint8), "entries": entries}

    def recall(self, memory: dict[str, Any]) -> None:
        """A damaged memory raises one of Python's own errors."""
        graph, saved = self.graph, memory["entries"]
        tables, rows = json.loads(bytes(memory["names"]))
        self.table_numbers = np.array([graph.tables(TableName(*name)) for name in tables], np.int32)
        self.row_numbers = np.array([graph.rows(str(row)) for row in rows], np.int32)
        names, entries = records(saved, layout.NAME), records(saved, layout.ENTRY)
        names["table"], names["row"] = self.table_numbers[names["table"]], self.row_numbers[names["row"]]
        if not ((entries["count"] < MAX_COUNT) & (entries["visits"] > 0) & (entries["visits"] <= MAX_COUNT)).all():
            raise ValueError("a count is out of range")
        self.restore(graph.entries[: NOWHERE + 1].copy())
        numbers = self.run.find_entries(names)
        graph.entries[numbers] = entries
        if len(graph.step_sizes):
            graph.step_sizes[numbers] = records(saved, layout.STEP_SIZE)


def records(columns: dict[str, Any], dtype: np.dtype[Any], fields: Sequence[str] = ()) -> Records:
    """Saved columns as records, with zeros in any other fields."""
    fields = fields or dtype.names or ()
    array = np.zeros(len(columns[fields[0]]), dtype)
    for field in fields:
        if not np.isfinite(columns[field]).all():
            raise ValueError(f"a {field} is not a number")
        array[field] = columns[field]
    return array
