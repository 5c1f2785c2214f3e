"""Every kind of learner, and each command that plays, meets an environment that raises, gives NaN or is interrupted."""

from pathlib import Path

import pytest

WORLD = '''
import os, signal
import gymnasium, numpy as np
from gymnasium import spaces

class World(gymnasium.Env):
    """Action 1 is right in the upper half. At step 150 it meets its `fate`."""

    def __init__(self, floats=False, team=False, fate=None):
        self.floats, self.fate, self.steps = floats, fate, 0
        self.observation_space = spaces.Box(0, 6, (1,)) if floats else spaces.Discrete(6)
        self.action_space = spaces.MultiDiscrete([2, 2]) if team else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0, 6)
        return np.float32([self.x]) if self.floats else int(self.x), {}

    def step(self, action):
        self.steps += 1
        fate = self.fate if self.steps == 150 else None
        if fate == "raise":
            raise RuntimeError("the simulator went away")
        if fate == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
        reward = np.nan if fate == "nan" else np.sum(action) * (self.x - 3) + self.np_random.normal()
        return self.reset()[0], reward, self.steps % 2 == 0, False, {}
'''
CHOICE = "(choice c (action 0) (action 1))"
PROGRAMS = {
    "tables": f'(environment "world.py:World") (defun root () {CHOICE})',
    "networks": f'(environment "world.py:World" :floats t) (defun root () {CHOICE})',
    "constants": '(environment "world.py:World") (defun root () (action (if (> (obs) (tune edge 0.0 5.0)) 1 0)))',
    "threads": f"""(environment "world.py:World" :team t) (defun work () (loop {CHOICE}))
                   (defun root () (dolist (each (my-effectors)) (spawn each work)))""",
}
FATES = {"raise": (1, "went away"), "nan": (1, "not a finite number"), "interrupt": (130, "")}


@pytest.fixture(params=PROGRAMS)
def kind(request, scratch):
    Path("world.py").write_text(WORLD)
    Path("program.alisp").write_text(PROGRAMS[request.param])
    return request.param


def test_the_fault_is_told_and_nothing_is_lost(alisp, kind):
    learner = "--learner neural" if kind == "networks" else ""  # or the choice of a learner would meet the fault
    for fate, (status, message) in FATES.items():
        trained = alisp(f"train program --env-arg fate={fate} --steps 5000 -o {fate} {learner}")
        assert (trained.status, message in trained.err, f"saved in {fate}" in trained.err) == (status, True, True)
        assert alisp(f"train program --steps 10 --resume {fate}").status == 0

        finished = alisp(f"complete program --env-arg fate={fate} --policy {fate} -o finished.alisp")
        assert (finished.status, message in finished.err, Path("finished.alisp").exists()) == (status, True, False)


def test_a_damaged_policy_is_refused_by_name(alisp, kind):
    alisp("train program --steps 100 -o whole")
    Path("half").write_bytes((content := Path("whole").read_bytes())[: len(content) // 2])
    for line in (
        "complete program --policy half",
        "export program --policy half -o a.py",
        "train program --transfer half",
    ):
        assert alisp(line)[::2] == (1, "error: half is a damaged or truncated policy file\n")
