"""`alisp run`."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import Loaded, PolicyInput, Seed, count_option, loads_program
from alisp_py.cli.outputs import Outputs
from alisp_py.cli.report import Report, written
from alisp_py.diagnostics import warning

if TYPE_CHECKING:
    from alisp_py.learning.agent import Moment


_watching_option = partial(typer.Option, rich_help_panel="Watching")


@loads_program
def run(
    program: Loaded,
    policy: PolicyInput = None,
    episodes: Annotated[int, count_option(least=1, help="How many to play.")] = 1,
    seed: Seed = 0,
    hierarchical_greedy: Annotated[
        bool, typer.Option("--hierarchical-greedy", help="Decide every step from root.")
    ] = False,
    interactive: Annotated[bool, typer.Option("--interactive", help="You choose, and the policy advises.")] = False,
    trace: Annotated[bool, _watching_option("--trace", help="List each decision, and each choice's values.")] = False,
    render: Annotated[bool, _watching_option("--render", help="Animate in the terminal, with the call stack.")] = False,
    gif: Annotated[Path | None, _watching_option("--gif", help="Save an animation.", metavar="FILE")] = None,
    fps: Annotated[int | None, count_option(least=1, rich_help_panel="Watching", help="Frames a second.")] = None,
) -> Report:
    """Play episodes in the real environment. Without a policy, the choices are random."""
    from alisp_py.api.animation import MAX_FRAMES, Camera, Film
    from alisp_py.api.policies import as_policy
    from alisp_py.cli.trace import Trace

    if interactive and (trace or gif or hierarchical_greedy):
        message = "it cannot go with --trace, --gif or --hierarchical-greedy"
        raise typer.BadParameter(message, param_hint="--interactive")
    if render and gif:
        raise typer.BadParameter("an environment renders text or images, not both", param_hint="--render with --gif")
    if gif and gif.suffix.lower() != ".gif":
        raise typer.BadParameter("the file's name must end in .gif", param_hint="--gif")
    Outputs("run", program, gif=gif)
    if gif:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame looks for a screen, and complains without one
    followed = as_policy(policy) if policy else None
    agent = program.agent(followed, seed=seed, hierarchical_greedy=hierarchical_greedy)
    choices = program.choice_trace(followed, hierarchical_greedy=hierarchical_greedy) if followed and trace else None
    camera = Camera(program.environment, "ansi" if render else "rgb_array", fps) if render or gif else None
    film = Film(camera) if camera and gif else None
    tracer = Trace(choices) if trace else None
    with ExitStack() as open_things:
        environment = open_things.enter_context(closing(camera.environment)) if camera else program.environment
        if interactive:
            from alisp_py.cli.interactive import play_interactively

            return Report.of(play_interactively(program.task, followed, environment, episodes, seed, camera))
        watchers: list[Callable[[Moment], None]] = [each.watch for each in (tracer, film) if each]
        if camera and render:
            from alisp_py.cli.animation import animation

            watchers.append(open_things.enter_context(animation(camera)))

        def watch(moment: "Moment") -> None:
            for watcher in watchers:
                watcher(moment)

        played = agent.play(episodes, watch=watch if watchers else None, environment=environment)
    report = Report.of(played, *written(animation=gif))
    report.diagnostics += program.task.cap_warnings(max(played.lengths) if played.truncated else None)
    if tracer:
        report.data = {**report.data, "trace": tracer.steps}
    if film and gif:
        film.save(gif)
        if film.is_cut:
            report.diagnostics.append(warning(f"{gif} holds only the first {MAX_FRAMES:,} frames"))
    return report
