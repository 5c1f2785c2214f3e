"""When the model-based learner plans, and for how long. The kernel's `counts` and `value_iteration` say how."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from alisp_py.joint.policy import Policy
from alisp_py.joint.transfer import Transfer
from alisp_py.learning import hyperparameters
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.loop import MAX_DISCOUNT
from alisp_py.learning.planning.priors import drop_contradicted, drop_outgrown
from alisp_py.learning.planning.saved_counts import restore_counts, saved_counts
from alisp_py.learning.planning.slots import shrink_rewards
from alisp_py.learning.planning.time_limit import may_pay_to_stall, within_limit
from alisp_py.learning.run import Run
from alisp_py.learning.tabular import Tabular
from alisp_py.mdp.discount_search import best_plan, discounts_between


@dataclass
class Schedule:
    planned_at: int = 0  # in counted steps
    due_at: int = 1
    credit: int = 0  # work that may still be spent
    discount: float = 1.0  # our own, where none is declared; it is chosen again each time the experience doubles
    discount_due_at: int = 1
    truncations: int = 0  # of greedy episodes, when it was last chosen
    limit_binds: bool = False  # there were more than the time before
    tests_priors: bool = False


def _power(schedule: Schedule) -> float:
    """The counts have the discount just under 1, whose powers give any other."""
    return max(math.log(schedule.discount) / math.log(MAX_DISCOUNT), 1.0)


class Planner(Tabular):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.settings, self.schedule = hyperparameters.MODEL_BASED, Schedule()
        self._first = run.get("steps")  # the counts begin here
        run.set(power=_power(self.schedule))

    @property
    def steps_left(self) -> int:  # type: ignore[override]
        return self.schedule.due_at - self._steps

    def pause(self) -> None:
        schedule, steps = self.schedule, self._steps
        schedule.credit += self._allowance(steps) - self._allowance(schedule.planned_at)
        shrink_rewards(self.graph, self.settings.evidence)
        if steps >= schedule.discount_due_at:
            truncations = self.run.get("greedy_truncations")
            schedule.limit_binds = truncations > schedule.truncations
            self._choose_discount(schedule, self.settings.tolerance)
            schedule.discount_due_at, schedule.truncations = 2 * steps, truncations
        else:
            self._iterate_values(schedule, self.settings.tolerance)
        self.run.set(power=_power(schedule))
        schedule.credit -= self._size * self.run.call(
            "iterate_novelty", self.settings.tolerance, self._sweeps(schedule)
        )
        lacking = 2 * self.settings.least_sweeps * self._size - schedule.credit
        wait = min(lacking // (self._allowance(steps + 1) - self._allowance(steps)), steps)
        schedule.planned_at, schedule.due_at = steps, steps + max(math.ceil(self.settings.growth * steps), wait)

    def final_snapshot(self) -> Any:
        binds = self.schedule.limit_binds or self.run.get("greedy_truncations") > self.schedule.truncations
        shrink_rewards(self.graph, self.settings.evidence)
        with self.using(self.snapshot()):
            schedule = replace(self.schedule, credit=self.settings.final_work, limit_binds=binds)
            self._choose_discount(schedule, self.settings.final_tolerance)
            return self.snapshot()

    def take_up(self, policy: Policy) -> None:
        super().take_up(policy)
        self.schedule.tests_priors = False  # they were made for this task, and may only be rough

    def start_from(self, values: Policy | Transfer) -> None:
        self.schedule.tests_priors = True
        most = self.settings.trusted_visits
        self.run.load(
            {name: each._replace(counts=np.minimum(each.counts, most)) for name, each in values.tables.items()}
        )
        # They say nothing of where options lead. If the best known seemed least novel, exploring would shun the way on.
        entries = self.graph.used("entries")
        if (is_prior := entries["count"] > 0).any():
            entries["visits"][is_prior] = np.median(entries["count"][is_prior])

    def memory(self) -> dict[str, Any]:
        counts = saved_counts(self.graph) | {"steps": self._steps}
        return super().memory() | {"counts": counts, "schedule": asdict(self.schedule)}

    def recall(self, memory: dict[str, Any]) -> None:
        super().recall(memory)
        restore_counts(self.run, memory["counts"], self.table_numbers, self.row_numbers)
        self._first = self.run.get("steps") - int(memory["counts"]["steps"])
        saved = asdict(Schedule()) | memory["schedule"]
        schedule = Schedule(**{name: type(kind)(saved[name]) for name, kind in asdict(Schedule()).items()})
        if not (0 <= schedule.planned_at <= self._steps <= schedule.due_at and 0 < schedule.discount <= 1):
            raise ValueError("the schedule is out of range")
        self.schedule = schedule
        self.run.set(power=_power(schedule))

    @property
    def _steps(self) -> int:
        return self.run.get("steps") - self._first

    @property
    def _size(self) -> int:
        return sum(self.graph.sizes[["situations", "slots", "edges"]].item())

    def _allowance(self, steps: int) -> int:
        work = self.settings.simulated_work if self.run.get("simulates") else self.settings.real_work
        return work * steps + self.settings.early_work * min(steps, self.settings.early_steps)

    def _sweeps(self, schedule: Schedule) -> int:
        """Half of the credit, so that some is left for whatever comes next."""
        return min(max(schedule.credit // 2 // self._size, self.settings.least_sweeps), self.settings.most_sweeps)

    def _iterate_values(self, schedule: Schedule, tolerance: float, *, from_below: bool = False) -> None:
        means = np.zeros(len(self.graph.used("entries")), layout.MEAN)
        margin = 1.0 if from_below else self.settings.growth if self.graph.task.discount == 1 else 0.0
        power = _power(schedule)
        sweeps = self.run.call("iterate_values", means, power, margin, tolerance, most := self._sweeps(schedule))
        schedule.credit -= sweeps * self._size
        discount = self.graph.task.discount * schedule.discount
        self.discount = discount if discount < 1 or sweeps < most else None  # they may be growing without bound
        if schedule.tests_priors:
            has_dropped = drop_contradicted(self.graph, means["samples"], power, self.settings)
        else:
            has_dropped = drop_outgrown(self.graph, means["samples"], self.settings)
        if has_dropped:
            self._iterate_values(schedule, tolerance)

    def _choose_discount(self, schedule: Schedule, tolerance: float) -> None:
        """Plans with the discount whose policy earns most within the time limit."""
        task, settings = self.graph.task, self.settings
        limit, schedule.discount = self.run.get("truncated_at") or task.episode_limit, 1.0
        limit_counts = not task.discount_declared and (task.time_limited or limit != task.episode_limit)
        can_estimate = not (task.threaded or self.graph.forgets_callers) and limit * self._size <= settings.final_work
        if limit_counts and schedule.limit_binds and not can_estimate:
            # The chance of being cut short is a fair discount.
            schedule.discount = 1 - self.run.get("greedy_truncations") / (self.run.get("steps") + 1)
        # A cycle that once seemed to gain, by the luck of noisy rewards, has left values that are far too high.
        self._iterate_values(schedule, tolerance, from_below=bool(self.graph.used("slots")["shrinkage"].any()))
        if not (limit_counts and can_estimate):
            return
        is_late = schedule.limit_binds and within_limit(self.run, limit).truncated > settings.tolerance
        if not (is_late or may_pay_to_stall(self.graph, limit)):
            return

        def plan(discount: float) -> tuple[float, float, Any]:
            if discount != schedule.discount:
                schedule.discount = discount
                self._iterate_values(schedule, tolerance)
            return within_limit(self.run, limit).mean_return, discount, self.snapshot()

        discounts = discounts_between(settings.longest_horizon * limit, settings.shortest_horizon * limit)
        discounts.insert(0 if self.discount else len(discounts), 1.0)  # values that have not settled lose any tie
        _, schedule.discount, snapshot = best_plan(discounts, plan, itemgetter(0), margin=settings.least_gain)
        self.restore(snapshot)
