"""Trying rules out: what they lose against the trained program, and which states they visit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import count
from math import inf
from random import Random
from typing import TypeVar

import numpy as np

from alisp_py.completion.choosers import FAILURE, Chooser, Decision, Estimate, Visit
from alisp_py.completion.decision_lists import DecisionList, Rules
from alisp_py.completion.exact_returns import Chains, Expectation, exact_estimate
from alisp_py.completion.rewriter import Rewriter
from alisp_py.completion.sampled_returns import PairedTest, TrialEpisode, play
from alisp_py.completion.samples import index_of
from alisp_py.completion.settings import SETTINGS, Budget
from alisp_py.completion.terms import Terms
from alisp_py.diagnostics import ALispError
from alisp_py.environments.observations import Observation
from alisp_py.exact.items.vocabulary import Vocabulary
from alisp_py.joint.greedy_policy import advice, greedy_for
from alisp_py.joint.menus import Menus
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.machine import GrowthError
from alisp_py.mdp.arrays import Floats

T = TypeVar("T")

SEEDS = 1_000_000  # for each purpose
FIRST_ROUNDS = 3  # of episodes, for the tolerance and the first fit where there is no model
ROUND_VISITS = 400  # kept from each round where states never repeat, since successive ones are much alike


class _StuckError(Exception):
    pass


class _FinishedStepper(Stepper):
    """A finished program that idles or fails has bad rules. That must cost its trial, and not the whole search."""

    def arrive(self, observation: Observation, acted: Position | None = None) -> Position:
        try:
            return super().arrive(observation, acted)
        except ALispError as error:
            raise _StuckError from error


class RuleEvaluator:
    """Returns are exact if a model gives the trained program a chain of moderate size, and otherwise sampled."""

    def __init__(self, task: Task, policy: Policy, seed: int, steps: int | None) -> None:
        self.task, self.random, self.greedy = task, Random(seed), greedy_for(task, policy)
        self.stepper = stepper = Stepper(self.greedy.menus)
        self.budget = _budget(stepper, steps)
        vocabulary = Vocabulary(task)
        self.terms = {label.name: Terms(stepper, vocabulary, choice) for label, choice in task.linked.choices.items()}
        self.rewriter = Rewriter(task, self.terms)
        self._advice = self._cached(partial(advice, self.greedy, stepper))
        self._compiled = lru_cache(8 * len(self.terms))(self._compile)
        self._latest: tuple[Rules, Expectation | None] | None = None
        self._chains, self._trained = self._trained_chain()
        self.is_exact = self._trained is not None
        first, player = self.random.randrange(2**30), self._trained_player(policy)
        self._shared = PairedTest(player, first, self.budget, errors=1.5, share=SETTINGS.test_share / 2)
        self._fresh = PairedTest(player, first + SEEDS, self.budget, errors=3, share=SETTINGS.test_share)
        self._seeds = count(first + 2 * SEEDS)

        rounds = 1 if self.is_exact else FIRST_ROUNDS
        trained, visits = self._play(self._by_policy, task.episode_limit, rounds)
        untrained, random_visits = self._play(self._at_random, task.episode_limit, rounds)
        self.mean_length = float(np.mean([each.steps for each in trained]))
        self.horizon = min(task.episode_limit, max(200, round(SETTINGS.patience * self.mean_length)))
        self.tolerances = self._tolerances(trained, untrained)
        self.tolerance = float(self.tolerances[0])  # of the mean return
        self.trained_visits = self._trained.visits if self._trained else visits
        self.untrained_visits = random_visits[::rounds] if stepper.is_transient else random_visits

    def estimate(self, rules: Rules, rival: float = inf) -> Estimate:
        """The rules' loss on the shared seeds. The test may end early if that is clearly above the `rival`'s."""
        if self._trained:
            return exact_estimate(self._trained, self._expectation(rules), self.tolerances)
        return self._shared.estimate(self.stepper, self._chooser(rules), self.horizon, self.tolerances, rival)

    def confirm(self, rules: Rules) -> Estimate:
        """The finished program itself, with the whole time limit, and on seeds that the search has not seen."""
        overrides = replace(self.task.overrides, env=self.task.environment, constants=None)
        finished = Task(replace(self.task.source, text=self.rewriter.text(rules)), overrides)
        for label in finished.linked.choices:
            message = f"the choice `{label}` is written in a way that cannot be replaced"
            hint = "write the choice out, or let the macro's template hold it"
            raise ALispError(message, self.terms[label.name].choice.span, hints=[hint])
        stepper = _FinishedStepper(Menus(finished, Scheme(recursive=True, annotated=False)))
        chooser, limit = self._chooser(rules), self.task.episode_limit
        try:
            if self._chains and self._trained:
                chains = Chains(stepper, self._chains.model, self.budget)
                expected = chains.expectation(chooser, limit, 4 * SETTINGS.nodes)
                return exact_estimate(self._trained, expected, self.tolerances)
            return self._fresh.estimate(stepper, chooser, limit, self.tolerances, inf)
        except _StuckError:
            return Estimate(FAILURE, 0.0, 0.0, -inf)

    def visits(self, rules: Rules) -> list[Visit]:
        expected = self._expectation(rules)
        return expected.visits if expected else self._play(self._chooser(rules), self.horizon)[1]

    def _play(self, chooser: Chooser, horizon: int, rounds: int = 1) -> tuple[list[TrialEpisode], list[Visit]]:
        """New episodes, with their visits."""
        played, visits = list[TrialEpisode](), list[Visit]()
        until = self.budget.spent + rounds * self.budget.round_share
        while self.budget.spent < until:
            played.append(play(self.stepper, chooser, horizon, next(self._seeds), visits))
            self.budget.spend(self.budget.episode_work(played[-1].steps))
        share = min(rounds * ROUND_VISITS / (len(visits) + 1), 1) if self.stepper.is_transient else 1
        kept = (each for each in visits if each.failed or self.random.random() < share)
        return played, [each._replace(times=1 / share / len(played)) for each in kept]

    def _trained_chain(self) -> tuple[Chains | None, Expectation | None]:
        model = self.task.environment.model
        if model is None or model.start_count > SETTINGS.nodes:
            return None, None
        chains = Chains(self.stepper, model, self.budget)
        try:
            expected = chains.expectation(self._by_policy, self.task.episode_limit, SETTINGS.nodes)
        except GrowthError:  # a chain has no time limit, so it may grow where no episode can
            expected = None
        return (chains, expected) if expected else (None, None)

    def _trained_player(self, policy: Policy) -> Callable[[int], TrialEpisode]:
        """Plays the trained program from a seed. Where states never repeat, the kernel is the faster way."""
        if not self.stepper.is_transient:
            return partial(play, self.stepper, self._by_policy, self.task.episode_limit)
        from alisp_py.learning.agent import Agent  # numba is slow to import

        agent = Agent(self.task.copy(), policy)
        return lambda seed: TrialEpisode(*agent.episode(seed)[:3])

    def _expectation(self, rules: Rules) -> Expectation | None:
        """None if returns are sampled. The latest is kept, since `visits` often follows `estimate`."""
        if self._chains and not (self._latest and self._latest[0] is rules):
            self._latest = rules, self._chains.expectation(self._chooser(rules), self.horizon, 2 * SETTINGS.nodes)
        return self._latest and self._latest[1]

    def _tolerances(self, trained: Sequence[TrialEpisode], untrained: Sequence[TrialEpisode]) -> Floats:
        """A share of the smaller of the gain and the mean absolute return, undiscounted and discounted."""
        returns = np.array([each.returns for each in trained])
        mean = self._trained.returns if self._trained else returns.mean(axis=0)
        gain = mean - np.mean([each.returns for each in untrained], axis=0)
        size = np.maximum(np.abs(returns).mean(axis=0), abs(mean))
        return np.maximum(SETTINGS.tolerance * np.minimum(gain, size), 1e-9 * (1 + size))

    def _allowed(self, position: Position, decisions: Sequence[Decision]) -> list[int]:
        return self.stepper.allowed(position, frozenset(passed for passed, _ in decisions))

    def _at_random(self, position: Position, decisions: Sequence[Decision]) -> int:
        return self.random.choice(self._allowed(position, decisions))

    def _by_policy(self, position: Position, decisions: Sequence[Decision]) -> int:
        return max(self._allowed(position, decisions), key=self._advice(position).__getitem__)

    def _chooser(self, rules: Rules) -> Chooser:
        compiled = {label: self._compiled(label, each) for label, each in rules.items()}
        return lambda position, _: compiled[str(position.label)](position)

    def _compile(self, label: str, fitted: DecisionList) -> Callable[[Position], int | None]:
        """The rules of one choice are compiled as Lisp, so they mean here what they will mean in the program."""
        terms = self.terms[label]
        clauses = [f"({test} {result})" for test, result in fitted.rules]
        function = terms.compiled(f"(cond {' '.join(clauses)} ('t {fitted.default}))")

        def follow(position: Position) -> int | None:
            stop = position.choosing
            try:
                with self.stepper.menus.reading(position.state, stop.options[0]):
                    result = function.run(None, *terms.inputs(position))
            except (ALispError, RecursionError):
                return None
            return result if stop.elements is None else index_of(result, stop.elements)

        return self._cached(follow)

    def _cached(self, function: Callable[[Position], T]) -> Callable[[Position], T]:
        return function if self.stepper.is_transient else cache(function)


def _budget(stepper: Stepper, steps: int | None) -> Budget:
    task = stepper.task
    effectors = len(task.effectors.all) if task.threaded else 1
    step_work = effectors * (SETTINGS.new_step_work if stepper.is_transient else SETTINGS.step_work)
    total = SETTINGS.work if steps is None else steps * step_work
    # A program with no choices is only evaluated, which takes less.
    return Budget(total if task.linked.choices else total / 5, step_work)
