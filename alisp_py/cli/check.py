"""`alisp check`."""

from typing import Annotated

import typer

import alisp_py
from alisp_py.cli.options import Seed, count_option, loads_program
from alisp_py.cli.report import Report
from alisp_py.diagnostics import ALispError


@loads_program
def command(
    program: "alisp_py.Program",
    static: Annotated[bool, typer.Option("--static", help="Only read the program: prove nothing.")] = False,
    samples: Annotated[
        int | None, count_option(least=1, help="With no model: steps to seek a counterexample in.")
    ] = None,
    seed: Seed = 0,
) -> Report:
    """Find a program's faults, and prove its annotations safe or give a counterexample."""
    warnings = program.warnings()
    if static or not program.task.linked.root:
        why = "only the static checks were made" if static else "a world has no root, so it gets the static checks only"
        return Report(f"no errors; {why}", {"verdict": "unproven"}, warnings)
    try:
        safety = program.check(seed=seed, **({"samples": samples} if samples else {}))
    except ALispError as error:
        return Report(data={"verdict": "unproven"}, diagnostics=[*warnings, *error.diagnostics])
    return Report.of(safety, diagnostics=[*warnings, *safety.diagnostics])
