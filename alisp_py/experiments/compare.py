"""Training every combination of programs, learners and seeds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from alisp_py.api.policies import PathLike, as_transfers
from alisp_py.api.portable_program import PortableProgram
from alisp_py.api.program import Program, load
from alisp_py.api.workers import Failure, Workers
from alisp_py.atomic_write import make_folder, require_writable
from alisp_py.diagnostics import ALispError, Diagnostic, whole_number
from alisp_py.experiments.comparison import CURVES, SUMMARY, Comparison, RunResult
from alisp_py.experiments.result_cache import ResultCache, digest, digest_of_program
from alisp_py.learning.settings import LEARNERS, Settings

Given: TypeAlias = Program | PathLike
MAX_RUNS = 100_000
CURVE_POINTS = 20
CACHE_FOLDER = "runs"
DEFAULT = "the default learner"


class Key(NamedTuple):
    """One run; or, without a learner, the search for a program's optimum."""

    program: str
    learner: str = ""
    seed: int = 0


def compare(
    programs: Given | Iterable[Given] | Mapping[str, Given],
    *,
    steps: int,
    learners: str | Iterable[str] | None = None,
    seeds: int | Iterable[int] = 10,
    jobs: int = 1,
    scheduler: str | None = None,
    folder: PathLike | None = None,
    evaluate_every: int | None = None,
    callback: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Comparison:
    """Trains each learner on each program with each seed. The results do not depend on where the runs are made.

    programs: paths, bundled names or loaded programs; a mapping gives them labels.
    learners: their names. With none, each program gets the one that `train` would pick.
    seeds: the seeds, or how many to count from 0.
    jobs: how many processes, or -1 for one a core. `scheduler` is the address of a Dask cluster to use instead.
    folder: gets the tables and the plot, and each run as it ends. Runs that it already holds are not made again.
    evaluate_every: the steps between a curve's points; by default it has 20.
    callback: gets the number of runs that have ended, and of all.
    options: those of `Program.learner`.

    A run that fails becomes an error in `diagnostics`. An interrupt returns the runs that had ended.
    """
    workers, steps = Workers(jobs, scheduler), whole_number("the number of steps", steps, 0)
    every = max(-(-steps // CURVE_POINTS), 1) if evaluate_every is None else evaluate_every
    every = whole_number("the steps between evaluations", every, 1)
    loaded, settings = _labelled(programs), _settings(learners, options)
    keys = [Key(*each) for each in product(loaded, settings, _seeds(seeds, len(loaded) * len(settings)))]
    for program, learner in product(loaded.values(), settings):
        if learner == DEFAULT or not LEARNERS[learner].flat:
            program.task.require_root()

    portables = {label: _packed(program) for label, program in loaded.items()}
    work: dict[Key, partial[Any]] = {Key(label): partial(_optimum, portable) for label, portable in portables.items()}
    for key in keys:
        work[key] = partial(_train, portables[key.program], key.seed, steps, every, **settings[key.learner])

    results = _Results(keys, callback)
    if folder is not None:
        digests = {label: digest_of_program(each) for label, each in portables.items()}
        results.resume_from(Path(folder), work, digests)
    results.report()
    try:
        workers.run({key: each for key, each in work.items() if key not in results.found}, results.receive)
        comparison = results.comparison()
    except KeyboardInterrupt:
        comparison = replace(results.comparison(), interrupted=True)
    if folder is not None and comparison.runs:
        comparison.save(folder)
    return comparison


def _packed(program: Program) -> PortableProgram[Program]:
    with program.environment.lock:  # another thread may be stepping the instance that this copies
        return PortableProgram.of(program)


def _train(
    portable: PortableProgram, seed: int, steps: int, evaluate_every: int, *, learner: str | None, **options: Any
) -> dict[str, Any]:
    """The fields of a `RunResult`, other than its program and its seed."""
    with portable.opened(seed) as program:
        training = program.learner(learner, seed=seed, **options).learn(steps, evaluate_every=evaluate_every)
    names = "learner", "value", "exact", "parameters", "curve", "mean_return"
    return {name: getattr(training, name) for name in names} | {"within": training.evaluation.within}


def _optimum(portable: PortableProgram) -> list[float]:
    """Empty where there is no model, or the program is too large to solve."""
    with portable.opened(0) as program, suppress(ALispError):
        return [program.solve().value]
    return []


class _Results:
    """Collects the results, as plain data, and keeps them in the cache if there is one."""

    def __init__(self, runs: list[Key], callback: Callable[[int, int], object] | None) -> None:
        self.runs, self.callback = runs, callback
        self.found: dict[Key, Any] = {}
        self.ended = self.reused = 0
        self.cache: ResultCache | None = None
        self.names: dict[Key, str] = {}

    def resume_from(self, folder: Path, work: Mapping[Key, partial[Any]], digests: Mapping[str, str]) -> None:
        for name in (CURVES, SUMMARY):
            require_writable(make_folder(folder) / name)
        self.cache = ResultCache(folder / CACHE_FOLDER)
        for key, call in work.items():
            self.names[key] = digest(digests[key.program], *call.args[1:], *sorted(call.keywords.items()))
            if (result := self.cache.get(self.names[key])) is not None:
                self.found[key] = result
        self.ended = self.reused = sum(key in self.found for key in self.runs)

    def receive(self, key: Key, result: Any) -> None:
        self.found[key] = result
        if self.cache and not isinstance(result, Failure):
            self.cache.put(self.names[key], result)
        if key.learner:
            self.ended += 1
            self.report()

    def report(self) -> None:
        if self.callback:
            self.callback(self.ended, len(self.runs))

    def comparison(self) -> Comparison:
        runs, optima = [], {}
        faults: dict[tuple[str, str, str], tuple[Diagnostic, list[int]]] = {}  # each with the seeds that met it
        for key in self.runs:
            match self.found.get(key):
                case Failure([fault, *_]):
                    _, seeds = faults.setdefault((key.program, key.learner, fault.message), (fault, []))
                    seeds.append(key.seed)
                case dict(fields):
                    run = RunResult(program=key.program, seed=key.seed, **fields)
                    runs.append(run._replace(curve=[(steps, value) for steps, value in run.curve]))  # JSON has lists
        errors = [_named(fault, program, learner, seeds) for (program, learner, _), (fault, seeds) in faults.items()]
        for program in dict.fromkeys(run.program for run in runs):
            match self.found.get(Key(program)):
                case Failure([fault, *_]):
                    message = f"{program} has no optimum: {fault.message}"
                    errors.append(replace(fault, message=message, severity="warning"))
                case [optimum]:
                    optima[program] = optimum
        return Comparison(runs, optima, errors, sum(len(seeds) for _, seeds in faults.values()), self.reused)


def _named(fault: Diagnostic, program: str, learner: str, seeds: list[int]) -> Diagnostic:
    listed = ", ".join(map(str, seeds[:5])) + (f" and {len(seeds) - 5:,} more" if len(seeds) > 5 else "")
    return replace(
        fault,
        message=f"{program} with {learner}, {'seeds' if len(seeds) > 1 else 'seed'} {listed}: {fault.message}",
        details={**fault.details, "program": program, "learner": learner, "seeds": seeds},
    )


def _labelled(programs: Given | Iterable[Given] | Mapping[str, Given]) -> dict[str, Program]:
    labelled: dict[str, Given] = {}
    if isinstance(programs, Mapping):
        labelled |= programs
    else:
        for each in dict.fromkeys([programs] if isinstance(programs, Program | str | os.PathLike) else programs):
            name = each.task.source.name if isinstance(each, Program) else os.fspath(each)
            labelled[f"{name} ({len(labelled) + 1})" if name in labelled else name] = each
    if not labelled:
        raise ALispError("there is no program to compare")
    return {label: each if isinstance(each, Program) else load(each) for label, each in labelled.items()}


def _settings(learners: str | Iterable[str] | None, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each learner's options. Policies are read now, since a worker may not find their files."""
    carried = {"transfer": as_transfers(options.pop("transfer", ())), "freeze": options.pop("freeze", False)}
    names = [learners] if learners is None or isinstance(learners, str) else list(learners)
    if not names:
        raise ALispError("there is no learner to compare")
    given = {name: value for name, value in options.items() if value is not None}
    for name in names:
        Settings.of(None, **given, learner=name)
    return {name or DEFAULT: given | carried | {"learner": name} for name in names}


def _seeds(seeds: int | Iterable[int], combinations: int) -> list[int]:
    given = seeds if isinstance(seeds, Iterable) else range(whole_number("the number of seeds", seeds, 1))
    distinct: dict[int, None] = {}
    for seed in given:
        distinct[whole_number("a seed", seed, 0)] = None
        if len(distinct) * combinations > MAX_RUNS:
            raise ALispError(f"a comparison holds at most {MAX_RUNS:,} runs")
    if not distinct:
        raise ALispError("there is no seed to run")
    return list(distinct)
