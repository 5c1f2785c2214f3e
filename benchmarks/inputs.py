"""Programs and worlds of any size, for `width.py`."""

from __future__ import annotations

GUESSING = """
import gymnasium as gym

class Guess(gym.Env):
    def __init__(self, options):
        self.observation_space, self.action_space = gym.spaces.Discrete(100), gym.spaces.Discrete(options)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(100))
        return self.state, {}

    def step(self, action):
        return self.state, -abs(action - 7 * self.state), True, False, {}
"""

CHOICES = """
import sys
import alisp_py

env = alisp_py.load("taxi", env_args={"size": int(sys.argv[1])}).as_env()
_, info = env.reset(seed=0)
for _ in range(int(sys.argv[2])):
    _, _, terminated, truncated, info = env.step(env.action_space.sample(info["action_mask"]))
    if terminated or truncated:
        _, info = env.reset()
"""


def wide(options: int) -> str:
    """One choice, on the world `GUESSING` in the file guessing.py."""
    return (
        f'(environment "guessing.py:Guess" :options {options})\n'
        f"(defun root () (action (choose a (loop for a below {options} collect a))))"
    )


def long(lines: int) -> str:
    """A taxi that chooses among many copies of `navigate`."""
    copies = range(lines // 4)
    moves = "(action 'n) (action 'e) (action 's) (action 'w)"
    ways = " ".join(f"(go-{n} (pickup))" for n in copies)
    return f'(include "taxi")\n(defun root () (choice way {ways}) (get) (put))\n' + "".join(
        f"(defun go-{n} (target)\n  (loop until (at target) do\n"
        f"    ((choice nav-{n} {moves}) :depends-on '(x y target))))\n\n"
        for n in copies
    )


def deep(depth: int) -> str:
    """A taxi under a chain of calls, with two ways down from each."""
    return (
        '(include "taxi") (defun root () (level-0))'
        + f"(defun level-{depth} () ((progn (get) (put)) :depends-on nil))\n"
        + "".join(
            f"(defun level-{n} () ((choice c-{n} (level-{n + 1}) (level-{n + 1})) :depends-on nil))\n"
            for n in range(depth)
        )
    )


FILES = {
    "guessing.py": GUESSING,
    "choices.py": CHOICES,
    **{f"wide-{size}.alisp": wide(size) for size in (100, 1000)},
    **{f"long-{size}.alisp": long(size) for size in (50, 500)},
    **{f"deep-{size}.alisp": deep(size) for size in (12, 120)},
}
