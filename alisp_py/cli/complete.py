"""`alisp complete`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import Seed, count_option, loads_program
from alisp_py.cli.outputs import Force, Outputs
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import INTERRUPTED, Report, written

if TYPE_CHECKING:
    from alisp_py import Program


@loads_program
def command(
    program: "Program",
    policy: Annotated[Path, typer.Option("--policy", metavar="POLICY", help="What training has learnt.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PROGRAM", help="Write it here, instead of printing it.")
    ] = None,
    max_rules: Annotated[int | None, count_option(help="Give the best program of at most so many rules.")] = None,
    steps: Annotated[int | None, count_option(least=1, help="About how many the search may take.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> Report:
    """Write the program again, with a few rules in place of each choice. The result needs no policy."""
    outputs = Outputs("complete", program, force)
    outputs.require(output)
    with progress_bar("trials", None) as show:
        completion = program.complete(
            policy,
            max_rules=max_rules,
            steps=steps,
            seed=seed,
            callback=lambda trials, rules: show(trials, f"{rules} rules"),
        )
    if output and completion.interrupted and output.is_file():  # which may well be the better program
        outputs.require(output := output.with_name(f"{output.name}.partial"))
    if output:
        completion.save(output)
        outputs.sign(output)
    lines = written(program=output) or ["", completion.text.rstrip()]
    report = Report.of(completion, *lines, diagnostics=completion.diagnostics)
    return replace(report, status=INTERRUPTED) if completion.interrupted else report
