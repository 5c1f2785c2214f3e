"""Where a running program stands, for someone who decides by menus."""

from __future__ import annotations

from collections.abc import Sequence

from alisp_py.diagnostics import ALispError
from alisp_py.joint.menus import Menu, Menus, Step
from alisp_py.language.machine import Calling, Frame, Pending, backtrace
from alisp_py.language.runtime import visible


class Execution:
    """How far an episode has come in the program. `under_way` has the calls, root's first, and then the action."""

    def __init__(self, menus: Menus) -> None:
        self.menus = menus
        self.base: Pending | None = None  # the `spawn`, if this is a spawned thread
        self.under_way: list[tuple[Menu, int]] = []  # each as a menu, and the index of the option that was taken
        self._ahead: list[Menu] = []
        self._depths: list[int] = []

    def step_at(self, depth: int) -> Step:
        menu, index = self.under_way[depth]
        return menu.options[index]  # type: ignore[return-value]

    @property
    def frame(self) -> Frame:
        """Where it goes on."""
        if not self.under_way:
            return self.menus.machine.first
        menu, index = self.under_way[-1]
        return menu.options[index].stop.after  # type: ignore[union-attr]

    def callers(self, depth: int) -> list[Pending]:
        """What waits above a depth, outermost first."""
        return [*filter(None, [self.base]), *map(self._pending, range(depth))]

    def look_ahead(self, state: int) -> list[Menu]:
        """The menu once the action has led to this state, and then those that exits return to, breadth first."""
        menus, depth = self.menus, len(self.under_way) - 1 if self.under_way else 0
        try:
            first = menus.menu(self.frame, state, opening=not (self.under_way or self.base))
            self._ahead, self._depths = ahead, depths = [first], [depth]
            for position, menu in enumerate(ahead):
                for exit_ in menu.exits:
                    level = depths[position]
                    depth = level - 1 if level else 0
                    ahead.append(menus.after_exit(self._pending(depth) if level else self.base, exit_.returning, state))
                    depths.append(depth)
        except ALispError as error:
            raise self.with_callers(error, depth) from None
        return ahead

    def take(self, position: int, indexes: Sequence[int]) -> Step:
        """Returns to one of the menus ahead, and takes an option of it and of each callee. Gives the action."""
        under_way, menu = self.under_way, self._ahead[position]
        del under_way[self._depths[position] :]
        for index in indexes:
            under_way.append((menu, index))
            step: Step = menu.options[index]  # type: ignore[assignment]
            menu = step.callee  # type: ignore[assignment]
        return step

    def with_callers(self, error: ALispError, depth: int) -> ALispError:
        """Adds the calls above a depth, unless the frame knew of them."""
        callers = self.callers(depth)[::-1]
        if callers and callers[0].site.callee in self.menus.machine.contextual and error.diagnostics[0].backtrace:
            return error
        return error.at(next(filter(None, (visible(each.site.span) for each in callers)), None), backtrace(callers))

    def _pending(self, depth: int) -> Pending:
        stop = self.step_at(depth).stop
        assert type(stop) is Calling
        return stop.pending
