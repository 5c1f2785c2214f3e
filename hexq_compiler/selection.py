"""Picks the program to write: the smallest that is about as good as the best flat policy, on the learnt model."""

from __future__ import annotations

from hexq_compiler.candidates import Candidate, flat_candidate, level_candidates, subgoal_candidates
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.settings import SETTINGS

THREE_PARTS = "reward", "completion", "external"


def select(optimum: FlatOptimum, *, cut_short: bool) -> tuple[Candidate, str | None]:
    """The program, and the reason if it is flat."""
    model, flat = optimum.model, flat_candidate(optimum)
    if len(model.tracked) == 1:
        name = model.variables[model.tracked[0]].name
        return flat, "the state is one variable" if len(model.variables) == 1 else f"only {name} matters"

    # On a noisy model the flat policy is flattered by every error in the chances, and a small loss means nothing.
    nothing = SETTINGS.loss if model.noisy.any() else SETTINGS.rounding
    allowed = SETTINGS.loss if model.noisy.any() or model.steps_cost else SETTINGS.delay

    def rank(candidate: Candidate) -> tuple[bool, bool, int]:
        """Whether it is turned down, whether it loses anything, and its size. The least is best."""
        loss = optimum.loss(candidate.value)
        return loss > allowed or not is_small(candidate), loss > nothing, candidate.sizes.total()

    def is_small(candidate: Candidate) -> bool:
        if model.variables[0].stride:
            return candidate.sizes.total() <= (1 - SETTINGS.unpacking_saves) * flat.sizes.total()
        return sum(candidate.sizes[part] for part in THREE_PARTS) <= SETTINGS.most_growth * flat.sizes.total()

    found = list(subgoal_candidates(optimum, cut_short=cut_short))
    sizes = [each.sizes.total() for each in found if not any(rank(each)[:2])]
    # A level's table is at most a few times smaller than the paper's count of it, so a far larger one is not solved.
    for candidate in level_candidates(optimum, 3 * min([*sizes, flat.sizes.total()]), cut_short=cut_short):
        found.append(candidate)
        if not any(rank(candidate)[:2]):
            break
    if found and not rank(best := min(found, key=rank))[0]:
        return best, None
    if good := [each.sizes.total() for each in found if optimum.loss(each.value) <= allowed]:
        return flat, f"a hierarchy would need {min(good):,} values, and the flat table has {flat.sizes.total():,}"
    if found:
        return flat, "every hierarchy that was found did worse than the flat policy"
    return flat, "no subgoal or exit was found that would make the task simpler"
