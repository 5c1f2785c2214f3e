"""Time and peak memory of each command, as a whole process, on small inputs and on large ones.

    python benchmarks/width.py [WORD...]      (only the rows whose names hold every word)

Times are CPU seconds, also given as multiples of starting Python with numba and Gymnasium.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

START_UP = "-c 'import numba, gymnasium'"
WIDE_WORLD = """
import gymnasium as gym

class Guess(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(100), gym.spaces.Discrete(1000)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(100))
        return self.state, {}

    def step(self, action):
        return self.state, -abs(action - 7 * self.state), True, False, {}
"""
MOVES = "((choice nav-{0} (action 'n) (action 'e) (action 's) (action 'w)) :depends-on '(x y target))"
FILES = {
    "wide.py": WIDE_WORLD,
    "wide.alisp": '(environment "wide.py:Guess") (defun root () (action (choose a (loop for a below 1000 collect a))))',
    "long.alisp": '(include "taxi")\n(defun root () (choice way '
    + " ".join(f"(go-{n} (pickup))" for n in range(125))
    + ") (get) (put))\n"
    + "".join(f"(defun go-{n} (target)\n  (loop until (at target) do\n    {MOVES.format(n)}))\n\n" for n in range(125)),
    "deep.alisp": '(include "taxi") (defun root () (level-0))'
    + "(defun level-12 () ((progn (get) (put)) :depends-on nil))\n"
    + "".join(
        f"(defun level-{n} () ((choice c-{n} (level-{n + 1}) (level-{n + 1})) :depends-on nil))\n" for n in range(12)
    ),
}
TAXI_30, TAXI_225 = "--env-arg size=30", "--env-arg size=225"
COMMANDS = {
    "help": "--help",
    "eval": "eval '(+ 1 2)'",
    "fmt, 500 lines": "fmt long.alisp",
    "static check, 500 lines": "check long.alisp --static",
    "train, taxi, 1M steps": "train taxi --steps 1e6 -o taxi.policy",
    "train, taxi, 100M steps": "train taxi --steps 1e8",
    "run, taxi, 1,000 episodes": "run taxi --policy taxi.policy --episodes 1000",
    "solve, taxi": "solve taxi",
    "explain, taxi": "explain taxi --at nav --where x=3,y=3,pickup=r,dest=g",
    "check, taxi": "check taxi",
    "abstract, taxi": "abstract paper/taxi-plain -o derived.alisp",
    "discover, taxi": "discover worlds/taxi -o found.alisp",
    "train, 30x30 taxi, 10M steps": f"train taxi {TAXI_30} --steps 1e7",
    "solve, 30x30 taxi": f"solve taxi {TAXI_30}",
    "check, 30x30 taxi": f"check taxi {TAXI_30}",
    "train, 500 lines, 1M steps": "train long.alisp --steps 1e6",
    "train, 12 calls deep, 1M steps": "train deep.alisp --steps 1e6",
    "train, 1,000 options, 300k steps": "train wide.alisp --steps 3e5",
    "train, a million states, 3M steps": f"train taxi {TAXI_225} --learner flat-q --steps 3e6 -o million.policy",
    "run, a million entries": f"run taxi {TAXI_225} --policy million.policy",
    "train, CartPole, 100k steps": "train cartpole --steps 1e5",
    "train, CartPole, 1M steps": "train cartpole --steps 1e6",
    "train, taxi, model-based, 5k steps": "train taxi --learner model-based --steps 5000",
    "train, DoorKey, 100k steps": "train doorkey --steps 1e5",
}


AGAIN = """
import contextlib, io, sys, time
from alisp_py.cli.app import run
with contextlib.redirect_stdout(io.StringIO()):
    for command in ("train taxi --steps 1e4 --resume taxi.policy", "check taxi"):
        run(command.split())
    began = time.process_time()
    run(sys.argv[1:])
print(time.process_time() - began)
"""


def within_python(command: str, folder: str) -> float:
    """CPU seconds of the same job in a process that has its imports behind it, as a user of the API has."""
    return float(subprocess.check_output([sys.executable, "-c", AGAIN, *shlex.split(command)], cwd=folder))


def measure(arguments: str, folder: str) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    process = subprocess.Popen([sys.executable, *shlex.split(arguments)], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: python {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        measure("-m alisp_py train taxi --steps 1e4 -o taxi.policy", folder)  # fills numba's cache
        measure("-m alisp_py run taxi --policy taxi.policy", folder)
        start_up = min(measure(START_UP, folder)[0] for _ in range(3))
        print(f"{'start-up':<36}{start_up:7.2f} s")
        for name, command in COMMANDS.items():
            if all(word in name for word in sys.argv[1:]):
                seconds, megabytes = measure(f"-m alisp_py {command}", folder)
                whole = f"{seconds:7.2f} s {seconds / start_up:7.1f} x {megabytes:7.0f} MB"
                print(f"{name:<36}{whole} {within_python(command, folder):7.2f} s within Python", flush=True)


if __name__ == "__main__":
    main()
