"""Outlines whose entries are filled by networks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.joint.menus import Menu, Step
from alisp_py.joint.network_inputs import Group, Head, NetworkInputs, Query
from alisp_py.joint.networks import WIDTH
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.symbolic import Symbolic, as_expression, is_symbolic
from alisp_py.learning.kernel.layout import EXIT, NONE, TO_FRAME, TO_MENU, Records
from alisp_py.learning.neural import layout
from alisp_py.learning.neural.layout import NetworkArrays
from alisp_py.learning.neural.settings import HYPERPARAMETERS
from alisp_py.learning.neural.weights import Weights
from alisp_py.learning.outlines import Outline, OutlineGraph

MAX_OPTIONS = 5_000  # of one menu: each has outputs of its own, and every update works out all of them


class Output(NamedTuple):
    """How one part of an option is read from a network. An option's `names` in a shape are a tuple of these."""

    query: int  # among those of its menu
    network: int
    part: int
    parts: int
    own: int
    shared: int
    is_last: bool


class Inputs(NamedTuple):
    """Those of one query that stay with its menu. The state's are added at each step."""

    network: str
    indexes: list[int]
    numbers: list[float]
    reads_state: bool
    step: Step
    symbolic: Symbolic | None  # all its values, if some of them must be computed at each step
    deferred: Group | None  # whose items are computed at each step


