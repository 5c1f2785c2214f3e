"""What a way of choosing earns, and where it goes: exactly from a model, or else from seeded episodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.completion.samples import is_transient
from alisp_py.completion.settings import SETTINGS
from alisp_py.environments.model import Model
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.language.machine import Acting
from alisp_py.mdp.arrays import Floats
from alisp_py.mdp.markov_chain import Chain

if TYPE_CHECKING:
    from alisp_py.learning.agent import Agent

RESET_STEPS = 4  # what a seeded reset costs
SHORT_EPISODE = 30  # steps; a longer one seldom comes again
FAILURE = 1e30  # the least loss of a program that fails

Decision = tuple[Position, int | None]  # None: the rules have given what is not on offer
Chooser = Callable[[Position, Sequence[Decision]], int | None]  # it is also told the decisions since the last action


class Visit(NamedTuple):
    """The decisions between two actions, and how often an episode makes them."""

    decisions: Sequence[Decision]
    times: float
    failed: bool


class Outcome(NamedTuple):
    """An episode, or the mean of all. A program has `failed` where it idles or takes what it must not."""

    returns: Floats  # undiscounted, and discounted
    steps: float
    failed: float
    visits: Sequence[Visit] = ()


def decide(stepper: Stepper, position: Position, chooser: Chooser) -> tuple[Position | None, list[Decision]]:
    """Makes choices until the next action. None stands for a failure."""
    decisions: list[Decision] = []
    while type(position.stop) is not Acting:
        if any(position == passed for passed, _ in decisions):
            return None, decisions
        index = chooser(position, decisions)
        decisions.append((position, index))
        following = None if index is None else stepper.choose(position, index)
        if following is None or (
            stepper.task.states.illegal_in(position.state) and index not in stepper.allowed(position)
        ):
            return None, decisions
        position = following
    return position, decisions


class ExactSimulator:
    """Unrolls the Markov chain of each chooser. What follows an action is worked out once for all of them."""

    def __init__(self, stepper: Stepper, model: Model) -> None:
        self.stepper, self.model, self.work = stepper, model, 0.0
        self._positions: list[Position] = []
        self._numbers: dict[Position, int] = {}
        self._moves: dict[Position, tuple[float, list[int], list[float]]] = {}
        self._starts = [(self._number(stepper.arrive(start)), chance) for chance, start in model.starts()]

    def outcome(self, chooser: Chooser, horizon: int, most_nodes: int) -> Outcome | None:
        """None if the chain has too many nodes."""
        order = list(dict.fromkeys(number for number, _ in self._starts))
        nodes = {number: node for node, number in enumerate(order)}
        rewards, failures, made, targets, chances, firsts = [], [], [], [], [], [0]
        for number in order:
            acting, decisions = decide(self.stepper, self._positions[number], chooser)
            reward, following, weights = self._move(acting) if acting else (0.0, [], [])
            for each in following:
                if each not in nodes:
                    nodes[each] = len(order)
                    order.append(each)
                targets.append(nodes[each])
            chances += weights
            firsts.append(len(targets))
            rewards.append(reward)
            failures.append(acting is None)
            made.append(decisions)
            if len(order) > most_nodes:
                return None
        # With the arrows reversed and the starts as rewards, a chain's values are its expected visits.
        backwards = sparse.csr_array((chances, targets, firsts), (len(order), len(order))).T.tocsr()
        starts = np.zeros(len(order))
        for number, chance in self._starts:
            starts[nodes[number]] += chance
        times, sweeps = Chain(backwards, starts).values_within(horizon)
        discount = self.stepper.task.discount
        discounted = times if discount == 1 else Chain(discount * backwards, starts).values_within(horizon)[0]
        self.work += len(order) / 3 + sweeps * (0.3 + len(targets) / 10_000)
        visits = [Visit(*each) for each in zip(made, times.tolist(), failures, strict=True) if each[0]]
        return Outcome(np.array([times, discounted]) @ rewards, times.sum(), float(times @ failures), visits)

    def _move(self, acting: Position) -> tuple[float, list[int], list[float]]:
        if acting not in self._moves:
            outcomes = self.model.outcomes(self.stepper.observation(acting), self.stepper.action(acting))
            onward = [(chance, observation) for chance, observation, _, ended in outcomes if not ended]
            self._moves[acting] = (
                sum(chance * reward for chance, _, reward, _ in outcomes),
                [self._number(self.stepper.arrive(observation, acting)) for _, observation in onward],
                [chance for chance, _ in onward],
            )
        return self._moves[acting]

    def _number(self, position: Position) -> int:
        number = self._numbers.setdefault(position, len(self._positions))
        if number == len(self._positions):
            self._positions.append(position)
        return number


class EpisodeSimulator:
    """Plays in the real environment. An episode's seed is all that its chance comes from, so choosers can share it."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.task, self.work = stepper, stepper.task, 0.0

    def episode(
        self, chooser: Chooser, seed: int, horizon: int, watch: Callable[[Visit], object] | None = None
    ) -> Outcome:
        stepper, environment, discount = self.stepper, self.task.environment, self.task.discount
        observation, acting, total, discounted, weight = environment.reset(seed), None, 0.0, 0.0, 1.0
        for steps in count(1):
            acting, decisions = decide(stepper, stepper.arrive(observation, acting), chooser)
            if watch and decisions:
                watch(Visit(decisions, 1.0, acting is None))
            if acting is None:
                break
            observation, reward, terminated, truncated = environment.step(stepper.action(acting))
            total, discounted, weight = total + reward, discounted + weight * reward, weight * discount
            if terminated or truncated or steps >= horizon:
                break
        self.work += steps + RESET_STEPS
        return Outcome(np.array([total, discounted]), steps, acting is None)

    def episodes(
        self, chooser: Chooser, seeds: int, horizon: int, steps: float, watch: Callable[[Visit], object] | None = None
    ) -> list[Outcome]:
        """From the first of the `seeds` on, until they have taken so many steps or suffice for a rough mean."""
        played: list[Outcome] = []
        while steps > 0 and len(played) < SETTINGS.rough_episodes:
            played.append(self.episode(chooser, seeds + len(played), horizon, watch))
            steps -= played[-1].steps
        return played


