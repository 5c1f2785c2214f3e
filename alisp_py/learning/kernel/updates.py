"""The ALispQ learning algorithm (Andre and Russell 2002, "The ALispQ learning algorithm").

An action or a call a has taken N steps from the joint state ω to ω′, where the same subroutine's best option is a′.

It departs from the paper in three ways:
- Every return updates Qe, and not one distinguished exit. The paper's footnote 4 suggests this.
- A call updates its caller only if its callee did not explore.
- With no discount it uses γ = 1 - p, where p is the chance that the time limit cuts an episode at a step.

Theorem 5, of convergence, needs step sizes that fall (`scheduled_step_size`) and exploration that is greedy in the
limit (`exploration._boltzmann`, with `--temperature`). The default gives that up for speed: its epsilon stays above 0.
"""

from __future__ import annotations

from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import ACTION, NOWHERE, Core, Record
from alisp_py.learning.kernel.tables import values_changed

UPDATES_AT_ONE_RATE = 64  # a power is slow, so an old entry's schedule is recomputed this seldom


@compiled
def completion_target(discount: float, inside: float) -> float:
    """Qc(ω, a) ← γᴺ (Qr + Qc)(ω′, a′): equation 2, and the second update rule. A return has no inside."""
    return discount * inside


@compiled
def external_target(discount: float, inside: float, total: float) -> float:
    """Qe(ω, a) ← γᴺ Qe(ω′, a′): equation 3, and the third and fourth rules.

    They are one rule here, as `values.offer_exit` makes all of a return's Q external.
    """
    return discount * (total - inside)


@compiled
def td_update(value: float, target: float, step_size: float) -> float:
    """Q ← (1 - α) Q + α target, the form of all four rules."""
    return value + step_size * (target - value)


@compiled
def scheduled_step_size(updates: int) -> float:
    """For an entry's n-th update. The second term keeps the upper levels of deep programs moving."""
    return max(10 / (9 + updates), updates**-0.6)


@compiled
def tracking_step_size(error: float, mean_error: float, mean_size: float) -> float:
    """Near 1 while an entry's TD errors keep one sign, and near 0 once they are noise (after Trigg and Leach 1967).

    On a long horizon the target moves for long, and a step size that fell with visits alone would lose it.
    The power is high because skewed noise, such as a rare slip, also gives runs of one sign.
    """
    return (mean_error / mean_size) ** 32 if error * mean_error > 0 else 0.0


@compiled
def _update(core: Core, binding: int, target: float, weight: float) -> None:
    number, cursor = core.bindings[binding], core.cursor[0]
    entry = core.entries[number]
    if entry.count < 0:
        return
    step_size, error = 1.0, target - entry.value
    if cursor.rate_decays:
        own = core.step_sizes[number]
        if own.scheduled == 0:  # a value from elsewhere had settled, so its errors count as noise until they persist
            own.mean_size = abs(error)
        if entry.count < UPDATES_AT_ONE_RATE or entry.count % UPDATES_AT_ONE_RATE == 0 or own.scheduled == 0:
            own.scheduled = scheduled_step_size(entry.count + 1)
        step_size = max(own.scheduled, tracking_step_size(error, own.mean_error, own.mean_size))
        own.mean_error = td_update(own.mean_error, error, own.scheduled * min(weight, 1.0))
        own.mean_size = td_update(own.mean_size, abs(error), own.scheduled * min(weight, 1.0))
    entry.count += 1
    entry.visits += 1
    entry.value = td_update(entry.value, target, min(cursor.rate * step_size * weight, 1.0))


@compiled
def update_option(core: Core, level: Record, reward: float, pseudo_reward: float, after: Record, ended: bool) -> None:
    """Updates the entries of the option that has just ended. `after` has the values of a′, or zeros."""
    binding, discount, weight = level.binding, level.discount, 1.0
    is_call = core.options[level.option].callee != ACTION
    if is_call and core.sizes[0].factored:
        # E[γᴺV] / E[γᴺ] is a mean in which each sample weighs γᴺ.
        _update(core, binding + FINAL_PSEUDO, discount * pseudo_reward if ended else 0.0, 1.0)
        expected = level.expected_discount
        discount, weight = 1.0, 0.0 if ended else discount / expected if expected > 0 else 1.0
    _update(core, binding + REWARD, reward, 1.0)  # the first rule
    _update(core, binding + COMPLETION, completion_target(discount, after.inside), weight)
    undecomposed = reward if core.bindings[binding + COMPLETION] == NOWHERE else 0.0
    _update(core, binding + EXTERNAL, undecomposed + external_target(discount, after.inside, after.total), weight)
    if core.sizes[0].parts > DISCOUNT:
        _update(core, binding + DISCOUNT, discount * after.discount, weight)
        paid = discount * pseudo_reward if is_call else pseudo_reward  # a call's is paid at its return
        _update(core, binding + PSEUDO, paid + discount * after.pseudo, weight)
    values_changed(core)
