"""The default method's exploration: fit the model, try what is new, follow the best policy, and again."""

from __future__ import annotations

import numpy as np

from alisp_py.mdp.arrays import NONE, Ints
from alisp_py.mdp.decision_process import NEARLY_ONE
from hexq_compiler.experience import Experience
from hexq_compiler.exploration import contexts
from hexq_compiler.exploration.level_by_level import NarrowLevels, explore_levels
from hexq_compiler.exploration.rounds import Round
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.factored import FactoredModel
from hexq_compiler.model.optimum import FlatOptimum, best_for_goal, winning_starts
from hexq_compiler.settings import SETTINGS


def explore(experience: Experience) -> FlatOptimum | NarrowLevels:
    """Until the essential contexts have been tried, and the best policy has stood for a while and passed a trial."""
    for _ in range(SETTINGS.least_round):
        experience.step(experience.random_action())
    for _ in range(SETTINGS.starts):
        experience.reset()
    standing, was_large = _StandingPolicy(), False
    while True:
        factored = FactoredModel(experience, SETTINGS.suspicion)
        model = FlatModel(factored, factored.with_causes(factored.controllable()), optimistic=True)
        if model.size > SETTINGS.many_states and not was_large:
            if hierarchy := explore_levels(experience):
                return hierarchy
            was_large = True
        elif not _play_round(model, standing):
            break
    for _ in range(SETTINGS.trials):
        optimum = final_optimum(experience, cut_short=False)
        round_, is_noisy = Round(optimum.model), optimum.model.noisy.any()
        if is_noisy and round_.pursue([contexts.assumed_exits(optimum.model, optimum.policy)], SETTINGS.minor):
            optimum = final_optimum(experience, cut_short=False)
        if Round(optimum.model).follow(optimum, SETTINGS.trial_share * experience.steps):
            return optimum
    return final_optimum(experience, cut_short=False)


def final_optimum(experience: Experience, *, cut_short: bool) -> FlatOptimum:
    """On a model of the variables that matter. Counts that the rules cannot explain may depend on any other too."""
    factored = FactoredModel(experience, SETTINGS.proof)
    model = FlatModel(factored, factored.with_causes(set()), optimistic=False)
    wider = factored.with_causes(factored.controllable())
    is_enough = model.tracked == wider or not (factored.is_cut_off or cut_short)
    return best_for_goal(model if is_enough else FlatModel(factored, wider, optimistic=False))


def _play_round(model: FlatModel, standing: _StandingPolicy) -> bool:
    """Returns whether another is needed."""
    round_, experience = Round(model), model.factored.experience
    steps, is_noisy = experience.steps, bool(model.noisy.any())
    optimum, is_better = (None, False) if _seeks_win(model, steps) else standing.challenge(model)
    round_.pursue([contexts.doubts(model)], SETTINGS.doubt_share)
    tried = round_.pursue(contexts.essential(model))
    is_covered = tried <= SETTINGS.minor * round_.length and not round_.is_over
    # The more noise there is and the more states a rule speaks for, the more steps it takes to find it wrong.
    least = max(SETTINGS.cheap_steps, SETTINGS.noisy_steps * model.noise, min(model.size, SETTINGS.many_states))
    # What seldom comes within reach may keep contexts open for ever, so a policy that has held for long will do.
    if optimum and not is_better and steps >= max(0 if is_covered else standing.since * SETTINGS.holding, least):
        return False
    is_right = not optimum or round_.follow(optimum, SETTINGS.greedy_share * round_.length)
    if is_better and (is_right or steps > standing.since * SETTINGS.holding):
        standing.optimum, standing.since = optimum, steps
    if not is_right:  # what was just seen may mend the model
        return True
    tried += round_.pursue(contexts.further(model, repeats=not optimum or is_noisy or steps < SETTINGS.cheap_steps))
    return round_.is_over or tried > 0


def _seeks_win(model: FlatModel, steps: int) -> bool:
    """Whether a way to win is still to be looked for. Once some start has one, the others may simply have none."""
    wins = winning_starts(model)
    sweeps = SETTINGS.sweeps if wins.any() else SETTINGS.most_tries
    return not wins.all() and steps < min(sweeps * model.legal.size, SETTINGS.persistence)


class _StandingPolicy:
    """The oldest policy that is still about as good as any, and the steps at which it was found."""

    def __init__(self) -> None:
        self.since = 0
        self.optimum: FlatOptimum | None = None

    def challenge(self, model: FlatModel) -> tuple[FlatOptimum, bool]:
        """The best policy on a new model, and whether it is clearly better."""
        actions = _actions_in(model, self.optimum) if self.optimum else None
        optimum = FlatOptimum(model, _discount(model), actions)
        return optimum, actions is None or optimum.loss_of(actions) > SETTINGS.regret


def _actions_in(model: FlatModel, old: FlatOptimum) -> Ints | None:
    """What an old policy does in each state of a model, or None if what matters in a state has changed since."""
    states, formers = np.zeros((old.model.factored.count, model.size), int), old.model.variables
    places = {(each.name, each.stride): place for place, each in enumerate(formers)}
    for index in model.tracked:
        variable = model.variables[index]
        if (place := places.get((variable.name, variable.stride))) is None:
            return None
        if place in old.model.tracked:
            numbers = {value: number for number, value in enumerate(formers[place].values)}
            states[place] = np.array([numbers.get(value, NONE) for value in variable.values])[model.values[index]]
    found = old.model.numbers_of(states)
    return np.where(found == NONE, NONE, old.policy[found]) if model.starts @ (found == NONE) < SETTINGS.minor else None


def _discount(model: FlatModel) -> float:
    task = model.program.task
    if task.discount < 1:
        return task.discount
    patient = NEARLY_ONE if model.steps_cost else SETTINGS.patient
    return min(patient, 1 - 1 / task.episode_limit) if task.time_limited else patient
