"""One training with its checkpoints and its log. Whatever stops it, what was learnt is saved."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from alisp_py.api.checkpoints import Checkpoints
from alisp_py.atomic_write import require_writable
from alisp_py.diagnostics import ALispError, Diagnostic, Faults, warning
from alisp_py.learning.evaluation import Evaluation
from alisp_py.learning.interrupts import deferred_interrupt
from alisp_py.learning.training import Progress, Training
from alisp_py.reports.review import reviewed

if TYPE_CHECKING:
    from alisp_py.api.training_log import TrainingLog
    from alisp_py.learning.learner import Learner
    from alisp_py.learning.tuning.tuner import Tuner

LAST_EVALUATION_SECONDS = 1.5  # after an interrupt


class TrainingRun:
    """Runs a learner with its files. `resumed` is the policy file that the learner goes on from."""

    def __init__(self, learner: Learner | Tuner, output: Path | None, log: Path | None, resumed: Path | None) -> None:
        self._learner, self._first, self._began = learner, learner.steps, time.perf_counter()
        self._progress, self._logged_points = Progress(0, 0, None), len(learner.curve)
        self._warnings: dict[str, Diagnostic] = {}
        self._checkpoints = output and Checkpoints(learner.task, output, resumed)
        self._log: TrainingLog | None = None
        if output:
            require_writable(output)
        if log:
            from alisp_py.api.training_log import TrainingLog  # protobuf is slow to import

            self._log = TrainingLog(log, self._first)

    def train(self, steps: int, callback: Callable[[Progress], object] | None, evaluate_every: int | None) -> Training:
        def watch(progress: Progress) -> object:
            self._record(progress)
            return callback and callback(progress)

        try:
            training = self._learner.learn(steps, callback=watch, evaluate_every=evaluate_every)
            with deferred_interrupt(time_limit=math.inf):
                saved = self._checkpoints.save_finished(training.policy) if self._checkpoints else None
            return self._completed(reviewed(self._learner.task, training), saved)
        except KeyboardInterrupt:
            saved, notes = self._save_unfinished()
            return self._completed(self._last_report(), saved, *notes)
        except (ALispError, MemoryError) as error:
            if not self._checkpoints:
                raise
            faults = error.diagnostics if isinstance(error, ALispError) else [Diagnostic("out of memory")]
            notes = [each for each in self._save_unfinished()[1] if each not in faults]
            raise ALispError.of([*faults, *notes]) from error
        finally:
            if self._log:
                self._log.close()

    def _record(self, progress: Progress) -> None:
        """A full disk costs the checkpoint or the log, but not the training."""
        self._progress = progress
        if self._checkpoints and self._checkpoints.due:
            try:
                self._checkpoints.save_unfinished(self._learner.policy)
            except ALispError as error:
                self._warnings["checkpoint"] = warning(f"a checkpoint was not saved: {error.diagnostics[0].message}")
        if self._log and ((points := len(self._learner.curve)) > self._logged_points or self._log.due):
            is_new, self._logged_points = points > self._logged_points, points
            value, mean_return = progress.value, progress.mean_return
            self._write_row((mean_return, value) if is_new and value is not None and mean_return is not None else None)

    def _write_row(self, evaluation: tuple[float, float] | None) -> None:
        if not self._log:
            return
        try:
            self._log.write(self._learner.steps, self._progress.episodes, evaluation)
        except OSError as error:
            self._warnings["log"] = warning(f"the log in {self._log.folder} has gaps: {error.strerror}")

    def _save_unfinished(self) -> tuple[Path | None, list[Diagnostic]]:
        """Saves the policy so far. Gives the file that it went to, and what to tell the user."""
        steps, saved, faults = self._learner.steps - self._first, None, Faults()
        if steps and self._checkpoints:
            with faults, deferred_interrupt(time_limit=math.inf):
                saved = self._checkpoints.save_unfinished(self._learner.policy)
            with suppress(ALispError, OSError), deferred_interrupt(time_limit=math.inf):
                saved = saved or self._checkpoints.save_elsewhere(self._learner.policy)
        kept = f"what was learnt is saved in {saved}" if saved else "nothing was saved"
        hints = (f"--resume {saved} goes on from there",) if saved else ()
        details = {"steps": steps, "policy": saved and str(saved)}
        note = Diagnostic(f"stopped after {steps:,} steps: {kept}", severity="warning", hints=hints, details=details)
        return saved, [*faults, note]

    def _last_report(self) -> Training:
        """The policy has been saved, so its evaluation is given up if it takes long."""
        learner = self._learner
        try:
            with deferred_interrupt(time_limit=LAST_EVALUATION_SECONDS):
                return learner.report(self._first, self._began, interrupted=True)
        except (ALispError, KeyboardInterrupt):
            unknown, policy = Evaluation(math.nan, exact=False, mean_return=math.nan), learner.policy
            steps, seconds = learner.steps - self._first, time.perf_counter() - self._began
            return Training(policy.origin, unknown, steps, seconds, learner.curve, policy, interrupted=True)

    def _completed(self, training: Training, saved: Path | None, *notes: Diagnostic) -> Training:
        self._write_row(None if math.isnan(training.value) else (training.mean_return, training.value))
        diagnostics = [*training.diagnostics, *self._warnings.values(), *notes]
        transfers, logged = self._learner.transfers, self._log.folder if self._log else None
        return replace(training, diagnostics=diagnostics, transfers=transfers, saved_in=saved, logged_in=logged)
