"""Which graph and which run serve a task: numbered states, outlines, or outlines with networks."""

from __future__ import annotations

from typing import Any

from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.learning.direct_run import DirectRun
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.graph import Graph
from alisp_py.learning.neural.graph import NeuralGraph
from alisp_py.learning.neural.run import NeuralRun, NeuralTeamRun
from alisp_py.learning.outline_run import OutlineRun
from alisp_py.learning.outlines import OutlineGraph
from alisp_py.learning.run import Run
from alisp_py.learning.sequential_run import SequentialRun
from alisp_py.learning.team_run import TeamRun


def new_graph(task: Task, scheme: Scheme, *, seed: int = 0, has_values: bool = True) -> Graph:
    """Numbered states are the fastest, and the only ones that a model can be used with."""
    if scheme.neural:
        return NeuralGraph(task, scheme, seed)
    states, stores = task.states, has_values and bool(scheme.flat or task.linked.choices)
    if states.transient or task.threaded:
        return OutlineGraph(task, scheme, stores=stores)
    if stores:
        return Graph(task, scheme)
    if (states.many and not states.declared) or (states.data_flow.counters() and not task.environment.model):
        return OutlineGraph(task, scheme, stores=False)
    return Graph(task, scheme)


def new_dynamics(graph: Graph) -> Dynamics:
    return Dynamics(graph.task, None if isinstance(graph, OutlineGraph) else graph.task.environment.model)


def new_run(graph: Graph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> Run:
    if isinstance(graph, NeuralGraph):
        return (NeuralTeamRun if graph.task.threaded else NeuralRun)(graph, seed, dynamics, **settings)
    if isinstance(graph, OutlineGraph) and graph.task.threaded:
        is_sequential = settings.get("learns") and not graph.source.scheme.decomposed
        return (SequentialRun if is_sequential else TeamRun)(graph, seed, dynamics, **settings)
    if isinstance(graph, OutlineGraph):
        decides = graph.stores or graph.task.linked.choices
        return (OutlineRun if decides else DirectRun)(graph, seed, dynamics, **settings)
    return Run(graph, seed, dynamics, **settings)
