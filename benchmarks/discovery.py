"""How many steps discovery takes when it stops by itself, and how good and how large its result is.

python benchmarks/discovery.py [WORLD...] [--seeds 10] [--disks 9]
"""

import argparse
import resource
import statistics
import time

import alisp_py
from hexq_compiler import discover

MATERIALS = " ".join(f"(deffeature material-{index} (nth {3 + index} (obs)))" for index in range(6))
LARGE_CRAFT = f"""(environment "alisp/Craft-v0" :materials 6 :size 20) (discount 0.99) {MATERIALS}
(deffeature x (nth 0 (obs))) (deffeature y (nth 1 (obs))) (deffeature bridge (nth 2 (obs)))
(defstate x y bridge {" ".join(f"material-{index}" for index in range(6))})"""
WORLDS = {
    "taxi": lambda: alisp_py.load("worlds/taxi"),
    "hanoi": lambda: alisp_py.load("worlds/hanoi"),
    "office": lambda: alisp_py.load("worlds/office"),
    "craft": lambda: alisp_py.load("worlds/craft"),
    "packed-taxi": lambda: alisp_py.loads('(environment "Taxi-v4") (discount 0.99)'),
    "large-craft": lambda: alisp_py.loads(LARGE_CRAFT),
    "large-taxi": lambda: alisp_py.load("worlds/taxi", env_args={"size": 30}),
}
ANY_ACTION = "(defun root () (action (choose any '({}))))"


def targets(names: list[str], seeds: int) -> None:
    print("| World | Steps: median | most | Within 5% | Worst loss | Most values | Most lines | CPU s: most |")
    print("|---|---|---|---|---|---|---|---|")
    for name in names:
        world = WORLDS[name]()
        optimum = world.extended(ANY_ACTION.format(" ".join(map(str, world.environment.actions)))).solve().value
        steps, losses, sizes, lines, seconds = [], [], [], [], []
        for seed in range(seeds):
            began = time.process_time()
            found = discover(world, seed=seed)
            seconds.append(time.process_time() - began)
            steps.append(found.steps)
            sizes.append(found.parameters)
            lines.append(found.text.count("\n"))
            losses.append(max(0, optimum - found.evaluation.value) / abs(optimum))
        print(
            f"| {name} | {statistics.median(steps):,.0f} | {max(steps):,} | {sum(loss <= 0.05 for loss in losses)} "
            f"of {seeds} | {max(losses):.1%} | {max(sizes):,} | {max(lines)} | {max(seconds):.1f} |",
            flush=True,
        )
    print(f"\nPeak memory, exact evaluation included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB\n")


def growth(most_disks: int) -> None:
    print("| Six-action Hanoi: disks | States | Levels | Values | Words of Lisp | Steps | Wasted moves | CPU s |")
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
    parser.add_argument("--disks", type=int, default=9)
    options = parser.parse_args()
    if options.seeds:
        targets(options.worlds, options.seeds)
    growth(options.disks)
