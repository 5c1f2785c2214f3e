"""What only a process of its own can show."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from alisp_py import Policy


def process(line, before="", **streams):
    code = f"{before}\nfrom alisp_py.cli import main\nmain()"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | streams
    return subprocess.run([sys.executable, "-c", code, *line.split()], text=True, timeout=300, **streams)


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", ["numba", "gymnasium", "numpy"]),
        ("eval 1", ["numba", "gymnasium", "numpy", "rich"]),
        ("fmt corridor.alisp", ["numba", "gymnasium", "numpy", "rich"]),
        ("check taxi --static", ["numba", "scipy"]),
    ],
)
def test_light_commands_import_nothing_heavy(line, unwanted):
    done = process(line, f"import atexit, sys; atexit.register(lambda: print([*sys.modules.keys() & {unwanted}]))")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "[]")


def test_sigterm_saves_and_an_environments_prints_stay_out_of_the_json():
    done = process("train corridor --env-arg fate=SIGTERM --env-arg loud=true --steps 1e9 -o p --json")
    assert done.returncode == 130
    assert json.loads(done.stdout)["steps"] == Policy.load("p").steps >= 500
    assert "a word from C" in done.stderr
    assert "a word from Python" in done.stderr


def test_a_kill_during_the_save_leaves_the_old_file():
    Path("p").write_text("the old one")
    kill_at_second_sync = (
        "import os; syncs = []\nos.fsync = lambda _: os.kill(os.getpid(), 9) if syncs else syncs.append(1)"
    )
    assert process("train corridor --steps 100 -o p --force", kill_at_second_sync).returncode == -signal.SIGKILL
    assert Path("p").read_text() == "the old one"


@pytest.mark.parametrize("line", ["eval 1", "eval 1 --json", "--help"])
def test_a_closed_pipe_ends_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert process(line, stdout=pipe).stderr == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_reported(alisp):
    with Path("/dev/full").open("w") as full:
        done = process("eval 1", stdout=full)
    assert (done.returncode, done.stderr) == (1, "error: cannot write the output: No space left on device\n")
    assert "No space left" in alisp("train taxi --steps 1e15 -o /dev/full").err
