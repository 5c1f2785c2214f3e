"""Running the jobs of a search for constants on other processes, or on a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import joblib

from alisp_py.api.portable_program import PortableProgram
from alisp_py.api.workers import Workers
from alisp_py.joint.task import HasTask
from alisp_py.learning.tuning.trials import Executor, Job, Trials


def executor(program: HasTask, jobs: int, scheduler: str | None) -> Executor | None:
    """The function that runs a generation's jobs on the workers, or None if they run in this process."""
    workers = Workers(jobs, scheduler)
    return None if workers == Workers() else partial(_execute, workers, PortableProgram.of(program))


def _execute(workers: Workers, program: PortableProgram, jobs: Sequence[Job]) -> Iterator[list[Any]]:
    """Splits the jobs into a share for each process. A cluster's size is unknown, so there each job is a share."""
    count = min(len(jobs) if workers.scheduler else joblib.effective_n_jobs(workers.jobs), len(jobs))
    shares = workers.gather({first: partial(_run, program, jobs[first::count]) for first in range(count)})
    yield [shares[at % count][at // count] for at in range(len(jobs))]


def _run(program: PortableProgram, jobs: Sequence[Job]) -> list[Any]:
    with program.opened(0) as loaded:
        trials = Trials(loaded.task)
        return [job(trials) for job in jobs]
