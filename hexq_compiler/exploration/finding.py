"""What a search hands to the output."""

from __future__ import annotations

from typing import NamedTuple

from hexq_compiler.hierarchy.judge import Hierarchy
from hexq_compiler.ordering import Changes


class Finding(NamedTuple):
    """`changes` set the order of the variables. `cut_short` says that exits were still being looked for."""

    hierarchy: Hierarchy
    changes: Changes
    cut_short: bool