class _RecordList(list[tuple[Any, ...]]):
    """Records that Python appends to, and that compiled code reads as an array."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._array = np.zeros(1, dtype)

    def as_array(self) -> Records:
        """It ends in a spare record, which an outline with no query can point to."""
        old, known = self._array, len(self._array) - 1
        self._array = np.concatenate([old[:known], np.array(self[known:], old.dtype), old[known:]], dtype=old.dtype)
        return self._array


class NeuralGraph(OutlineGraph):
    def __init__(self, task: Task, scheme: Scheme, seed: int) -> None:
        super().__init__(task, scheme)
        self.weights = Weights(seed)
        self.inputs = NetworkInputs(self.source, self.weights.input)
        self._rows, self._read_as = count(), cache(self._read_anew)
        self._outlines, self._queries = _RecordList(layout.OUTLINE), _RecordList(layout.QUERY)
        self._outputs, self._places = _RecordList(layout.OUTPUT), _RecordList(layout.PLACE)
        self._first_output = self._most_queries = self._most_outputs = 0
        self._network_arrays: NetworkArrays | None = None

    def export(self) -> dict[Any, Table]:
        return {}

    @property
    def network_arrays(self) -> NetworkArrays:
        """Ask again whenever an outline, an input or an output may have been added."""
        self.weights.make_room()
        if self._network_arrays is None or self._network_arrays.weights is not self.weights.array:
            self._network_arrays = self._new_arrays()
        return self._network_arrays

    def inputs_of(self, ahead: Sequence[Menu], state: int) -> list[float]:
        """For each query of their outline: a count of inputs, their positions, and their values."""
        listed: list[float] = []
        values, encoded = None, {}
        for menu in ahead:
            for network, indexes, numbers, reads_state, step, symbolic, deferred in menu.inputs:
                if symbolic:
                    indexes, numbers = self.inputs.encode(network, self.source.value(symbolic, state), step.site)
                if reads_state:
                    if network not in encoded:
                        values = values or self.inputs.state(state)
                        encoded[network] = self.inputs.encode(network, values, step.site)
                    indexes, numbers = indexes + encoded[network][0], numbers + encoded[network][1]
                elif deferred:
                    items = deferred.labelled(self.source.deferred_items(step, state))
                    more = self.inputs.encode(network, items, step.site)
                    indexes, numbers = indexes + more[0], numbers + more[1]
                listed += len(indexes), *indexes, *numbers
        return listed

    def add_outline(self, shapes: tuple[int, ...]) -> Outline:
        """Compiled code replays it with no way to ask for a link or for room, so all that is supplied now."""
        first_query, self._first_output = len(self._queries), len(self._outputs)
        outline = super().add_outline(shapes)
        places = [(outline.menus[0], NONE, NONE, 0)]
        for position, number in enumerate(outline.menus):
            first, options = int(self.menus["first"][number]), self.shapes.items[shapes[position]].options
            returns = places[position][-1] + 1
            for index, option in enumerate(options):
                if option.callee == EXIT:  # exits lead to the outline's later menus, in order
                    places.append((outline.menus[len(places)], position, first + index, returns))
            self.add_link(TO_MENU, position, outline.number)
            self.add_link(TO_FRAME, NONE, position)
        queries, outputs = len(self._queries) - first_query, len(self._outputs) - self._first_output
        self._outlines.append((first_query, queries, len(self._places), len(places), outputs))
        self._places += places
        self._most_queries, self._most_outputs = max(self._most_queries, queries), max(self._most_outputs, outputs)
        self.make_room(self.parts * len(self.options) + len(self.menus))
        self.ahead, self._network_arrays = self.grown(self.ahead, len(places) + 1), None
        return outline

    def traits(self, step: Step) -> tuple[bool, bool, bool, bool]:
        _, sees_beyond, pays, _ = super().traits(step)
        return self.inputs.is_one_action(step), sees_beyond, pays, self.inputs.takes_total(step)

    def _shape(self, menu: Menu) -> int:
        """A menu's inputs follow those of its callees, as their queries do."""
        shape = super()._shape(menu)
        callees = [option.callee for option in menu.options if type(option) is Step and option.callee]
        menu.inputs = [*(each for callee in callees for each in callee.inputs), *menu.inputs]
        return shape

    def _names(self, menu: Menu) -> tuple[tuple[Output, ...], ...]:
        if len(menu.options) > MAX_OPTIONS:
            message = f"this offers more than {MAX_OPTIONS:,} options, too many for a small network"
            choice = next(filter(None, menu.choices), None)
            raise ALispError(
                message, choice.span if choice else None, hints=["choose among fewer, or `tune` a formula"]
            )
        queries: dict[Query, int] = {}
        menu.inputs = []
        return tuple(
            [tuple(self._outputs_of(each, menu, queries)) if type(each) is Step else () for each in menu.options]
        )

    def _outputs_of(self, step: Step, menu: Menu, queries: dict[Query, int]) -> Iterator[Output]:
        """Options that show a network the same inputs share one query."""
        for query, option, group in self.inputs.queries(step):
            network, number = query.network, queries.setdefault(query, len(queries))
            if number == len(menu.inputs):
                fixed, symbolic = (
                    ((), as_expression(query.values)) if is_symbolic(query.values) else (query.values, None)
                )
                encoded, deferred = self.inputs.encode(network, fixed, step.site), group if query.deferred else None
                menu.inputs.append(Inputs(network, *encoded, query.reads_state, step, symbolic, deferred))
            yield from self._read_as(number, network, option, group.heads)

    def _read_anew(self, query: int, network: str, option: str, heads: tuple[Head, ...]) -> list[Output]:
        weights, outputs = self.weights, []
        for head in heads:
            rows = weights.output(network, f"{option}: {head.name}"), weights.output(network, head.name)
            parts = sum(1 << part for part in head.parts)
            outputs.append(Output(query, weights.number(network), head.part, parts, *rows, head.is_last))
        return outputs

    def _address_numbers(self, names: Sequence[Output]) -> list[int]:
        """Each part has an entry of its own. A sum of parts that are not stored apart is the last one's."""
        stored = {output.part for output in names}
        addresses = [(0, next(self._rows)) if part in stored else (NONE, 0) for part in range(self.parts)]
        return [number for address in addresses for number in address]

    def _added(self, number: int, shape: int) -> None:
        queries, outputs = self._queries, self._outputs
        own = [(index, each) for index, names in enumerate(self.shapes.items[shape].names) for each in names]
        for query in sorted({each.query for _, each in own}):
            served = [(index, each) for index, each in own if each.query == query]
            queries.append((served[0][1].network, len(outputs), len(served)))
            for index, each in served:
                rank, weight = len(outputs) - self._first_output, 1 if each.is_last else HYPERPARAMETERS.lower_weight
                outputs.append((number, index, rank, each.part, each.parts, each.own, each.shared, weight))

    def _new_arrays(self) -> NetworkArrays:
        weights, batch = self.weights, HYPERPARAMETERS.batch
        return NetworkArrays(
            weights.array,
            weights.networks,
            weights.inputs,
            self._outlines.as_array(),
            self._queries.as_array(),
            self._outputs.as_array(),
            self._places.as_array(),
            samples=np.zeros(batch, layout.SAMPLE),
            rows=np.zeros(batch * self._most_queries, layout.ROW),
            chosen=np.zeros(batch, np.int64),
            values=np.zeros((batch, self._most_outputs)),
            batch=np.zeros(batch * (weights.networks["inputs"].max(initial=0) + 1), np.float32),
            hidden=np.zeros((4, batch, WIDTH), np.float32),
        )
