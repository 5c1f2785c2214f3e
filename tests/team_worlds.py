"""Small worlds for several effectors, and programs that leave each of them free to do anything."""

from itertools import product
from random import Random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Ledger(gymnasium.Env):
    """It observes the time, writes down each joint action, and pays their sum."""

    def __init__(self, effectors=2, steps=4, space=None):
        self.steps, self.actions = steps, []
        self.observation_space = spaces.Discrete(steps + 1)
        self.action_space = space or spaces.MultiDiscrete([10] * effectors)

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return 0, {}

    def step(self, action):
        self.actions.append(action if isinstance(action, dict) else "".join(map(str, action)))
        reward = 0 if isinstance(action, dict) else float(sum(action))
        return len(self.actions), reward, len(self.actions) == self.steps, False, {}


class RandomWorld(gymnasium.Env):
    """Every joint action has outcomes of its own, one of which ends the episode."""

    start_count = 1

    def __init__(self, seed=0, effectors=2, size=3):
        self.observation_space, self.action_space = spaces.Discrete(size), spaces.MultiDiscrete([2] * effectors)
        self.transition_model, chance = self, Random(seed)
        self.table = {
            (state, action): [
                (share, chance.randrange(size), float(chance.randint(-4, 4)), ends)
                for share, ends in ((0.5, False), (0.25, False), (0.25, True))
            ]
            for state, action in product(range(size), product(range(2), repeat=effectors))
        }

    def starts(self):
        return [(1.0, 0)]

    def outcomes(self, state, action):
        return self.table[state, action]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        outcomes = self.table[self.state, tuple(action.tolist())]
        draw = self.np_random.random()
        _, self.state, reward, ends = next(each for each in outcomes if (draw := draw - each[0]) < 0)
        return self.state, reward, ends, False, {}

    def optimum(self, discount):
        """By value iteration over joint actions."""
        values = np.zeros(self.observation_space.n)
        for _ in range(200):
            best = np.full(len(values), -np.inf)
            for (state, _), outcomes in self.table.items():
                q = sum(p * (r + (0 if ends else discount * values[to])) for p, to, r, ends in outcomes)
                best[state] = max(best[state], q)
            values = best
        return values[0]


def free_program(seed, effectors):
    """Threads that nest, return, are spawned again and call subroutines, while any joint action stays open."""
    chance, labels = Random(seed), iter(range(100))

    def act():
        label = f"c{next(labels)}"
        return f"(action (mapcar (lambda (each) (choose {label} '(0 1))) (my-effectors)))"

    def body():
        return chance.choice([act(), "(move)", f"(dotimes (i 2) {act()})", f"(choice c{next(labels)} (move) {act()})"])

    def hand_on(function):
        which = chance.choice(["(first (my-effectors))", "(last (my-effectors))", "(rest (my-effectors))"])
        return f"(when (rest (my-effectors)) (spawn {which} {function}))"

    root = chance.choice(
        [
            f"(loop {hand_on('outer')} {body()})",
            "(loop (spawn (first (my-effectors)) outer))",
            "(dolist (each (my-effectors)) (spawn each forever))",
        ]
    )
    return f"""(defun root () {root})
               (defun outer () {hand_on("inner")} {body()} {chance.choice(["", "(choice more nil (move))"])})
               (defun inner () {body()})
               (defun forever () (loop {body()}))
               (defun move () {act()})"""


class Shifts(ParallelEnv):
    """Agent i works from step `starts[i]` until step `ends[i]`. It sees 10 i + the time, and earns its action."""

    metadata = {}  # noqa: RUF012

    def __init__(self, ends=(1, 3), starts=(0, 0), truncates=False, barred=None):
        self.possible_agents = [f"agent_{index}" for index in range(len(ends))]
        self.shifts = dict(zip(self.possible_agents, map(range, starts, ends), strict=True))
        self.truncates, self.barred, self.actions = truncates, barred, []

    def observation_space(self, agent):
        return spaces.Discrete(100)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.time, self.actions = 0, []
        self.agents = [agent for agent, shift in self.shifts.items() if 0 in shift]
        return self._observations(self.agents), self._infos(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        self.actions.append(list(actions.values()))
        self.time += 1
        self.agents = [agent for agent, shift in self.shifts.items() if self.time in shift]
        seen = list(dict.fromkeys([*actions, *self.agents]))
        left, stayed = {agent: agent not in self.agents for agent in seen}, dict.fromkeys(seen, False)
        flags = (stayed, left) if self.truncates else (left, stayed)
        return self._observations(seen), {agent: actions.get(agent, 0) for agent in seen}, *flags, self._infos(seen)

    def _observations(self, agents):
        return {agent: 10 * self.possible_agents.index(agent) + self.time for agent in agents}

    def _infos(self, agents):
        mask = {} if self.barred is None else {"action_mask": np.arange(4) != self.barred}
        return {agent: mask if agent == "agent_1" else {} for agent in agents}
