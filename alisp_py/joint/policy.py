"""A policy: named tables of values, with a record of the program that they belong to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.keys import TableName
from alisp_py.joint.schemes import Scheme


class Table(NamedTuple):
    rows: list[str]
    values: NDArray[np.float64]
    counts: NDArray[np.int64]  # updates so far, which set the learning rate; negative for a frozen entry


@dataclass(repr=False, eq=False)
class Tables:
    """`origin` is the learner or the solver that made them. `memory` is what a learner needs to go on."""

    fingerprint: Fingerprint
    scheme: Scheme
    origin: str
    tables: dict[TableName, Table]
    steps: int = 0
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def parameters(self) -> int:
        return sum(len(table.rows) for table in self.tables.values())
