"""`explain`: Table 1 of the ALisp paper, for any choice in any state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from alisp_py.exact.explain.explanation import Explanation, StateValues
from alisp_py.exact.explain.option_values import Appraiser, exactly
from alisp_py.exact.explain.query import MAX_LISTED, Query
from alisp_py.exact.explain.stops import stops_from
from alisp_py.exact.situations import callers
from alisp_py.joint.task import Task
from alisp_py.language.compilation.ir import Choice
from alisp_py.language.machine import Choosing
from alisp_py.language.runtime import deep_stack


@deep_stack
def explain(task: Task, label: str, where: Mapping[str, Any]) -> Explanation:
    query = Query(task, label, where)
    states = list(islice(exact_states(query), MAX_LISTED + 1))
    return Explanation(query.label, "exact values", states[:MAX_LISTED], len(states) <= MAX_LISTED)


def exact_states(query: Query) -> Iterator[StateValues]:
    """Those that match, of which there must be one."""
    appraiser, is_met = exactly(query.task), False
    for state in filter(query.may_hold_in, sorted(appraiser.frames)):
        for choosing in _choosings(appraiser, query, state):
            if query.holds(values := query.values(choosing, state)):
                is_met = True
                yield StateValues(values, callers(choosing.options[0].caller), appraiser.options(choosing, state))
    if not is_met:
        met = (query.values(each, state) for state in appraiser.frames for each in _choosings(appraiser, query, state))
        raise query.no_match(met, "is never reached")


def _choosings(appraiser: Appraiser, query: Query, state: int) -> Iterator[Choosing]:
    """Each way to stand at the choice in a state."""
    for stop in stops_from(appraiser.menus, appraiser.frames[state], state):
        if (
            type(stop) is Choosing
            and type(stop.end) is Choice
            and stop.end.label is query.choice.label
            and stop.options
        ):
            yield stop
