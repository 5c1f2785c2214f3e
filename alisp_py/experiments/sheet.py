"""Rows under a header, as aligned text and as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Sheet(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str | float]]

    def __str__(self) -> str:
        """Columns that hold numbers are aligned to the right."""
        lines = [self.header, *([shown(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        sides = ["<" if all(isinstance(row[at], str) for row in self.rows) else ">" for at in range(len(widths))]
        return "\n".join(
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True)).rstrip()
            for line in lines
        )

    def to_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\r\n").writerows([self.header, *(map(_inert, row) for row in self.rows)])
        return text.getvalue()


def shown(cell: str | float) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 1000 else f"{cell + 0:#.4g}"


def _inert(cell: str | float) -> str | float:
    """A spreadsheet would run text that starts like a formula. After an apostrophe it stays text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
