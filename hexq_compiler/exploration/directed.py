"""The default method's exploration: fit the model, try what is new, follow the best policy, and again."""

from __future__ import annotations

import numpy as np

from alisp_py.mdp.arrays import NONE, Ints
from hexq_compiler.experience import Experience
from hexq_compiler.exploration import contexts
from hexq_compiler.exploration.level_by_level import NarrowLevels, explore_levels
from hexq_compiler.exploration.rounds import Round
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.factored import FactoredModel
from hexq_compiler.model.optimum import FlatOptimum, best_for_goal, discounts_for
from hexq_compiler.settings import SETTINGS


def explore(experience: Experience) -> FlatOptimum | NarrowLevels:
    """Until the essential contexts have been tried, and the best policy has held for a while and passed a trial."""
    for _ in range(SETTINGS.least_round):
        experience.step(experience.random_action())
    for _ in range(SETTINGS.starts):
        experience.reset()
    incumbent, was_large = _Incumbent(), False
    while True:
        factored = FactoredModel(experience, SETTINGS.tentative_gain)
        model = FlatModel(factored, factored.with_causes(factored.controllable()), optimistic=True)
        if model.size > SETTINGS.many_states and not was_large:
            if hierarchy := explore_levels(experience):
                return hierarchy
            was_large = True
        elif not _play_round(model, incumbent):
            break
    return _tested_optimum(experience)


def _tested_optimum(experience: Experience) -> FlatOptimum:
    """The final model's policy, once it has passed a trial. What a trial meets goes into the next model."""
    optimum, was_endless = final_optimum(experience, cut_short=False), False
    for _ in range(SETTINGS.trials):
        model = optimum.model
        stages = contexts.retests(model), contexts.assumed_exits(model, optimum.policy), contexts.near_rules(model)
        if model.noisy.any() and Round(model).cover(stages, SETTINGS.retest_share):
            optimum = final_optimum(experience, cut_short=False)
        if not was_endless and (was_endless := optimum.is_unbounded()):
            # A long episode may meet a time limit that nothing declares, or show that the cycle does not pay.
            left = experience.budget - experience.steps
            Round(optimum.model).follow(optimum, min(SETTINGS.endless_trial, left / 2))
            is_right = False
        else:
            is_right = Round(optimum.model).follow(optimum, SETTINGS.trial_share * experience.steps)
        if is_right and not optimum.model.noisy.any():
            break
        # In noise, a policy may slip out of a mistake before any one episode shows it. Together their steps do.
        tested, optimum = optimum, final_optimum(experience, cut_short=False)
        if is_right and not _is_clearly_better(optimum, tested):
            return tested
    return optimum


def final_optimum(experience: Experience, *, cut_short: bool) -> FlatOptimum:
    """On a model of the variables that matter. Counts that the rules cannot explain may depend on any other too."""
    factored = FactoredModel(experience, SETTINGS.final_gain)
    others = factored.controllable() if factored.is_cut_off or cut_short else set()
    return best_for_goal(FlatModel(factored, factored.with_causes(others), optimistic=False))


def _play_round(model: FlatModel, incumbent: _Incumbent) -> bool:
    """Returns whether another is needed."""
    experience = model.factored.experience
    round_, steps = Round(model), experience.steps
    optimum, is_better = (None, False) if _seeks_win(model, steps) else incumbent.challenge(model)
    round_.cover([contexts.retests(model)], SETTINGS.retest_share)
    retested, tried = round_.tries, round_.cover(contexts.sweeps(model))
    is_sweeping = round_.tries - retested > SETTINGS.least_yield * round_.length
    tried += round_.cover(contexts.essential(model))
    is_covered = tried <= SETTINGS.minor * round_.length and not round_.is_over
    # The more noise there is and the more states a rule speaks for, the more steps it takes to find it wrong.
    noise = max(model.noise, _reward_noise(optimum) if optimum else 0)
    least = max(SETTINGS.least_steps, SETTINGS.noisy_steps * noise, min(model.size, SETTINGS.many_states))
    # What seldom comes within reach may keep contexts open for ever, so a policy that has held for long will do.
    has_held = steps >= incumbent.since * SETTINGS.holding
    is_stale = (
        has_held and not is_sweeping and steps >= max(SETTINGS.open_steps, experience.novel_at * SETTINGS.holding)
    )
    # A value that this round was the first to meet may open up anything.
    if optimum and not is_better and steps >= max(least, experience.novel_at) and (is_covered or is_stale):
        return False
    is_right = not optimum or round_.follow(optimum, SETTINGS.greedy_share * round_.length)
    if is_better and (is_right or has_held):
        incumbent.optimum, incumbent.since = optimum, steps
    if not is_right:  # what was just seen may mend the model
        return True
    repeats = not optimum or bool(model.noisy.any() or model.factored.reward_noise) or steps < SETTINGS.least_steps
    return tried + round_.cover(contexts.further(model, repeats=repeats)) > 0 or round_.is_over


def _reward_noise(optimum: FlatOptimum) -> float:
    """The variance of a reward, from 0 to 1. It is 1 where one error would be worth a change of policy."""
    return min(optimum.model.factored.reward_noise / (SETTINGS.regret * optimum.scale), 1) ** 2


def _seeks_win(model: FlatModel, steps: int) -> bool:
    """Whether a way to win is still to be looked for. Once some start has one, the others may simply have none."""
    wins = model.can_win()[model.starts > 0]
    sweeps = SETTINGS.sweeps if wins.any() else SETTINGS.most_tries
    return not wins.all() and steps < min(sweeps * model.legal.size, SETTINGS.search_steps)


class _Incumbent:
    """The oldest policy that is still about as good as any, and the steps at which it was found."""

    def __init__(self) -> None:
        self.since = 0
        self.optimum: FlatOptimum | None = None

    def challenge(self, model: FlatModel) -> tuple[FlatOptimum, bool]:
        """The best policy on a new model, and whether it is clearly better."""
        optimum = FlatOptimum(model, min(discounts_for(model, shortest=1)))
        return optimum, self.optimum is None or _is_clearly_better(optimum, self.optimum)


def _is_clearly_better(new: FlatOptimum, old: FlatOptimum) -> bool:
    """Judged on the new model."""
    found = _numbers_in(old.model, new.model)
    loss = new.loss_of(np.where(found == NONE, NONE, old.policy[found]))
    return bool(new.model.starts @ (found == NONE) >= SETTINGS.minor or loss > SETTINGS.regret)


def _numbers_in(old: FlatModel, new: FlatModel) -> Ints:
    """The old number of each new state. They are NONE if some variable has come to matter, or is read anew."""
    columns = {variable.key: (variable, new.values[each]) for each, variable in enumerate(new.variables)}
    if {old.variables[each].key for each in old.tracked} != {new.variables[each].key for each in new.tracked}:
        return np.full(new.size, NONE)
    return old.numbers_with(lambda each: each.encode(columns[each.key][0].values)[columns[each.key][1]])
