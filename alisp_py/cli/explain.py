"""`alisp explain`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import loads_program, split_pair
from alisp_py.cli.outputs import Outputs
from alisp_py.cli.report import Report, written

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
    plot: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw the best option and its value: .png, .svg or .pdf.")
    ] = None,
    over: Annotated[
        str | None, typer.Option(metavar="NAME,NAME", help="The plot's two variables. By default, the state's first.")
    ] = None,
) -> Report:
    """Show what each option of a choice is worth: reward, completion and external."""
    conditions = dict(split_pair(pair, "--where") for text in where or () for pair in text.split(",") if pair.strip())
    warnings = [] if policy else program.task.constant_warnings()
    if over and not plot:
        raise typer.BadParameter("it needs --plot", param_hint="--over")
    if plot:
        from alisp_py.pictures import require_plottable

        Outputs("explain", program).require(pictures=(plot,))
        require_plottable(plot)
        names = [name.strip() for name in over.split(",")] if over else []
        program.choice_map(at, over=names, where=conditions, policy=policy).save(plot)
    report = Report.of(program.explain(at, where=conditions, policy=policy), diagnostics=warnings)
    return replace(report, text="".join(written(plot=plot))) if plot else report
