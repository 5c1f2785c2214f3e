"""The progress of a training as CSV and TensorBoard files, under the names that Stable-Baselines3 gives it."""

from __future__ import annotations

import csv
import secrets
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from alisp_py.atomic_write import make_folder
from alisp_py.learning.training import EpisodeTotals

CSV_NAME = "progress.csv"
STEPS = "time/total_timesteps"
COLUMNS = (
    *(STEPS, "time/time_elapsed", "time/fps"),
    *("rollout/ep_rew_mean", "rollout/ep_len_mean", "eval/mean_reward", "eval/value"),
)
SECONDS_BETWEEN_ROWS = 1.0  # besides the row of each evaluation


class TrainingLog:
    """A resumed run adds to the latest log in the folder. Any other run starts a new one, in `run-2` and so on."""

    def __init__(self, folder: Path, first: int) -> None:
        latest = unused = folder
        numbers = count(2)
        while (unused / CSV_NAME).exists():
            latest, unused = unused, folder / f"run-{next(numbers)}"
        self.folder = latest if first and _is_ours(latest / CSV_NAME) else unused
        self._file = (make_folder(self.folder) / CSV_NAME).open("a", newline="")
        self._rows = csv.DictWriter(self._file, COLUMNS)
        if not self._file.tell():
            self._rows.writeheader()
        self._events = EventsWriter(str(self.folder.absolute() / "events"), f".{secrets.token_hex(4)}")
        # TensorBoard then hides what a killed run logged after its last checkpoint.
        self._events.write_event(Event(wall_time=time.time(), step=first + 1, session_log={"status": "START"}))
        self._first, self._began, self._episodes = first, time.perf_counter(), EpisodeTotals()
        self._written_at = self._began

    @property
    def due(self) -> bool:
        return time.perf_counter() - self._written_at >= SECONDS_BETWEEN_ROWS

    def write(self, steps: int, episodes: EpisodeTotals, evaluation: tuple[float, float] | None) -> None:
        """`evaluation` is a mean return and a value. The rollouts are the episodes that ended since the last row."""
        self._written_at = time.perf_counter()
        seconds = self._written_at - self._began
        row = {STEPS: steps, "time/time_elapsed": round(seconds, 3), "time/fps": round((steps - self._first) / seconds)}
        before, self._episodes = self._episodes, episodes
        if (ended := episodes.episodes - before.episodes) > 0:
            row["rollout/ep_rew_mean"] = (episodes.reward - before.reward) / ended
            row["rollout/ep_len_mean"] = (episodes.steps - before.steps) / ended
        if evaluation:
            row["eval/mean_reward"], row["eval/value"] = evaluation
        self._rows.writerow(row)
        self._file.flush()
        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if name != STEPS]
        self._events.write_event(Event(wall_time=time.time(), step=steps, summary=Summary(value=values)))
        self._events.flush()

    def close(self) -> None:
        for file in (self._file, self._events):
            with suppress(OSError):  # every row was flushed, or its fault has been reported
                file.close()


def _is_ours(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.readline().rstrip() == ",".join(COLUMNS).encode()
    return False
