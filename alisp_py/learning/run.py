"""One run of the kernel over a graph: its cursor, its stack, and the answers to its requests."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import Action
from alisp_py.environments.boundary import Chance, Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.keys import TableName
from alisp_py.joint.menus import Menu, Step
from alisp_py.joint.policy import Table
from alisp_py.language.ir import Call
from alisp_py.language.machine import MAX_SUBROUTINE_DEPTH, backtrace, too_deep
from alisp_py.language.runtime import visible
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.graph import Graph
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.entry_points import entry_point
from alisp_py.learning.kernel.handles import table_of
from alisp_py.learning.kernel.layout import (
    DONE,
    NEED_AHEAD,
    NEED_OUTCOMES,
    NEED_ROOM,
    NEED_START,
    NEED_STEP,
    NO_WAY,
    STARTED,
    TERMINATED,
    TOO_DEEP,
    TRUNCATED,
    Core,
    Records,
)
from alisp_py.learning.kernel.loop import MAX_DISCOUNT


class Uncopyable:
    def __reduce__(self) -> NoReturn:
        """A copy would go on writing to the first one's arrays."""
        raise ALispError("a learner or an agent cannot be copied or pickled", hints=["its policy can be"])


class Run(Uncopyable):
    """`settings` are fields of the cursor. Without any, the run is greedy and learns nothing."""

    traced = False  # someone reads the kernel's stack after each step

    def __init__(self, graph: Graph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        self.graph = graph
        self.task = graph.task
        self.cursor, self.stack = np.zeros(1, layout.CURSOR), np.zeros(MAX_SUBROUTINE_DEPTH + 1, layout.LEVEL)
        self.trail = np.zeros(layout.MAX_TRAIL, layout.INDEX)
        stream, reset_seed = np.random.SeedSequence(seed).generate_state(2, np.uint64).tolist()
        self.reset_seed: int | None = reset_seed >> 1  # for the next reset alone
        self.origin: Chance = None  # of the episode under way
        self.set(random=stream, discount=min(self.task.discount, MAX_DISCOUNT), episode_limit=self.task.episode_limit)
        self.set(**{"stop_at": layout.NEVER, **settings})
        self._wanted = self.cursor["wanted_a"], self.cursor["wanted_b"]
        self.dynamics, self._version = dynamics, -1
        self.set(starts=dynamics.starts, actions=dynamics.width)
        self.kernel = entry_point("run", self.core, 0, 0.0, 0)

    @property
    def core(self) -> int:
        """The handle that the kernel's entry points take. Ask again whenever an array may have grown."""
        if self._version != (version := self.graph.version + self.dynamics.version):
            model = {"moves": self.dynamics.moves, "outcomes": self.dynamics.outcomes}
            self._arrays = Core(**self.graph.arrays, **model, cursor=self.cursor, stack=self.stack, trail=self.trail)
            self._table, self._version = table_of(self._arrays), version
            self._handle: int = self._table.ctypes.data
        return self._handle

    def load(self, tables: dict[TableName, Table]) -> None:
        """Fills the graph's tables."""
        if tables:
            names, entries = self.graph.packed(tables)
            numbers = self.find_entries(names)
            self.graph.entries[numbers] = entries

    def find_entries(self, names: Records) -> Records:
        """The numbers of the entries with these names, which are made if they are new."""
        self.graph.make_room(len(names), counts=False)
        self.call("find_entries", names, numbers := np.zeros(len(names), layout.INDEX))
        return numbers

    def call(self, name: str, *arguments: Any) -> int:
        """Calls one of the kernel's entry points."""
        return entry_point(name, self.core, *arguments)(self.core, *arguments)

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.cursor[name] = value

    def get(self, name: str) -> Any:
        return self.cursor[name].item()

    @property
    def state(self) -> int:
        """As `task.states` knows it."""
        return self.get("state")

    def reset(self, environment: Environment, *, may_pause: bool = True) -> Observation:
        """Starts an episode. The first reset seeds it. A bookmark needs the origin of one in which the run pauses."""
        if may_pause:
            self.origin = self.next_origin
        seed, self.reset_seed = self.reset_seed, None
        return environment.reset(seed)

    @property
    def next_origin(self) -> Chance:
        return self.task.environment.chance if self.reset_seed is None else self.reset_seed

    def advance(self, environment: Environment, stop_at: int) -> None:
        """Runs episodes until the cursor has counted `stop_at` steps."""
        self.cursor["stop_at"] = stop_at
        kernel, core, step, actions = self.kernel, self.core, environment.step, self.task.actions.met
        known, number = self.task.states.numbers.get, self.task.states.number
        steps, last_whole_start = self.cursor["steps"], stop_at - self.task.episode_limit
        numbers_endings = self.graph.has_pseudo_rewards  # nothing else reads the last observation
        request = kernel(core, 0, 0.0, 0)
        while True:
            while request >= NEED_STEP:
                observation, reward, terminated, truncated = step(actions[request - NEED_STEP])
                if terminated and not numbers_endings:
                    request = kernel(core, 0, reward, TERMINATED)
                    continue
                state = known(observation)
                ending = TERMINATED if terminated else TRUNCATED if truncated else 0
                request = kernel(core, number(observation) if state is None else state, reward, ending)
            if request == DONE:
                return
            if request == NEED_START:
                state = known(observation := self.reset(environment, may_pause=steps.item() >= last_whole_start))
                request = kernel(core, number(observation) if state is None else state, 0.0, 0)
            else:
                self.serve(request)
                core = self.core
                request = kernel(core, 0, 0.0, 0)

    def act(self, observation: Observation, reward: float | None = None) -> Action:
        """The next action. An episode's first observation has no reward."""
        if reward is None:
            self.cursor["phase"] = STARTED
        return self.task.actions.met[self.answer(self.task.states.number(observation), reward or 0.0) - NEED_STEP]

    def answer(self, state: int, reward: float = 0.0, ending: int = 0) -> int:
        """Gives the kernel a start or a step's result, and returns its next request that needs the environment."""
        request = self.kernel(self.core, state, reward, ending)
        while DONE < request < NEED_START:
            self.serve(request)
            request = self.kernel(self.core, 0, 0.0, 0)
        return request

    def until_done(self, name: str, *arguments: Any) -> int:
        """Calls another entry point until it has all that it needs from the graph."""
        while DONE < (request := self.call(name, *arguments)) <= TOO_DEEP:
            self.serve(request)
        return request

    def serve(self, request: int) -> None:
        a, b = self._wanted[0].item(), self._wanted[1].item()
        if request == NEED_ROOM:
            return self.graph.make_room(a)
        if request == NEED_AHEAD:
            return self.graph.widen_ahead()
        if request == NEED_OUTCOMES:
            return self.dynamics.fetch(a, b)
        try:
            if request == NO_WAY and not np.isfinite(self.graph.used("entries")["value"]).all():
                raise ALispError("the values have overflowed", hints=["keep the rewards to one scale"])
            if request == NO_WAY:
                raise self.graph.source.no_way_to_act(self._dead_end(), self.state)
            if request == TOO_DEEP:
                site = self.step_at(self.get("depth")).site
                assert isinstance(site, Call)
                raise too_deep(site)
            return self.graph.add_link(request, a, b)
        except ALispError as error:
            raise self._with_callers(error) from None

    def menu_at(self, depth: int) -> tuple[Menu, int]:
        """The menu at one level of the stack, and the index of the option under way."""
        level = self.stack[depth]
        return self.graph.menu_list[level["menu"]], level["option"] - self.graph.menus[level["menu"]]["first"]

    def step_at(self, depth: int) -> Step:
        menu, index = self.menu_at(depth)
        step = menu.options[index]
        assert isinstance(step, Step)
        return step

    def _dead_end(self) -> Menu:
        """The first empty menu that the last look ahead met."""
        return next(menu for number in self.graph.ahead["menu"] if not (menu := self.graph.menu_list[number]).options)

    def _with_callers(self, error: ALispError) -> ALispError:
        """Adds the calls that only the kernel's stack knows of."""
        graph, depth = self.graph, self.get("depth")
        frame, _ = graph.frames.items[self.get("frame")]
        if frame.caller and any(diagnostic.backtrace for diagnostic in error.diagnostics):
            return error
        callers = [graph.pending.items[number] for number in self.stack["pending"][:depth][::-1]]
        return error.at(next(filter(None, (visible(each.site.span) for each in callers)), None), backtrace(callers))
