"""`alisp reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from alisp_py.cli.options import Jobs, Scheduler, as_usage, count_option
from alisp_py.cli.outputs import output_option
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import INTERRUPTED, Report
from alisp_py.diagnostics import Faults, warning

MAX_RUNS = 10_000
NAMES = (
    "alisp-table-1, alisp-values, alisp-parameters, alisp-figure-5-left, alisp-figure-5-right, hexq-table-1, "
    "hexq-regions, hexq-values, hexq-figure-5, hexq-figure-6; alisp or hexq for one paper. By default, all."
)


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=NAMES)] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Make fewer runs, and give Hanoi five disks.")] = False,
    runs: Annotated[int | None, count_option(least=1, help="Runs of each method, in place of the papers'.")] = None,
    output: Annotated[Path | None, output_option("DIR", "Write the tables and pictures here.")] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> Report:
    """Make the results of the ALisp and HEXQ papers again, and set each claim beside our figure."""
    from alisp_py.api.workers import Workers
    from alisp_py.papers.reproduce import reproduce, results_named

    with as_usage():
        chosen = results_named(names or ())
    if runs and runs > MAX_RUNS:
        raise typer.BadParameter(f"it is at most {MAX_RUNS:,}", param_hint="--runs")
    texts, results, left = list[str](), list[dict](), list(chosen)
    diagnostics, status = Faults(), 0
    try:
        with diagnostics, progress_bar("results", len(chosen)) as show:  # what was finished is shown after a fault
            show(0, chosen[0])
            for study, finding in reproduce(chosen, output, quick, runs, Workers(jobs, scheduler)):
                files = list(map(str, study.files))
                wrote = f"\nwrote {', '.join(files)}" if files else ""
                texts.append(f"== {study.name} ==\n{finding}{wrote}")
                results.append({"name": study.name, **finding.to_json(), "files": files})
                diagnostics += study.warnings
                left.remove(study.name)
                show(len(results), left[0] if left else "")
    except KeyboardInterrupt:
        diagnostics.append(warning("interrupted", f"`alisp reproduce {' '.join(left)}` makes the rest"))
        status = INTERRUPTED
    return Report("\n\n".join(texts), {"results": results}, diagnostics, status)
