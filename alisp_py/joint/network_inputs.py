"""Which network gives each part of a step's value, and what it is shown. Like entries, all of it is named by text."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.joint.blanks import BLANK
from alisp_py.joint.keys import Keys
from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, REWARD, STORED
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.ir import Function, Site, Variable
from alisp_py.language.library.primitives.registry import NUMBERS
from alisp_py.language.machine import Acting, Calling, Items, Pending
from alisp_py.language.runtime import visible
from alisp_py.language.values import Closure
from alisp_py.syntax.data import Cons, Value, brief, show, split

MAX_INPUTS = 2_000  # of one network; MiniGrid's view has 147
MAX_MAGNITUDE = 1e30  # of an input, so that it fits a 32-bit float
CACHE_SIZE = 4096
_NUMBER, _OPEN, _CLOSE = range(3)  # a structure lists these marks, with the labels and the categories

Labelled = tuple[tuple[str, Value], ...]


class Head(NamedTuple):
    """An output of a network: the sum of `parts`, up to and including `part`.

    Parts may jump where their sum is smooth, as at a crash, so a network that has several learns their running sums.
    All options of a network also share an output for each sum, to which their own is added (Wang and others 2016).
    """

    part: int
    parts: tuple[int, ...]
    is_last: bool

    @property
    def name(self) -> str:
        return "+".join(STORED[part] for part in self.parts)


class Group(NamedTuple):
    """The parts of a site that depend on the same items, and so share a network."""

    network: str
    labels: tuple[str, ...] | None  # of the items; None for the whole joint state
    annotation: int  # the part that lists them
    heads: tuple[Head, ...]

    def labelled(self, items: Items) -> Labelled:
        return tuple(zip(self.labels, items[self.annotation] or (), strict=True)) if self.labels else ()


class Query(NamedTuple):
    """A network with its inputs, apart from the environment's state."""

    network: str
    values: Labelled
    reads_state: bool
    deferred: Hashable = None  # if `values` lacks the annotation's items: all that they depend on, but for the state


class NetworkInputs:
    """`index_of` gives the position of a network's input, from the names of the two.

    A subroutine that never chooses stores at most its discount: to its caller, it is one action of several steps.
    """

    def __init__(self, menus: Menus, index_of: Callable[[str, str], int]) -> None:
        self.menus, self.keys, self._index_of = menus, Keys(menus), index_of
        linked, scheme = menus.task.linked, menus.scheme
        self.choosing = linked.with_callers(filter(choices_in, linked.functions))
        self._pooling = linked.with_callers(
            each for each in self.choosing if not all(scheme.needs_whole_state(site, EXTERNAL) for site in each.sites)
        )
        self._groups = lru_cache(None)(self._groups_of)
        self._indexes = lru_cache(CACHE_SIZE)(self._indexes_of)

    def is_one_action(self, step: Step) -> bool:
        return step.callee is not None and _callee(step) not in self.choosing

    def takes_total(self, step: Step) -> bool:
        """Whether it is a call whose whole value its callee knows, so that its external part need not be learnt."""
        return self._takes_total(step.site, _callee(step))

    def queries(self, step: Step) -> Iterator[tuple[Query, str, Group]]:
        """Each network that it needs, with the name of its outputs there."""
        groups = self._groups(step.site, _callee(step))
        arguments = self.keys.arguments(step) if groups else ""
        passed: Labelled = ()
        if BLANK.name in arguments:
            given = step.action if isinstance(step.stop, Acting) else step.stop.arguments
            passed = ((f"arguments of {step.site.index}", given),)
        for group in groups:
            if group.labels is None:
                query = Query(group.network, (*self._machine(step), *passed), True)
            elif group.labels and self.menus.defers_items(step.site):
                query = Query(group.network, passed, False, (step.stop.items[0], step.frame.memory))
            else:
                query = Query(group.network, group.labelled(step.stop.items) + passed, False)
            yield query, f"{step.site.index} {arguments}", group

    def state(self, state: int) -> Labelled:
        states = self.menus.states
        turn = states.turn_inputs(state)
        if states.declared:
            return *zip(states.variables, states.values(state), strict=True), *turn
        observation = states.observation(state)
        return ("obs", observation.observation if turn else observation), *turn

    def encode(self, network: str, values: Labelled, site: Site) -> tuple[list[int], list[float]]:
        """The positions and the values of the inputs that are not zero by default. A category's value is 1."""
        structure: list[int | str] = []
        numbers: list[float] = []
        for label, value in values:
            structure.append(label)
            _flatten(value, structure, numbers)
        try:
            if not _are_bounded(numbers):
                label, value = next(each for each in values if _is_unbounded(each[1]))
                raise ALispError(f"a network's input must be finite and below 1e30, but `{label}` is {brief(value)}")
            return self._indexes(network, tuple(structure)), numbers
        except ALispError as error:
            raise error.at(visible(site.span)) from None

    def _indexes_of(self, network: str, structure: tuple[int | str, ...]) -> list[int]:
        names = list(islice(_names(structure), MAX_INPUTS + 1))
        indexes = [self._index_of(network, name) for name in names[:MAX_INPUTS]]
        if len(names) > MAX_INPUTS or max(indexes, default=0) >= MAX_INPUTS:
            raise ALispError(
                f"this depends on more than {MAX_INPUTS:,} numbers or categories, too many for a small network",
                hints=[
                    "a `defstate` or an annotation can list the few features that matter",
                    "`as_env` hands an image to an outside learner with a large network",
                ],
            )
        return indexes

    def _takes_total(self, site: Site, callee: Function | None) -> bool:
        scheme = self.menus.scheme
        is_whole = scheme.needs_whole_state(site, EXTERNAL) or not scheme.decomposed
        sees_beyond = callee in self.choosing and (callee not in self._pooling or not scheme.decomposed)
        return sees_beyond and is_whole and not scheme.factored

    def _groups_of(self, site: Site, callee: Function | None) -> list[Group]:
        scheme, is_one_action = self.menus.scheme, callee not in self.choosing
        chooses = site.function in self.choosing
        if not scheme.decomposed:
            whole = Group(site.function.name, None, 0, (Head(EXTERNAL, (REWARD, COMPLETION, EXTERNAL), True),))
            return [whole] if chooses and is_one_action else []
        stored = [REWARD] if chooses and is_one_action else []
        later = range(COMPLETION, len(STORED)) if chooses else [DISCOUNT]
        stored += [part for part in later if scheme.stores(site, part)]
        if self._takes_total(site, callee):
            stored.remove(EXTERNAL)
        summed = range(COMPLETION if callee and scheme.factored else REWARD, EXTERNAL + 1)  # those with one factor
        by_labels: dict[tuple[str, ...] | None, list[int]] = {}
        for part in stored:
            annotation = site.annotations.get(STORED[_listed_by(part)]) if scheme.annotated else None
            by_labels.setdefault(tuple(map(show, annotation.items)) if annotation else None, []).append(part)
        return [
            Group(_network_name(site.function, labels), labels, _listed_by(parts[0]), _heads(parts, summed))
            for labels, parts in by_labels.items()
        ]

    def _machine(self, step: Step) -> Iterator[tuple[str, Value]]:
        stop = step.stop
        if isinstance(stop, Acting):
            yield from zip(_labels(stop.end, stop.after.point.live), stop.after.values, strict=True)
            caller, memory = stop.after.caller, stop.after.memory
        else:
            yield from self._locals(stop.pending, "")
            caller, memory = stop.pending.caller, stop.callee.memory
        for distance, pending in enumerate(caller.stack() if caller else (), 1):
            yield f"caller {distance}", f"{pending.site.function.name}.{pending.site.index}"
            yield from self._locals(pending, f"caller {distance} {pending.site.function.name} ")
        if memory.globals or memory.heap:
            yield from (("globals", memory.globals), ("heap", memory.heap))

    def _locals(self, pending: Pending, prefix: str) -> Iterator[tuple[str, Value]]:
        saved = self.menus.machine.routine(pending.site.function).saved[pending.site]
        yield from zip([prefix + label for label in _labels(pending.site, saved)], pending.values, strict=False)
        if pending.heap:
            yield prefix + "heap", pending.heap


