"""Episodes in which the person at the keyboard makes the choices."""

from __future__ import annotations

import sys
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from alisp_py.api.animation import Camera
from alisp_py.environments.boundary import Environment
from alisp_py.joint.greedy import Greedy
from alisp_py.joint.greedy_policy import greedy_for
from alisp_py.joint.menus import Menus
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Rollout, Stepper
from alisp_py.joint.task import Task
from alisp_py.learning.agent import Episodes


def play_interactively(
    task: Task, policy: Policy | None, environment: Environment, episodes: int, seed: int, camera: Camera | None
) -> Episodes:
    """An episode that the person leaves counts as cut short."""
    greedy = greedy_for(task, policy) if policy else None
    stepper = Stepper(greedy.menus if greedy else Menus(task, Scheme()))
    rollouts: list[Rollout] = []
    with suppress(EOFError):
        for number in range(episodes):
            rollouts.append(rollout := Rollout(stepper, environment, None if number else seed))
            while not rollout.over:
                if rollout.acting:
                    action = rollout.task.actions.text(stepper.action(rollout.position))
                    print(f"(action {action}) earns {rollout.act():g}")
                elif len(allowed := rollout.allowed()) == 1:
                    rollout.choose(allowed[0])
                else:
                    rollout.choose(_ask(rollout, allowed, greedy, camera))
            print(f"\nepisode {number + 1} is over, with the return {rollout.total:g}\n")
    return Episodes(
        [rollout.total for rollout in rollouts],
        [rollout.steps for rollout in rollouts],
        sum(not rollout.terminated for rollout in rollouts),
    )


def _ask(rollout: Rollout, allowed: list[int], greedy: Greedy | None, camera: Camera | None) -> int:
    position = rollout.position
    advice = greedy.choice(position.stack, position.choosing, position.state) if greedy else []
    suggested = max(allowed, key=lambda index: advice[index].rank) if advice else allowed[0]
    _show_position(rollout, camera)
    texts = position.options
    width = max(len(texts[index]) for index in allowed)
    if advice:
        print(f"{'':<{width + 7}}       q =   reward + completion + external")
    numbered = {str(number): index for number, index in enumerate(allowed, 1)}
    for number, index in numbered.items():
        row = f"{number:>4}  {texts[index]:<{width}}"
        if advice:
            each = advice[index]
            row += f" {each.q:z8.2f}   {each.reward:z8.2f}   {each.completion:z10.2f}   {each.external:z8.2f}"
        print(f"{row}  best" if advice and index == suggested else row.rstrip())
    default = str(allowed.index(suggested) + 1)
    while (answer := _answer(f"your choice, or q to quit [{default}]: ") or default) not in numbered:
        print(f"type a number from 1 to {len(numbered)}")
    return numbered[answer]


def _show_position(rollout: Rollout, camera: Camera | None) -> None:
    position = rollout.position
    print(f"\nstep {rollout.steps}, return {rollout.total:g}: {rollout.task.states.describe(position.state)}")
    if camera:
        Console().print(Text.from_ansi(camera.text()), soft_wrap=True)
    functions = [*(each.site.function for each in position.stack), position.frames[0].point.routine.function]
    thread = position.team and position.team.running
    holding = f", holding {' '.join(map(str, thread.effectors))}," if thread else ""
    print(f"{' > '.join(map(str, functions))}{holding} chooses at {position.label}")


def _answer(prompt: str) -> str:
    print(prompt, end="", flush=True)
    line = sys.stdin.readline()
    if not (line and sys.stdin.isatty()):
        print(line.strip())
    if not line or line.strip().lower() in ("q", "quit"):
        raise EOFError
    return line.strip()
