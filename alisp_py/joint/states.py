"""The environment's states as the program sees them: numbered in the order met, or as snapshots that are not kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from itertools import count
from typing import Any

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import ALL_LEGAL, Illegal, Masked, unmasked
from alisp_py.environments.boundary import Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.dict_keys import component_names, is_callable
from alisp_py.joint.entry_text import text_of
from alisp_py.language.compilation.data_flow import DataFlow
from alisp_py.language.compilation.linker import Linked
from alisp_py.language.ir import Function, Whole
from alisp_py.language.runtime import Probe, with_location
from alisp_py.syntax.data import Value, show, symbol

MAX_STATES = 5_000_000
KEPT_FOR_VISITS = 100_000  # past so many states, a caller that needs no lasting number gets snapshots


class Snapshot(int):
    """A state whose number no other has. It carries its observation, so memory is freed when it is dropped."""

    observation: Observation
    illegal: Illegal
    computed: dict[Any, Value]  # the features, and any expressions, whose values are known


_snapshots = count(MAX_STATES)


class States:
    """Table keys hold the *state*: the features of `defstate`, or else the observation's components.

    Code may read more than that. So two observations share a number only if they agree on the state, on
    all that the code can read and on the legal actions, and a numbered observation stands for the real one.
    """

    turn_names: tuple[str, ...] = ()

    def __init__(self, linked: Linked, environment: Environment) -> None:
        self.environment = environment
        self.runtime = linked.compiler.runtime
        self.observations: list[Observation] = []
        self.illegal: list[Illegal] = []  # the actions that are ruled out in each
        self.numbers: dict[Observation, int] = {}  # a short cut, if observations are few enough to remember
        self._by_features: dict[tuple[Value | Illegal, ...], int] = {}
        self._cache: defaultdict[Probe, dict[int, Value]] = defaultdict(dict)
        self._linked = linked
        self._operators = linked.compiler.definitions.operators
        self.declared = linked.compiler.definitions.state
        self.variables = self._declared_variables(linked) if self.declared else self._components()
        reads = [(probe, span) for probe, span in linked.probes(linked.running()) if probe is not Whole.LENGTH]
        self._raw_reads = [span for probe, span in reads if not isinstance(probe, Function)]
        probes = [*self.variables.values(), *(probe for probe, _ in reads)]
        self._watched = list(dict.fromkeys(probe for probe in probes if isinstance(probe, Function)))

    @property
    def forms(self) -> list[str]:
        """The Lisp that reads each variable of the state. A Dict's key that is no Lisp name is read by position."""
        return [
            f"({name})" if not isinstance(probe, int) or self._reads_key(name) else f"(nth {probe} (obs))"
            for name, probe in self.variables.items()
        ]

    @cached_property
    def many(self) -> bool:
        """Whether the environment may show more observations than could be numbered."""
        return self.environment.layout.size > MAX_STATES and not self.environment.model

    @cached_property
    def transient(self) -> bool:
        """Whether what the tables or the code read of each observation may be new, so that none is worth numbering.

        Without a `defstate`, integers are numbered all the same, as tables have a row for each.
        """
        if not self.declared:
            return self.environment.continuous and self.many
        return self.many and bool(self._raw_reads or self.varying_features.intersection(self._watched))

    @cached_property
    def data_flow(self) -> DataFlow:
        return DataFlow(self._linked)

    @cached_property
    def varying_features(self) -> set[Function]:
        """Those that may have as many values as the observation has."""
        return {each for each in self.data_flow.observed() if isinstance(each, Function)} if self.many else set()

    def varies(self, probe: Probe) -> bool:
        """Whether it may read something new at every step."""
        return probe in self.varying_features if isinstance(probe, Function) else self.many

    def require_discrete(self) -> None:
        """For what must list the states."""
        if not (self.environment.continuous and self.many):
            return
        hint = "(deffeature angle (bucket (nth 2 (obs)) -0.2 0.2 6)) and (defstate angle) declare a state of six values"
        if not self.declared:
            message = f"`{self.environment.name}` has continuous observations, so this needs a `defstate`"
            raise ALispError(message, hints=[hint])
        if self._raw_reads:
            message = "this reads the continuous observation, so the program's states cannot be listed"
            hint = "move the test into a `deffeature`, whose few values the code may read"
            raise ALispError(message, self._raw_reads[0], hints=[hint])

    def number(self, observation: Observation | Masked) -> int:
        if self.numbers and (number := self.numbers.get(observation)) is not None:
            return number
        if self._by_observation:
            return self.numbers.setdefault(observation, self._add(observation))
        runtime, (plain, illegal) = self.runtime, observation if type(observation) is Masked else (observation, None)
        runtime.observation, runtime.deadline = plain, 0.0
        try:
            key: tuple[Value | Illegal, ...] = (self._illegal(observation) if type(plain) is int else illegal,)
            for feature in self._watched:
                key += (feature.run(None),)
        except (ALispError, RecursionError) as error:
            raise with_location(error) from None
        number = self._by_features.get(key)
        if number is None:
            number = self._by_features[key] = self._add(observation)
        if not self.environment.continuous and len(self.numbers) < 4 * len(self.observations) + 10_000:
            self.numbers[observation] = number
        return number

    def snapshot(self, observation: Observation | Masked) -> Snapshot:
        state = Snapshot(next(_snapshots))
        state.observation, state.illegal = observation if type(observation) is Masked else (observation, ALL_LEGAL)
        if type(state.observation) is int:
            state.illegal = self._illegal(observation)
        state.computed = {}
        return state

    def visit(self, observation: Observation | Masked) -> int:
        """A state for a caller that can do without a lasting number."""
        if self.transient or (self.many and len(self.observations) >= KEPT_FOR_VISITS):
            return self.snapshot(observation)
        return self.number(observation)

    def observation(self, state: int) -> Observation:
        return state.observation if type(state) is Snapshot else self.observations[state]

    def whole_observation(self, state: int) -> Observation:
        """The environment's, of which a thread may see only a part."""
        return self.observation(state)

    def turn(self, state: int) -> dict[str, Value]:
        """With threads, whose turn it is and what the others have given, by the names in `turn_names`."""
        return {}

    def turn_inputs(self, state: int) -> tuple[tuple[str, Value], ...]:
        """What a network is shown of the other threads, by label."""
        return ()

    def illegal_in(self, state: int) -> Illegal:
        return state.illegal if type(state) is Snapshot else self.illegal[state]

    def read(self, probe: Probe, state: int) -> Value:
        if not isinstance(probe, Function):
            self.runtime.observation = state.observation if type(state) is Snapshot else self.observations[state]
            return self.runtime.sense(probe)
        if type(state) is Snapshot:
            if probe not in state.computed:
                state.computed[probe] = self._sense(probe, state.observation, state)
            return state.computed[probe]
        known = self._cache[probe]
        if state not in known:
            known[state] = self._sense(probe, self.observations[state])
        return known[state]

    def values(self, state: int) -> tuple[Value, ...]:
        if type(state) is Snapshot:
            return tuple([self.read(probe, state) for probe in self.variables.values()])
        return self.values_of(self.observations[state])

    def values_of(self, observation: Observation | Masked) -> tuple[Value, ...]:
        return tuple([self._sense(probe, unmasked(observation)) for probe in self.variables.values()])

    def key(self, state: int) -> Hashable:
        """States that have equal keys have the same text."""
        return self.values(state)

    def text(self, state: int) -> str:
        return text_of(self.values(state))

    def describe(self, state: int) -> str:
        return " ".join(f"{name}={show(value)}" for name, value in zip(self.variables, self.values(state), strict=True))

    @cached_property
    def _by_observation(self) -> bool:
        self.require_discrete()
        return bool(not self.declared or self._raw_reads or self.environment.model)

    def _sense(self, probe: Probe, observation: Observation, snapshot: Snapshot | None = None) -> Value:
        """With a snapshot, a feature that others are built on is computed only once."""
        runtime = self.runtime
        reader, runtime.observation = runtime.read, observation
        runtime.read = runtime.sense if snapshot is None else partial(self.read, state=snapshot)
        if reader == runtime.sense:
            runtime.deadline = 0.0
        try:
            return runtime.sense(probe)
        except (ALispError, RecursionError) as error:
            raise with_location(error) from None
        finally:
            runtime.read = reader

    def _reads_key(self, name: str) -> bool:
        """Whether `(name)` reads a Dict's key, and not something that the program has defined under its name."""
        definition = self._operators.get(symbol(name)) if is_callable(name) else None
        return bool(definition and definition.kind == "deffeature" and definition.span.end == 0)

    def _illegal(self, observation: Observation | Masked) -> Illegal:
        plain, illegal = observation if type(observation) is Masked else (observation, ALL_LEGAL)
        missing = self.environment.illegal_in_model(plain)
        return illegal | missing if missing else illegal

    def _add(self, observation: Observation | Masked) -> int:
        if not self.environment.continuous:
            self.environment.check(observation)
        if len(self.observations) >= MAX_STATES:
            raise ALispError(
                f"`{self.environment.name}` has shown more than {MAX_STATES:,} states",
                hints=["a `defstate` of the features that matter makes them fewer"],
            )
        self.observations.append(unmasked(observation))
        self.illegal.append(self._illegal(observation))
        return len(self.observations) - 1

    def _declared_variables(self, linked: Linked) -> dict[str, Probe]:
        return {name.name: linked.features[name] for name in linked.compiler.definitions.state_features()}

    def _components(self) -> dict[str, Probe]:
        keys, width = self.environment.keys, self.environment.width
        if width is None:
            return {"obs": Whole.OBSERVATION}
        names = component_names(keys) if keys else [f"obs-{index}" for index in range(width)]
        return {name: index for index, name in enumerate(names)}
