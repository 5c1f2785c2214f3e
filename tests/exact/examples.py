"""Programs and environments that several of these tests use."""

import os

import gymnasium
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import alisp_py
from alisp_py.testing import TableWorld

TAXI = """(include "worlds/taxi")

;; The passenger comes first.
(defun root () (call get) (call put))
(defun get ()
  (loop until (have-pass) do
    (choice get-choice (action 'load) (call navigate (pickup)))))
(defun put ()
  (loop (choice put-choice (action 'unload) (call navigate (dest)))))
(defun navigate (t)
  (loop until (at t) do ; the moves may slip
    MOVE))
"""
MOVE = "(choice nav (action 'n) (action 'e) (action 's) (action 'w))"
CORRIDOR = """(deffeature place (first (obs)))
(deffeature goal (second (obs)))
(defun root () (call leave) (action 2))
(defun leave () (loop while (< 0 (place) 4) do WAY))
"""
WAY = "(choice way (action 0) (action 1))"
FLAT = "(defun root () (choice c (action 0) (action 1)))"
discounts = st.sampled_from([1.0, 0.9])


def examples(count):
    count = int(os.environ.get("EXAMPLES", count))
    return settings(max_examples=count, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def taxi(annotation="", **options):
    return alisp_py.loads(TAXI.replace("MOVE", f"({MOVE} {annotation})" if annotation else MOVE), **options)


def corridor_world(prizes=((10, 0), (0, 10)), cost=-1):
    """Five places and a goal. Action 2 ends the episode, with the goal's prize for the left or the right end."""

    def row(place, goal):
        moves = [[(1.0, (min(max(place + step, 0), 4), goal), cost, False)] for step in (-1, 1)]
        return [*moves, [(1.0, (place, goal), {0: prizes[goal][0], 4: prizes[goal][1]}.get(place, 0), True)]]

    return TableWorld((5, len(prizes)), {(p, g): row(p, g) for p in range(5) for g in range(len(prizes))})


def corridor(annotation="", world=None, more="", **options):
    text = CORRIDOR.replace("WAY", f"({WAY} {annotation})" if annotation else WAY)
    return alisp_py.loads(text + more, env=world or corridor_world(), **options)


def meadow(annotation="", pit=None):
    """A 4x4 grid that pays only for ringing (action 4) at one corner and then at another. The pit ends the episode."""
    way = "(choice way (action 0) (action 1) (action 2) (action 3))"
    text = f"""(discount 0.9)
(deffeature x (first (obs)))
(deffeature y (second (obs)))

(defun root () (call visit 0 3) (call visit 3 0))
(defun visit (to-x to-y) (call walk to-x to-y) (action 4))
(defun walk (to-x to-y)
  (loop until (and (= (x) to-x) (= (y) to-y)) do
    {f"({way} {annotation})" if annotation else way}))
"""

    def row(x, y, rung):
        cells = (x, min(y + 1, 3)), (min(x + 1, 3), y), (x, max(y - 1, 0)), (max(x - 1, 0), y)
        done = rung and (x, y) == (3, 0)
        ring = (1.0, (x, y, int(rung or (x, y) == (0, 3))), int(done), bool(done))
        return [*([(1.0, (*cell, rung), 0, cell == pit)] for cell in cells), [ring]]

    world = TableWorld(
        (4, 4, 2), {(x, y, rung): row(x, y, rung) for rung in range(2) for x in range(4) for y in range(4)}
    )
    world.start_count = 16
    return alisp_py.loads(text, env=world)


def chain(*rows):
    """A world of numbered states. A row lists each action's (chance, next state or None for the end, reward)."""
    table = {
        (state,): [[(p, (to or 0,), reward, to is None) for p, to, reward in outcomes] for outcomes in row]
        for state, row in enumerate(rows)
    }
    world = TableWorld((len(rows),), table)
    world.start_count = 1
    return world


class BlackBox(gymnasium.Env):
    def __init__(self, world):
        self.observation_space, self.action_space = world.observation_space, world.action_space
        self.inner = [world]

    def reset(self, *, seed=None, options=None):
        return self.inner[0].reset(seed=seed)

    def step(self, action):
        return self.inner[0].step(action)
