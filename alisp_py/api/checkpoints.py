"""Saving a policy while it is trained. An unfinished one never replaces one that may be better."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from alisp_py.api.signatures import Signer
from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import ALispError
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.learning.agent import Agent

SECONDS_BETWEEN_CHECKPOINTS = 60.0
SAVING_SHARE = 0.2  # of the time, at most; this spaces the checkpoints of very large tables
MAX_EXACT_NODES = 200_000  # a comparison must not hold up a run that was told to stop
UNFINISHED = "unfinished"  # a key of the policy's memory


class Earlier(NamedTuple):
    """What a file held before this training."""

    score: float | None  # if a model tells it exactly
    is_continued: bool  # it is the unfinished policy that this training goes on from


class Checkpoints:
    """An unfinished policy goes to `path`, or if it must not replace that, to `path.partial`, `path.partial2`..."""

    def __init__(self, task: Task, path: Path, resumed: Path | None) -> None:
        self._task, self._path, self._resumed = task, path, resumed
        self._earlier: dict[Path, Earlier | None] = {}
        self._written: set[Path] = set()
        self._next = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS

    @property
    def due(self) -> bool:
        """A device or a pipe is written only once."""
        return time.monotonic() >= self._next and (self._path.is_file() or not self._path.exists())

    def save_unfinished(self, policy: Policy) -> Path:
        began = time.monotonic()
        try:
            path = next(each for each in self._names() if self._may_replace(each, policy))
            self._write(replace(policy, memory=policy.memory | {UNFINISHED: True}), path)
            self._remove({each for each in self._written if self._earlier[each] is None} - {path})
            return path
        finally:
            now = time.monotonic()
            self._next = now + max(SECONDS_BETWEEN_CHECKPOINTS, (now - began) / SAVING_SHARE)

    def save_finished(self, policy: Policy) -> Path:
        self._write(policy, self._path)
        kept = {path for path, earlier in self._earlier.items() if earlier and not earlier.is_continued}
        self._remove(self._written - kept - {self._path})
        return self._path

    def save_elsewhere(self, policy: Policy) -> Path:
        """Saves in a new temporary folder, which may be on a disk that is not full."""
        path = Path(tempfile.mkdtemp(prefix="alisp-"), self._path.name)
        self._write(policy, path)
        return path

    def _names(self) -> Iterator[Path]:
        yield self._path
        for number in count(1):
            yield self._path.with_name(f"{self._path.name}.partial{number if number > 1 else ''}")

    def _may_replace(self, path: Path, policy: Policy) -> bool:
        if path not in self._earlier:
            self._earlier[path] = self._earlier_in(path)
        earlier = self._earlier[path]
        if earlier is None:
            return True
        if earlier.score is not None and (score := self._score(policy)) is not None:
            return score >= earlier.score - 1e-9 * abs(earlier.score)
        return earlier.is_continued

    def _earlier_in(self, path: Path) -> Earlier | None:
        if not (path.is_file() and path.stat().st_size):
            return None
        with suppress(ALispError):
            policy = Policy.load(path)
            is_resumed = self._resumed is not None and path.resolve() == self._resumed.resolve()
            return Earlier(self._score(policy), is_resumed and UNFINISHED in policy.memory)
        return Earlier(None, False)

    def _score(self, policy: Policy) -> float | None:
        if self._task.environment.model:
            with suppress(ALispError):  # it is another program's
                evaluation = Agent(self._task, policy).evaluate_exactly(MAX_EXACT_NODES)
                return evaluation and evaluation.goal(self._task.discount_declared)
        return None

    def _write(self, policy: Policy, path: Path) -> None:
        write_whole(path, Signer("train", self._task.source.path).signed(path, policy.to_bytes()))
        self._written.add(path)

    def _remove(self, paths: set[Path]) -> None:
        self._written -= paths
        for path in paths:
            path.unlink(missing_ok=True)
