"""`alisp train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from alisp_py.cli.options import (
    Jobs,
    Loaded,
    Scheduler,
    as_usage,
    count_option,
    learner_option,
    learner_settings,
    loads_program,
    option_group,
    plot_option,
)
from alisp_py.cli.outputs import Force, Outputs, PolicyOutput
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import Report, written
from alisp_py.diagnostics import ALispError

if TYPE_CHECKING:
    from alisp_py.learning.training import Progress

DEFAULT_STEPS = 200_000


@loads_program
@option_group("settings", learner_settings)
def train(
    program: Loaded,
    settings: dict[str, Any],
    steps: Annotated[int, count_option(help="Environment steps to learn from, such as 1e6.")] = DEFAULT_STEPS,
    output: PolicyOutput = None,
    force: Force = False,
    seed: Annotated[
        int | None, count_option(help="The same seed gives the same result. By default 0, or as resumed.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="POLICY", help="Go on from this policy.")] = None,
    transfer: Annotated[
        list[str] | None,
        typer.Option(metavar="POLICY[:FUNCTION]", help="Start with the tables that fit, or a function's. Repeatable."),
    ] = None,
    freeze: Annotated[bool, typer.Option("--freeze", help="Never change what is transferred.")] = False,
    plot: Annotated[Path | None, plot_option(help="Draw the curve: .png, .svg or .pdf.")] = None,
    log: Annotated[Path | None, typer.Option(metavar="DIR", help="Write CSV and TensorBoard files here.")] = None,
    evaluate_every: Annotated[int | None, count_option(least=1, help="Steps between the curve's points.")] = None,
    learner: Annotated[
        str | None, learner_option(metavar="NAME", help="model-based, neural, alispq, maxq, smdp-q or flat-q.")
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> Report:
    """Learn a program's choices and constants. Ctrl-C, or a crash of the environment, saves what was learnt."""
    from alisp_py.learning.settings import Settings

    with as_usage():
        Settings.of(None, learner=learner, **settings)
    if freeze and not transfer:
        raise typer.BadParameter("it needs --transfer", param_hint="--freeze")
    sources = [_transfer_source(text) for text in transfer or ()]
    Outputs("train", program, output, force=force, plot=plot, resumed=resume)
    with progress_bar("training", steps) as show:

        def watch(progress: "Progress") -> None:
            show(progress.steps, "" if progress.mean_return is None else f"mean return {progress.mean_return:.5g}")

        try:
            training = program.train(
                steps,
                learner=learner,
                output=output,
                log=log,
                callback=watch,
                evaluate_every=evaluate_every,
                seed=seed,
                resume=resume,
                transfer=sources,
                freeze=freeze,
                jobs=jobs,
                scheduler=scheduler,
                **settings,
            )
        except ALispError as error:
            saved = [each.details for each in error.diagnostics if "policy" in each.details]
            return Report(data={"interrupted": False, **saved[0]} if saved else {}, diagnostics=error.diagnostics)
    plot = None if training.interrupted else plot
    if plot:
        from alisp_py.experiments.plots import save_curves

        save_curves(plot, {training.learner: [training.curve]}, title=Path(program.task.source.name).stem)
    return Report.of(training, *written(plot=plot), diagnostics=training.diagnostics)


def _transfer_source(text: str) -> tuple[str, str | None]:
    """A policy's path, with the function that is named after it, if any."""
    path, colon, function = text.rpartition(":")
    if not colon or Path(text).is_file():
        return text, None
    if not (path and function):
        raise typer.BadParameter(f"{text!r} is not POLICY or POLICY:FUNCTION", param_hint="--transfer")
    return path, function
