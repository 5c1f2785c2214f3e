"""Following a policy without learning: whole episodes, or step by step in someone else's loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from alisp_py.diagnostics import whole_number
from alisp_py.environments.boundary import Environment
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.menus import Step
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import COMPLETION, Scheme
from alisp_py.joint.task import Task, exclusive
from alisp_py.joint.team import Thread
from alisp_py.language.greedy_execution import require_reconsiderable
from alisp_py.language.machine import Acting
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.episodes import Episode, play
from alisp_py.learning.evaluation import Evaluation, Evaluator
from alisp_py.learning.factory import new_dynamics, new_graph, new_run
from alisp_py.learning.kernel.layout import NEVER, Record
from alisp_py.learning.neural.graph import NeuralGraph
from alisp_py.learning.run import Uncopyable
from alisp_py.learning.team_run import TeamRun

MAX_EXACT_NODES = 4_000_000


class Decision(NamedTuple):
    """The action or call under way in one subroutine. Its values are those at the time that it was taken."""

    function: str
    form: str  # with the action taken or the arguments passed
    choice: str | None  # the label of the choice that led to it, if it had rivals
    new: bool  # taken since the last step
    reward: float
    completion: float
    external: float
    depth: int = 0  # of calls, within its thread
    thread: str | None = None  # the effectors that its thread held, if the program has threads
    state: str = ""  # as that thread saw it


class Moment(NamedTuple):
    """What a watcher of episodes sees before each step, and after the last."""

    episode: int
    step: int
    state: str  # before the step; it is empty after the last step, and with threads
    stack: list[Decision]  # root first; with threads, those that wait and then each turn; empty after the last step
    total: float  # the return so far
    observation: Any = None  # as plain data
    action: Any = None  # that is about to be taken


@dataclass(repr=False)
class Episodes:
    returns: list[float]  # undiscounted
    lengths: list[int]
    truncated: int

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    def to_json(self) -> dict[str, Any]:
        return {"returns": self.returns, "mean": self.mean, "truncated": self.truncated, "lengths": self.lengths}

    def __repr__(self) -> str:
        count, cut = len(self.returns), f", {self.truncated:,} cut short" if self.truncated else ""
        spread = f" on average, from {min(self.returns):g} to {max(self.returns):g}" if count > 1 else ""
        return (
            f"episodes  {count:,}, of {fmean(self.lengths):,.1f} steps on average{cut}\n"
            f"return    {self.mean:.6g}{spread}"
        )


class Agent(Uncopyable):
    """A program with its policy. Without a policy, its choices are made at random."""

    @deep_stack
    def __init__(self, task: Task, policy: Policy | None, *, seed: int = 0, hierarchical_greedy: bool = False) -> None:
        scheme = policy.scheme if policy else Scheme()
        self.task = task = task.with_constants(policy.constants) if policy else task
        self.graph = new_graph(task, scheme, has_values=policy is not None)
        if policy:
            policy.fingerprint.require_fit(Fingerprint.of(task, scheme))
        if hierarchical_greedy:
            require_reconsiderable(task.flat if scheme.flat else task.linked)
        self._seed = whole_number("the seed", seed, 0)
        self._run = new_run(
            self.graph,
            self._seed,
            Dynamics(task, None),
            exploration=0 if policy else 1,
            hierarchical_greedy=hierarchical_greedy,
            episode_limit=NEVER,
        )
        self._run.load(policy.tables if policy else {})
        if policy and isinstance(self.graph, NeuralGraph):
            self.graph.weights.load(policy.networks)
        self._stack: list[Decision] = []
        self._stacks: dict[Thread, list[Decision]] = {}  # as each thread's last turn left it
        self._turns: list[tuple[Thread, list[Decision]]] = []  # of the present step
        self.reset()

    def reset(self) -> None:
        """Call this whenever the environment is reset: the next `act` starts the program again."""
        self._reward: float | None = None  # as `Run.act` takes it

    @deep_stack
    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action for an observation, as Gymnasium gave it. The program keeps its place between calls.

        Its choices avoid the actions that `info["action_mask"]` rules out.
        """
        environment = self.task.environment
        try:
            action, self._reward = self._run.act(environment.observe(observation, info), self._reward), 0.0
            return environment.encode(action)
        except BaseException:
            self.reset()
            raise

    @exclusive
    def play(
        self,
        episodes: int,
        *,
        watch: Callable[[Moment], object] | None = None,
        environment: Environment | None = None,
        seeds: Sequence[int] = (),
    ) -> Episodes:
        """`environment` may be a twin of the program's own, such as one that renders. `seeds` has one an episode."""
        environment = environment or self.task.environment
        self.reset()
        self._run.traced = watch is not None
        if isinstance(self._run, TeamRun):
            self._run.on_turn, self._turns = watch and self._note_turn, []
        played = [
            play(
                self._run,
                environment,
                partial(self._show, watch, episode) if watch else None,
                seeds[episode] if seeds else None,
                watch and self._record,
            )
            for episode in range(whole_number("the number of episodes", episodes, 1))
        ]
        self.reset()
        if isinstance(self._run, TeamRun):
            self._run.on_turn = None
        return Episodes(
            [each.total for each in played], [each.steps for each in played], sum(each.truncated for each in played)
        )

    @exclusive
    def evaluate(self, episodes: int = 1000) -> Evaluation:
        """The greedy policy's value: exact if there is a model, else the mean of so many episodes."""
        episodes = whole_number("the number of episodes", episodes, 1)
        return self.evaluate_exactly() or self._evaluator().by_episodes(self.task.environment, episodes, float("inf"))

    @exclusive
    def evaluate_exactly(self, max_nodes: int = MAX_EXACT_NODES) -> Evaluation | None:
        """None if there is no model, or the policy's chain is too large."""
        return self._evaluator().exactly(max_nodes)

    def episode(self, seed: int, watch: Callable[[int, float, bool], None] | None = None) -> Episode:
        return play(self._run, self.task.environment, watch, seed)

    def _evaluator(self) -> Evaluator:
        dynamics = new_dynamics(self.graph)
        return Evaluator(self.graph, self._seed, dynamics, hierarchical_greedy=self._run.get("hierarchical_greedy"))

    def _record(self, observation: Any, action: Any) -> None:
        self._latest = observation, action

    def _show(self, watch: Callable[[Moment], object], episode: int, step: int, total: float, over: bool) -> None:
        run = self._run
        if over:
            watch(Moment(episode, step, "", [], total))
            return
        if isinstance(run, TeamRun):
            self._stacks, had_turns = {thread: self._stacks[thread] for thread in run.parked}, dict(self._turns)
            turns = [*(each for each in self._stacks.items() if each[0] not in had_turns), *self._turns]
            state, self._stack, self._turns = "", [each for _, stack in turns for each in stack], []
        else:
            state, self._stack = self.task.states.describe(run.state), self._decisions(self._stack)
        watch(Moment(episode, step, state, self._stack, total, *self._latest))

    def _note_turn(self, thread: Thread) -> None:
        held, state = " ".join(map(str, thread.effectors)), self.task.states.describe(self._run.state)
        stack = self._decisions(self._stacks.get(thread, []))
        self._turns.append((thread, [each._replace(thread=held, state=state) for each in stack]))
        self._stacks[thread] = [each._replace(new=False) for each in self._turns[-1][1]]

    def _decisions(self, before: list[Decision]) -> list[Decision]:
        run = self._run
        is_new = run.stack["since"][: run.get("depth") + 1] == run.get("steps")
        return [self._decision(at) if new else before[at]._replace(new=False) for at, new in enumerate(is_new)]

    def _decision(self, depth: int) -> Decision:
        graph, level = self.graph, self._run.stack[depth]
        (menu, index), step, option = self._run.menu_at(depth), self._run.step_at(depth), graph.options[level["option"]]
        choice = menu.choices[index]
        label = choice.label.name if choice and len(menu.options) > 1 else None
        values = self._values(option, level["binding"])
        return Decision(step.site.function.name, self._form(step), label, True, *values, depth)

    def _values(self, option: Record, binding: int) -> tuple[float, float, float]:
        """The reward, completion and external value of an option that has just been appraised."""
        graph = self.graph
        completion = float(graph.entries["value"][graph.bindings[binding + COMPLETION]])
        if graph.source.scheme.factored and option["callee"] >= 0:
            completion *= float(graph.menus["discount"][option["callee"]])
        inside, total = float(option["inside"]), float(option["total"])
        return inside - completion, completion, total - inside

    def _form(self, step: Step) -> str:
        arguments = self.graph.keys.arguments(step)
        name = step.stop.end.operator if isinstance(step.stop, Acting) else step.stop.callee.point.routine.function.name
        return f"({name} {arguments})" if arguments else f"({name})"
