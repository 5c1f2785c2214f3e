import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboardX.proto.event_pb2 import Event

from alisp_py import Policy

SLOW = """
import os, signal, time
from corridor import Corridor

class Slow(Corridor):
    '''Every copy but the first sends the signal, and then takes an hour over a step.'''
    made = 0

    def __init__(self, fate):
        super().__init__()
        self.signal, self.is_copy, Slow.made = getattr(signal, fate), Slow.made, Slow.made + 1

    def step(self, action):
        if self.is_copy:
            if self.signal:
                self.signal, number = None, self.signal
                os.kill(os.getpid(), number)
            time.sleep(3600)
        return super().step(action)
"""


def test_train_resume_and_run(alisp):
    first = alisp("train taxi --steps 1e5 -o p --json").json
    assert (first["steps"], first["exact"], first["diagnostics"]) == (100_000, True, [])
    assert first["curve"][-1] == [100_000, pytest.approx(first["value"], abs=0.1)]
    assert alisp("train taxi --steps 1_000 --resume p -o p --json").json["total_steps"] == 101_000
    assert alisp("run taxi --policy p --episodes 200 --json").json["mean"] == pytest.approx(first["value"], abs=1.5)


def test_a_frozen_transfer_stays_as_it_was(alisp):
    alisp("train taxi --steps 2e4 -o p")
    assert alisp("train taxi-extended --steps 2e4 --transfer p:navigate --freeze -o q").status == 0
    old, new = Policy.load("p").tables, Policy.load("q").tables
    carried = [name for name in old if name.function == "navigate" and name.part == "completion"]
    assert carried
    for name in carried:
        assert set(zip(*old[name][:2], strict=True)) <= set(zip(*new[name][:2], strict=True))


def test_the_seed_reaches_the_global_generators(alisp):
    first, again, other = (alisp(f"run corridor --env-arg noisy=true --seed {seed} --json").json for seed in (1, 1, 2))
    assert first == again != other


def test_the_plot_is_saved(alisp):
    assert "curve.png" in alisp("train corridor --steps 500 --plot curve.png").out
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("-o corridor.alisp", "the program itself"),
        ("-o corridor.py", "--force"),
        ("-o missing/p", "does not exist"),
        ("-o .", "directory"),
        ("--plot curve.doc", ".png"),
    ],
)
def test_outputs_are_refused_before_the_run(alisp, option, words):
    done = alisp(f"train corridor --steps 1e15 {option}")
    assert done.status == 1
    assert words in done.err


def test_a_crash_saves_what_was_learnt(alisp):
    done = alisp("train corridor --env-arg fate=crash -o p")
    assert done.status == 1
    assert "the [bold]simulator[/] went away" in done.err
    assert "saved in p\n" in done.err
    assert alisp("run corridor --policy p --json").json["returns"] == [-3]


@pytest.mark.parametrize(("fate", "files"), [("stillborn", ["p"]), ("crash", ["p", "p.partial"])])
def test_a_crash_never_replaces_a_better_policy(alisp, fate, files):
    alisp("train corridor --steps 2000 -o p")
    good = Path("p").read_bytes()
    assert alisp(f"train corridor --env-arg fate={fate} -o p").status == 1
    assert Path("p").read_bytes() == good
    assert sorted(map(str, Path().glob("p*"))) == files


def test_ctrl_c_saves_and_evaluates(alisp):
    done = alisp("train corridor --env-arg fate=SIGINT --steps 1e9 -o p --json")
    assert (done.status, done.json["interrupted"]) == (130, True)
    assert Policy.load("p").steps == done.json["steps"] >= 500


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_during_a_slow_evaluation_stops_it_and_saves(name):
    Path("slow.py").write_text(SLOW)
    line = f"train corridor --env slow.py:Slow --env-arg fate={name} --steps 200 -o p --json"
    done = subprocess.run([sys.executable, "-m", "alisp_py", *line.split()], capture_output=True, timeout=200)
    assert (done.returncode, json.loads(done.stdout)["interrupted"]) == (130, True)
    assert Policy.load("p").steps > 0


def test_the_log_holds_the_curve_and_the_training_episodes(alisp):
    trained = alisp("train corridor --steps 2000 --evaluate-every 500 --log logs -o p --json").json
    alisp("train corridor --steps 100 --resume p --log logs")
    alisp("train corridor --steps 100 --log logs")
    rows = list(csv.DictReader(Path("logs/progress.csv").read_text().splitlines()))
    evaluated = [[int(row["time/total_timesteps"]), float(row["eval/value"])] for row in rows if row["eval/value"]]
    assert evaluated[:4] == trained["curve"]
    assert evaluated[-1][0] == 2100
    played = [row for row in rows if row["rollout/ep_len_mean"]]
    assert played
    assert all(float(row["rollout/ep_rew_mean"]) == -float(row["rollout/ep_len_mean"]) <= -3 for row in played)
    assert Path("logs/run-2/progress.csv").is_file()
    events = [event for path in Path("logs").glob("events.out.tfevents.*") for event in read_events(path)]
    scalars = {(event.step, value.tag): value.simple_value for event in events for value in event.summary.value}
    assert scalars[2000, "eval/mean_reward"] == trained["mean_return"]


def read_events(path):
    """A record is a length and its checksum, then an event and its checksum."""
    content = path.read_bytes()
    while content:
        length = int.from_bytes(content[:8], "little")
        yield Event.FromString(content[12 : 12 + length])
        content = content[16 + length :]


def test_a_transfer_with_no_function_says_what_it_kept(alisp):
    alisp("train taxi --steps 2e4 -o p")
    done = alisp("train taxi-extended --steps 0 --transfer p")
    assert "kept         navigate (" in done.out
    assert "dropped      root (" in done.out
