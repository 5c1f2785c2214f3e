"""Which variables there are to explain, and in what order (the paper's section 4.1)."""

from __future__ import annotations

from collections import Counter, defaultdict

from hexq_compiler.modelling.experience import Demand, Experience
from hexq_compiler.modelling.model import Model
from hexq_compiler.modelling.stationarity import log_evidence, pooled, proof_threshold

RESTLESS = 10  # changes under every action, before a variable may be taken to change by itself


class Changes:
    """How often each variable changed.

    `counts` are plain counts. `rates` are per step, with every state and action that was tried
    weighted alike, so that they do not follow where directed exploration chose to linger.
    """

    def __init__(self, experience: Experience) -> None:
        self.steps = experience.steps
        self.by_action = [[0 for _ in experience.actions] for _ in experience.variables]
        weights, pairs = [0.0 for _ in experience.variables], 0
        for state, tried in experience.tried.items():
            for action, outcomes in tried.items():
                pairs += 1
                tries = outcomes.total()
                for (after, _, ended), count in outcomes.items():
                    if ended or after is state:
                        continue
                    for variable, value in enumerate(after):
                        if value != state[variable]:
                            self.by_action[variable][action] += count
                            weights[variable] += count / tries
        self.counts = [sum(counts) for counts in self.by_action]
        self.rates = [weight / max(pairs, 1) for weight in weights]


def fastest_first(frequencies: list[int] | list[float]) -> list[int]:
    return sorted(range(len(frequencies)), key=lambda variable: -frequencies[variable])


def tracking_model(experience: Experience) -> Model:
    """A model of every variable but those that change by themselves and are not seen to affect the others.

    A suspect is let in once no further try could clear it.
    """
    changes = Changes(experience)
    order = fastest_first(changes.rates)
    ignored = {
        variable
        for variable in order
        if min(changes.by_action[variable]) >= RESTLESS and not _is_steered(experience, variable)
    }
    if len(ignored) == len(order):
        ignored.remove(order[-1])
    while True:
        model = Model(experience, [variable for variable in order if variable not in ignored])
        causes = [each.variable for each in model.last_verdicts if each.variable is not None and not each.retries]
        if not causes:
            return model
        ignored.remove(Counter(causes).most_common(1)[0][0])


def _is_steered(experience: Experience, variable: int) -> bool:
    """Whether the action is proved to bear on the variable's next value."""
    nexts: dict[int, dict[int, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for state, tried in experience.tried.items():
        for action, outcomes in tried.items():
            for (after, _, ended), count in outcomes.items():
                if not ended:
                    nexts[state[variable]][action][after[variable]] += count
    threshold = proof_threshold(len(nexts) * len(experience.actions))
    for by_action in nexts.values():
        values = {value for counts in by_action.values() for value in counts}
        parts = [tuple(counts[value] for value in values) for counts in by_action.values()]
        if any(log_evidence(part, pooled(parts)) > threshold for part in parts):
            return True
    return False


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
