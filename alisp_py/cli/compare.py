"""`alisp compare`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import alisp_py
from alisp_py.cli.options import (
    Jobs,
    Scheduler,
    as_usage,
    count_option,
    learner_settings,
    loading_options,
    option_group,
)
from alisp_py.cli.outputs import output_option
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import Report
from alisp_py.cli.train import DEFAULT_STEPS
from alisp_py.diagnostics import ALispError, suggest, warning
from alisp_py.pictures import FORMATS


def _is_program(name: str) -> bool:
    from alisp_py.syntax.paths import find_program

    with suppress(ALispError):
        return bool(find_program(name, Path()))
    return False


@option_group("loading", loading_options)
@option_group("settings", learner_settings)
def compare(
    loading: dict[str, Any],
    settings: dict[str, Any],
    programs: Annotated[list[str], typer.Argument(metavar="PROGRAM...", help="Files, or bundled programs.")],
    learner: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="The learners; by default the one that train picks.")
    ] = None,
    seeds: Annotated[int, count_option(least=1, help="Runs of each learner on each program.")] = 10,
    seed: Annotated[int, count_option(help="The first run's seed; the others count on from it.")] = 0,
    steps: Annotated[int, count_option(help="Environment steps in each run, such as 1e6.")] = DEFAULT_STEPS,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    output: Annotated[Path | None, output_option("DIR", "Keep the runs, the CSV and the plot here.")] = None,
    evaluate_every: Annotated[int | None, count_option(least=1, help="Steps between the curves' points.")] = None,
) -> Report:
    """Train programs with several learners and seeds, and plot the curves. With -o, it resumes where it stopped."""
    from alisp_py.learning.settings import LEARNERS, Settings

    # An option takes one word, so the further names of `--learner a b` arrive among the programs.
    more_learners = [name for name in programs if learner and suggest(name, LEARNERS) and not _is_program(name)]
    learners = [name.strip() for text in learner or () for name in text.split(",")] + more_learners
    programs = [name for name in programs if name not in more_learners]
    if not programs:
        raise typer.BadParameter("these are all learners", param_hint="PROGRAM...")
    if output and output.suffix.lower() in (".csv", *FORMATS) and not output.is_dir():
        raise typer.BadParameter("it names a folder, which gets the tables and the plot", param_hint="--output")
    with as_usage():
        for each in list[str | None](learners) or [None]:
            Settings.of(None, learner=each, **settings)
    loaded = {name: alisp_py.load(name, **loading) for name in programs}

    with progress_bar("runs", len(loaded) * max(len(set(learners)), 1) * seeds) as show:
        comparison = alisp_py.compare(
            loaded,
            learners=learners or None,
            seeds=range(seed, seed + seeds),
            steps=steps,
            jobs=jobs,
            scheduler=scheduler,
            folder=output,
            evaluate_every=evaluate_every,
            callback=lambda ended, _: show(ended, ""),
            **settings,
        )
    wrote = [f"wrote {', '.join(map(str, comparison.files))}"] if comparison.files else []
    report = Report.of(comparison, *wrote, diagnostics=comparison.diagnostics)
    if comparison.interrupted:
        advice = "the same command goes on from there" if output else "with -o DIR, a comparison can be resumed"
        report.diagnostics.append(warning(f"interrupted, with {len(comparison.runs):,} runs finished", advice))
    return report
