"""The rules and the time of `complete`, and the speed of exported agents.

python benchmarks/deployment.py [--policies FOLDER] [NAME...]

Policies that are in the folder are used again, and the others are trained and saved there.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import alisp_py

POLE = '(environment "CartPole-v1") (defun root () (choice push (action 0) (action 1)))'
STEPS = {"taxi": 200_000, "blackjack": 2_000_000, "cartpole-network": 20_000, "lander": 25_000}
IMPORT = "import time; began = time.process_time(); import exported; print(time.process_time() - began)"


def import_milliseconds(folder: Path, keeps_bytecode: bool) -> float:
    """The least of five new interpreters. Each must compile the file, unless it may keep the bytecode."""
    command = [sys.executable, "-E" if keeps_bytecode else "-EB", "-c", IMPORT]
    runs = (subprocess.run(command, cwd=folder, capture_output=True, check=True) for _ in range(5))
    return 1000 * min(float(each.stdout) for each in runs)


def decision_microseconds(agent: Any, episodes: list[list[Any]]) -> float:
    """On the second pass over the same observations, as in an agent that has been running for a while."""
    for _ in range(2):
        began = time.process_time()
        for observations in episodes:
            agent.reset()
            for observation in observations:
                agent.act(observation)
    return 1e6 * (time.process_time() - began) / sum(map(len, episodes))


def recorded(program: alisp_py.Program, agent: Any, steps: int) -> list[list[Any]]:
    env, episodes = program.environment.gym, list[list[Any]]()
    while sum(map(len, episodes)) < steps:
        (observation, _), over = env.reset(seed=len(episodes)), False
        episodes.append([])
        agent.reset()
        while not over:
            episodes[-1].append(observation)
            observation, _, terminated, truncated, _ = env.step(agent.act(observation))
            over = terminated or truncated
    return episodes


def measure(name: str, policies: Path) -> None:
    program = alisp_py.loads(POLE) if name == "cartpole-network" else alisp_py.load(name)
    policy = policies / f"{name}.policy"
    if not policy.exists():
        program.train(STEPS[name], seed=1).policy.save(policy)
    own = program.agent(policy)
    episodes = recorded(program, own, 3000)  # which also compiles what the kernel lacks
    began = time.process_time()
    completion = program.complete(policy)
    print(f"{name}: {completion.rules} rules in {time.process_time() - began:.1f} s")
    print(f"  mean return {completion.mean_return:.4g}, trained {completion.trained_mean_return:.4g}")
    print(f"  agent(): {decision_microseconds(own, episodes):.1f} µs a decision", flush=True)
    finished = alisp_py.loads(completion.text)
    for kind, exported in (("policy", program.export(policy)), ("finished program", finished.export())):
        with tempfile.TemporaryDirectory() as folder:
            exported.save(Path(folder, "exported.py"))
            first, later = (import_milliseconds(Path(folder), keeps_bytecode) for keeps_bytecode in (False, True))
        namespace: dict[str, Any] = {"__name__": "exported"}
        exec(exported.text, namespace)
        decision = decision_microseconds(namespace["Agent"](), episodes)
        print(
            f"  exported {kind}: {decision:.1f} µs a decision; import {first:.0f} ms, then {later:.0f} ms", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STEPS))
    parser.add_argument("--policies", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names:
            measure(name, arguments.policies or Path(scratch))


if __name__ == "__main__":
    main()
