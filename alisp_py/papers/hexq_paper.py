"""Hengst 2002, "Discovering Hierarchy in Reinforcement Learning with HEXQ"."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hexq_compiler
from alisp_py.api.program import Program
from alisp_py.diagnostics import ALispError
from alisp_py.experiments.sheet import Sheet
from alisp_py.mdp.arrays import Floats
from alisp_py.papers import trials
from alisp_py.papers.study import Claim, Finding, Study, bundled
from alisp_py.pictures import picture

TAXI, HANOI = "paper/hexq-taxi", "worlds/hanoi"
TABLE_1 = {"location": 846, "pickup": 4, "dest": 0}
ORDERING_STEPS = 2000
BUILDING_STEPS = 60_000  # enough to explore both lower levels, and to learn the top one
EXITS = {
    "location": "load and unload at 0, 4, 20 and 23",
    "pickup": "with the passenger in the taxi, unload at 0, 4, 20 and 23",
    "dest": "for each destination, unload there with the passenger in the taxi",
}
FLAT, HEXQ, DEFAULT = "flat Q-learning", "HEXQ as in the paper", "our default discovery"
TAXI_TRIALS, HANOI_TRIALS, FLAT_HANOI_TRIALS = 1000, 600, 20_000
CONVERGED, WINDOW = 1.1, 100  # within 10% of the optimal length, over 100 trials
OVERTAKING_TRIALS = 10
MOST_TAXI_STEPS = 200_000  # over three times what a run needs; one that has missed an exit may never finish


def table_1(study: Study) -> Finding:
    runs = [
        hexq_compiler.discover(_deterministic_taxi(), method="paper", steps=ORDERING_STEPS, seed=seed).variables
        for seed in range(study.runs(100))
    ]
    changes = {name: [each.changes for run in runs for each in run if each.name == name] for name in TABLE_1}
    rows = [(name, TABLE_1[name], float(np.mean(seen)), min(seen), max(seen)) for name, seen in changes.items()]
    order = sorted(changes, key=lambda name: -sum(changes[name]))
    alike = sum([each.name for each in run] == order for run in runs)
    claim = Claim("the order, fastest first", ", ".join(TABLE_1), f"{', '.join(order)}, in {alike} of {len(runs)} runs")
    title = f"HEXQ, Table 1: changes in {ORDERING_STEPS:,} random steps, {len(runs)} runs"
    return Finding(title, [claim], Sheet(("variable", "paper", "our mean", "least", "most"), rows))


def regions(study: Study) -> Finding:
    found = hexq_compiler.discover(_deterministic_taxi(), method="paper", steps=BUILDING_STEPS)
    rows = [
        (number, " ".join(level.variables), " ".join(map(str, state)), ", ".join(exits))
        for number, level in enumerate(found.levels, 1)
        for state, exits in level.graph.nodes(data="exits")
        if exits
    ]
    paper = "location: 25 states, 1 region, 8 exits; pickup: 5 states, 1 region, 4 exits; dest: 4 states"
    claims = [
        Claim("the levels", paper, _levels(found)),
        Claim("the levels, by our default discovery", paper, _levels(hexq_compiler.discover(_deterministic_taxi()))),
        *(
            Claim(f"the exits of {name}", exits, "; ".join(f"{row[2]}: {row[3]}" for row in rows if row[1] == name))
            for name, exits in EXITS.items()
        ),
    ]
    study.draw(partial(_save_figure, found))
    title = "HEXQ, Figures 2 to 4: the taxi's regions and exits"
    return Finding(title, claims, Sheet(("level", "variable", "state", "exits"), rows))


def _levels(found: hexq_compiler.Discovery) -> str:
    return "; ".join(
        f"{' '.join(level.variables)}: {level.states} states" + (f", {level.outline}" if level.exits else "")
        for level in found.levels
    )


def _save_figure(found: hexq_compiler.Discovery, path: Path) -> None:
    with picture(path) as figure:
        found.figure(figure)


def values(_: Study) -> Finding:
    found = hexq_compiler.discover(bundled(TAXI), method="paper", steps=BUILDING_STEPS)
    flat = bundled(TAXI).train(1_000_000, learner="flat-q").parameters
    maxq = bundled("paper/taxi").solve(abstracted=True, optimality="recursive").policy.parameters
    sizes = [level.full_table for level in found.levels]
    claims = [
        Claim("HEXQ's values", "776 = 600 + 160 + 16", f"{sum(sizes)} = {' + '.join(map(str, sizes))}"),
        Claim("the flat learner's values", "3000", str(flat)),
        Claim("MAXQ's values", "632", str(maxq)),
    ]
    rows = [(" ".join(level.variables), level.full_table, level.parameters) for level in found.levels]
    return Finding("HEXQ: the values stored", claims, Sheet(("level", "as the paper counts", "in our policy"), rows))


def figure_5(study: Study) -> Finding:
    runs = study.runs(100)
    methods = {
        FLAT: partial(trials.by_learner, TAXI, {}, TAXI_TRIALS, learner="flat-q"),
        HEXQ: partial(trials.by_paper_hexq, TAXI, {}, TAXI_TRIALS, steps=MOST_TAXI_STEPS),
        DEFAULT: partial(trials.by_default_discovery, TAXI, {}, TAXI_TRIALS),
        "MAXQ": partial(trials.by_learner, "paper/taxi", {}, TAXI_TRIALS, learner="maxq"),
    }
    delivery = 20  # every step of an optimal trial costs 1
    lengths, table = _play(study, methods, runs, delivery - _optimum(TAXI, {}), "The noisy taxi")
    flat = lengths[FLAT].mean(axis=0)

    def overtakes(label: str) -> str:
        return _at(trials.first_lasting(lengths[label].mean(axis=0) < flat, OVERTAKING_TRIALS))

    def breaks_even(label: str) -> str:
        is_ahead = lengths[label].mean(axis=0).cumsum() <= flat.cumsum()
        stays_ahead = np.logical_and.accumulate(is_ahead[::-1])[::-1]
        return _at(trials.first_lasting(stays_ahead, 1))

    claims = [
        Claim("HEXQ overtakes the flat learner", "after about 41 trials", overtakes(HEXQ)),
        Claim("HEXQ breaks even with it", "at trial 220", breaks_even(HEXQ)),
        Claim("our default discovery breaks even with it", "-", breaks_even(DEFAULT)),
        Claim("MAXQ overtakes it", "it learns very rapidly", overtakes("MAXQ")),
    ]
    return Finding(f"HEXQ, Figure 5: {runs} runs of {TAXI_TRIALS:,} trials", claims, table)


def figure_6(study: Study) -> Finding:
    runs, disks = study.runs(10), 5 if study.quick else 7
    world = {"disks": disks}
    # The paper gives no times. Over 95% of random walks have met every exit by then.
    exploring = 100 * 5 ** (disks - 1)
    hexq = partial(trials.by_paper_hexq, level_steps=[exploring, 20_000], steps=exploring + 10**6)
    methods = {
        FLAT: partial(trials.by_learner, HANOI, world, FLAT_HANOI_TRIALS, learner="flat-q"),
        HEXQ: partial(hexq, HANOI, world, HANOI_TRIALS),
        DEFAULT: partial(trials.by_default_discovery, HANOI, world, HANOI_TRIALS),
    }
    _, table = _play(study, methods, runs, -_optimum(HANOI, world), f"The noisy Tower of Hanoi, {disks} disks")
    cost = {row[0]: row[1:3] for row in table.rows}

    def share(label: str, column: int) -> str:
        own, flat = cost[label][column], cost[FLAT][column]
        return "no convergence" if isinstance(own, str) or isinstance(flat, str) else f"{own / flat:.2%}"

    claims = [
        Claim("HEXQ's trials to converge, as a share of the flat learner's", "a fraction", share(HEXQ, 0)),
        Claim("HEXQ's steps to converge, likewise", "about half", share(HEXQ, 1)),
        Claim("our default discovery's steps, likewise", "-", share(DEFAULT, 1)),
    ]
    return Finding(f"HEXQ, Figure 6: {runs} runs with {disks} disks", claims, table)


def _play(
    study: Study, methods: Mapping[str, Callable[[int], list[int]]], runs: int, optimal: float, title: str
) -> tuple[dict[str, Floats], Sheet]:
    """The length of each trial by method and run, and what each method took to converge."""
    work = {(label, seed): partial(method, seed) for label, method in methods.items() for seed in range(runs)}
    played, lengths, rows = study.workers.gather(work), {}, list[tuple[Any, ...]]()
    for label in methods:
        own = [played[label, seed] for seed in range(runs)]
        finished = [run for run in own if len(run) == max(map(len, own)) >= WINDOW]  # the others ran out of steps
        if not finished:
            raise ALispError(f"no run of {label} finished its trials")
        lengths[label] = np.array(finished, float)
        count = trials.trials_to_converge(lengths[label], CONVERGED * optimal, WINDOW)
        means = lengths[label].mean(axis=0)
        cost = ("not reached", "not reached") if count is None else (count, round(means[:count].sum()))
        rows.append((label, *cost, float(means[-WINDOW:].mean()), optimal, len(finished)))
    study.write(trials.means_table(lengths), "-curves")
    study.draw(lambda path: trials.save_trials(path, lengths, optimal, title))
    header = "method", "trials to converge", "steps to converge", "final length", "optimal", "runs that finished"
    return lengths, Sheet(header, rows)


def _optimum(name: str, arguments: Mapping[str, Any]) -> float:
    world = bundled(name, env_args=arguments)
    actions = " ".join(map(str, world.environment.actions))
    return world.extended(f"(defun root () (action (choose any '({actions}))))").solve().value


def _deterministic_taxi() -> Program:
    """The paper's illustrations use moves that never slip."""
    return bundled(TAXI, env_args={"slip": 0})


def _at(trial: int | None) -> str:
    return f"not within {TAXI_TRIALS:,} trials" if trial is None else f"at trial {trial}"
