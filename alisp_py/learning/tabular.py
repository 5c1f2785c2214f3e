"""The method of all learners that update tables by temporal differences."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import MAX_COUNT, Policy
from alisp_py.joint.transfer import Transfer
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.layout import NOWHERE, Records
from alisp_py.learning.method import Method
from alisp_py.learning.run import Run


class Tabular(Method):
    """The kernel does all the learning."""

    def __init__(self, run: Run) -> None:
        self.run, self.graph = run, run.graph
        if not run.get("counts"):
            self.graph.keep_step_sizes()

    def note_discount(self) -> None:
        if not self.run.get("counts"):
            self.discount = self.run.get("discount")

    def snapshot(self) -> Any:
        return self.graph.used("entries").copy(), self.discount

    def restore(self, snapshot: Any) -> None:
        saved, self.discount = snapshot
        entries = self.graph.used("entries").view(np.uint8)  # as records, they would go field by field
        entries[: saved.nbytes], entries[saved.nbytes :] = saved.view(np.uint8), 0

    def start_from(self, values: Policy | Transfer) -> None:
        self.run.load(values.tables)

    def memory(self) -> dict[str, Any]:
        graph = self.graph
        met = np.flatnonzero(graph.used("entries")["visits"])[NOWHERE + 1 :]
        arrays = graph.names, graph.entries, *([graph.step_sizes] if len(graph.step_sizes) else [])
        texts = json.dumps([graph.tables.items, graph.rows.items]).encode()
        entries = {field: array[field][met] for array in arrays for field in array.dtype.names or ()}
        return {"names": np.frombuffer(texts, np.uint8), "entries": entries}

    def recall(self, memory: dict[str, Any]) -> None:
        graph, saved = self.graph, memory["entries"]
        tables, rows = json.loads(bytes(memory["names"]))
        self.table_numbers = np.array([graph.tables(TableName(*name)) for name in tables], np.int32)
        self.row_numbers = np.array([graph.rows(str(row)) for row in rows], np.int32)
        names, entries = records(saved, layout.NAME), records(saved, layout.ENTRY)
        names["table"], names["row"] = self.table_numbers[names["table"]], self.row_numbers[names["row"]]
        if not ((entries["count"] < MAX_COUNT) & (entries["visits"] > 0) & (entries["visits"] <= MAX_COUNT)).all():
            raise ValueError("a count is out of range")
        self.restore((graph.entries[: NOWHERE + 1].copy(), self.discount))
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
