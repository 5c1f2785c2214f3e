"""What only an exported file runs: its agent, and small stand-ins for what is built on Gymnasium or on source files.

Like all else that such a file holds, these definitions are copied into it. They use only the standard library.
"""

from __future__ import annotations

import builtins
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Lock
from types import ModuleType
from typing import Any

from alisp_py.environments.action_masks import ALL_LEGAL, Illegal, IllegalParts, Masked
from alisp_py.environments.actions import Action
from alisp_py.environments.observations import Observation
from alisp_py.joint.greedy import Greedy
from alisp_py.joint.keys import TableName
from alisp_py.joint.states import Snapshot
from alisp_py.joint.team import Stack, Team
from alisp_py.language.ir import Function
from alisp_py.language.machine import Acting, Frame
from alisp_py.process_settings import deep_recursion
from alisp_py.syntax.data import Symbol

CACHED_MOVES = 100_000  # a bound keeps the memory flat


class ALispError(Exception):
    """A fault in the program, or an observation that does not fit it."""

    def __init__(self, message: str, span: str | None = None, *, hints: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.at(span)

    def at(self, span: str | None, backtrace: Iterable[str] = ()) -> ALispError:
        if span and not hasattr(self, "span"):
            self.span, self.args = span, (f"{span}: {self}",)
        return self


def with_location(error: Exception) -> Exception:
    return ALispError("calls nest too deep") if isinstance(error, RecursionError) else error


def visible(span: str | None) -> str | None:
    return span


def suggest(name: str, known: Iterable[str]) -> list[str]:
    return []


def endless_idling(*_: object) -> ALispError:
    return ALispError("the program goes on without reaching an action")


def replace(record: Any, **changes: Any) -> Any:
    """A copy of `dataclasses.replace`. That module would take a third of the time to import."""
    return type(record)(**vars(record) | changes)


def ignore(*_: object) -> None:
    pass


def refuse_to_act(*_: object) -> None:
    raise ALispError("a feature or an annotation cannot act or choose")


def lookup(functions: Mapping[Symbol, Function], name: Symbol) -> Function:
    if name not in functions:
        raise ALispError(f"`{name}` is not among the functions that the program names")
    return functions[name]


def imported(sources: Mapping[str, str], name: str, modules: dict[str, ModuleType]) -> ModuleType:
    """One of the user's Python files, which may import the others."""

    def find(wanted: str, *arguments: Any, **options: Any) -> ModuleType:
        return imported(sources, wanted, modules) if wanted in sources else __import__(wanted, *arguments, **options)

    if name not in modules:
        module = modules[name] = ModuleType(f"{__name__}.{name}")
        sys.modules[module.__name__] = module
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": find}
        exec(compile(sources[name], f"<{name}.py>", "exec", dont_inherit=True), vars(module))
    return modules[name]


class PackedTables:
    """A policy's tables as JSON text, which is read only when they are needed, so that the import is quick."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tables: dict[tuple[Any, ...], dict[str, float]] | None = None

    def get(self, name: TableName) -> dict[str, float] | None:
        if self._tables is None:
            self._tables = {tuple(each): rows for *each, rows in json.loads(self._text)}
        return self._tables.get(name)


def read_array(number: Callable[[Any], Any], shape: Sequence[int], raw: Any) -> Observation:
    raw = raw.tolist() if hasattr(raw, "tolist") else raw
    if not shape:
        return number(raw)
    if len(raw) != shape[0]:
        raise ValueError(f"it has {len(raw)} components, not {shape[0]}")
    return tuple(map(number, raw) if len(shape) == 1 else [read_array(number, shape[1:], each) for each in raw])


def read_parts(readers: Mapping[Any, Callable[[Any], Observation]], raw: Any) -> Observation:
    """A tuple's by position, or a dict's by key."""
    return tuple([read(raw[key]) for key, read in readers.items()])


def read_agents(readers: Mapping[Any, Callable[[Any], Observation]], raw: Any) -> Observation:
    return tuple([read(raw[name]) if name in raw else None for name, read in readers.items()])


def write_array(dtype: str, action: Action) -> Any:
    """An environment that wants arrays has imported NumPy, so this file need not. Any other gets nested lists."""
    if numpy := sys.modules.get("numpy"):
        return numpy.array(action, dtype)
    return [write_array(dtype, each) for each in action] if type(action) is tuple else action


def write_tuple(writers: Mapping[int, Callable[[Action], Any]], action: Action) -> Any:
    return tuple([write(each) for write, each in zip(writers.values(), action, strict=True)])


def write_dict(writers: Mapping[Any, Callable[[Action], Any]], action: Action) -> Any:
    """An agent that has left has no action."""
    return {key: write(each) for (key, write), each in zip(writers.items(), action, strict=True) if each is not None}


def mask_in_info(observation: Any, info: Mapping[str, Any] | None) -> Any:
    return info.get("action_mask") if info else None


def masks_of_agents(sizes: Mapping[Any, int], observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None) -> Any:
    """The agents' masks. Each is in its agent's observation, or else in its info."""
    masks: dict[Any, Any] = {}
    for name in sizes:
        for source in (observations.get(name), infos and infos.get(name)):
            if isinstance(source, dict) and "action_mask" in source:
                masks.setdefault(name, source["action_mask"])
    return [masks.get(name, [1] * size) for name, size in sizes.items()] if masks else None


def _flattened(mask: Any) -> list[Any]:
    mask = mask.tolist() if hasattr(mask, "tolist") else mask
    return [bit for each in mask for bit in _flattened(each)] if isinstance(mask, list | tuple) else [mask]


class Boundary:
    """Stands in for the environment: it turns observations into plain data, and plain data into actions."""

    read: Callable[[Any], Observation]
    write: Callable[[Action], Any]
    find_mask: Callable[[Any, Any], Any]
    maskable: Sequence[Action]  # what each element of a mask stands for
    missing: Mapping[Observation, Illegal]  # from the model
    spaces: str
    continuous: bool

    def observe(self, raw: Any, info: Mapping[str, Any] | None) -> Observation | Masked:
        try:
            observation = self.read(raw)
        except (LookupError, TypeError, ValueError) as error:
            raise ALispError(f"the observation {raw!r:.80} does not fit {self.spaces}: {error}") from error
        mask = self.find_mask(raw, info)
        if mask is None or len(bits := _flattened(mask)) != len(self.maskable):
            return observation
        illegal = [action for action, bit in zip(self.maskable, bits, strict=True) if not bit]
        if not illegal:
            return observation
        return Masked(observation, (IllegalParts if type(illegal[0]) is tuple else frozenset)(illegal))

    def illegal_in_model(self, observation: Observation) -> Illegal:
        return self.missing.get(observation, ALL_LEGAL)

    def check(self, observation: Observation) -> None:
        """A state that training never saw has no values, so it needs no check."""


class ResumePoint:
    """Where the program goes on after an action, with what it has done from there in each state."""

    def __init__(self, stack: Stack, frame: Frame) -> None:
        self.stack, self.frame = stack, frame
        self.moves: dict[int, tuple[Action, ResumePoint]] = {}


class SingleAgent:
    """Call `reset` whenever the environment is reset, and `act` for each step."""

    _greedy: Greedy
    _boundary: Boundary
    _lock = Lock()  # all agents share the one machine

    def __init__(self) -> None:
        self._states, self._moves = self._greedy.menus.states, 0
        self._points: dict[tuple[Stack, Frame], ResumePoint] = {}
        self._point = self._start = ResumePoint((), self._greedy.menus.machine.first)

    def reset(self) -> None:
        """The next `act` starts the program again."""
        self._point = self._start

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action for an observation, as Gymnasium gave it. Choices avoid what `info["action_mask"]` rules out."""
        point, self._point = self._point, self._start  # where it stands after an error
        with self._lock:
            state = self._states.visit(self._boundary.observe(observation, info))
            action, self._point = point.moves.get(state) or self._move(point, state)
        return self._boundary.write(action)

    def _move(self, point: ResumePoint, state: int) -> tuple[Action, ResumePoint]:
        with deep_recursion:
            stack, step = self._greedy.decide(point.stack, point.frame, state)
        assert isinstance(step.stop, Acting)
        following = ResumePoint(stack, step.stop.after)
        if type(state) is Snapshot:
            return step.action, following
        self._moves += 1
        if self._moves % CACHED_MOVES == 0:
            self._start.moves, self._points = {}, {}
            self._greedy.menus.forget()
        following = self._points.setdefault((stack, following.frame), following)
        return point.moves.setdefault(state, (step.action, following))


class TeamAgent:
    """Call `reset` whenever the environment is reset, and `act` for each step."""

    _greedy: Greedy
    _boundary: Boundary
    _personal: bool
    _team: Team | None = None
    _lock = Lock()  # all agents share the one machine

    def reset(self) -> None:
        """The next `act` starts the program again."""
        self._team = None

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The whole team's action for an observation, as the environment gave it."""
        team, self._team, menus = self._team, None, self._greedy.menus  # after an error it starts again
        with self._lock, deep_recursion:
            seen = self._boundary.observe(observation, info)
            if team:
                team.observe(seen)
            team = team or Team(menus.machine, menus.task.effectors, seen, personal=self._personal)
            while thread := team.running:
                stack, step = self._greedy.decide(thread.stack, thread.frame, menus.states.snapshot(team.view()))
                assert isinstance(step.stop, Acting)
                team.take(stack, step.stop)
        self._team = team
        return self._boundary.write(team.action)
