import json
from pathlib import Path
from typing import NamedTuple

import pytest

from alisp_py.cli.app import run

CORRIDOR = '''
import os, random, signal
import gymnasium
import numpy as np

class Corridor(gymnasium.Env):
    """Right is towards the end. At step 500 it meets its `fate`."""
    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def __init__(self, fate=None, noisy=False, loud=False):
        self.fate, self.noisy, self.loud, self.steps = fate, noisy, loud, 0

    def reset(self, *, seed=None, options=None):
        if self.fate == "stillborn":
            raise RuntimeError("no licence")
        if self.loud:
            print("a word from Python")
            os.write(1, b"a word from C")
        self.at = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == 500 and self.fate == "crash":
            raise RuntimeError("the [bold]simulator[/] went away")
        if self.steps == 500 and self.fate:
            os.kill(os.getpid(), getattr(signal, self.fate))
        self.at = max(self.at + 2 * action - 1, 0)
        return self.at, -1 - self.noisy * (random.random() + np.random.random()), self.at == 3, False, {}
'''


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corridor.py").write_text(CORRIDOR)
    Path("corridor.alisp").write_text(
        '(environment "corridor.py:Corridor")\n(defactions left right)\n'
        "(defun root ()\n  (choice way (action 'left) (action 'right)))\n"
    )


@pytest.fixture
def alisp(capsys, monkeypatch):
    """Runs a command line in this process. Further arguments are taken whole."""

    def invoke(line, *arguments, typed=""):
        Path("typed").write_text(typed)
        with Path("typed").open() as keyboard:
            monkeypatch.setattr("sys.stdin", keyboard)
            status = run([*line.split(), *arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke
