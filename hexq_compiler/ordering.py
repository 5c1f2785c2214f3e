"""Which variables there are to explain, and in what order (the paper's section 4.1)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexq_compiler.exits import Model
from hexq_compiler.experience import Demand, Experience
from hexq_compiler.groups import Groups
from hexq_compiler.modelling.stationarity import log_evidence, proof_threshold

RESTLESS = 10  # changes under every action, before a variable may be taken to change by itself


class Changes(NamedTuple):
    """How often each variable changed: in all, and per step."""

    counts: list[int]
    rates: list[float]


def count_changes(experience: Experience, *, evenly: bool) -> Changes:
    """With `evenly`, each state and action weighs alike in the rates, wherever exploration chose to linger."""
    tries = experience.tally()
    pairs, changed = tries.pairs(), tries.changed.T & ~tries.ended
    weights = tries.times / pairs.sum(tries.times)[pairs.numbers] if evenly else tries.times
    total = len(pairs) if evenly else experience.steps
    return Changes(
        [int(tries.times[rows].sum()) for rows in changed], [float(weights[rows].sum() / total) for rows in changed]
    )


def fastest_first(rates: Sequence[float]) -> list[int]:
    return sorted(range(len(rates)), key=lambda variable: -rates[variable])


def tracking_model(experience: Experience) -> Model:
    """A model of every variable but those that change by themselves and are not seen to affect the others.

    A suspect is let in once no further try could clear it.
    """
    order = fastest_first(count_changes(experience, evenly=True).rates)
    ignored = {variable for variable in order if _changes_by_itself(experience, variable)}
    if len(ignored) == len(order):
        ignored.remove(order[-1])
    while True:
        model = Model(experience, [variable for variable in order if variable not in ignored])
        causes = [each.variable for each in model.last_verdicts if each.variable is not None and not each.retries]
        if not causes:
            return model
        ignored.remove(Counter(causes).most_common(1)[0][0])


def _changes_by_itself(experience: Experience, variable: int) -> bool:
    """Whether it changes under every action, and the action is not proved to bear on its next value."""
    tries = experience.tally()
    changed = tries.changed[:, variable] & ~tries.ended
    if np.bincount(tries.action[changed], tries.times[changed], len(experience.actions)).min() < RESTLESS:
        return False
    tries = tries.take(~tries.ended)
    old, new = tries.values[variable][tries.before], tries.values[variable][tries.after]
    pools = Groups(old)
    evidence = log_evidence(pools, Groups(old, tries.action), Groups(old, new), tries.times)
    return evidence.max() <= proof_threshold(len(pools) * len(experience.actions))


def essential_model(model: Model, needed: set[int]) -> tuple[Model, list[Demand]]:
    """The model without the variables that never matter, and the tries that would settle the doubtful ones.

    `needed` remembers the variables that are proved to matter. A variable that bears only on
    another is free to go once that one has gone, hence the fresh start after each.
    """
    doubts: list[Demand] = []
    for variable in reversed(model.order):
        if variable in needed or len(model.order) == 1:
            continue
        trial = Model(model.experience, [other for other in model.order if other != variable], model.tracked)
        suspects = [verdict for verdict in trial.last_verdicts if verdict.depends]
        if not suspects:
            smaller, further = essential_model(trial, needed)
            return smaller, doubts + further
        strongest = max(suspects, key=lambda verdict: verdict.evidence)
        doubts += strongest.retries
        if strongest.proved:
            needed.add(variable)
    return model, doubts
