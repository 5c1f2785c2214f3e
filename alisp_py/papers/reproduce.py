"""The results by name, and the making of those that are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from alisp_py.api.workers import Workers
from alisp_py.atomic_write import make_folder
from alisp_py.diagnostics import ALispError, suggest
from alisp_py.papers import alisp_paper, hexq_paper
from alisp_py.papers.study import Finding, Study

RESULTS: dict[str, Callable[[Study], Finding]] = {
    "alisp-table-1": alisp_paper.table_1,
    "alisp-values": alisp_paper.values,
    "alisp-parameters": alisp_paper.parameters,
    "alisp-figure-5-left": alisp_paper.figure_5_left,
    "alisp-figure-5-right": alisp_paper.figure_5_right,
    "hexq-table-1": hexq_paper.table_1,
    "hexq-regions": hexq_paper.regions,
    "hexq-values": hexq_paper.values,
    "hexq-figure-5": hexq_paper.figure_5,
    "hexq-figure-6": hexq_paper.figure_6,
}


def results_named(names: Iterable[str]) -> list[str]:
    """A name also stands for those that go on from it: `hexq` for that paper's. No name stands for all."""
    chosen = []
    for name in names:
        matches = [result for result in RESULTS if f"{result}-".startswith(f"{name.lower()}-")]
        if not matches:
            raise ALispError(
                f"there is no result `{name}`: they are {', '.join(RESULTS)}", hints=suggest(name, RESULTS)
            )
        chosen += matches
    return list(dict.fromkeys(chosen or RESULTS))


def reproduce(
    names: list[str], folder: Path | None, quick: bool, runs: int | None, workers: Workers
) -> Iterator[tuple[Study, Finding]]:
    """Gives each result once its files are written."""
    for name in names:
        study = Study(name, folder and make_folder(folder), quick, runs, workers)
        finding = RESULTS[name](study)
        study.write(finding.table)
        yield study, finding
