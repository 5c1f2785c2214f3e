"""Andre and Russell 2002, "State Abstraction for Programmable Reinforcement Learning Agents"."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.experiments.compare import compare
from alisp_py.experiments.comparison import Comparison, Summary
from alisp_py.experiments.plots import save_curves
from alisp_py.experiments.sheet import Sheet
from alisp_py.joint.policy import Policy
from alisp_py.papers.study import Claim, Finding, Study, bundled

RUNS = 50
STEPS = 250_000
EVALUATE_EVERY = 5_000
PARTS = "q", "reward", "completion", "external"
TABLE_1 = {
    ("3", "3", "r", "g"): (0.23, -7.5, -1.0, 8.74),
    ("3", "3", "r", "b"): (1.13, -7.5, -1.0, 9.63),
    ("3", "2", "r", "g"): (1.29, -6.45, -1.0, 8.74),
}


def table_1(_: Study) -> Finding:
    program, names = bundled("paper/taxi-plain"), ("x", "y", "pickup", "dest")
    ours = {}
    for state in TABLE_1:
        explained = program.explain("get-choice", where=dict(zip(names, state, strict=True))).to_json()
        _, navigating = explained["states"][0]["options"]
        ours[state] = tuple(navigating[part] for part in PARTS)
    rows = [(*state, who, *values[state]) for state in TABLE_1 for who, values in (("paper", TABLE_1), ("ours", ours))]
    claims = [
        Claim(f"rows with equal {part}", *(_equal_rows([row[at] for row in each.values()]) for each in (TABLE_1, ours)))
        for at, part in enumerate(PARTS)
    ]
    title = "ALisp, Table 1: the parts of Q for (navigate (pickup)) at get-choice, exactly"
    return Finding(title, claims, Sheet((*names, "from", *PARTS), rows))


def _equal_rows(values: list[float]) -> str:
    equal = [row for row, value in enumerate(values, 1) if sum(math.isclose(value, each) for each in values) > 1]
    return ", ".join(map(str, equal)) or "none"


def values(_: Study) -> Finding:
    abstracted = _stored(bundled("paper/taxi").solve(abstracted=True).policy, "navigate", "n")
    whole = _stored(bundled("paper/taxi-plain").solve().policy, "navigate", "n")
    claims = [
        Claim("values with the paper's annotations", "117", str(abstracted.total())),
        Claim("values without abstraction", "800", f"{whole['completion']} reachable joint states"),
    ]
    table = Sheet(
        ("part", "with abstraction", "without"), [(part, abstracted[part], whole[part]) for part in PARTS[1:]]
    )
    return Finding("ALisp: the values stored for (action 'n) in navigate", claims, table)


def parameters(_: Study) -> Finding:
    program = bundled("paper/taxi")
    hierarchical, recursive = (
        _stored(program.solve(abstracted=True, optimality=optimality).policy)
        for optimality in ("hierarchical", "recursive")
    )
    claims = [
        Claim("parameters with hierarchical optimality", "745", str(hierarchical.total())),
        Claim("parameters with recursive optimality", "632", str(recursive.total())),
        Claim("the price of hierarchical optimality", "113", str(hierarchical.total() - recursive.total())),
    ]
    rows = [(part, hierarchical[part], recursive[part]) for part in PARTS[1:]]
    return Finding(
        "ALisp: the parameters of the taxi program", claims, Sheet(("part", "hierarchical", "recursive"), rows)
    )


def _stored(policy: Policy, function: str | None = None, action: str | None = None) -> Counter[str]:
    """The number of values in each part, for one action of one function or else for all."""
    counts: Counter[str] = Counter()
    for name, table in policy.tables.items():
        if function is None or (name.function, name.arguments) == (function, action):
            counts[name.part] += len(table.rows)
    return counts


def figure_5_left(study: Study) -> Finding:
    ranked: dict[str, dict[str, Any]] = {  # as the paper ranks them, best first
        "better program with SA": {"program": "paper/better"},
        "program with SA": {"program": "paper/taxi"},
        "better program without SA": {"program": "paper/better-plain"},
        "Q-learning": {"program": "paper/taxi-plain", "learners": "flat-q"},
        "program without SA": {"program": "paper/taxi-plain"},
    }
    recursive = "program with SA, recursive"
    _, rows = _learning_curves(study, ranked | {recursive: {"program": "paper/taxi", "learners": "maxq"}}, "The taxi")
    steps = {label: rows[label].steps_to_near or math.inf for label in ranked}
    order = [" = ".join(label for label in steps if steps[label] == each) for each in sorted(set(steps.values()))]
    both = rows["program with SA"], rows[recursive]
    claims = [
        Claim("the methods, fastest first", "; ".join(ranked), "; ".join(order)),
        Claim(
            "hierarchical against recursive optimality",
            "essentially unchanged",
            ", against ".join(f"{row.value:.3f}, near the optimum after {_near(row)}" for row in both),
        ),
    ]
    return Finding(f"ALisp, Figure 5 left: {study.runs(RUNS)} runs of {STEPS:,} steps", claims, _table(rows))


def figure_5_right(study: Study) -> Finding:
    carried = {"transfer": [(bundled("taxi").train(STEPS).policy, "navigate")]}
    methods = {
        optimality + suffix: {"program": "paper/taxi-extended", "learners": learner, **options}
        for optimality, learner in (("hierarchical", "alispq"), ("recursive", "maxq"))
        for suffix, options in (("", {}), (" with transfer", carried))
    }
    comparison, rows = _learning_curves(study, methods, "The extended taxi")
    finals = {name: [run.value for run in comparison.runs if run.learner == name] for name in ("alispq", "maxq")}
    helped, alone = rows["hierarchical with transfer"], rows["hierarchical"]
    claims = [
        Claim("the worst hierarchical run", "above 6.9", f"{min(finals['alispq']):.3f}"),
        Claim("the best recursive run", "6.3 at most", f"{max(finals['maxq']):.3f}"),
        Claim(
            "transferring navigate",
            "a significant speedup",
            f"near the optimum after {_near(helped)}, against {_near(alone)}",
        ),
    ]
    return Finding(f"ALisp, Figure 5 right: {study.runs(RUNS)} runs of {STEPS:,} steps", claims, _table(rows))


def _learning_curves(
    study: Study, methods: Mapping[str, Mapping[str, Any]], title: str
) -> tuple[Comparison, dict[str, Summary]]:
    """Each method is a bundled `program` with options for `compare`. By default it learns by the paper's rule."""
    together = Comparison([])
    for label, method in methods.items():
        options = {"learners": "alispq", **method}
        comparison = compare(
            {label: bundled(options.pop("program"))},
            steps=STEPS,
            seeds=study.runs(RUNS),
            evaluate_every=EVALUATE_EVERY,
            jobs=study.workers.jobs,
            scheduler=study.workers.scheduler,
            **options,
        )
        if comparison.interrupted:
            raise KeyboardInterrupt
        if comparison.diagnostics:
            raise ALispError.of(comparison.diagnostics)
        together.runs += comparison.runs
        together.optima |= comparison.optima
    rows = {row.program: row for row in together.summary()}
    curves = {
        f"{label} ({rows[label].parameters:,})": [run.curve for run in runs]
        for (label, _), runs in together.groups().items()
    }
    study.write(together.points(), "-curves")
    study.draw(lambda path: save_curves(path, curves, optima={"optimum": max(together.optima.values())}, title=title))
    return together, rows


def _near(row: Summary) -> str:
    return f"more than {STEPS:,} steps" if row.steps_to_near is None else f"{row.steps_to_near:,} steps"


def _table(rows: Mapping[str, Summary]) -> Sheet:
    lines = [(label, row.parameters, row.value, row.steps_to_near or "never") for label, row in rows.items()]
    return Sheet(("method", "parameters", "final value", "median steps to within 5%"), lines)
