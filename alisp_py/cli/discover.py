"""`alisp discover`."""

from collections.abc import Callable
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from alisp_py.cli.options import Loaded, Seed, count_option, loads_program, plot_option
from alisp_py.cli.outputs import Force, Outputs, output_option
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import Report, written
from alisp_py.diagnostics import ALispError, Diagnostic, warning
from alisp_py.pictures import picture

if TYPE_CHECKING:
    from hexq_compiler import Discovery

Method = Literal["directed", "paper"]


@loads_program
def discover(
    program: Loaded,
    output: Annotated[Path | None, output_option("NAME.alisp", "Write it here, and NAME.policy beside it.")] = None,
    force: Force = False,
    steps: Annotated[int | None, count_option(least=1, help="Take no more environment steps than this.")] = None,
    seed: Seed = 0,
    plot: Annotated[Path | None, plot_option(help="Draw the regions and exits: .png, .svg or .pdf.")] = None,
    method: Annotated[Method, typer.Option(help="Explore by need, or at random as the paper does.")] = "directed",
    level_steps: Annotated[
        int | None, count_option(least=1, help="How long the paper's method explores each level.")
    ] = None,
) -> Report:
    """Find a world's hierarchy with HEXQ, and write it as a program. Try: alisp discover worlds/taxi"""
    import hexq_compiler

    if level_steps and method != "paper":
        raise typer.BadParameter("it needs --method paper", param_hint="--level-steps")
    outputs = Outputs("discover", program, output, output and hexq_compiler.policy_path(output), force=force, plot=plot)
    program.extended_text("", output)  # refuses to replace a file that the world includes
    with progress_bar("exploring", steps) as show:
        found = hexq_compiler.discover(
            program,
            seed=seed,
            steps=steps,
            method=method,
            level_steps=level_steps,
            callback=lambda done: show(done, ""),
            keep_partial=True,
        )
    if isinstance(found.stopped_by, ALispError) and not output:
        raise found.stopped_by
    if found.stopped_by:
        plot = None
        output = output and _unused_name(output, hexq_compiler.policy_path)
    policy = output and found.save(output)
    outputs.sign(output, policy)
    if plot:
        with picture(plot) as figure:
            found.figure(figure)
    lines = written(program=output, policy=policy, plot=plot) + ([] if output else ["", found.text.rstrip()])
    paths = {"program": output and str(output), "policy": policy and str(policy)}
    return Report.of(found, *lines, diagnostics=_diagnostics(found, output), text=found.text, **paths)


def _unused_name(path: Path, policy_path: Callable[[Path], Path]) -> Path:
    """An unfinished result replaces nothing, since what is there may be better."""
    marks = (f".partial{number if number > 1 else ''}" for number in count(1))
    names = chain([path], (path.with_suffix(mark + (path.suffix or ".alisp")) for mark in marks))
    return next(name for name in names if not (name.is_file() or policy_path(name).is_file()))


def _diagnostics(found: "Discovery", output: Path | None) -> list[Diagnostic]:
    if found.unbounded:
        message = "with no discount and no time limit the value is unbounded: rewards or costs go on for ever"
        hints = "the policy earns the most in each step, in the long run", "give --gamma 0.99 or --episode-limit N"
        return [warning(message, *hints)]
    risk = "exits may be missing and the policy may be poor"
    if found.stopped_by:
        faults = found.stopped_by.diagnostics if isinstance(found.stopped_by, ALispError) else []
        kept = f"what was found is saved in {output}" if output else "what was found is printed, as there is no -o"
        risks = [risk] if found.cut_short else []
        return [*faults, warning(f"stopped after {found.steps:,} steps: {kept}", *risks)]
    if found.cut_short:
        return [warning(f"cut short after {found.steps:,} steps, so {risk}", "allow more with --steps")]
    return []
