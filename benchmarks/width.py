"""Time and peak memory of each feature, on small inputs and on large ones.

    python benchmarks/width.py [WORD...]      (only the rows whose names hold every word)

The columns are the CPU seconds of the whole process, its peak megabytes, the CPU seconds within a Python process that
has its imports behind it, and how many times longer the job takes than it does at a tenth of the size.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from inputs import FILES

LONG = 5  # seconds; a longer job is timed just once, as start-up is a small part of it
START_UP = "-c 'import numba, gymnasium'"
EXPLAIN = "explain taxi --at nav --where x=3,y=3,pickup=r,dest=g"
COMPLETE = "complete taxi --policy taxi.policy -o finished.alisp"
FLAT = "train taxi --learner flat-q --env-arg size={0} --steps {1}"
SET_UP = (
    "train taxi --steps 1e6 -o taxi.policy",  # also fills numba's cache
    "run taxi --policy taxi.policy",
    "discover worlds/taxi",
    "train taxi --env-arg size=15 --steps 1e6 -o 15.policy",
    "train pendulum --steps 3000 -o pendulum.policy",
    FLAT.format(71, "6e5") + " -o 71.policy",
    FLAT.format(225, "6e6") + " -o 225.policy",
)
TENTH, WHOLE = "--env-arg size=9", "--env-arg size=30"  # the taxi's states go by the square of its size

# Each job's command or script. A large job has a second, for an input of about a tenth of the size.
JOBS: dict[str, tuple[str, ...]] = {
    "help": ("--help",),
    "eval": ("eval '(+ 1 2)'",),
    "repl, loading the taxi": ("repl taxi",),
    "reproduce, Table 1": ("reproduce alisp-table-1",),
    "train, taxi, 1M steps": ("train taxi --steps 1e6",),
    "train, taxi, 5k steps, with a log": ("train taxi --steps 5000 --log logs",),
    "run, taxi, 1,000 episodes": ("run taxi --policy taxi.policy --episodes 1000",),
    "run, taxi, a GIF of 5 episodes": ("run taxi --policy taxi.policy --episodes 5 --gif taxi.gif",),
    "train, taxi, transferred, 10k steps": ("train taxi-extended --transfer taxi.policy --steps 1e4",),
    "solve, taxi": ("solve taxi",),
    "explain, taxi": (EXPLAIN,),
    "check, taxi": ("check taxi",),
    "abstract, taxi": ("abstract paper/taxi-plain -o derived.alisp",),
    "abstract, no model, 20k samples": ("abstract blackjack --samples 2e4 -o sampled.alisp",),
    "explain, taxi, as a plot": ("explain taxi --policy taxi.policy --at nav --plot map.png",),
    "explain a network": ("explain pendulum --policy pendulum.policy --at torque",),
    "complete, taxi": (COMPLETE,),
    "export, taxi": ("export taxi --policy taxi.policy -o agent.py",),
    "discover, taxi": ("discover worlds/taxi",),
    "fmt, 500 lines": ("fmt long-500.alisp", "fmt long-50.alisp"),
    "graph, 500 lines": ("graph long-500.alisp", "graph long-50.alisp"),
    "static check, 500 lines": ("check long-500.alisp --static", "check long-50.alisp --static"),
    "train, 500 lines, 1M steps": ("train long-500.alisp --steps 1e6", "train long-50.alisp --steps 1e5"),
    "train, 120 calls deep, 1M steps": ("train deep-120.alisp --steps 1e6", "train deep-12.alisp --steps 1e6"),
    "train, 1,000 options, 300k steps": ("train wide-1000.alisp --steps 3e5", "train wide-100.alisp --steps 3e4"),
    "train, taxi, 100M steps": ("train taxi --steps 1e8", "train taxi --steps 1e7"),
    "train, 30x30 taxi, 10M steps": (f"train taxi {WHOLE} --steps 1e7", f"train taxi {TENTH} --steps 1e6"),
    "train, a million states, 3M steps": (FLAT.format(225, "3e6") + " -o p", FLAT.format(71, "3e5") + " -o p"),
    "train, 160x160 taxi, 300k steps": tuple(
        f"train taxi --env-arg size={size} --steps {steps}" for size, steps in ((160, "3e5"), (50, "3e4"))
    ),
    "train a network, 30k steps": ("train pendulum --steps 3e4", "train pendulum --steps 3e3"),
    "tune, 200k steps": ("train inventory --steps 2e5", "train inventory --steps 2e4"),
    "train, 20 threads, 2k steps": tuple(f"train gathering --steps 2e3 --env-arg workers={n}" for n in (20, 2)),
    "export, a million entries": tuple(
        f"export taxi --env-arg size={size} --policy {size}.policy -o agent.py" for size in (225, 71)
    ),
    "train, CartPole, 1M steps": ("train cartpole --steps 1e6", "train cartpole --steps 1e5"),
    "train, DoorKey, 100k steps": ("train doorkey --steps 1e5", "train doorkey --steps 1e4"),
    "run, a million entries": tuple(f"run taxi --env-arg size={size} --policy {size}.policy" for size in (225, 71)),
    "resume, a million entries": tuple(
        f"train taxi --env-arg size={size} --resume {size}.policy --steps 1e3" for size in (225, 71)
    ),
    "complete, 15x15 taxi": ("complete taxi --env-arg size=15 --policy 15.policy -o finished.alisp", COMPLETE),
    "as_env, 30x30 taxi, 20k steps": ("choices.py 30 20000", "choices.py 9 2000"),
    "solve, 30x30 taxi": (f"solve taxi {WHOLE}", f"solve taxi {TENTH}"),
    "explain, 30x30 taxi": (f"{EXPLAIN} {WHOLE}", f"{EXPLAIN} {TENTH}"),
    "check, 30x30 taxi": (f"check taxi {WHOLE}", f"check taxi {TENTH}"),
    "abstract, 30x30 taxi": tuple(f"abstract paper/taxi-plain {size} -o derived.alisp" for size in (WHOLE, TENTH)),
    "discover, 30x30 taxi": (f"discover worlds/taxi {WHOLE}", f"discover worlds/taxi {TENTH}"),
    "compare, taxi, 20 runs": ("compare taxi --seeds 20 --jobs 1", "compare taxi --seeds 2 --jobs 1"),
}

AGAIN = """
import contextlib, io, runpy, sys, time
from alisp_py.cli.app import run
with contextlib.redirect_stdout(io.StringIO()):
    for command in ("train taxi --steps 1e4 --resume taxi.policy", "check taxi"):
        run(command.split())
    began = time.process_time()
    sys.argv.pop(0)
    runpy.run_path(sys.argv[0]) if sys.argv[0].endswith(".py") else run(sys.argv)
