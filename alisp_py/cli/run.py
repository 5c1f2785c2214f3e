"""`alisp run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import Seed, count_option, loads_program
from alisp_py.cli.report import Report

if TYPE_CHECKING:
    from alisp_py import Program


@loads_program
def command(
    program: "Program",
    policy: Annotated[
        Path | None, typer.Option("--policy", metavar="POLICY", help="Without one, choose at random.")
    ] = None,
    episodes: Annotated[int, count_option(least=1, help="How many to play.")] = 1,
    seed: Seed = 0,
    hierarchical_greedy: Annotated[
        bool, typer.Option("--hierarchical-greedy", help="Decide every step from root.")
    ] = False,
) -> Report:
    """Play episodes in the real environment."""
    return Report.of(program.run(policy, episodes=episodes, seed=seed, hierarchical_greedy=hierarchical_greedy))
