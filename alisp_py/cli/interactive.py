"""Episodes in which the person at the keyboard makes the choices."""

from __future__ import annotations

import sys
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from alisp_py.api.animation import Camera
from alisp_py.environments.boundary import Environment
from alisp_py.joint.stepper import Walk, Walker
from alisp_py.language.machine import Choosing
from alisp_py.learning.agent import Advice, Agent, Episodes


def play_interactively(
    agent: Agent, environment: Environment, episodes: int, seed: int, *, advises: bool, camera: Camera | None
) -> Episodes:
    """An episode that the person leaves counts as cut short."""
    walker = Walker(agent.graph.source)
    walks: list[Walk] = []
    with suppress(EOFError):
        for number in range(episodes):
            walks.append(walk := Walk(walker, environment, None if number else seed))
            while not walk.over:
                if walk.acting:
                    action = walk.task.action_text(walker.action(walk.place))
                    print(f"(action {action}) earns {walk.act():g}")
                elif len(allowed := walk.allowed()) == 1:
                    walk.choose(allowed[0])
                else:
                    walk.choose(
                        _ask(walk, {each: _advice(agent, walk, each) if advises else None for each in allowed}, camera)
                    )
            print(f"\nepisode {number + 1} is over, with the return {walk.total:g}\n")
    return Episodes(
        [walk.total for walk in walks], [walk.steps for walk in walks], sum(not walk.terminated for walk in walks)
    )


def _advice(agent: Agent, walk: Walk, option: int) -> Advice:
    stack, choosing = walk.place.stack, walk.place.stop
    assert isinstance(choosing, Choosing)
    return agent.advice(stack, choosing, option, walk.state)


def _ask(walk: Walk, options: dict[int, Advice | None], camera: Camera | None) -> int:
    place, advice = walk.place, {index: each for index, each in options.items() if each}
    suggested = max(advice, key=lambda index: advice[index].rank) if advice else next(iter(options))
    print(f"\nstep {walk.steps}, return {walk.total:g}: {walk.task.states.describe(walk.state)}")
    if camera:
        Console().print(Text.from_ansi(camera.text()), soft_wrap=True)
    functions = [*(each.site.function for each in place.stack), place.frames[0].point.routine.function]
    print(f"{' > '.join(map(str, functions))} chooses at {place.label}")
    texts = place.options
    width = max(len(texts[index]) for index in options)
    if advice:
        print(f"{'':<{width + 7}}       q =   reward + completion + external")
    for number, (index, each) in enumerate(options.items(), 1):
        values = (
            f"{each.q:z8.2f}   {each.reward:z8.2f}   {each.completion:z10.2f}   {each.external:z8.2f}" if each else ""
        )
        print(f"{number:>4}  {texts[index]:<{width}} {values}{'  best' * bool(each and index == suggested)}".rstrip())
    numbered = {str(number): index for number, index in enumerate(options, 1)}
    default = next(number for number, index in numbered.items() if index == suggested)
    while (answer := _answer(f"your choice, or q to quit [{default}]: ") or default) not in numbered:
        print(f"type a number from 1 to {len(numbered)}")
    return numbered[answer]


def _answer(prompt: str) -> str:
    print(prompt, end="", flush=True)
    line = sys.stdin.readline()
    if not (line and sys.stdin.isatty()):
        print(line.strip())
    if not line or line.strip().lower() in ("q", "quit"):
        raise EOFError
    return line.strip()
