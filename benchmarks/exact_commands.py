"""Speed and memory of solve, check and abstract, as ratios within one run.

python benchmarks/exact_commands.py [--largest SIZE]      (a taxi of size 139 has a million joint states)
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import product
from statistics import median

import alisp_py
from alisp_py.testing import TableWorld

TAXI = """
(include "worlds/taxi")
(defun root () (call get) (call put))
(defun get () (loop until (have-pass) do (choice get-choice (action 'load) (call navigate (pickup)))))
(defun put () (loop (choice put-choice (action 'unload) (call navigate (dest)))))
(defun navigate (t) (loop until (at t) do (choice nav (action 'n) (action 'e) (action 's) (action 'w))))
"""
ERRANDS = """
(discount 0.95)
(deffeature x (nth 0 (obs)))
(deffeature y (nth 1 (obs)))
(deffeature left (nth 2 (obs)))
(deffeature right (nth 3 (obs)))
(defun root ()
  (loop until (= 1 (left) (right)) do (choice errand (call visit 0 7) (call visit 8 2)))
  (call visit 5 9))
(defun visit (to-x to-y) (call walk to-x to-y) (action 4))
(defun walk (to-x to-y)
  (loop until (and (= (x) to-x) (= (y) to-y)) do (choice way (action 0) (action 1) (action 2) (action 3))))
"""
FLAT = '(environment "Taxi-v4") (defun root () (action (choose move \'(0 1 2 3 4 5))))'


def seconds(work: Callable[[alisp_py.Program], object], load: Callable[[], alisp_py.Program]) -> float:
    """The median CPU time on a freshly loaded program, whose model has passed its probing."""
    times = []
    for _ in range(5):
        program = load()
        program.environment.require_model()
        began = time.process_time()
        work(program)
        times.append(time.process_time() - began)
    return median(times)


def check_and_abstract() -> None:
    from baselines import tutorial_loop  # not sooner: numba would add to the peak memory of `one_size`

    loop, began = tutorial_loop(), time.process_time()
    loop(100_000)
    unit = time.process_time() - began
    print(f"100,000 steps of the tutorial loop: {unit:.2f} s")
    for name, taken in (
        ("check", seconds(alisp_py.Program.check, lambda: alisp_py.load("taxi"))),
        ("abstract", seconds(alisp_py.Program.abstract, lambda: alisp_py.loads(TAXI))),
    ):
        print(f"{name} on the taxi: {taken:.2f} s, {taken / unit:.2f} of that")


def flat_taxi() -> None:
    try:
        from bettermdptools.algorithms.planner import Planner
    except ImportError as error:
        print(f"flat Taxi-v4: skipped ({error}); pip install --no-deps bettermdptools")
        return
    ours = seconds(alisp_py.Program.solve, lambda: alisp_py.loads(FLAT))
    theirs = seconds(
        lambda program: Planner(program.environment.gym.unwrapped.P).value_iteration(), lambda: alisp_py.loads(FLAT)
    )
    print(f"flat Taxi-v4: solve {ours:.3f} s, bettermdptools {theirs:.3f} s, {theirs / ours:.1f} times as fast")


def errands() -> TableWorld:
    """A slippery 10x10 grid that pays only when two parcels have been fetched and handed in."""

    def row(x: int, y: int, left: int, right: int) -> list[list[tuple]]:
        cells = (x, min(y + 1, 9)), (min(x + 1, 9), y), (x, max(y - 1, 0)), (max(x - 1, 0), y)
        moves = [[(0.9, (*to, left, right), 0, False), (0.1, (x, y, left, right), 0, False)] for to in cells]
        done = (x, y, left, right) == (5, 9, 1, 1)
        return [*moves, [(1.0, (x, y, left | ((x, y) == (0, 7)), right | ((x, y) == (8, 2))), int(done), done)]]

    states = [(x, y, *parcels) for parcels, x, y in product(product(range(2), repeat=2), range(10), range(10))]
    world = TableWorld((10, 10, 2, 2), {state: row(*state) for state in states})
    world.start_count = 100
    return world


def queues(length: int) -> TableWorld:
    """One server and four queues, whose states mix in four directions."""

    def changed(state: tuple[int, ...], queue: int, by: int) -> tuple[int, ...]:
        return *state[:queue], min(max(state[queue] + by, 0), length - 1), *state[queue + 1 :]

    def row(state: tuple[int, ...]) -> list[list[tuple]]:
        arrivals = [(0.45 / 4, changed(state, queue, 1), -sum(state), False) for queue in range(4)]
        return [[(0.55, changed(state, queue, -1), -sum(state), False), *arrivals] for queue in range(4)]

    return TableWorld((length,) * 4, {state: row(state) for state in product(range(length), repeat=4)})


def wide_worlds() -> None:
    for length in (8, 14):
        program = alisp_py.loads("(discount 0.99) (defun root () (action (choose q '(0 1 2 3))))", env=queues(length))
        program.environment.require_model()
        began = time.process_time()
        print(f"four queues: {program.solve().states:,} joint states in {time.process_time() - began:.2f} s")


def derived_learning(name: str, text: str, **options: object) -> None:
    """Median steps, over 5 seeds, after which the greedy policy stays within 5% of the optimum."""
    plain = alisp_py.loads(text, **options)
    derivation, goal = plain.abstract(), 0.95 * plain.solve().value
    print(f"{name}: {derivation}")

    def steps(program: alisp_py.Program, learner: str, budget: int, seed: int) -> float:
        curve = program.train(budget, learner=learner, seed=seed, evaluate_every=budget // 100).curve
        last = max((at for at, value in curve if value < goal), default=0)
        return last + budget // 100 if last < budget else float("inf")

    for learner, budget in (("model-based", 100_000), ("alispq", 500_000)):
        before, after = (
            median(steps(each, learner, budget, seed) for seed in range(5))
            for each in (plain, alisp_py.loads(derivation.text, **options))
        )
        print(f"  {learner} learns in {after:,.0f} steps, from {before:,.0f}")


def refusals() -> None:
    for name in ("taxi", "taxi-extended"):
        program, began = alisp_py.load(name, env_args={"size": 200}), time.process_time()
        try:
            program.solve()
        except alisp_py.ALispError:
            print(f"{name} of size 200: refused after {time.process_time() - began:.1f} s")


def one_size(size: int) -> None:
    alisp_py.loads(TAXI).solve()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    program, began = alisp_py.loads(TAXI, env_args={"size": size}), time.process_time()
    states = program.solve().states
    taken, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 1 if sys.platform == "darwin" else 1024
    each = f"{1e6 * taken / states:.0f} us and {(peak - before) * unit / states:,.0f} bytes each"
    print(f"size {size}: {states:,} joint states in {taken:.1f} s and {peak * unit / 1e6:,.0f} MB; {each}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=139)
    parser.add_argument("--only-size", type=int, help=argparse.SUPPRESS)  # peak memory needs a process of its own
    arguments = parser.parse_args()
    if arguments.only_size:
        return one_size(arguments.only_size)
    # These come first, as a process starts with its parent's peak memory.
    for size in (round(arguments.largest / 10 ** (power / 2)) for power in (2, 1, 0)):
        subprocess.run([sys.executable, __file__, "--only-size", str(max(size, 5))], check=True)
    check_and_abstract()
    flat_taxi()
    wide_worlds()
    refusals()
    derived_learning("taxi", TAXI)
    derived_learning("errands", ERRANDS, env=errands())
    return None


if __name__ == "__main__":
    main()
