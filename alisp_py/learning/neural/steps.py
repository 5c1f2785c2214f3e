"""What the neural learner does before and after each of the kernel's decisions, as Python calls it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from alisp_py.learning.kernel.entry_points import EntryPoints
from alisp_py.learning.kernel.exploration import uniform
from alisp_py.learning.kernel.handles import core_at
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import TERMINATED, Core, Records
from alisp_py.learning.neural.layout import AVERAGED, ONLINE, Model, Replay
from alisp_py.learning.neural.network import track_inputs
from alisp_py.learning.neural.replay import add_decision, add_step, end_episode, keep_inputs
from alisp_py.learning.neural.settings import HYPERPARAMETERS
from alisp_py.learning.neural.updates import update
from alisp_py.learning.neural.values import compute_outputs, fill_entries, list_rows, read_inputs

SURPRISES, REWARD_SIZE = HYPERPARAMETERS.surprises, HYPERPARAMETERS.reward_size
EPSILON_HALVES, LEAST_EPSILON = HYPERPARAMETERS.epsilon_halves, HYPERPARAMETERS.least_epsilon
UNSURPRISED_EPSILON, LONGEST_BURST = HYPERPARAMETERS.unsurprised_epsilon, HYPERPARAMETERS.longest_burst
BATCH = HYPERPARAMETERS.batch
START = -1  # in place of an ending


@compiled
def _list_decision(model: Model, outline: int, inputs: Records) -> int:
    sample = model.samples[0]
    sample.outline, sample.at, sample.discount = outline, 0, 1.0
    return list_rows(model, 1, inputs)


@compiled
def _explore(core: Core, replay: Replay, chooses: bool) -> None:
    """Epsilon-greedy in bursts. The kernel gets the same random numbers throughout one, so it holds its option."""
    cursor, progress = core.cursor[0], replay.progress[0]
    if chooses:
        progress.burst = max(progress.burst - 1, 0)
        progress.choices += 1
        least = UNSURPRISED_EPSILON if progress.surprises < SURPRISES else LEAST_EPSILON
        falling = max(1 / (1 + progress.choices / EPSILON_HALVES), least)
        if not progress.burst and uniform(progress) < (falling if progress.epsilon < 0 else progress.epsilon):
            progress.burst = int(1 / max(uniform(progress), 1 / LONGEST_BURST))
            progress.burst_random = int(uniform(progress) * 2**53)
    cursor.exploration = progress.burst > 0
    cursor.random = progress.burst_random if progress.burst else np.uint64(uniform(progress) * 2**53)


@compiled
def _note_reward(model: Model, replay: Replay, reward: float, terminated: bool) -> None:
    progress = replay.progress[0]
    progress.steps += 1
    action = progress.action % len(progress.has_paid)
    if not progress.has_paid[action]:
        progress.has_paid[action], progress.first_rewards[action] = True, reward
    progress.surprises += terminated or reward != progress.first_rewards[action]
    progress.reward_sizes += abs(reward)
    progress.largest_reward = max(progress.largest_reward, abs(reward))
    if progress.reward_sizes:
        for network in model.networks:
            network.unit = progress.reward_sizes / progress.steps / REWARD_SIZE


@compiled
def _track_inputs(model: Model, rows: int, numbers: Records) -> None:
    for row in model.rows[:rows]:
        network = model.networks[model.queries[row.query].network]
        network.seen += 1
        raw = model.batch[: network.inputs + 1]
        read_inputs(raw, numbers, row.at)
        track_inputs(raw, model.inputs[network.first_input : network.first_input + network.inputs], network.seen)


def _functions(version: int) -> dict[str, Callable[..., Any]]:
    def evaluate(handle: int, model: Model, outline: int, inputs: Records) -> int:
        """While learning, the online weights act: they find out sooner that an option gets nowhere."""
        weights = model.weights[ONLINE if core_at(handle).cursor[0].learns else AVERAGED]
        compute_outputs(model, weights, _list_decision(model, outline, inputs), inputs)
        fill_entries(core_at(handle), model, 0)
        return version

    def explore(handle: int, replay: Replay, chooses: bool) -> int:
        _explore(core_at(handle), replay, chooses)
        return version

    def learn(
        handle: int, model: Model, replay: Replay, outline: int, inputs: Records, reward: float, ending: int
    ) -> int:
        core, progress = core_at(handle), replay.progress[0]
        if ending != START:
            _note_reward(model, replay, reward, ending == TERMINATED)
            add_step(replay, reward)
        if ending == TERMINATED:
            end_episode(core, replay)
        else:
            _track_inputs(model, _list_decision(model, outline, inputs), inputs)
            add_decision(core, model, replay, outline, keep_inputs(replay, inputs), ending == START)
        if ending != START and progress.transitions >= BATCH and not progress.diverged_at:
            update(core, model, replay)
        return version

    return {name: function for name, function in locals().items() if callable(function)}


entry_point = EntryPoints(_functions, Path(__file__).parent)
