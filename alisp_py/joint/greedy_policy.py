"""The greedy rule over the values of a saved policy, for whatever reads one without the kernel."""

from __future__ import annotations

from math import inf

from alisp_py.diagnostics import ALispError
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.greedy import LAST_RESORT, Greedy, TableReader
from alisp_py.joint.keys import Keys
from alisp_py.joint.menus import Menus
from alisp_py.joint.networks import NetworkReader
from alisp_py.joint.policy import Policy
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task


def greedy_for(task: Task, policy: Policy) -> Greedy:
    """Refuses a policy that does not fit. The result's task has the policy's constants."""
    task = task.with_constants(policy.constants)
    policy.fingerprint.require_fit(Fingerprint.of(task, policy.scheme))
    menus = Menus(task, policy.scheme)
    if policy.scheme.neural:
        return Greedy(menus, NetworkReader(menus, policy.networks))
    rows = {name: dict(zip(table.rows, table.values.tolist(), strict=True)) for name, table in policy.tables.items()}
    return Greedy(menus, TableReader(Keys(menus), rows))


def advice(greedy: Greedy, stepper: Stepper, position: Position) -> list[float]:
    """The policy's rank of each option of a choice, or -inf if it cannot be taken."""
    allowed, q_parts = stepper.allowed(position), greedy.choice(position.stack, position.choosing, position.state)
    return [max(parts.rank, -3 * LAST_RESORT) if at in allowed else -inf for at, parts in enumerate(q_parts)]


def require_choices(policy: Policy) -> None:
    if policy.scheme.flat:
        raise ALispError(f"this policy was made by {policy.origin}, which sets the program and its choices aside")
