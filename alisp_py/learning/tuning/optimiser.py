"""Finding the best constants: generations of the search, and then successive halving among the finalists."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from alisp_py.learning.episodes import Episode
from alisp_py.learning.tuning.scoring import GENERATION, Played, Scorer, next_episodes
from alisp_py.learning.tuning.search import VERSION, ConstantSearch
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.learning.tuning.space import Space
from alisp_py.learning.tuning.trials import Candidate


class Optimiser:
    """`best` is the last winner among finalists, or else the first candidate. A damaged `memory` raises an error."""

    def __init__(self, space: Space, scorer: Scorer, first: Candidate, memory: dict[str, Any]) -> None:
        self.space, self.scorer = space, scorer
        self.best = self._centre = first
        self._best_score = float(memory["best_score"]) if "best_score" in memory else None
        self._confirmed_at = scorer.steps
        self._finalists: list[Candidate] = []
        self._played: Played = {}  # of the generation under way
        self._episodes = 1  # that each of its candidates plays
        is_same = (memory.get("version"), memory.get("seed")) == (VERSION, scorer.seed)
        goes_on = is_same and list(memory["start"]) == list(space.domains)
        self._start = space.initial | space.admitted(memory["start"]) if goes_on else first.constants
        self.search = None if space.combinations() else ConstantSearch(space, self._start, scorer.seed)
        if self.search and goes_on:
            for scores in memory["scores"]:  # told its scores again, it comes to where it was
                self.search.tell([float(each) for each in scores])
            most = len(memory["scores"]) + 1  # a generation adds at most one
            self._episodes = min(max(int(memory["episodes"]), 1), most)
            for at, seed, total, discounted, steps, truncated in memory["played"]:
                self._played[at, seed] = Episode(float(total), float(discounted), int(steps), bool(truncated))

    def memory(self) -> dict[str, Any]:
        """For a policy that has the constants of `leader`."""
        is_confirmed = self._best_score is not None and self.leader is self.best
        return {
            "version": VERSION,
            "seed": self.scorer.seed,
            "start": self._start,
            "scores": list(self.search.history) if self.search else [],
            "episodes": self._episodes,
            "played": [[*key, *episode] for key, episode in self._played.items()],
        } | ({"best_score": self._best_score} if is_confirmed else {})

    @property
    def leader(self) -> Candidate:
        """The best that is confirmed, unless a centre of the search has since kept beating its score."""
        search = self.search
        if not (search and search.history) or self._confirmed_at == self.scorer.steps:
            return self.best
        score, constants = search.leader
        is_ahead = self._best_score is None or score > self._best_score
        return replace(self._centre, constants=constants) if is_ahead else self.best

    def improve(self, until: int, reserve: int) -> None:
        """Searches until the scorer's steps come to `until`, of which about `reserve` go to the finalists."""
        scorer, search, is_confirmed = self.scorer, self.search, self._best_score is not None
        if search:
            self._evolve(search, until - reserve, reserve // 4)
            centre, *others = self._with_policies(search)
            rivals = [self.best, centre, *others] if is_confirmed else [centre, self.best, *others]
            episodes = (until - scorer.steps) / (scorer.length or 1)
            most = max(min(SETTINGS.finalists, int(episodes / math.log2(SETTINGS.finalists))), 2)
        else:
            rivals = [self.best, *(replace(self.best, constants=each) for each in self.space.combinations() or ())]
            most = len(rivals)
        constants = [each.constants for each in rivals]
        distinct = [each for at, each in enumerate(rivals) if constants.index(each.constants) == at]
        self.best, score = scorer.best_of(distinct[:most], until, favours_first=is_confirmed or bool(search))
        self._confirmed_at = scorer.steps
        if score is not None:
            self._best_score = score

    def _evolve(self, search: ConstantSearch, until: int, overrun: int) -> None:
        """A generation that is under way at `until` may take `overrun` more steps."""
        scorer, cost, has_choices = self.scorer, 0, bool(self._centre.policy)
        least_steps = max(until - scorer.steps, 0) ** (1 - SETTINGS.generations_power)  # of a generation with choices
        while scorer.steps + cost / 2 < until:
            began, episodes = scorer.steps, self._episodes
            candidates = [replace(self._centre, constants=each) for each in search.candidates]
            if has_choices:
                round_steps = len(candidates) * scorer.length  # of one episode for each candidate
                scoring_steps = max(least_steps * (1 - SETTINGS.training_share), episodes * round_steps)
                training_steps = min(max(least_steps - scoring_steps, scoring_steps), until - scorer.steps)
                episodes = max(episodes, int(scoring_steps / (round_steps or math.inf)))
                candidates = self._trained(candidates, int(training_steps))
            seeds = scorer.seeds(episodes, GENERATION, len(search.history))
            returns = scorer.play(candidates, seeds, until + overrun, None if has_choices else self._played)
            if returns is None:
                return
            self._played, cost = {}, scorer.steps - began
            search.tell(returns.mean(axis=1).tolist())
            self._episodes = next_episodes(self._episodes, returns, len(search.history))
            self._finalists = self._with_policies(search, candidates)

    def _trained(self, candidates: list[Candidate], steps: int) -> list[Candidate]:
        """The centre learns, and the others start from its policy.

        Tables then learn for each of them, as other constants may lead to entries that the centre never met.
        A network carries over, and would gain nothing from so few steps.
        """
        is_neural = self._centre.policy and self._centre.policy.scheme.neural
        (self._centre,) = self.scorer.train(candidates[:1], steps if is_neural else steps // 2)
        candidates = [replace(self._centre, constants=each.constants) for each in candidates]
        return candidates if is_neural else self.scorer.train(candidates, steps // 2 // len(candidates))

    def _with_policies(self, search: ConstantSearch, latest: Sequence[Candidate] = ()) -> list[Candidate]:
        """The search's finalists, each with the policy that earned its score if that is at hand."""
        known = [*latest, *self._finalists]
        return [
            next((each for each in known if each.constants == constants), replace(self._centre, constants=constants))
            for constants in search.finalists()
        ]
