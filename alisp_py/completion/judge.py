"""Trying rules out: what they lose against the trained program, and the samples that their episodes add."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from math import inf, isfinite
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from alisp_py.completion.decision_lists import DecisionList
from alisp_py.completion.samples import Sample, Samples, advice, index_of, is_transient
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.simulation import (
    Baseline,
    Chooser,
    Decision,
    EpisodeSimulator,
    Estimate,
    ExactSimulator,
    Outcome,
    Visit,
    exact_estimate,
    sampled_estimate,
)
from alisp_py.completion.terms import Terms
from alisp_py.diagnostics import ALispError
from alisp_py.exact.items.vocabulary import Vocabulary
from alisp_py.joint.greedy_policy import greedy_for
from alisp_py.joint.menus import Menus
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.machine import Choosing, GrowthError

if TYPE_CHECKING:
    from alisp_py.learning.agent import Agent

Rules = Mapping[str, DecisionList]  # by the label of the choice

SEEDS = 1_000_000  # for each purpose
UNTRAINED_WEIGHT = 0.002  # of the places that random choices reach: enough that rules do not idle there


class Judge:
    def __init__(self, task: Task, policy: Policy, seed: int, work: int) -> None:
        self._step_cost = len(task.effectors.all) if task.threaded else 1
        self.budget = work if task.linked.choices else work / 10  # with nothing to fit, there is only a figure to give
        self._visit_steps = SETTINGS.visit_share * self.budget / self._step_cost
        self._most_steps = SETTINGS.comparison_share * self.budget / self._step_cost
        self.greedy = greedy = greedy_for(task, policy)
        self.task, self.random = task, Random(seed)
        self.stepper = stepper = Stepper(greedy.menus)
        vocabulary, choices = Vocabulary(self.task), self.task.linked.choices
        self.samples = {name.name: Samples(Terms(stepper, vocabulary, each), greedy) for name, each in choices.items()}
        self.imitation = 0.0  # a cost of differing from the policy, for when its values cannot explain a loss
        self._best_option = self._remembering(self._best_anew)
        self._followers = lru_cache(8 * len(choices))(self._follower)
        self._simulator = EpisodeSimulator(stepper)
        first = self.random.randrange(2**30)
        agent = _agent(task, policy) if is_transient(task) else None
        self._shared, self._fresh = (
            Baseline(self._simulator, self._trained, agent, first + at * SEEDS) for at in (0, 1)
        )
        self._next_seed = first + 2 * SEEDS
        self._exact, self._exactly_trained = self._unrolled()
        self._latest: tuple[Rules, Outcome | None] | None = None

        trained = self._some_trained_episodes()
        self.steps = float(np.mean([each.steps for each in trained]))
        self.horizon = min(self.task.episode_limit, max(200, round(SETTINGS.patience * self.steps)))
        for sample, times in self._visits(self._trained, self._exactly_trained).items():
            sample.trained = times
        self.tolerances = self._tolerances(trained)

    @property
    def is_exact(self) -> bool:
        return self._exact is not None

    @property
    def work(self) -> float:
        return self._step_cost * (self._simulator.work + (self._exact.work if self._exact else 0))

    def estimate(self, rules: Rules, rival: float = inf) -> Estimate:
        """On the shared seeds. The comparison may end early if the loss is clearly above the `rival`'s."""
        if self._exactly_trained:
            return exact_estimate(self._exactly_trained, self._outcome(rules), self.tolerances)
        pairs = self._shared.pairs(self._chooser(rules), self.horizon)
        return sampled_estimate(pairs, self.tolerances, self._most_steps, rival)

    def confirm(self, rules: Rules, finished: Task) -> Estimate:
        """The finished program itself, with the whole time limit, and on seeds that the search has not seen."""
        stepper, limit = Stepper(Menus(finished, Scheme(recursive=True, annotated=False))), self.task.episode_limit
        if self._exact and self._exactly_trained:
            outcome = ExactSimulator(stepper, self._exact.model).outcome(
                self._chooser(rules), limit, 4 * SETTINGS.nodes
            )
            return exact_estimate(self._exactly_trained, outcome, self.tolerances)
        simulator = EpisodeSimulator(stepper)
        try:
            return sampled_estimate(
                self._fresh.pairs(self._chooser(rules), limit, simulator), self.tolerances, self._most_steps
            )
        finally:
            self._simulator.work += simulator.work

    def learn_from(self, rules: Rules, estimate: Estimate) -> None:
        """Adds the places that these rules lead to. A loop must not drown the rest, so its visits are capped."""
        for sample in (sample for samples in self.samples.values() for sample in samples):
            sample.finished *= SETTINGS.memory
        regret = Counter[bool]()
        visits = self._visits(self._chooser(rules), self._outcome(rules), regret)
        scale = min(1, 3 * self.steps / max(sum(visits.values()), 1e-9))
        for sample, times in visits.items():
            sample.finished += (1 - SETTINGS.memory) * times * scale
        # The loss is the sum of the advantages along the way, if the values are right (Kakade and Langford 2002).
        unexplained = (estimate.trained - estimate.finished) - 4 * regret[True]
        if self.is_exact and isfinite(unexplained) and regret[False] and not estimate.passes:
            self.imitation = max(self.imitation, min(unexplained, 10 * self.tolerances[0]) / regret[False])

    def _visits(self, chooser: Chooser, exact: Outcome | None, regret: Counter[bool] | None = None) -> Counter[Sample]:
        """How often an episode comes to each sample. `regret` sums the costs of its mistakes, and their number."""
        visits = Counter[Sample]()
        share = SETTINGS.labelled_share if is_transient(self.task) else 1

        def note(visit: Visit) -> None:
            if not visit.failed and share < 1 and self.random.random() > share:
                return
            taken = [(self.samples[str(at.label)].at(at), index) for at, index in visit.decisions]
            for sample, index in taken:
                visits[sample] += visit.times / share  # type: ignore[assignment]
                if regret is not None and index is not None and index != sample.best:
                    regret[True] += visit.times * (sample.costs[index] if isfinite(sample.costs[index]) else inf)  # type: ignore[assignment]
                    regret[False] += visit.times  # type: ignore[assignment]
            if visit.failed and all(index is not None and sample.costs[index] != inf for sample, index in taken):
                # Each option was possible, but together they go round in a circle.
                for sample, index in [each for each in taken if each[1] != each[0].best][-1:]:
                    sample.costs[index or 0] = inf

        if exact:
            for visit in exact.visits:
                note(visit)
            return visits
        played = self._simulator.episodes(chooser, self._next_seed, self.horizon, self._visit_steps, note)
        self._next_seed += len(played)
        self._simulator.work += 3 * len(visits)
        return Counter({sample: times / len(played) for sample, times in visits.items()})

    def _unrolled(self) -> tuple[ExactSimulator | None, Outcome | None]:
        model = self.task.environment.model
        if model is None or model.start_count > SETTINGS.nodes:
            return None, None
        exact = ExactSimulator(self.stepper, model)
        try:
            outcome = exact.outcome(self._trained, self.task.episode_limit, SETTINGS.nodes)
        except GrowthError:  # a chain has no time limit, so it may grow where no episode can
            outcome = None
        return (exact, outcome) if outcome else (None, None)

    def _outcome(self, rules: Rules) -> Outcome | None:
        if self._exact and not (self._latest and self._latest[0] is rules):
            self._latest = rules, self._exact.outcome(self._chooser(rules), self.horizon, 2 * SETTINGS.nodes)
        return self._latest and self._latest[1]

    def _some_trained_episodes(self) -> list[Outcome]:
        played = [self._shared[0]]
        steps = played[0].steps
        while steps < self._visit_steps and len(played) < SETTINGS.rough_episodes:
            played.append(self._shared[len(played)])
            steps += played[-1].steps
        return played

    def _tolerances(self, trained: Sequence[Outcome]) -> np.ndarray:
        """A share of the smaller of the gain and the mean absolute return, undiscounted and discounted."""

        def at_random(position: Position, decisions: Sequence[Decision]) -> int:
            return self.random.choice(self.stepper.allowed(position, frozenset(at for at, _ in decisions)))

        def note(visit: Visit) -> None:
            if self.random.random() < SETTINGS.labelled_share / 4:
                for position, _ in visit.decisions:
                    self.samples[str(position.label)].at(position).trained += UNTRAINED_WEIGHT / len(trained)

        limit, steps = self.task.episode_limit, 2 * self._visit_steps
        untrained = self._simulator.episodes(at_random, self._shared.first_seed, limit, steps, note)
        returns = np.array([each.returns for each in trained])
        mean = self._exactly_trained.returns if self._exactly_trained else returns.mean(axis=0)
        gain, size = (
            mean - np.mean([each.returns for each in untrained], axis=0),
            np.maximum(np.abs(returns).mean(axis=0), abs(mean)),
        )
        return np.maximum(SETTINGS.tolerance * np.minimum(gain, size), 1e-9 * (1 + size))

    def _trained(self, position: Position, decisions: Sequence[Decision]) -> int | None:
        best = self._best_option(position)
        if decisions and best not in (allowed := self.stepper.allowed(position, frozenset(at for at, _ in decisions))):
            return max(allowed, key=advice(self.greedy, self.stepper, position).__getitem__)
        return best

    def _best_anew(self, position: Position) -> int:
        ranks = advice(self.greedy, self.stepper, position)
        return ranks.index(max(ranks))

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

        return self._remembering(follow)

    def _remembering(self, choose: Callable[[Position], int | None]) -> Callable[[Position], int | None]:
        return choose if is_transient(self.task) else cache(choose)


def _agent(task: Task, policy: Policy) -> Agent:
    from alisp_py.learning.agent import Agent  # numba is slow to import

    return Agent(task.copy(), policy)