print(time.process_time() - began)
"""


class Cost(NamedTuple):
    seconds: float  # of CPU
    megabytes: float = 0  # at the peak


def within_python(command: str, folder: str) -> Cost:
    """The cost of a job in a process that has its imports behind it, as a user of the API has."""
    return Cost(
        float(subprocess.check_output([sys.executable, "-c", AGAIN, *shlex.split(command)], cwd=folder, input=b""))
    )


def measure(arguments: str, folder: str) -> Cost:
    process = subprocess.Popen(
        [sys.executable, *shlex.split(arguments)], cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: python {arguments}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def best(timing: Callable[[str, str], Cost], command: str, folder: str) -> Cost:
    """The least of up to three runs. A longer job gets fewer."""
    times = [timing(command, folder)]
    while len(times) < 3 and sum(each.seconds for each in times) < 1.5:
        times.append(timing(command, folder))
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for command in SET_UP:
            measure(f"-m alisp_py {command}", folder)
        print(f"Starting Python with numba and Gymnasium takes {best(measure, START_UP, folder).seconds:.2f} s.")
        for name, (job, *smaller) in JOBS.items():
            if all(word in name for word in sys.argv[1:]):
                is_script = job.split()[0].endswith(".py")
                seconds, megabytes = best(measure, job if is_script else f"-m alisp_py {job}", folder)
                within = seconds if seconds > LONG else best(within_python, job, folder).seconds
                growth = "".join(f"{within / best(within_python, each, folder).seconds:.0f}" for each in smaller)
                cells = name, f"{seconds:.2f}", f"{megabytes:.0f}", "" if seconds > LONG else f"{within:.2f}", growth
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
