"""What every reproduction is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from alisp_py.api.program import Program, load
from alisp_py.api.workers import Workers
from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import Diagnostic
from alisp_py.experiments.comparison import why_not_plottable
from alisp_py.experiments.sheet import Sheet
from alisp_py.syntax.paths import bundled_folder


class Claim(NamedTuple):
    about: str
    paper: str
    ours: str


class Finding(NamedTuple):
    title: str  # with the number of runs that were made
    claims: list[Claim]
    table: Sheet

    def to_json(self) -> dict[str, Any]:
        rows = [dict(zip(self.table.header, row, strict=True)) for row in self.table.rows]
        return {"title": self.title, "claims": [claim._asdict() for claim in self.claims], "table": rows}

    def __str__(self) -> str:
        claims = (f"{about}\n  paper  {paper}\n  ours   {ours}" for about, paper, ours in self.claims)
        return "\n".join([self.title, "", str(self.table), "", *claims])


@dataclass
class Study:
    """One result in the making. Its files are named after it; without a folder there are none."""

    name: str
    folder: Path | None
    quick: bool
    run_count: int | None  # in place of the paper's
    workers: Workers
    files: list[Path] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    def runs(self, in_paper: int) -> int:
        return self.run_count or (max(in_paper // 10, 2) if self.quick else in_paper)

    def write(self, table: Sheet, suffix: str = "") -> None:
        if self.folder:
            self.files.append(self.folder / f"{self.name}{suffix}.csv")
            write_whole(self.files[-1], table.to_csv())

    def draw(self, save: Callable[[Path], object]) -> None:
        if not self.folder:
            return
        path = self.folder / f"{self.name}.png"
        if warning := why_not_plottable(path):
            self.warnings.append(warning)
        else:
            save(path)
            self.files.append(path)


def bundled(name: str, **options: Any) -> Program:
    """Never a file of the same name in the working directory."""
    return load(bundled_folder() / name, **options)
