"""Speed and memory of solve, check and abstract, as ratios within one run.

python benchmarks/exact_commands.py [--largest SIZE]      (a taxi of size 139 has a million joint states)
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

import alisp_py

TAXI = """
(include "worlds/taxi")
(defun root () (call get) (call put))
(defun get () (loop until (have-pass) do (choice get-choice (action 'load) (call navigate (pickup)))))
(defun put () (loop (choice put-choice (action 'unload) (call navigate (dest)))))
(defun navigate (t) (loop until (at t) do (choice nav (action 'n) (action 'e) (action 's) (action 'w))))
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


def derived_learning() -> None:
    plain = alisp_py.loads(TAXI)
    derivation, goal = plain.abstract(), plain.solve().value - 0.25

    def steps(program: alisp_py.Program, seed: int) -> int:
        """After which the greedy policy stays within 0.25 of the optimum."""
        curve = program.train(600_000, seed=seed, evaluate_every=4000).curve
        return max((at for at, value in curve if value < goal), default=0) + 4000

    before, after = (
        median(steps(each, seed) for seed in range(9)) for each in (plain, alisp_py.loads(derivation.text))
    )
    print(f"derived annotations: {derivation}")
    print(f"median steps to learn: {after:,.0f}, from {before:,.0f}; {before / after:.1f} times as fast")


def one_size(size: int) -> None:
    alisp_py.loads(TAXI).solve()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    program, began = alisp_py.loads(TAXI, env_args={"size": size}), time.process_time()
    try:
        states = program.solve().states
    except alisp_py.ALispError as error:
        print(f"size {size}: refused after {time.process_time() - began:.1f} s: {error.diagnostics[0].message}")
        return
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
    for size in (*(round(arguments.largest / 10 ** (power / 2)) for power in (2, 1, 0)), 200):
        subprocess.run([sys.executable, __file__, "--only-size", str(max(size, 5))], check=True)
    check_and_abstract()
    flat_taxi()
    derived_learning()
    return None


if __name__ == "__main__":
    main()
