"""`alisp abstract`."""

from pathlib import Path
from typing import Annotated

import typer

import alisp_py
from alisp_py.cli.options import Seed, count_option, loads_program
from alisp_py.cli.outputs import Force, Outputs
from alisp_py.cli.report import Report, written


@loads_program
def command(
    program: "alisp_py.Program",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PROGRAM", help="Where to write the program.")],
    samples: Annotated[
        int | None, count_option(least=1, help="With no model: steps to estimate unproven annotations from.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> Report:
    """Derive safe annotations that make the tables small."""
    outputs = Outputs("abstract", program, force)
    outputs.require(output)
    abstraction = program.abstract(seed=seed, **({"samples": samples} if samples else {}))
    abstraction.save(output)
    outputs.sign(output)
    return Report.of(abstraction, *written(program=output), diagnostics=abstraction.diagnostics)