def _callee(step: Step) -> Function | None:
    return step.stop.callee.point.routine.function if isinstance(step.stop, Calling) else None


def _listed_by(part: int) -> int:
    """The part whose annotation serves this one."""
    return COMPLETION if part > EXTERNAL else part


def _network_name(function: Function, labels: tuple[str, ...] | None) -> str:
    return function.name if labels is None else f"{function.name} ({' '.join(labels)})"


def _heads(parts: list[int], summed: range) -> tuple[Head, ...]:
    terms = [part for part in parts if part in summed]
    sums = [Head(part, tuple(terms[: at + 1]), part == terms[-1]) for at, part in enumerate(terms)]
    return *sums, *(Head(part, (part,), True) for part in parts if part not in summed)


@lru_cache(CACHE_SIZE)
def _labels(site: Site, variables: tuple[Variable, ...]) -> list[str]:
    """A temporary, such as an argument that waits for the next one, is named by its place."""
    return [
        _label(each) if each in each.owner.variables else f"#{site.index}.{at}" for at, each in enumerate(variables)
    ]


def _label(variable: Variable) -> str:
    """Names may repeat, and a macro's own variable has none."""
    name = variable.name.name if variable.name and not variable.name.name.startswith("#:") else ""
    return f"{name}#{variable.owner.variables.index(variable)}"


def _flatten(value: Value, structure: list[int | str], numbers: list[float]) -> None:
    """Adds a number for each atom, and to `structure` all that tells what those numbers are."""
    kind = type(value)
    if kind in NUMBERS:
        structure.append(_NUMBER)
        numbers.append(value)
    elif isinstance(value, tuple | Cons | Closure):
        parts = value if isinstance(value, tuple) else _parts(value)
        structure.append(_OPEN)
        if NUMBERS.issuperset(map(type, parts)):
            structure += [_NUMBER] * len(parts)
            numbers += parts
        else:
            for part in parts:
                _flatten(part, structure, numbers)
        structure.append(_CLOSE)
    else:
        structure.append(show(value))
        numbers.append(1.0)


def _parts(value: Cons | Closure) -> tuple[Value, ...]:
    if isinstance(value, Closure):
        return (value.function.name, *value.captured)
    parts, rest = split(value)
    return tuple(parts) if rest is None else (*parts, rest)


def _names(structure: tuple[int | str, ...]) -> Iterator[str]:
    """Such as `obs.2`, `target.0` and `colour=red`."""
    label, path = None, list[int]()
    for token in structure:
        if label is None:
            label = token
            continue
        if token == _OPEN:
            path.append(0)
            continue
        if token == _CLOSE:
            path.pop()
        else:
            yield ".".join(map(str, [label, *path])) + ("" if token == _NUMBER else f"={token}")
        if path:
            path[-1] += 1
        else:
            label = None


def _is_unbounded(value: Value) -> bool:
    numbers: list[float] = []
    _flatten(value, [], numbers)
    return not _are_bounded(numbers)


def _are_bounded(numbers: list[float]) -> bool:
    return max(map(abs, numbers), default=0) < MAX_MAGNITUDE
