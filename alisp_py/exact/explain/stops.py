"""The choices that menus look through, found again one by one."""

from __future__ import annotations

from collections.abc import Iterator

from alisp_py.joint.menus import Menus
from alisp_py.language.machine import Calling, Choosing, Frame, Pending, Returning, Stop


def stops_from(menus: Menus, frames: list[Frame], state: int, barrier: Stop | None = None) -> Iterator[Stop]:
    """Every stop that can be reached in no time, into callees and out to callers, without passing the barrier."""
    seen: set[tuple[Stop | None, Pending | None]] = set()
    todo = frames[::-1]
    while todo:
        frame = todo.pop()
        stop = menus.advance(frame, state)
        if stop == barrier or (stop, frame.caller) in seen:
            continue
        seen.add((stop, frame.caller))
        yield stop
        if type(stop) is Choosing:
            todo += reversed(stop.options)
        elif type(stop) is Calling:
            todo.append(stop.callee)
        elif type(stop) is Returning:
            todo.append(menus.machine.resume(frame.caller, stop))