class Baseline:
    """The trained program's episodes on a run of seeds, played as they are needed.

    The same choices on the same seed make the same episode, so one that has been seen is not played again.
    """

    def __init__(self, simulator: EpisodeSimulator, trained: Chooser, agent: Agent | None, first_seed: int) -> None:
        """Where no decision ever comes again there is none to note, and the `agent` plays faster than the chooser."""
        self.simulator, self.trained, self.agent, self.first_seed = simulator, trained, agent, first_seed
        self._seen: list[list[tuple[list[Decision] | None, Outcome]]] = []  # for each seed, the trained one first

    def __getitem__(self, number: int) -> Outcome:
        while len(self._seen) <= number:
            if self.agent:
                total, discounted, steps, _ = self.agent.episode(self.first_seed + len(self._seen))
                self.simulator.work += steps + RESET_STEPS
                self._seen.append([(None, Outcome(np.array([total, discounted]), steps, False))])
            else:
                self._seen.append([self._play(self.trained, len(self._seen), self.simulator.task.episode_limit)])
        return self._seen[number][0][1]

    def pairs(
        self, chooser: Chooser, horizon: int, finished: EpisodeSimulator | None = None
    ) -> Iterator[tuple[Outcome, Outcome]]:
        """Each trained episode with the chooser's. With the `finished` program, that plays the new ones."""
        for number in count():
            trained, seen = self[number], self._seen[number]
            for decisions, outcome in seen:
                if decisions is not None and all(chooser(position, ()) == index for position, index in decisions):
                    self.simulator.work += (1 + outcome.steps) / 20
                    break
            else:
                if finished:
                    outcome = finished.episode(chooser, self.first_seed + number, horizon)
                else:
                    decisions, outcome = self._play(chooser, number, horizon)
                    seen += [(decisions, outcome)] if outcome.steps <= SHORT_EPISODE else []
            yield trained, outcome

    def _play(self, chooser: Chooser, number: int, horizon: int) -> tuple[list[Decision] | None, Outcome]:
        seed, decisions = self.first_seed + number, list[Decision]()
        if is_transient(self.simulator.task):
            return None, self.simulator.episode(chooser, seed, horizon)
        return decisions, self.simulator.episode(
            chooser, seed, horizon, lambda visit: decisions.extend(visit.decisions)
        )


class Estimate(NamedTuple):
    """How a program compares with the trained one. `loss` and its standard `error` are in units of the tolerance."""

    loss: float
    error: float
    trained: float  # the mean return
    finished: float
    episodes: int = 0  # 0 if it is exact

    @property
    def passes(self) -> bool:
        return self.loss <= 1


def exact_estimate(trained: Outcome, finished: Outcome | None, tolerances: Floats) -> Estimate:
    if finished is None or finished.failed:
        return Estimate(FAILURE * (1 + finished.failed) if finished else inf, 0.0, trained.returns[0], -inf)
    loss = ((trained.returns - finished.returns) / tolerances).max()
    return Estimate(float(loss), 0.0, float(trained.returns[0]), float(finished.returns[0]))


def sampled_estimate(
    pairs: Iterator[tuple[Outcome, Outcome]], tolerances: Floats, most_steps: float, rival: float = inf
) -> Estimate:
    """A sequential test. It ends early once the program is clearly beyond the tolerance, or worse than a `rival`."""
    returns, steps, look = [], 0.0, 4
    while True:
        trained, finished = next(pairs)
        returns.append((trained.returns, finished.returns))
        episodes, steps = len(returns), steps + RESET_STEPS + max(trained.steps, finished.steps)
        if finished.failed:
            return Estimate(FAILURE * (1 + 1 / episodes), 0.0, trained.returns[0], -inf, episodes)
        is_spent = steps >= most_steps and episodes >= 4
        if episodes < look and not is_spent:
            continue
        look = 1 + episodes * 5 // 4
        table = np.array(returns)
        losses = (table[:, 0] - table[:, 1]) / tolerances
        worse = losses[:, losses.mean(axis=0).argmax()]
        loss, error = float(worse.mean()), float(worse.std(ddof=1) / np.sqrt(episodes))
        is_enough = episodes >= SETTINGS.least_episodes and steps >= SETTINGS.least_steps
        is_ranked = loss - error > max(rival, 1) or (loss - 2 * error > 1 and (4 * error < loss or is_enough))
        if is_spent or is_ranked or (is_enough and (loss + 2 * error <= 1 or error <= 1 / 3)):
            return Estimate(loss, error, float(table[:, 0, 0].mean()), float(table[:, 1, 0].mean()), episodes)
