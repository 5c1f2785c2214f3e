"""`alisp explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import loads_program, split_pair
from alisp_py.cli.report import Report

if TYPE_CHECKING:
    from alisp_py import Program


@loads_program
def command(
    program: "Program",
    at: Annotated[str, typer.Option(metavar="LABEL", help="The choice to explain.")],
    where: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE,...", help="Only where features or variables are so.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option("--policy", metavar="POLICY", help="Its values, not the exact ones.")
    ] = None,
) -> Report:
    """Show what each option of a choice is worth: reward, completion and external."""
    conditions = dict(split_pair(pair, "--where") for text in where or () for pair in text.split(",") if pair.strip())
    warnings = [] if policy else program.task.constant_warnings()
    return Report.of(program.explain(at, where=conditions, policy=policy), diagnostics=warnings)
