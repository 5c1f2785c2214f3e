"""What the neural learner does before and after each of the kernel's decisions."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.exploration import uniform
from alisp_py.learning.kernel.handles import core_at
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import TERMINATED, Records
from alisp_py.learning.neural.jit import entry_point
from alisp_py.learning.neural.layout import NetworkArrays, Replay
from alisp_py.learning.neural.replay import add_decision, add_step, end_episode, keep_inputs

START = -1  # in place of an ending


@entry_point
def explore(handle: int, replay: Replay, chooses: bool) -> None:
    """Epsilon-greedy in bursts. The kernel gets the same random numbers throughout one, so it holds its option."""
    cursor, progress, settings = core_at(handle).cursor[0], replay.progress[0], replay.settings
    if chooses:
        progress.burst = max(progress.burst - 1, 0)
        progress.choices += 1
        least = settings.unsurprised_epsilon if progress.surprises < settings.surprises else settings.least_epsilon
        falling = max(1 / (1 + progress.choices / settings.epsilon_halves), least)
        if not progress.burst and uniform(progress) < (falling if progress.epsilon < 0 else progress.epsilon):
            progress.burst = int(1 / max(uniform(progress), 1 / settings.longest_burst))
            progress.burst_random = int(uniform(progress) * 2**53)
    cursor.exploration = progress.burst > 0
    cursor.random = progress.burst_random if progress.burst else np.uint64(uniform(progress) * 2**53)


@entry_point
def remember_step(
    handle: int, nets: NetworkArrays, replay: Replay, inputs: Records, reward: float, ending: int
) -> bool:
    """Adds a step's result and the decision that followed it to the replay memory. Tells whether an update is due."""
    core, progress = core_at(handle), replay.progress[0]
    if ending == START:
        progress.past_return, progress.delay = 0.0, 0
    else:
        _note_reward(replay, reward, ending == TERMINATED)
        add_step(replay, reward)
    if ending == TERMINATED:
        end_episode(core, replay)
    else:
        add_decision(core, nets, replay, core.cursor[0].state, keep_inputs(replay, inputs), ending == START)
    if ending == TERMINATED or core.cursor[0].truncated:
        progress.burst = 0
    if core.cursor[0].truncated or progress.has_ends:
        _centre_rewards(replay)
    if progress.picks_discount:
        progress.discount = 1 - 1 / _horizon(replay, core.cursor[0].episode_limit)
    if progress.mean_square > 0:
        for network in nets.networks:
            network.unit = np.sqrt(progress.mean_square) / replay.settings.return_size
    return ending != START and not progress.diverged_at


@compiled
def _note_reward(replay: Replay, reward: float, terminated: bool) -> None:
    progress = replay.progress[0]
    progress.steps += 1
    progress.delay += progress.stride
    action = progress.action % len(progress.has_paid)
    if not progress.has_paid[action]:
        progress.has_paid[action], progress.first_rewards[action] = True, reward
    surprise = abs(reward - progress.first_rewards[action])
    progress.surprises += terminated or surprise > 0
    progress.largest_surprise = max(progress.largest_surprise, surprise)
    # Small surprises, such as noise, must not hide a late reward that they could not add up to in the least horizon.
    if terminated or surprise * replay.settings.least_horizon > progress.largest_surprise:
        progress.delay = 0
    progress.mean_delay += (progress.delay - progress.mean_delay) / progress.steps
    progress.past_return = progress.discount * progress.past_return + reward - progress.stride * progress.baseline
    progress.mean_square += (progress.past_return**2 - progress.mean_square) / (progress.steps - progress.scaled_since)
    progress.largest_reward = max(progress.largest_reward, abs(reward))
    if progress.stride == 1:
        progress.rewards += 1
        error = reward - progress.mean_reward
        progress.mean_reward += error / progress.rewards
        progress.reward_variance += (
            error * (reward - progress.mean_reward) - progress.reward_variance
        ) / progress.rewards


@compiled
def _centre_rewards(replay: Replay) -> None:
    """Reward centring (Naik and others 2024): where nothing ends, a constant in every reward changes no choice.

    Only what lies far beyond the rewards' spread is taken off, so that in most worlds values keep their meaning.
    """
    progress, baseline = replay.progress[0], 0.0
    if progress.rewards >= replay.settings.spread_samples and progress.reward_variance > 0 and not progress.has_ends:
        kept = replay.settings.offset_deviations * np.sqrt(progress.reward_variance)
        baseline = progress.mean_reward - min(max(progress.mean_reward, -kept), kept)
    if (baseline == 0) != (progress.baseline == 0):
        progress.scaled_since, progress.past_return = progress.steps, 0.0
    progress.baseline = baseline


@compiled
def _horizon(replay: Replay, episode_limit: int) -> float:
    """1 / (1 - discount), in steps. The mean return asks for a long one, but the errors of values add up along it."""
    progress, settings = replay.progress[0], replay.settings
    learnable = progress.steps / settings.choices_per_horizon * progress.steps / max(progress.choices, 1)
    for_delays = min(settings.delays_per_horizon * progress.mean_delay, learnable) if progress.surprises else 0.0
    for_experience = min(progress.steps / settings.steps_per_horizon, float(episode_limit))
    return max(settings.least_horizon, for_delays, for_experience)
