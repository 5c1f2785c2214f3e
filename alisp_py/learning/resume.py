"""Where a learning run stands, as JSON, and the way back there.

The kernel's numbers for frames and states mean nothing to another process. So a bookmark holds the chance that
the episode began with and its trail, and going back plays the episode again that far, without learning.
"""

from __future__ import annotations

from typing import Any

from alisp_py.learning.kernel.layout import ACTING, MAX_TRAIL, STARTING
from alisp_py.learning.run import Run

_PROGRESS = ("random", "streak", "marked_at", "testing", "was_stuck")
_LEVEL = ["greedy", "teaches", "promising", "discount"]


def progress_of(run: Run) -> dict[str, Any]:
    """Its generator, and its watch for circles."""
    return {name: run.get(name) for name in _PROGRESS}


def checked_progress(saved: dict[str, Any]) -> dict[str, Any]:
    if not all(0 <= saved[name] < 2**64 for name in _PROGRESS):
        raise ValueError("the cursor is out of range")
    return {name: saved[name] for name in _PROGRESS}


def bookmark(run: Run) -> dict[str, Any]:
    mark: dict[str, Any] = {"cursor": progress_of(run), "origin": run.next_origin}
    steps, length = run.get("episode_steps"), run.get("noted")
    if run.get("phase") == ACTING and max(steps, length) <= MAX_TRAIL:
        mark["origin"] = run.origin or mark["origin"]
        mark["episode"] = {
            "simulated": run.get("simulates"),
            "steps": steps,
            "trail": run.trail[:length].tolist(),
            "stack": run.stack[_LEVEL][: run.get("depth") + 1].tolist(),
        }
    return mark


def go_back(run: Run, mark: dict[str, Any]) -> None:
    """A damaged bookmark raises one of Python's own errors."""
    cursor = checked_progress(mark["cursor"])
    steps, origin, episode = run.get("steps"), mark["origin"], mark.get("episode")
    if type(origin) is int and origin >= 0:
        run.reset_seed = origin
    elif origin is not None:
        run.reset(run.task.environment)  # seeds any generator that the environment keeps to itself
        run.task.environment.chance = origin
    if origin is not None and episode and episode["simulated"] == run.get("simulates"):
        _retrace(run, episode, cursor["marked_at"])
    run.set(**cursor, steps=steps)


def _retrace(run: Run, episode: dict[str, Any], marked_at: int) -> None:
    """An environment whose chance lies elsewhere takes another course. The run then goes on from where that leads."""
    steps, trail, levels = episode["steps"], episode["trail"], [tuple(level) for level in episode["stack"]]
    if not (0 <= steps <= MAX_TRAIL and all(0 <= discount <= 1 for *_, discount in levels)):
        raise ValueError("the episode is out of range")
    run.trail[: len(trail)] = trail
    minds_circles = run.get("minds_circles")
    run.set(phase=STARTING, steps=0, retraces=len(trail), learns=False, minds_circles=False)
    run.advance(run.task.environment, min(marked_at, steps))
    run.set(marked_frame=run.get("frame"), marked_state=run.get("state"))
    run.advance(run.task.environment, steps)
    run.set(retraces=0, learns=True, minds_circles=minds_circles)
    if (run.get("episode_steps"), run.get("noted"), run.get("depth") + 1) == (steps, len(trail), len(levels)):
        run.stack[_LEVEL][: len(levels)] = levels
