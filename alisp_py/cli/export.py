"""`alisp export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import loads_program
from alisp_py.cli.outputs import Force, Outputs
from alisp_py.cli.report import Report, written

if TYPE_CHECKING:
    from alisp_py import Program


@loads_program
def command(
    program: "Program",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.py", help="Where to write the agent.")],
    policy: Annotated[
        Path | None, typer.Option("--policy", metavar="POLICY", help="A finished program needs none.")
    ] = None,
    force: Force = False,
) -> Report:
    """Write an agent as one Python file, which runs without ALisp or Gymnasium."""
    outputs = Outputs("export", program, force)
    outputs.require(output)
    exported = program.export(policy)
    exported.save(output)
    outputs.sign(output)
    return Report.of(exported, *written(agent=output))
