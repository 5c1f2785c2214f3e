"""What a comparison found: its runs, their summary, and the files that hold them."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median_high
from typing import Any, NamedTuple

from alisp_py.atomic_write import make_folder, write_whole
from alisp_py.diagnostics import ALispError, Diagnostic, warning
from alisp_py.experiments.curves import Band, steps_to_stay_near
from alisp_py.experiments.plots import save_curves
from alisp_py.experiments.sheet import Sheet, shown
from alisp_py.pictures import require_plottable

CURVES, SUMMARY, PLOT = "curves.csv", "summary.csv", "curves.png"
HEADER = "program", "learner", "runs", "mean return", "value", "95% interval", "optimum", "steps to near", "parameters"


class RunResult(NamedTuple):
    program: str
    learner: str
    seed: int
    value: float
    exact: bool
    within: int | None  # the episode limit, if the value is the return up to it
    parameters: int
    curve: list[tuple[int, float]]
    mean_return: float


class Summary(NamedTuple):
    """The runs of one learner on one program."""

    program: str
    learner: str
    runs: int
    parameters: int  # the median
    value: float  # the mean of the final values, with its 95% bootstrap interval
    low: float
    high: float
    optimum: float | None
    steps_to_near: int | None  # the median; None if the median run never stays near
    mean_return: float  # of the final policies


@dataclass(repr=False)
class Comparison:
    """`optima` holds the best value that each program allows, where a model tells it."""

    runs: list[RunResult]
    optima: dict[str, float] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)  # an error for each way in which runs failed
    failed: int = 0
    reused: int = 0
    interrupted: bool = False
    files: list[Path] = field(default_factory=list)

    def groups(self) -> dict[tuple[str, str], list[RunResult]]:
        """The runs, by program and learner."""
        groups: dict[tuple[str, str], list[RunResult]] = {}
        for run in self.runs:
            groups.setdefault((run.program, run.learner), []).append(run)
        return groups

    def summary(self, tolerance: float | None = None) -> list[Summary]:
        """Near means within the tolerance, by default 5%, of the optimum, or else of the program's best learner."""
        groups = self.groups()
        means = {key: fmean(run.value for run in runs) for key, runs in groups.items()}
        rows = []
        for (program, learner), runs in groups.items():
            optimum = self.optima.get(program)
            target = max(mean for key, mean in means.items() if key[0] == program) if optimum is None else optimum
            steps = median_high(steps_to_stay_near(run.curve, target, tolerance) for run in runs)
            final = Band.of([run.curve[-1:] for run in runs])
            value = means[program, learner], final.low.item(), final.high.item()
            parameters = median_high(run.parameters for run in runs)
            mean_return = fmean(run.mean_return for run in runs)
            near = None if steps == math.inf else int(steps)
            rows.append(Summary(program, learner, len(runs), parameters, *value, optimum, near, mean_return))
        return rows

    def points(self) -> Sheet:
        """One row for each point of each curve."""
        rows = [(run.program, run.learner, run.seed, *point) for run in self.runs for point in run.curve]
        return Sheet(("program", "learner", "seed", "steps", "value"), rows)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the curves and the summary as CSV, and the plot. Without matplotlib, a warning takes its place."""
        folder = make_folder(Path(folder))
        rows = [["" if cell is None else cell for cell in row] for row in self.summary()]
        write_whole(folder / CURVES, self.points().to_csv())
        write_whole(folder / SUMMARY, Sheet(Summary._fields, rows).to_csv())
        self.files = [folder / CURVES, folder / SUMMARY]
        if without_plot := why_not_plottable(folder / PLOT):
            self.diagnostics.append(without_plot)
        else:
            self.plot(folder / PLOT)
            self.files.append(folder / PLOT)

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Saves the learning curves as a .png, .svg or .pdf file."""
        groups = self.groups()
        programs = list(dict.fromkeys(program for program, _ in groups))
        curves = {
            learner if len(programs) == 1 else f"{program}, {learner}": [run.curve for run in runs]
            for (program, learner), runs in groups.items()
        }
        levels = {f"{optimum:.4g}": (program, optimum) for program, optimum in reversed(self.optima.items())}
        is_shared = len(levels) == 1 and self.optima.keys() >= set(programs)
        optima = {"optimum" if is_shared else f"optimum of {name}": level for name, level in levels.values()}
        save_curves(path, curves, optima=optima, title=programs[0] if len(programs) == 1 else "")

    def to_json(self) -> dict[str, Any]:
        return {
            "runs": [run._asdict() for run in self.runs],
            "summary": [row._asdict() for row in self.summary()],
            **{name: getattr(self, name) for name in ("optima", "failed", "reused", "interrupted")},
            "files": [str(path) for path in self.files],
        }

    def __repr__(self) -> str:
        rows = [
            (
                *row[:3],
                row.mean_return,
                row.value,
                f"{shown(row.low)} to {shown(row.high)}" if row.runs > 1 else "-",
                "-" if row.optimum is None else row.optimum,
                "never" if row.steps_to_near is None else row.steps_to_near,
                row.parameters,
            )
            for row in self.summary()
        ]
        return "\n".join([str(Sheet(HEADER, rows)), "", *self._notes()]) if rows else "no run has finished"

    def _notes(self) -> list[str]:
        unknown = any(run.program not in self.optima for run in self.runs)
        target = "the best learner's final value" if not self.optima else "the optimum"
        otherwise = ", or without one of the best learner's final value" if unknown and self.optima else ""
        estimated, cut = sum(not run.exact for run in self.runs), sum(run.within is not None for run in self.runs)
        counts = [
            (estimated, "of the final values are estimated from episodes"),
            (cut, "of the final values are returns within the episode limit"),
            (self.reused, "of the runs were finished earlier, and are reused"),
        ]
        near = f"steps to near: when the median run comes, and stays, within 5% of {target}{otherwise}"
        return [near, *(f"{count:,} {what}" for count, what in counts if count)]


def why_not_plottable(path: Path) -> Diagnostic | None:
    """A warning, for work that is worth doing without its picture."""
    try:
        require_plottable(path)
    except ALispError as error:
        fault = error.diagnostics[0]
        return warning(f"{path} is not drawn: {fault.message}", *fault.hints)
    return None
