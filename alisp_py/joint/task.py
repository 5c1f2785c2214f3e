"""Loading: from a program's text to a task, which is that program linked and joined to its environment."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError, Diagnostic, Source, Span, suggest, warning, whole_number
from alisp_py.environments.boundary import LONGEST_OWN_LIMIT, Environment, open_environment
from alisp_py.joint.actions import Actions
from alisp_py.joint.dict_keys import RESERVED, component_names
from alisp_py.joint.effectors import Effectors
from alisp_py.joint.states import States
from alisp_py.joint.team import Team
from alisp_py.joint.team_states import TeamStates
from alisp_py.language.compilation.definitions import Definition
from alisp_py.language.compilation.linker import Linked
from alisp_py.language.compilation.open_constants import OpenConstant, Plain, plain
from alisp_py.language.display import assignments
from alisp_py.language.interpreter import Interpreter
from alisp_py.language.ir import Action, Constant
from alisp_py.language.machine import Machine
from alisp_py.language.python_functions import lisp_name
from alisp_py.language.runtime import deep_stack, observed
from alisp_py.syntax.data import Builtin, Symbol, Value, is_keyword, lisp_list, symbol
from alisp_py.syntax.paths import folder_of

DEFAULT_EPISODE_LIMIT = 10_000

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What is given from outside in place of what a program says. `Program` tells the meaning of each."""

    env: Any = None
    env_args: Mapping[str, Any] | None = None
    gamma: float | None = None
    functions: Mapping[str, Callable[..., Any]] | None = None
    episode_limit: int | None = None
    constants: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None and not (isinstance(self.gamma, Real) and 0 <= float(self.gamma) <= 1):
            raise ALispError(f"gamma must be from 0 to 1, not {self.gamma!r}")
        if self.episode_limit is not None:
            whole_number("the episode limit", self.episode_limit, 1)


class EnvironmentRequest(NamedTuple):
    env: Any  # an id, "file.py:factory", a factory or an instance; None if nothing names one
    arguments: dict[str, Any]
    folder: Path  # where its file is looked up
    span: Span | None


class HasTask(Protocol):
    @property
    def task(self) -> Task: ...


S = TypeVar("S", bound=HasTask)


