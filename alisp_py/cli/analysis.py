"""The commands that analyse a program: `solve`, `explain`, `check`, `abstract` and `graph`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from alisp_py.atomic_write import write_whole
from alisp_py.cli.options import Loaded, PolicyInput, Seed, count_option, loads_program, plot_option, split_pair
from alisp_py.cli.outputs import Force, Outputs, PolicyOutput, output_option
from alisp_py.cli.report import Report, is_json, written
from alisp_py.diagnostics import ALispError
from alisp_py.pictures import FORMATS

DOT_SUFFIXES = (".dot", ".gv")
Samples = Annotated[int | None, count_option(least=1, help="With no model: the steps to sample in its place.")]


@loads_program
def solve(
    program: Loaded,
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
    outputs = Outputs("solve", program, output, force=force)
    solution = program.solve(method=method, optimality=optimality, abstracted=abstracted)
    if output:
        solution.policy.save(output)
        outputs.sign(output)
    return Report.of(solution, *written(policy=output), diagnostics=program.task.constant_warnings())


@loads_program
def explain(
    program: Loaded,
    at: Annotated[str, typer.Option(metavar="LABEL", help="The choice to explain.")],
    where: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE,...", help="Only where features or variables are so.")
    ] = None,
    policy: PolicyInput = None,
    plot: Annotated[Path | None, plot_option(help="Draw the best option and its value: .png, .svg or .pdf.")] = None,
    over: Annotated[
        str | None, typer.Option(metavar="NAME,NAME", help="The plot's two variables. By default, the state's first.")
    ] = None,
) -> Report:
    """Show what each option of a choice is worth: reward, completion and external. With no --policy, exactly."""
    conditions = dict(split_pair(pair, "--where") for text in where or () for pair in text.split(",") if pair.strip())
    warnings = [] if policy else program.task.constant_warnings()
    if over and not plot:
        raise typer.BadParameter("it needs --plot", param_hint="--over")
    if plot:
        Outputs("explain", program, plot=plot)
        names = [name.strip() for name in over.split(",")] if over else []
        program.choice_map(at, over=names, where=conditions, policy=policy).save(plot)
        if not is_json():
            return Report("".join(written(plot=plot)), diagnostics=warnings)
    return Report.of(program.explain(at, where=conditions, policy=policy), diagnostics=warnings)


@loads_program
def check(
    program: Loaded,
    static: Annotated[bool, typer.Option("--static", help="Only read the program: prove nothing.")] = False,
    samples: Samples = None,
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


@loads_program
def abstract(
    program: Loaded,
    output: Annotated[Path, output_option("PROGRAM", "Where to write the program.")],
    samples: Samples = None,
    seed: Seed = 0,
    force: Force = False,
) -> Report:
    """Derive safe annotations that make the tables small. With no model, they are unproven."""
    outputs = Outputs("abstract", program, output, force=force)
    abstraction = program.abstract(seed=seed, **({"samples": samples} if samples else {}))
    abstraction.save(output)
    outputs.sign(output)
    return Report.of(abstraction, *written(program=output), diagnostics=abstraction.diagnostics)


@loads_program
def graph(
    program: Loaded,
    output: Annotated[Path | None, output_option("FILE", "Draw it: .png, .svg, .pdf, or .dot for Graphviz.")] = None,
    force: Force = False,
) -> Report:
    """Show which subroutine calls which, down to the actions."""
    if output and output.suffix.lower() not in (suffixes := FORMATS + DOT_SUFFIXES):
        raise typer.BadParameter(f"the file's name must end in {', '.join(suffixes)}", param_hint="--output")
    outputs = Outputs("graph", program, output, force=force)
    hierarchy = program.hierarchy()
    if output and output.suffix.lower() in DOT_SUFFIXES:
        write_whole(output, hierarchy.to_dot())
    elif output:
        from alisp_py.experiments.hierarchy_picture import save_picture

        save_picture(hierarchy, output)
    outputs.sign(output)
    return Report.of(hierarchy, *written(picture=output))
