"""`alisp solve`."""

from typing import Annotated, Literal

import typer

import alisp_py
from alisp_py.cli.options import PolicyOutput, loads_program
from alisp_py.cli.outputs import Force, Outputs
from alisp_py.cli.report import Report, written


@loads_program
def command(
    program: "alisp_py.Program",
    output: PolicyOutput = None,
    force: Force = False,
    method: Annotated[
        Literal["value-iteration", "policy-iteration"],
        typer.Option(case_sensitive=False, help="Both give the same value."),
    ] = "value-iteration",
    optimality: Annotated[
        Literal["hierarchical", "recursive"],
        typer.Option(case_sensitive=False, help="With recursive, subroutines ignore what follows them."),
    ] = "hierarchical",
    abstracted: Annotated[
        bool, typer.Option("--abstracted", help="Keep only the tables that the annotations allow.")
    ] = False,
) -> Report:
    """Compute the best way to fill in the choices, from the environment's model."""
    outputs = Outputs("solve", program, force)
    outputs.require(output)
    solution = program.solve(method=method, optimality=optimality, abstracted=abstracted)
    if output:
        solution.policy.save(output)
        outputs.sign(output)
    return Report.of(solution, *written(policy=output), diagnostics=program.task.constant_warnings())
