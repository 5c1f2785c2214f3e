"""The commands that turn a policy into code: `complete` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from alisp_py.cli.options import Loaded, PolicyInput, Seed, count_option, loads_program
from alisp_py.cli.outputs import Force, Outputs, output_option
from alisp_py.cli.progress import progress_bar
from alisp_py.cli.report import Report, written


@loads_program
def complete(
    program: Loaded,
    policy: Annotated[Path, typer.Option("--policy", metavar="POLICY", help="What training has learnt.")],
    output: Annotated[Path | None, output_option("PROGRAM", "Write it here, instead of printing it.")] = None,
    max_rules: Annotated[int | None, count_option(help="Give the best program of at most so many rules.")] = None,
    steps: Annotated[int | None, count_option(least=1, help="About how many the search may take.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> Report:
    """Write the program again, with a few rules in place of each choice. The result needs no policy."""
    outputs = Outputs("complete", program, output, force=force)
    with progress_bar("trials", None) as show:
        found = program.complete(
            policy, max_rules=max_rules, steps=steps, seed=seed, callback=lambda done, size: show(done, f"{size} rules")
        )
    if output and found.interrupted and output.is_file():  # which may well be the better program
        output = output.with_name(f"{output.name}.partial")
        outputs = Outputs("complete", program, output, force=force)
    if output:
        found.save(output)
        outputs.sign(output)
    lines = written(program=output) or ["", found.text.rstrip()]
    return Report.of(found, *lines, diagnostics=found.diagnostics)


@loads_program
def export(
    program: Loaded,
    output: Annotated[Path, output_option("FILE.py", "Where to write the agent.")],
    policy: PolicyInput = None,
    force: Force = False,
) -> Report:
    """Write an agent as one Python file, which runs without ALisp or Gymnasium. A finished program needs no policy."""
    outputs = Outputs("export", program, output, force=force)
    exported = program.export(policy)
    exported.save(output)
    outputs.sign(output)
    return Report.of(exported, *written(agent=output))
