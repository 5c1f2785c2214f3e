"""A user's own project: a program that includes a world, whose environment file imports a module beside it."""

ENVIRONMENT = """
import os
import random
import time

import gymnasium
from layout import LENGTH

FIRST_DRAW_OF_SEED_1 = random.Random(1).random()


class Corridor(gymnasium.Env):
    def __init__(self, trouble=None, pause=0):
        self.observation_space, self.action_space = gymnasium.spaces.Discrete(LENGTH), gymnasium.spaces.Discrete(2)
        self.trouble, self.pause, self.is_new = trouble, pause, True

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.is_new:
            self.is_new = False
            time.sleep(self.pause)
            if random.random() == FIRST_DRAW_OF_SEED_1 and self.trouble:
                os._exit(1) if self.trouble == "crash" else 1 / 0
        self.at = 0
        return 0, {}

    def step(self, action):
        if random.random() < 0.8:  # the global generator, which nobody should use and many do
            self.at = max(self.at + 2 * action - 1, 0)
        return self.at, -1.0, self.at == LENGTH - 1, False, {}
"""
FILES = {
    "walk.alisp": '(include "world/corridor")\n(defun root () (choice way (action 0) (action 1)))\n',
    "world/corridor.alisp": '(environment "corridor.py:Corridor")\n',
    "world/corridor.py": ENVIRONMENT,
    "world/layout.py": "LENGTH = 4\n",
}


def write_project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
