"""Picks the program to write: the smallest that is about as good as the best flat policy, on the learnt model."""

from __future__ import annotations

from itertools import chain

from hexq_compiler.candidates import Candidate, flat_candidate, level_candidates, subgoal_candidates
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.settings import SETTINGS

THREE_PARTS = "reward", "completion", "external"


def select(optimum: FlatOptimum, *, cut_short: bool) -> tuple[Candidate, str | None]:
    """The program, and the reason if it is flat."""
    model, best = optimum.model, flat_candidate(optimum)
    if len(model.tracked) == 1:
        name = model.variables[model.tracked[0]].name
        return best, "the state is one variable" if len(model.variables) == 1 else f"only {name} matters"

    # On a noisy model the flat policy is flattered by every error in the chances, and a small loss means nothing.
    nothing = SETTINGS.loss if model.noisy.any() else SETTINGS.rounding
    allowed = SETTINGS.loss if model.noisy.any() or model.steps_cost else SETTINGS.delay
    flat = best.sizes.total()
    why_flat: str | None = "no subgoal or exit was found that would make the task simpler"
    # A hierarchy stores up to three values for each completion. One that cannot beat this size is not solved.
    least = 3 * SETTINGS.most_growth * flat

    def is_small(candidate: Candidate) -> bool:
        if model.variables[0].stride:
            return candidate.sizes.total() <= (1 - SETTINGS.unpacking_saves) * flat
        return sum(candidate.sizes[part] for part in THREE_PARTS) <= SETTINGS.most_growth * flat

    shapes = subgoal_candidates(optimum, lambda: least, cut_short), level_candidates(optimum, lambda: least, cut_short)
    for each in chain(*shapes):
        loss, size = optimum.loss(each.value), each.sizes.total()
        if loss > allowed:
            why_flat = why_flat and "every hierarchy that was found did worse than the flat policy"
        elif not is_small(each):
            why_flat = why_flat and f"a hierarchy would need {size:,} values, and the flat table has {flat:,}"
        elif (weighted := size * (SETTINGS.loss_weight if loss > nothing else 1)) < least or why_flat:
            best, least, why_flat = each, weighted, None
            if each.shape == "levels" and loss <= nothing:  # the later ones merge levels, and are harder to read
                break
    return best, why_flat
