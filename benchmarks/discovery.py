"""How many steps discovery takes when it stops by itself, and how good and how large its result is.

python benchmarks/discovery.py [WORLD...] [--seeds 10] [--door-key-seeds 3] [--disks 12]

The worlds of `subgoal_worlds.py` have another layout for each seed.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from statistics import median

import subgoal_worlds as worlds

import alisp_py
from hexq_compiler import discover

ANY_ACTION = "(defun root () (action (choose any '({}))))"


def fixed(text: str, **env_args: int) -> Callable[[int], alisp_py.Program]:
    """The same world for every seed."""
    load = cache(partial(alisp_py.loads, text, env_args=env_args))
    return lambda _: load()


WORLDS = {
    "taxi": fixed('(include "worlds/taxi")'),
    "hanoi": fixed('(include "worlds/hanoi")'),
    "packed-taxi": fixed('(environment "Taxi-v4") (discount 0.99)'),
    "four-rooms": worlds.four_rooms,
    "office": worlds.office,
    "light-box": worlds.light_box,
    "fuel-taxi": worlds.fuel_taxi,
    "two-passengers": worlds.two_passengers,
    "craft": worlds.craft,
    "large-craft": partial(worlds.craft, size=20),
    "large-taxi": fixed('(include "worlds/taxi")', size=30),
}


@cache
def optimum(world: alisp_py.Program) -> float:
    return world.extended(ANY_ACTION.format(" ".join(map(str, world.environment.actions)))).solve().value


def own_lines(found) -> int:
    """From `root` on, since a world that is given as text is written out before it."""
    return found.text[found.text.index("(defun root") :].count("\n")


def targets(names: list[str], seeds: int) -> None:
    print("| World | Steps: median | most | Resets | Within 5% | Worst loss | Most values | Most lines | Most CPU s |")
    print("|---|---|---|---|---|---|---|---|---|")
    for name in names:
        runs = []
        for seed in range(seeds):
            world, began = WORLDS[name](seed), time.process_time()
            found = discover(world, seed=seed)
            seconds = time.process_time() - began
            loss = max(0, optimum(world) - found.evaluation.value) / abs(optimum(world))
            runs.append((found.steps, found.resets, loss, found.parameters, own_lines(found), seconds))
        optimum.cache_clear()
        steps, resets, losses, sizes, lines, times = zip(*runs, strict=True)
        print(
            f"| {name} | {median(steps):,.0f} | {max(steps):,} | {median(resets):,.0f} "
            f"| {sum(loss <= 0.05 for loss in losses)} | {max(losses):.1%} | {max(sizes):,} | {max(lines)} "
            f"| {max(times):.1f} |",
            flush=True,
        )


def door_key(seeds: int) -> None:
    """It has no model, so there is no optimum to hold it against."""
    print("\n| DoorKey 8x8: seed | Steps | Resets | At the goal | Mean return | Values | Lines | CPU s |")
    print("|---|---|---|---|---|---|---|---|")
    for seed in range(seeds):
        began = time.process_time()
        found = discover("worlds/doorkey", seed=seed)
        seconds, lines = time.process_time() - began, found.text.count("\n")
        played = found.program.run(found.policy, episodes=500, seed=1000)
        print(
            f"| {seed} | {found.steps:,} | {found.resets:,} | {1 - played.truncated / 500:.1%} | {played.mean:.1f} "
            f"| {found.parameters:,} | {lines} | {seconds:.1f} |",
            flush=True,
        )


def growth(most_disks: int) -> None:
    print("\n| Six-action Hanoi: disks | States | Levels | Values | Words of Lisp | Steps | Wasted moves | CPU s |")
    print("|---|---|---|---|---|---|---|---|")
    for disks in range(3, most_disks + 1, 3):
        began = time.process_time()
        found = discover(alisp_py.load("worlds/hanoi-six", env_args={"disks": disks}))
        seconds = time.process_time() - began
        words = sum(len(line.partition(";")[0].split()) for line in found.text.splitlines())
        print(
            f"| {disks} | {3**disks:,} | {len(found.levels)} | {found.parameters} | {words} | {found.steps:,} "
            f"| {excess_moves(found)} | {seconds:.1f} |",
            flush=True,
        )


def excess_moves(found, episodes: int = 10) -> int:
    """Over some episodes, against the closed form for the fewest moves."""
    environment, agent, excess = found.program.environment, found.program.agent(found.policy), 0
    for seed in range(episodes):
        pins, over = environment.reset(seed), False
        target = 2
        for disk in reversed(range(len(pins))):
            if pins[disk] != target:
                excess, target = excess - 2**disk, 3 - target - pins[disk]
        agent.reset()
        while not over:
            pins, _, over, _ = environment.step(agent.act(pins))
            excess += 1
    return excess


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS), help=", ".join(WORLDS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--door-key-seeds", type=int, default=3)
    parser.add_argument("--disks", type=int, default=12)
    options = parser.parse_args()
    targets(options.worlds, options.seeds)
    door_key(options.door_key_seeds)
    growth(options.disks)