def exclusive(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """A task has one runtime and one environment, so Python threads take turns at the methods that use them."""
    with_room = deep_stack(method)

    @wraps(method)
    def in_turn(self: S, /, *arguments: P.args, **options: P.kwargs) -> R:
        with self.task.environment.lock:
            return with_room(self, *arguments, **options)

    return in_turn


class Task:
    @deep_stack
    def __init__(self, source: Source, overrides: Overrides) -> None:
        self.source, self.overrides = source, overrides
        top, interpreter = Span(source, 0, 0), Interpreter()
        self.definitions = interpreter.definitions
        interpreter.add_python_functions(overrides.functions or {}, top)
        interpreter.collect(source)

        self.environment = self._open_environment()
        self._define_keys(interpreter, top)
        self._link(interpreter, {})

    @deep_stack
    def copy(self, constants: Mapping[str, Plain] | None = None) -> Task:
        """The program compiled anew for the same environment, with other constants if they are given."""
        task = object.__new__(Task)
        task.source, task.overrides = self.source, self.overrides
        task.definitions, task.environment = self.definitions, self.environment
        task._link(Interpreter.of(self.definitions), self.constants if constants is None else constants)
        return task

    def with_constants(self, constants: Mapping[str, Plain]) -> Task:
        """This task as a policy with these constants needs it. Those that do not fit are for `require_fit` to tell."""
        if constants == self.constants or constants.keys() != self.constants.keys():
            return self
        return self.copy(constants)

    @property
    def constants(self) -> dict[str, Plain]:
        """The value of each `tune`, by its label."""
        return {label: plain(each.value) for label, each in self.linked.open_constants.items()}

    @property
    def sources(self) -> dict[Path, Source]:
        """The files that hold the program's definitions and its `environment` form, by their real paths."""
        definitions = self.definitions
        forms = (*definitions.operators.values(), *definitions.variables.values(), definitions.environment)
        sources = (each.span.source for each in forms if each)
        return {source.path.resolve(): source for source in sources if source.path}

    @property
    def environment_request(self) -> EnvironmentRequest:
        """An `env` that is given from outside replaces the `environment` form, with all its arguments."""
        env, arguments, form = self.overrides.env, dict(self.overrides.env_args or {}), self.definitions.environment
        if env is None and form:
            return EnvironmentRequest(form.name, form.arguments | arguments, folder_of(form.span), form.span)
        return EnvironmentRequest(env, arguments, Path(), None)

    @property
    def tunable(self) -> dict[str, OpenConstant]:
        """The open constants that have not been set from outside."""
        pinned = self.overrides.constants or {}
        return {label: each for label, each in self.linked.open_constants.items() if label not in pinned}

    def _link(self, interpreter: Interpreter, constants: Mapping[str, Plain]) -> None:
        self.compiler, overrides = interpreter.compiler, self.overrides
        self.compiler.environment_attribute = lambda name: getattr(self.environment.gym.unwrapped, name, None)
        interpreter.initialise()
        root = symbol("root")
        self.linked = Linked(
            self.compiler, self.compiler.function_named(root) if root in self.definitions.operators else None
        )
        self.linked.set_constants({**constants, **(overrides.constants or {})})

        discounts = overrides.gamma, self.definitions.discount, 1.0
        self.discount: float = next(each for each in discounts if each is not None)
        self.discount_declared = discounts[:2] != (None, None)
        self.actions = Actions(self.environment.action_shape, *self.definitions.actions or ())
        self.effectors = Effectors(self.actions)
        self.compiler.runtime.effector_count = len(self.effectors.all)
        self.threaded = self.linked.spawns or bool(self.environment.agents)
        self.action: Callable[[Value], Any] = self.effectors.checked if self.threaded else self.actions.plain
        self.action_text: Callable[[Any], str] = self.effectors.text if self.threaded else self.actions.text
        self._check_written_actions()
        self.states = (TeamStates if self.threaded else States)(self.linked, self.environment)

    def new_team(self, machine: Machine, observation: Any) -> Team:
        """The threads at the start of an episode."""
        return Team(machine, self.effectors, observation, personal=bool(self.environment.agents))

    @cached_property
    def time_limited(self) -> bool:
        """Whether `episode_limit` is part of the problem, as the user's or the environment's, and not just our cap."""
        return bool(self.overrides.episode_limit or self.environment.time_limit)

    @cached_property
    def episode_limit(self) -> int:
        cap = LONGEST_OWN_LIMIT if self.environment.may_truncate else DEFAULT_EPISODE_LIMIT
        return int(min(filter(None, [self.overrides.episode_limit, self.environment.time_limit]), default=cap))

    def cap_warnings(self, longest_episode: int | None) -> list[Diagnostic]:
        """Says so if an episode was cut by our cap, which the user has never asked for."""
        if self.time_limited or longest_episode != self.episode_limit:
            return []
        message = f"`{self.environment.name}` sets no time limit, so episodes were cut at {self.episode_limit:,} steps"
        return [warning(message, "--episode-limit N sets another limit")]

    def constant_warnings(self) -> list[Diagnostic]:
        """For a result that takes the open constants as they stand."""
        untuned = {label: self.constants[label] for label in self.tunable}
        message = f"this holds for the untrained constants alone: {assignments(untuned)}"
        hint = "`alisp train` finds good values, and --constant LABEL=VALUE sets one"
        return [warning(message, hint)] if untuned else []

    def require_root(self) -> Linked:
        if not self.linked.root:
            raise ALispError(
                f"{self.source.name} defines no `root`, the function that an episode runs",
                hints=suggest("root", map(str, self.definitions.operators))
                or ["write (defun root () ...), or let `alisp discover` find a program"],
            )
        return self.linked

    @cached_property
    def flat(self) -> Linked:
        """The program that knows nothing: any action at every step."""
        actions = lisp_list([Builtin("quote"), lisp_list(map(observed, self.environment.actions))])
        body = lisp_list([Builtin("action"), lisp_list([Builtin("choose"), symbol("action"), actions])])
        root = self.compiler.declare(Definition("defun", Symbol("flat"), Span(self.source, 0, 0), body=(body,)))
        return Linked(self.compiler, root, whole_program=False)

    def _open_environment(self) -> Environment:
        env, arguments, folder, span = self.environment_request
        if isinstance(env, Environment):
            return env
        if env is None:
            raise ALispError(
                f"{self.source.name} names no environment",
                hints=['add a form such as (environment "FrozenLake-v1"), or pass --env'],
            )
        try:
            return open_environment(env, arguments, folder, episode_limit=self.overrides.episode_limit)
        except ALispError as error:
            error.at(span)
            raise

    def _define_keys(self, interpreter: Interpreter, span: Span) -> None:
        """A Dict observation's keys are features, spelt with underscores or with hyphens."""
        keys = component_names(self.environment.keys or ())
        for spell in (symbol, lisp_name):
            for index, name in enumerate(map(spell, keys)):
                component = lisp_list([Builtin("nth"), index, lisp_list([symbol("obs")])])
                feature = Definition("deffeature", name, span, body=(component,))
                if name not in self.definitions.operators and name.name not in RESERVED and not is_keyword(name):
                    interpreter.define(feature)
                self.definitions.features.setdefault(name, feature)

    def _check_written_actions(self) -> None:
        """Refuses the constant actions that the environment lacks, before any episode comes to them."""
        faults: list[Diagnostic] = []
        for site in (site for function in self.linked.running() for site in function.sites):
            if type(site) is Action and isinstance(site.operands[0], Constant):
                try:
                    self.action(site.operands[0].value)
                except ALispError as error:
                    faults += error.at(site.span).diagnostics
        if faults:
            raise ALispError.of(faults)
