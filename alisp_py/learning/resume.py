"""Where a learning run stands, as JSON, and the way back there.

The kernel's numbers for frames and states mean nothing to another process. So a bookmark holds the chance that
the episode began with and its trail, and going back plays the episode again that far, without learning.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from alisp_py.learning.kernel.layout import ACTING, MAX_TRAIL, STARTING
from alisp_py.learning.run import Run

_PROGRESS = (
    "random",
    "terminations",
    "truncations",
    "greedy_truncations",
    "truncated_at",
    "rewarded",
    "exploring",
    "balance",
    "discount",
)
_LEVEL = ["greedy", "on_policy", "expected_discount", "discount"]
_CALL = ["expected_total", "earned"]


def bookmark(run: Run) -> dict[str, Any]:
    mark: dict[str, Any] = {"cursor": {name: run.get(name) for name in _PROGRESS}, "origin": run.next_origin}
    steps, length = run.get("episode_steps"), run.get("noted")
    if run.get("phase") == ACTING and max(steps, length) <= MAX_TRAIL:
        mark["origin"] = run.origin or mark["origin"]
        mark["episode"] = {
            "simulated": run.get("simulates"),
            "steps": steps,
            "trail": run.trail[:length].tolist(),
            "stack": run.stack[_LEVEL][: run.get("depth") + 1].tolist(),
            "calls": run.stack[_CALL][: run.get("depth") + 1].tolist(),
        }
    return mark


def go_back(run: Run, mark: dict[str, Any], *, branches: bool = False) -> None:
    """A run that `branches` takes the counters, but keeps its own chance and begins a new episode.

    A damaged bookmark raises one of Python's own errors.
    """
    cursor = {name: mark["cursor"].get(name, run.get(name)) for name in _PROGRESS}
    if not run.get("expects_truncation"):
        del cursor["discount"]
    if not (0 <= cursor.get("discount", 0) <= 1 and 0 <= cursor["truncations"] <= run.get("steps")):
        raise ValueError("the cursor is out of range")
    if branches:
        run.set(**cursor | {"random": run.get("random")})
        return
    steps, origin, episode = run.get("steps"), mark["origin"], mark.get("episode")
    if type(origin) is int and origin >= 0:
        run.reset_seed = origin
    elif origin is not None:
        run.reset(run.task.environment)  # seeds any generator that the environment keeps to itself
        run.task.environment.chance = origin
    if origin is not None and episode and episode["simulated"] == run.get("simulates"):
        _retrace(run, episode)
    run.set(**cursor, steps=steps)
    run.stack["since"][: run.get("depth") + 1] += steps - run.get("episode_steps")


def _retrace(run: Run, episode: dict[str, Any]) -> None:
    """An environment whose chance lies elsewhere takes another course. The run then goes on from where that leads."""
    steps, trail, levels = episode["steps"], episode["trail"], [tuple(level) for level in episode["stack"]]
    if not (0 <= steps <= MAX_TRAIL and all(0 <= discount <= 1 for *_, discount in levels)):
        raise ValueError("the episode is out of range")
    run.trail[: len(trail)] = trail
    run.set(phase=STARTING, steps=0, retraces=len(trail), learns=False)
    run.advance(run.task.environment, steps)
    run.set(retraces=0, learns=True)
    if (run.get("episode_steps"), run.get("noted"), run.get("depth") + 1) == (steps, len(trail), len(levels)):
        run.stack[_LEVEL][: len(levels)] = levels
        calls = np.asarray_chkfinite(episode.get("calls", [(0, 0)]), float)
        run.stack[_CALL][: len(levels)] = list(map(tuple, calls))
