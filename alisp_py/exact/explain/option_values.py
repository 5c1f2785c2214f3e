"""The values of the options of a choice.

A choice stores nothing, so each of its options is worth the best action, call or exit that it leads to.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from alisp_py.exact.explain.explanation import OptionValue
from alisp_py.exact.explain.stops import stops_from
from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.menus import Exit, Menu, Step
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.display import option_texts
from alisp_py.language.machine import Acting, Choosing, Frame, Pending
from alisp_py.mdp.arrays import Floats, Ints, selection, spans
from alisp_py.mdp.policy_iteration import TIE

Offered = dict[Step | Exit, int]


class Appraisal(NamedTuple):
    rank: float
    reward: float = 0.0
    completion: float = 0.0
    external: float = 0.0

    @property
    def q(self) -> float:
        return self.reward + self.completion + self.external


class Appraiser:
    """`parts` are shown. `bias` only ranks: it puts the options that cannot be taken last."""

    def __init__(self, process: Process, parts: Parts, bias: Floats, policy: Ints) -> None:
        self.process, self.menus, self.parts = process, process.menus, parts
        totals = parts.total
        self.tie = TIE * (np.abs(totals[np.isfinite(totals)]).max(initial=0) or 1.0)
        # Among equals the policy's option comes first, as it makes progress.
        self.ranks = totals + parts.steering + bias + 2 * self.tie * process.mdp.marked(policy)
        self.nodes = selection(process.state, np.arange(process.mdp.size), (process.state.max() + 1, process.mdp.size))
        self.frames: defaultdict[int, list[Frame]] = defaultdict(list)  # where the machine stands in each state
        for frame, states in process.arrivals:
            for state in states.tolist():
                self.frames[state].append(frame)

    def options(self, choosing: Choosing, state: int) -> list[OptionValue]:
        offered = self._offered(state)
        found = [self._option(choosing, index, state, offered) for index in range(len(choosing.options))]
        best = self._first_best(found)
        return [
            OptionValue(form, each.q, each.reward, each.completion, each.external, at == best)
            if each and isfinite(each.q)
            else OptionValue(form, best=at == best)
            for at, (form, each) in enumerate(zip(option_texts(choosing), found, strict=True))
        ]

    def _offered(self, state: int) -> Offered:
        """The option that stands for each step in a state. A step may be on several menus."""
        nodes = self.nodes.indices[self.nodes.indptr[state] : self.nodes.indptr[state + 1]]
        options = spans(self.process.mdp.first, nodes)
        best_last = options[np.argsort(-self.ranks[options], kind="stable")[::-1]]
        return {self.process.offer(option): option for option in best_last.tolist()}

    def _option(self, choosing: Choosing, index: int, state: int, offered: Offered) -> Appraisal | None:
        """None if no action can be reached without coming back to the choice."""
        frame = choosing.options[index]
        stops = stops_from(self.menus, [frame], state, choosing)
        if type(next(stops, None)) is Acting:
            # It cannot come back, so the other options are left out. Minding them takes time for each.
            choosing, index = choosing._replace(options=(frame,)), 0
        elif not any(type(stop) is Acting for stop in stops):
            return None
        return self._best(self.menus.after_choice(choosing, index, state), frame.caller, state, offered)

    def _best(self, menu: Menu, caller: Pending | None, state: int, offered: Offered) -> Appraisal | None:
        found = []
        for option in menu.options:
            if isinstance(option, Step):
                at = offered[option]
                found.append(Appraisal(float(self.ranks[at]), *(float(part[at]) for part in self.parts[:3])))
                continue
            frame = self.menus.machine.resume(caller, option.returning)
            onward = self._best(self.menus.menu(frame, state, opening=caller is None), frame.caller, state, offered)
            if onward:
                found.append(Appraisal(0.0) if option.dropped else Appraisal(onward.rank, external=onward.q))
        best = self._first_best(found)
        return None if best is None else found[best]

    def _first_best(self, found: Sequence[Appraisal | None]) -> int | None:
        top = max((each.rank for each in found if each), default=0.0)
        return next((at for at, each in enumerate(found) if each and each.rank >= top - self.tie), None)


def exactly(task: Task) -> Appraiser:
    solved = Solved.of(task, Scheme(annotated=False))
    optimum, parts = solved.optimum, solved.parts if solved.is_exact else solved.ranking.parts
    parts = parts._replace(completion=np.where(optimum.viable, parts.completion, -np.inf))
    return Appraiser(solved.process, parts, np.where(solved.process.mdp.usable, 0.0, -np.inf), solved.policy)
