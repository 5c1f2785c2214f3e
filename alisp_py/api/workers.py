"""Running independent jobs: here, on joblib's processes, or on a Dask cluster. One failure costs one job."""

from __future__ import annotations

import multiprocessing
import signal
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from alisp_py.diagnostics import ALispError, Diagnostic, import_extra, whole_number
from alisp_py.environments.python_files import USER_FAULTS, python_fault

K = TypeVar("K")
R = TypeVar("R")

MAX_JOBS = 512
CONNECT_SECONDS = 10
WORKER_SECONDS = 30  # how long a cluster may stand without a worker
IDLE_SECONDS = 1  # a Dask worker cannot end before its processes do
_THREAD = threading.local()


class Failure(NamedTuple):
    diagnostics: list[Diagnostic]


DIED = Failure([Diagnostic("the process that ran this died", hints=("it crashed, or ran out of memory",))])


@dataclass(frozen=True)
class _KeyedJob(Generic[K, R]):
    """A job whose result comes with its key, since results arrive in any order."""

    key: K
    work: Callable[[], R]

    def __call__(self) -> tuple[K, R | Failure]:
        try:
            return self.key, self.work()
        except USER_FAULTS as error:
            return self.key, Failure(python_fault("the run failed", error).diagnostics)


@dataclass(frozen=True)
class Workers:
    """`jobs` processes, or one for each core if it is -1; or else the Dask scheduler at an address."""

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs != -1 and whole_number("the number of jobs", self.jobs, 1) > MAX_JOBS:
            raise ALispError(f"the number of jobs must be at most {MAX_JOBS}, not {self.jobs}")
        if self.scheduler is not None:
            import_extra("distributed", "dask")

    def run(self, work: Mapping[K, Callable[[], R]], receive: Callable[[K, R | Failure], object]) -> None:
        """Hands each result to `receive` as it comes. Keys and results must survive pickling."""
        waiting = {key: _KeyedJob(key, each) for key, each in work.items()}

        def finish(key: K, result: R | Failure) -> None:
            del waiting[key]
            receive(key, result)

        if waiting and self.scheduler is not None:
            _on_cluster(self.scheduler, list(waiting.values()), finish)
        # A count of one means this process, which a last job that crashes must not take with it.
        processes = min(joblib.effective_n_jobs(int(self.jobs)), max(len(waiting), 2))
        while waiting:
            with suppress(BrokenExecutor):
                _on_processes(processes, list(waiting.values()), finish)
            # A process that dies takes the pool with it. Only alone does a job show that it was the cause.
            for suspect in list(waiting.values())[:processes]:
                try:
                    _on_processes(processes, [suspect], finish)
                except BrokenExecutor:
                    finish(suspect.key, DIED)

    def gather(self, work: Mapping[K, Callable[[], R]]) -> dict[K, R]:
        """All the results, in the order of the work. The first failure is raised."""
        results: dict[K, R] = {}

        def keep(key: K, result: R | Failure) -> None:
            if isinstance(result, Failure):
                raise ALispError.of(result.diagnostics)
            results[key] = result

        self.run(work, keep)
        return {key: results[key] for key in work}


def _on_processes(count: int, jobs: list[_KeyedJob[K, R]], finish: Callable[[K, R | Failure], None]) -> None:
    warnings.filterwarnings("ignore", ".*adjusting the input task", module="joblib")  # of jobs that a fault cancels
    parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1, initializer=_ignore_interrupts)
    with closing(parallel(joblib.delayed(job)() for job in jobs)) as results:
        for key, result in results:
            finish(key, result)


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process of the terminal. It is for the parent, which then stops its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _on_cluster(address: str, jobs: list[_KeyedJob[K, R]], finish: Callable[[K, R | Failure], None]) -> None:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise ALispError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        running = {client.submit(_in_own_process, job, pure=False): job for job in jobs}
        finished: SimpleQueue[Any] = SimpleQueue()
        for future in running:
            future.add_done_callback(finished.put)
        try:
            while running:
                future = _next_finished(client, finished)
                raised, key = future.exception(), running.pop(future).key
                fault = raised and Failure(python_fault("a worker could not make the run", raised).diagnostics)
                finish(key, fault or future.result()[1])
        except (OSError, CancelledError) as error:
            raise ALispError(f"lost the Dask scheduler at {address}: {error}") from error


def _in_own_process(job: _KeyedJob[K, R]) -> tuple[K, R | Failure]:
    """Each thread of a Dask worker keeps a process for its jobs.

    Threads would share one core and one working directory, and Dask's own draw from the global generators.
    """
    multiprocessing.current_process().daemon = False  # as a daemon, a worker could start no process
    if not hasattr(_THREAD, "pool"):
        _THREAD.pool = ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
    try:
        return _THREAD.pool.submit(job).result()
    except BrokenExecutor:
        del _THREAD.pool
        return job.key, DIED


def _next_finished(client: Any, finished: SimpleQueue[Any]) -> Any:
    while True:
        with suppress(Empty):
            return finished.get(timeout=WORKER_SECONDS)
        if not client.nthreads():
            raise ALispError(
                f"the Dask scheduler at {client.scheduler.address} has no workers",
                hints=[f"start some with: dask worker {client.scheduler.address} --nworkers -1 --nthreads 1"],
            )
