"""Trying rules out: what they lose against the trained program, and the samples that their episodes add."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import count
from math import inf, isfinite
from random import Random
from typing import TypeVar

import numpy as np

from alisp_py.completion.choosers import FAILURE, Chooser, Decision, Estimate, Visit
from alisp_py.completion.decision_lists import DecisionList, Fitter, Rules
from alisp_py.completion.exact_returns import Chains, Expectation, exact_estimate
from alisp_py.completion.rewriter import Rewriter
from alisp_py.completion.sampled_returns import Episode, PairedTest, play
from alisp_py.completion.samples import Sample, Samples, index_of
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
from alisp_py.language.machine import Choosing, GrowthError
from alisp_py.mdp.arrays import Floats

Taken = tuple[Sample, int | None, float]  # an option, and how often an episode takes it there
T = TypeVar("T")

SEEDS = 1_000_000  # for each purpose
FIRST_ROUNDS = 3  # of episodes, for the tolerance and the first fit where there is no model
ROUND_VISITS = 400  # that are kept of each, where no state comes again and neighbours tell the same
UNTRAINED_WEIGHT = 0.002  # of the places that random choices reach: enough that rules do not idle there


class _StuckError(Exception):
    pass


class _FinishedStepper(Stepper):
    """A finished program that idles or fails has bad rules. That must cost its trial, and not the whole search."""

    def arrive(self, observation: Observation, acted: Position | None = None) -> Position:
        try:
            return super().arrive(observation, acted)
        except ALispError as error:
            raise _StuckError from error


class Judge:
    """Returns are exact if a model gives the trained program a chain of moderate size, and otherwise sampled."""

    def __init__(self, task: Task, policy: Policy, seed: int, steps: int | None) -> None:
        self.task, self.random, self.greedy = task, Random(seed), greedy_for(task, policy)
        self.stepper = stepper = Stepper(self.greedy.menus)
        self.budget = _budget(stepper, steps)
        vocabulary = Vocabulary(task)
        self.samples = {
            label.name: Samples(Terms(stepper, vocabulary, choice), self.greedy, self.budget)
            for label, choice in task.linked.choices.items()
        }
        self.rewriter = Rewriter(task, {label: each.terms for label, each in self.samples.items()})
        self.imitation = 0.0  # a cost of differing from the policy, for when its values cannot explain a loss
        self._advice = self._remembered(partial(advice, self.greedy, stepper))
        self._followers = lru_cache(8 * len(self.samples))(self._follower)
        self._latest: tuple[Rules, Expectation | None] | None = None
        self._chains, self._expected = self._trained_chain()
        self.is_exact = self._expected is not None
        first, player = self.random.randrange(2**30), self._trained_player(policy)
        self._shared = PairedTest(player, first, self.budget, errors=1.5, share=SETTINGS.test_share / 2)
        self._fresh = PairedTest(player, first + SEEDS, self.budget, errors=3, share=SETTINGS.test_share)
        self._seeds = count(first + 2 * SEEDS)

        rounds = 1 if self.is_exact else FIRST_ROUNDS
        trained, visits = self._explore(self._trained, task.episode_limit, rounds)
        untrained, strays = self._explore(self._at_random, task.episode_limit, rounds)
        self.length = float(np.mean([each.steps for each in trained]))
        self.horizon = min(task.episode_limit, max(200, round(SETTINGS.patience * self.length)))
        self.tolerances = self._tolerances(trained, untrained)
        self.tolerance = float(self.tolerances[0])  # of the mean return
        for sample, _, times in self._taken(strays[:: rounds if stepper.is_transient else 1]):
            sample.trained = min(sample.trained + UNTRAINED_WEIGHT * times, UNTRAINED_WEIGHT)
        for sample, _, times in self._taken(self._expected.visits if self._expected else visits):
            sample.trained += times

    def estimate(self, rules: Rules, rival: float = inf) -> Estimate:
        """The rules' loss on the shared seeds. The test may end early if that is clearly above the `rival`'s."""
        if self._expected:
            return exact_estimate(self._expected, self._expectation(rules), self.tolerances)
        return self._shared.estimate(self.stepper, self._chooser(rules), self.horizon, self.tolerances, rival)

    def confirm(self, rules: Rules) -> Estimate:
        """The finished program itself, with the whole time limit, and on seeds that the search has not seen."""
        overrides = replace(self.task.overrides, env=self.task.environment, constants=None)
        finished = Task(replace(self.task.source, text=self.rewriter.text(rules)), overrides)
        for label in finished.linked.choices:
            message = f"the choice `{label}` is written in a way that cannot be replaced"
            hint = "write the choice out, or let the macro's template hold it"
            raise ALispError(message, self.samples[label.name].terms.choice.span, hints=[hint])
        stepper = _FinishedStepper(Menus(finished, Scheme(recursive=True, annotated=False)))
        chooser, limit = self._chooser(rules), self.task.episode_limit
        try:
            if self._chains and self._expected:
                chains = Chains(stepper, self._chains.model, self.budget)
                expected = chains.expectation(chooser, limit, 4 * SETTINGS.nodes)
                return exact_estimate(self._expected, expected, self.tolerances)
            return self._fresh.estimate(stepper, chooser, limit, self.tolerances, inf)
        except _StuckError:
            return Estimate(FAILURE, 0.0, 0.0, -inf)

    def fitters(self, best: Rules) -> dict[str, Fitter]:
        reached = {label: samples for label, samples in self.samples.items() if any(samples)}
        return {label: each.fitter(self.tolerance, self.imitation, best.get(label)) for label, each in reached.items()}

    def learn_from(self, rules: Rules, loss: float) -> None:
        """Adds the places that rules with this loss lead to. Visits are capped, or a loop would drown the rest."""
        expected = self._expectation(rules)
        visits = expected.visits if expected else self._explore(self._chooser(rules), self.horizon)[1]
        taken = self._taken(visits)
        for sample in (sample for samples in self.samples.values() for sample in samples):
            sample.finished *= SETTINGS.memory
        scale = min(1, 3 * self.length / max(sum(times for *_, times in taken), 1e-9))
        for sample, _, times in taken:
            sample.finished += (1 - SETTINGS.memory) * times * scale
        if 1 < loss < FAILURE:
            self._explain_loss(taken, loss * self.tolerance)

    def _taken(self, visits: Iterable[Visit]) -> list[Taken]:
        found: list[Taken] = []
        for decisions, times, failed in visits:
            taken = [(self.samples[str(position.label)].at(position), index, times) for position, index in decisions]
            if failed and all(index is not None and sample.costs[index] != inf for sample, index, _ in taken):
                # Each option was possible, but together they go round in a circle.
                for sample, index, _ in [each for each in taken if each[1] != each[0].best][-1:]:
                    sample.costs[index or 0] = inf
            found += taken
        return found

    def _explain_loss(self, taken: Iterable[Taken], lost: float) -> None:
        """If the values are right, the loss is the sum of the advantages on the way (Kakade and Langford 2002).

        Where it is far more, as when an option ties with the best but makes no progress, every mistake gets a cost.
        """
        mistakes = [(sample.costs[at], times) for sample, at, times in taken if at is not None and at != sample.best]
        unexplained = lost - 4 * sum(cost * times for cost, times in mistakes)
        if isfinite(unexplained) and (number := sum(times for _, times in mistakes)):
            self.imitation = max(self.imitation, min(unexplained, 10 * self.tolerance) / number)

    def _explore(self, chooser: Chooser, horizon: int, rounds: int = 1) -> tuple[list[Episode], list[Visit]]:
        """New episodes, with their visits."""
        played, visits, until = list[Episode](), list[Visit](), self.budget.spent + rounds * self.budget.round_share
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
            expected = chains.expectation(self._trained, self.task.episode_limit, SETTINGS.nodes)
        except GrowthError:  # a chain has no time limit, so it may grow where no episode can
            expected = None
        return (chains, expected) if expected else (None, None)

    def _trained_player(self, policy: Policy) -> Callable[[int], Episode]:
        """Plays the trained program from a seed. Where states never repeat, the kernel is the faster way."""
        if not self.stepper.is_transient:
            return partial(play, self.stepper, self._trained, self.task.episode_limit)
        from alisp_py.learning.agent import Agent  # numba is slow to import

        agent = Agent(self.task.copy(), policy)
        return lambda seed: Episode(*agent.episode(seed)[:3])

    def _expectation(self, rules: Rules) -> Expectation | None:
        if self._chains and not (self._latest and self._latest[0] is rules):
            self._latest = rules, self._chains.expectation(self._chooser(rules), self.horizon, 2 * SETTINGS.nodes)
        return self._latest and self._latest[1]

    def _tolerances(self, trained: Sequence[Episode], untrained: Sequence[Episode]) -> Floats:
        """A share of the smaller of the gain and the mean absolute return, undiscounted and discounted."""
        returns = np.array([each[:2] for each in trained])
        mean = self._expected.returns if self._expected else returns.mean(axis=0)
        gain = mean - np.mean([each[:2] for each in untrained], axis=0)
        size = np.maximum(np.abs(returns).mean(axis=0), abs(mean))
        return np.maximum(SETTINGS.tolerance * np.minimum(gain, size), 1e-9 * (1 + size))

    def _allowed(self, position: Position, decisions: Sequence[Decision]) -> list[int]:
        return self.stepper.allowed(position, frozenset(passed for passed, _ in decisions))

    def _at_random(self, position: Position, decisions: Sequence[Decision]) -> int:
        return self.random.choice(self._allowed(position, decisions))

    def _trained(self, position: Position, decisions: Sequence[Decision]) -> int:
        return max(self._allowed(position, decisions), key=self._advice(position).__getitem__)

    def _chooser(self, rules: Rules) -> Chooser:
        followers = {label: self._followers(label, each) for label, each in rules.items()}
        return lambda position, _: followers[str(position.label)](position)

    def _follower(self, label: str, fitted: DecisionList) -> Callable[[Position], int | None]:
        """The rules of one choice are compiled as Lisp, so they mean here what they will mean in the program."""
        terms = self.samples[label].terms
        clauses = [f"({test} {result})" for test, result in fitted.rules]
        function, menus = terms.function(f"(cond {' '.join(clauses)} ('t {fitted.default}))"), self.stepper.menus

        def follow(position: Position) -> int | None:
            stop = position.stop
            assert isinstance(stop, Choosing)
            try:
                with menus.reading(position.state, stop.options[0]):
                    result = function(terms.inputs(position))
            except (ALispError, RecursionError):
                return None
            return result if stop.elements is None else index_of(result, stop.elements)

        return self._remembered(follow)

    def _remembered(self, function: Callable[[Position], T]) -> Callable[[Position], T]:
        return function if self.stepper.is_transient else cache(function)


def _budget(stepper: Stepper, steps: int | None) -> Budget:
    task = stepper.task
    effectors = len(task.effectors.all) if task.threaded else 1
    step_work = effectors * (SETTINGS.new_step_work if stepper.is_transient else SETTINGS.step_work)
    total = SETTINGS.work if steps is None else steps * step_work
    return Budget(total if task.linked.choices else total / 5, step_work)  # with nothing to fit, there is only a figure
