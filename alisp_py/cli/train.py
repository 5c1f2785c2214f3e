"""`alisp train`."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import alisp_py
from alisp_py.cli.options import Jobs, PolicyOutput, Scheduler, as_usage, count_option, loads_program
from alisp_py.cli.outputs import Force, Outputs
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import INTERRUPTED, Report, written
from alisp_py.diagnostics import ALispError, Diagnostic

if TYPE_CHECKING:
    from alisp_py import Program
    from alisp_py.learning.learner import Learner
    from alisp_py.learning.training import Progress
    from alisp_py.learning.tuning.tuner import Tuner

DEFAULT_STEPS = 200_000


def _learner_option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Learner", show_default=False, **settings)


@loads_program
def command(
    program: "Program",
    steps: Annotated[int, count_option(help="Environment steps to learn from, such as 1e6.")] = DEFAULT_STEPS,
    output: PolicyOutput = None,
    force: Force = False,
    seed: Annotated[
        int | None, count_option(help="The same seed gives the same result. By default 0, or as resumed.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="POLICY", help="Go on from this policy.")] = None,
    transfer: Annotated[
        list[str] | None,
        typer.Option(metavar="POLICY:FUNCTION", help="Start with this subroutine of another policy. Repeatable."),
    ] = None,
    freeze: Annotated[bool, typer.Option("--freeze", help="Never change what is transferred.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="PICTURE", help="Draw the curve: .png, .svg or .pdf.")] = None,
    evaluate_every: Annotated[int | None, count_option(least=1, help="Steps between the curve's points.")] = None,
    learner: Annotated[
        str | None, _learner_option(metavar="NAME", help="model-based (the default), alispq, maxq, smdp-q or flat-q.")
    ] = None,
    learning_rate: Annotated[float | None, _learner_option(help="The step size of an entry's first update.")] = None,
    decay: Annotated[bool | None, _learner_option(help="Let the step size fall, as it does by default.")] = None,
    epsilon: Annotated[float | None, _learner_option(help="Explore epsilon-greedily, at this chance.")] = None,
    temperature: Annotated[float | None, _learner_option(help="Explore by Boltzmann, cooling from this.")] = None,
    simulate: Annotated[bool | None, _learner_option(help="Draw steps from a trusted model, as by default.")] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> Report:
    """Learn a program's choices and constants. Ctrl-C, or a crash of the environment, saves what was learnt."""
    from alisp_py.learning.settings import Settings

    settings: dict[str, Any] = {
        "learning_rate": learning_rate,
        "decay": decay,
        "epsilon": epsilon,
        "temperature": temperature,
        "simulate": simulate,
    }
    with as_usage():
        Settings.of(None, learner=learner, **settings)
    if freeze and not transfer:
        raise typer.BadParameter("it needs --transfer", param_hint="--freeze")
    carried = [_subroutine(text) for text in transfer or ()]
    outputs = Outputs("train", program, force)
    outputs.require(output, pictures=(plot,), resumed=resume)
    if plot:
        from alisp_py.experiments import plots

        plots.require_plottable(plot)
    with progress_bar("training", steps) as show:

        def watch(progress: "Progress") -> None:
            show(progress.steps, "" if progress.value is None else f"value {progress.value:.5g}")

        trainee = program.learner(
            learner,
            seed=seed,
            resume=resume,
            transfer=carried,
            freeze=freeze,
            jobs=jobs,
            scheduler=scheduler,
            **settings,
        )
        first, began = trainee.steps, time.perf_counter()
        try:
            training = trainee.learn(steps, callback=watch, evaluate_every=evaluate_every)
            if output:
                training.policy.save(output)
                outputs.sign(output)
        except (ALispError, KeyboardInterrupt, MemoryError) as cause:
            return _cut_short(trainee, first, began, output, cause)
    if plot:
        plots.save_curves(plot, {training.learner: [training.curve]}, title=Path(program.task.source.name).stem)
    return Report.of(
        training, *written(policy=output, plot=plot), diagnostics=training.diagnostics, policy=output and str(output)
    )


def _subroutine(text: str) -> tuple[str, str]:
    path, _, function = text.rpartition(":")
    if not (path and function):
        raise typer.BadParameter(f"{text!r} is not POLICY:FUNCTION", param_hint="--transfer")
    return path, function


def _cut_short(
    trainee: "Learner | Tuner", first: int, began: float, output: Path | None, cause: BaseException
) -> Report:
    steps = trainee.steps - first
    diagnostics = list(cause.diagnostics) if isinstance(cause, ALispError) else []
    if isinstance(cause, MemoryError):
        diagnostics.append(Diagnostic("out of memory"))
    saved = None
    if steps and output:
        try:
            saved = _save_partial(trainee, output)
        except ALispError as error:
            diagnostics += [each for each in error.diagnostics if each not in diagnostics]
    kept = (
        f"what was learnt is saved in {saved}" if saved else "nothing was saved" + ", as there is no -o" * (not output)
    )
    hints = (f"--resume {saved} goes on from there",) if saved else ()
    if output or not diagnostics:
        diagnostics.append(Diagnostic(f"stopped after {steps:,} steps: {kept}", severity="warning", hints=hints))
    data = {"steps": steps, "policy": saved and str(saved), "interrupted": isinstance(cause, KeyboardInterrupt)}
    report = Report(data=data, diagnostics=diagnostics)
    if report.status:
        return report
    with suppress(ALispError, KeyboardInterrupt):  # the policy is safe, so its value can be done without
        report = Report.of(trainee.report(first, began, interrupted=True), diagnostics=diagnostics, **data)
    return replace(report, status=INTERRUPTED)


def _save_partial(trainee: "Learner | Tuner", path: Path) -> Path:
    """An unfinished policy never replaces one that is better trained, or solved: it is saved beside it."""
    with suppress(ALispError):
        if path.is_file() and not 0 < alisp_py.Policy.load(path).steps <= trainee.steps:
            path = path.with_name(f"{path.name}.partial")
    trainee.policy.save(path)
    return path
