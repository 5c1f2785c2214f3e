"""`explain --plot`: the best option of a choice, and its value, over two variables."""

from __future__ import annotations

import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError, import_extra, rounded, suggest
from alisp_py.exact.descriptions import listing
from alisp_py.exact.explain.explain import exact_states
from alisp_py.exact.explain.explanation import StateValues
from alisp_py.exact.explain.query import ChoiceQuery
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack
from alisp_py.pictures import COLOURS, picture
from alisp_py.reports.policy_values import GRID, PolicyValues
from alisp_py.syntax.data import Value, brief

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STATES = 20_000
MAX_TICKS = 12


class Axis(NamedTuple):
    name: str
    values: list[Value]  # one for each row or column; the middle of its range, where numbers are too many

    @classmethod
    def of(cls, name: str, values: Iterable[Value]) -> Axis:
        distinct = list(dict.fromkeys(values))
        if not all(isinstance(each, Real) for each in distinct):
            return cls(name, sorted(distinct, key=brief))
        if len(distinct) <= 2 * GRID:
            return cls(name, sorted(distinct))
        return cls(name, np.linspace(float(min(distinct)), float(max(distinct)), GRID).tolist())

    def index_of(self, value: Value) -> int:
        return self.values.index(value) if value in self.values else int(np.abs(np.array(self.values) - value).argmin())


@dataclass(repr=False)
class ChoiceMap:
    """`best[row][column]` is an option's text and `values[row][column]` its value. Both are None where no state is.

    Where several states share a cell, it has their commonest best option and their mean value.
    """

    title: str
    across: Axis
    up: Axis
    best: list[list[str | None]]
    values: list[list[float | None]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draws it as .png, .svg or .pdf."""
        options = sorted({each for row in self.best for each in row if each})
        with picture(path, 10, 4.4) as figure:
            colours = import_extra("matplotlib.colors", "plot")
            many = import_extra("matplotlib", "plot").colormaps["turbo"](np.linspace(0, 1, len(options)))
            palette = colours.ListedColormap(COLOURS[: len(options)] if len(options) <= len(COLOURS) else many)
            left, right = figure.subplots(1, 2)
            numbered = [[options.index(each) if each else None for each in row] for row in self.best]
            image = self._draw(left, "best option", numbered, cmap=palette, vmin=-0.5, vmax=len(options) - 0.5)
            named = range(0, len(options), 1 + len(options) // (2 * MAX_TICKS))
            figure.colorbar(image, shrink=0.7).set_ticks(
                named, labels=[textwrap.shorten(options[at], 30) for at in named]
            )
            figure.colorbar(self._draw(right, "its value", self.values, cmap="viridis"), shrink=0.7)
            figure.suptitle(textwrap.fill(self.title, 110), x=0.01, ha="left")

    def __repr__(self) -> str:
        return f"<{self.title}: over {self.across.name} and {self.up.name}>"

    def _draw(self, axes: Axes, title: str, cells: Sequence[Sequence[float | None]], **style: Any) -> Any:
        for axis, (name, values) in ((axes.xaxis, self.across), (axes.yaxis, self.up)):
            is_continuous = isinstance(values[0], float)
            ticks = range(0, len(values), 1 + len(values) // (MAX_TICKS // 2 if is_continuous else MAX_TICKS))
            axis.set_ticks(ticks, [f"{values[at]:z.2g}" if is_continuous else brief(values[at], 12) for at in ticks])
            axis.set_label_text(name)
        axes.set_title(title)
        return axes.imshow(np.array(cells, float), origin="lower", aspect="auto", interpolation="nearest", **style)


@deep_stack
def choice_map(
    task: Task, label: str, over: Sequence[str], where: Mapping[str, Any], policy: Policy | None
) -> ChoiceMap:
    values = PolicyValues(task, policy, label, where) if policy else None
    query = values.query if values else ChoiceQuery(task, label, where)
    free = [name for name in task.states.variables if name not in query.conditions]
    names = [query.known(name) for name in over] or free[:2]
    if len(names) != 2 or names[0] == names[1]:
        hint = f"name them, as in --over a,b; at this choice there are {', '.join(query.names)}"
        raise ALispError("a plot needs two variables", hints=[hint])
    grid = values and values.grid(names)
    states = grid or list(islice(values.states() if values else exact_states(query), MAX_STATES))
    for name in names:
        if not any(name in each.values for each in states):
            hints = suggest(name, states[0].values)
            raise ALispError(
                f"`{name}` is no part of the state at the choice `{label}`", query.choice.span, hints=hints
            )
    states = [each for each in states if set(names) <= each.values.keys()]
    across, up = (Axis.of(name, (each.values[name] for each in states)) for name in names)
    cells: defaultdict[tuple[int, int], list[Any]] = defaultdict(list)
    for state in states:
        best = [each for each in state.options if each.best and each.q is not None]
        cells[up.index_of(state.values[up.name]), across.index_of(state.values[across.name])] += best
    table = [[cells[row, column] for column in range(len(across.values))] for row in range(len(up.values))]
    if not any(cells.values()):
        raise ALispError(f"the policy has no values for the choice `{label}` there", query.choice.span)
    return ChoiceMap(
        _title(query, names, states, is_grid=bool(grid)) + (f"; {values.source}" if values else ""),
        across,
        up,
        [[Counter(each.form for each in cell).most_common(1)[0][0] if cell else None for cell in row] for row in table],
        [[fmean(each.q for each in cell) if cell else None for cell in row] for row in table],
    )


def _title(query: ChoiceQuery, names: Sequence[str], states: Sequence[StateValues], *, is_grid: bool) -> str:
    others = [name for name in query.task.states.variables if name not in (*names, *query.conditions)]
    fixed = query.conditions | {name: _short(states[0].values[name]) for name in others if is_grid}
    pooled = [name for name in others if len({each.values.get(name) for each in states}) > 1]
    where = f", where {listing(fixed)}" if fixed else ""
    return f"the choice {query.label}{where}" + (f"; most common and mean over {', '.join(pooled)}" if pooled else "")


def _short(value: Value) -> Value:
    return rounded(value) if isinstance(value, float) else value
