"""The parts of an action, as threads give them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from operator import contains
from typing import NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import Illegal
from alisp_py.environments.actions import Action, Shape
from alisp_py.joint.actions import Actions
from alisp_py.joint.entry_text import text_of
from alisp_py.language.machine import FINISHED
from alisp_py.language.values import Closure
from alisp_py.syntax.data import Cons, Value, brief, elements

Held = tuple[int, ...]  # effectors, in order


class Effectors:
    """A space without parts has one. A thread's action stays Lisp data until the thread's effectors are known."""

    def __init__(self, actions: Actions) -> None:
        self.actions = actions
        self.shapes = actions.shape if isinstance(actions.shape, list) else [actions.shape]
        self._has_parts = isinstance(actions.shape, list)
        self.all: Held = tuple(range(len(self.shapes)))
        self._kinds: list[Shape] = list({repr(shape): shape for shape in self.shapes}.values())

    @property
    def kinds_text(self) -> str:
        return " or ".join(sorted(map(_shape_text, self._kinds)))

    def checked(self, value: Value) -> Value:
        """Refuses an atom that is no effector's action."""
        if not isinstance(value, Cons) and value is not FINISHED:
            self._fitting_kind(value)
        return value

    def text(self, value: Value) -> str:
        """For the names of entries."""
        if value is FINISHED:
            return text_of([value])
        if not isinstance(value, Cons):
            kind = self._fitting_kind(value)
            return self.actions.text(self.actions.plain(value, kind), kind)
        match elements(value):
            case [handed, Closure() as closure, *arguments]:
                return f"{text_of([handed])} {closure.function} {text_of([*closure.captured, *arguments])}".rstrip()
        return text_of([value])

    def split(self, value: Value, held: Held) -> list[Action]:
        """An action for each effector that a thread holds."""
        if len(held) == 1 and (isinstance(self.shapes[held[0]], list) or not isinstance(value, Cons)):
            return [self.actions.plain(value, self.shapes[held[0]])]
        values = elements(value) if isinstance(value, Cons) else [value]
        if len(values) != len(held):
            raise ALispError(
                f"the wrong number of actions: `{brief(value)}` gives {len(values)}, "
                f"but this thread holds {_named(held)}",
                hints=["a thread with one effector gives its action, and one with several gives a list of them"],
            )
        return [self.actions.plain(each, self.shapes[effector]) for each, effector in zip(values, held, strict=True)]

    def joined(self, parts: Iterable[Action]) -> Action:
        return tuple(parts) if self._has_parts else next(iter(parts))

    def by_effector(self, illegal: Illegal) -> dict[int, Illegal]:
        found: dict[int, Illegal] = {}
        for effector, action in illegal if self._has_parts else [(0, each) for each in illegal]:
            found[effector] = found.get(effector, frozenset()) | {action}
        return found

    def handed(self, value: Value, held: Held) -> Held:
        """The effectors that a `spawn` names."""
        named, own = elements(value) if isinstance(value, Cons | None) else [value], set(held)
        for each in named:
            if type(each) is not int or each not in own:
                message = f"this thread cannot hand on the effector {brief(each)}, as it holds {_named(held)}"
                raise ALispError(message, hints=["(my-effectors) lists those that it holds"])
            own.remove(each)
        if not named:
            raise ALispError("`spawn` must hand on at least one effector, but is given none")
        return tuple(sorted(named))

    def _fitting_kind(self, value: Value) -> Shape:
        for kind in self._kinds[1:]:
            with suppress(ALispError):
                self.actions.plain(value, kind)
                return kind
        self.actions.plain(value, self._kinds[0])
        return self._kinds[0]


class Barred(NamedTuple):
    """What a thread may not do now, if it has any other option."""

    effectors: Effectors
    held: Held
    masks: tuple[Illegal, ...]  # what the environment rules out for each effector that is held
    idle_spawns: frozenset[Value]  # their threads have just returned without acting, and would do so again

    def __contains__(self, value: object) -> bool:
        with suppress(ALispError):  # it is reported if it is taken
            return value in self.idle_spawns or any(map(contains, self.masks, self.effectors.split(value, self.held)))
        return False


def _shape_text(shape: Shape) -> str:
    return f"({', '.join(map(_shape_text, shape))})" if isinstance(shape, list) else f"{shape.low:g} to {shape.high:g}"


def _named(held: Held) -> str:
    listed = " ".join(map(str, held[:8])) + (" ..." if len(held) > 8 else "")
    return f"only the effector {listed}" if len(held) == 1 else f"the {len(held):,} effectors ({listed})"
