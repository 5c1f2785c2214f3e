"""A loaded program, and all that can be done with it. What needs numba or SciPy is imported when it is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alisp_py.api.hierarchy import Hierarchy
from alisp_py.api.policies import Entry, GivenPolicy, GivenTransfers, PathLike, as_policy, as_transfers, policy_from
from alisp_py.api.preamble import overridden, preamble
from alisp_py.diagnostics import ALispError, Diagnostic, Source
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Overrides, Task, exclusive
from alisp_py.language import lint
from alisp_py.learning.settings import LEARNERS, Settings
from alisp_py.syntax.data import Value
from alisp_py.syntax.formatter import format_source
from alisp_py.syntax.paths import find_program
from alisp_py.syntax.reader import read_source

if TYPE_CHECKING:
    from alisp_py.api.animation import Film
    from alisp_py.api.choice_env import ChoiceEnv
    from alisp_py.api.choice_spaces import ChoiceSpaces
    from alisp_py.completion.complete import Completion
    from alisp_py.environments.boundary import Environment
    from alisp_py.exact.derive.derive import Derivation
    from alisp_py.exact.explain.explain import Explanation
    from alisp_py.exact.safety.check import Safety
    from alisp_py.exact.solver.solve import Solution
    from alisp_py.export.export import Export
    from alisp_py.learning.agent import Agent, Episodes, Moment
    from alisp_py.learning.evaluation import Evaluation
    from alisp_py.learning.learner import Learner
    from alisp_py.learning.training import Progress, Training
    from alisp_py.learning.tuning.tuner import Tuner
    from alisp_py.reports.choice_map import ChoiceMap
    from alisp_py.reports.choice_trace import ChoiceTrace


def load(path: PathLike, **options: Any) -> Program:
    """Loads a file, or a bundled program such as "taxi". The options are those of `Program`."""
    return Program(read_source(find_program(Path(path), Path())), **options)


def loads(text: str, *, folder: PathLike = ".", **options: Any) -> Program:
    """Loads a program's text. Its paths are relative to `folder`. The options are those of `Program`."""
    return Program(Source("<string>", text, Path(folder) / "<string>"), **options)


class Program:
    """A partial program joined to its environment.

    env: an id, "file.py:factory", a factory or an instance, in place of the `environment` form.
    env_args: arguments for the environment, over those of the form.
    gamma: the discount, in place of the `discount` form.
    functions: pure Python functions that the program may call, by name.
    episode_limit: the steps after which an episode is cut short; by default the environment's own limit, or 10,000.
    constants: values for `tune` forms, by label. Training leaves these as they are.

    Wherever a policy is asked for, the path of its file will do.
    """

    def __init__(self, source: Source, **options: Any) -> None:
        self.task = Task(source, Overrides(**options))
        self._spaces: dict[tuple[object, ...], ChoiceSpaces] = {}  # so that its environments agree

    def __repr__(self) -> str:
        return f"<program {self.task.source.name} on {self.environment.name}>"

    @property
    def environment(self) -> Environment:
        return self.task.environment

    @property
    def discount(self) -> float:
        return self.task.discount

    @property
    def episode_limit(self) -> int:
        return self.task.episode_limit

    @property
    def action_names(self) -> dict[int, str]:
        """The names that `defactions` gives, by the environment's integers."""
        return dict(zip(self.task.environment.actions, map(str, self.task.actions.names), strict=False))

    @property
    def state_names(self) -> list[str]:
        return list(self.task.states.variables)

    @property
    def state_forms(self) -> list[str]:
        """The Lisp that reads each variable of the state."""
        return self.task.states.forms

    @exclusive
    def state_of(self, observation: Any) -> tuple[Value, ...]:
        """The state's values for an observation from `environment`."""
        return self.task.states.values_of(observation)

    @exclusive
    def warnings(self) -> list[Diagnostic]:
        """What is legal but probably not meant."""
        return lint.warnings(self.task.linked, self.task.source, self.environment.width)

    @property
    def defined_names(self) -> set[str]:
        """The names of the program's own functions, macros, features, globals and constants."""
        return {name.name for name in (*self.task.definitions.operators, *self.task.definitions.variables)}

    def extended_text(self, definitions: str, path: PathLike | None = None) -> str:
        """A formatted program that has all of this one and these definitions too, fit to be kept at `path`."""
        text = f"{preamble(self.task, None if path is None else Path(path))}\n\n{definitions}"
        return format_source(Source("<string>", text))

    def extended(self, definitions: str) -> Program:
        """This program with further definitions, which replace any of the same name."""
        return loads(self.extended_text(definitions), **vars(self.task.overrides))

    @exclusive
    def learner(
        self,
        name: str | None = None,
        *,
        seed: int | None = None,
        resume: GivenPolicy | None = None,
        transfer: GivenTransfers = (),
        freeze: bool = False,
        jobs: int = 1,
        scheduler: str | None = None,
        **settings: Any,
    ) -> Learner | Tuner:
        """Tables to train with `learn`, as often as wanted.

        seed: by default 0, or that of the policy to `resume`, which then goes on as if it had never stopped.
        transfer: policies to take every table from that still fits, or pairs of a policy and one subroutine to take.
        freeze: what is transferred never changes.
        jobs, scheduler: where the values for `tune` are tried, as in `compare`. The result does not depend on it.
        settings: learning_rate, decay, epsilon, temperature and simulate.
        """
        from alisp_py.learning.learner import Learner

        if name and settings.get("learner", name) != name:
            raise ALispError(f"two learners are named, `{name}` and `{settings['learner']}`: give only one")
        resumed = None if resume is None else as_policy(resume)
        sources = as_transfers(transfer)
        chosen = Settings.of(resumed, **{"learner": name} | settings)
        if self.task.tunable and not LEARNERS[chosen.learner].flat:
            from alisp_py.api.remote_trials import executor
            from alisp_py.learning.tuning.tuner import Tuner

            execute = executor(self, jobs, scheduler)
            return Tuner(self.task, chosen, execute, seed=seed, resume=resumed, transfer=sources, freeze=freeze)
        if jobs != 1 or scheduler:
            raise ALispError("only the search for `tune` constants can use several jobs, and this training has none")
        return Learner(self.task, chosen, seed=seed, resume=resumed, transfer=sources, freeze=freeze)

    @exclusive
    def train(
        self,
        steps: int,
        *,
        learner: str | None = None,
        output: PathLike | None = None,
        log: PathLike | None = None,
        callback: Callable[[Progress], object] | None = None,
        evaluate_every: int | None = None,
        **options: Any,
    ) -> Training:
        """Trains a new learner, with the options of `learner`. An interrupt returns what was learnt until then.

        output: gets the policy at the end, about once a minute until then, and after an interrupt or a fault.
        log: a folder for CSV and TensorBoard files.
        """
        from alisp_py.api.training_run import TrainingRun

        given = output, log, options.get("resume")
        files = (Path(each) if isinstance(each, str | os.PathLike) else None for each in given)
        return TrainingRun(self.learner(learner, **options), *files).train(steps, callback, evaluate_every)

    @exclusive
    def agent(self, policy: GivenPolicy | None = None, *, seed: int = 0, hierarchical_greedy: bool = False) -> Agent:
        """The program for a `reset` and `step` loop of one's own. Without a policy it chooses at random."""
        from alisp_py.learning.agent import Agent

        followed = None if policy is None else as_policy(policy)
        own = self.task.copy()  # so that it can act while another thread trains
        return Agent(own, followed, seed=seed, hierarchical_greedy=hierarchical_greedy)

    @exclusive
    def run(
        self,
        policy: GivenPolicy | None = None,
        *,
        episodes: int = 1,
        watch: Callable[[Moment], object] | None = None,
        **options: Any,
    ) -> Episodes:
        """Plays episodes in the real environment, with the options of `agent`."""
        return self.agent(policy, **options).play(episodes, watch=watch)

    @exclusive
    def animate(self, policy: GivenPolicy | None = None, *, episodes: int = 1, **options: Any) -> Film:
        """Films episodes, with the options of `agent`. A notebook shows the film, and its `save` writes a GIF."""
        from alisp_py.api.animation import Camera, Film

        film = Film(Camera(self.environment, "rgb_array"))
        self.agent(policy, **options).play(episodes, watch=film.watch, environment=film.camera.environment)
        return film

    @exclusive
    def evaluate(self, policy: GivenPolicy, *, episodes: int = 1000, **options: Any) -> Evaluation:
        """The policy's value: exact if there is a model, else the mean of so many episodes."""
        return self.agent(policy, **options).evaluate(episodes)

    @exclusive
    def fits(self, policy: GivenPolicy) -> bool:
        """Whether the policy was made for this program, or for one that means the same."""
        given = as_policy(policy)
        task = self.task.with_constants(given.constants)
        if not (given.scheme.flat or task.linked.root):
            return False
        return not given.fingerprint.differences(Fingerprint.of(task, given.scheme))

    @exclusive
    def solve(
        self, *, method: str = "value-iteration", optimality: str = "hierarchical", abstracted: bool = False
    ) -> Solution:
        """The best policy and its value, from the model. With `abstracted`, the tables are as the annotations say."""
        from alisp_py.exact.solver.solve import solve

        return solve(self.task, method=method, optimality=optimality, abstracted=abstracted)

    @exclusive
    def explain(
        self, label: str, *, where: Mapping[str, Any] | None = None, policy: GivenPolicy | None = None
    ) -> Explanation:
        """The three parts of each option of a choice, exactly or as a policy has them.

        where: values of features, live locals and globals. A string is read as Lisp.
        """
        from alisp_py.exact.explain.explain import explain
        from alisp_py.reports.policy_values import PolicyValues

        if policy is None:
            return explain(self.task, label, where or {})
        return PolicyValues(self.task, as_policy(policy), label, where or {}).explanation()

    @exclusive
    def choice_map(
        self,
        label: str,
        *,
        over: Sequence[str] = (),
        where: Mapping[str, Any] | None = None,
        policy: GivenPolicy | None = None,
    ) -> ChoiceMap:
        """A choice's best option and its value over two variables, with the options of `explain`. `save` draws it."""
        from alisp_py.reports.choice_map import choice_map

        return choice_map(self.task, label, over, where or {}, None if policy is None else as_policy(policy))

    @exclusive
    def choice_trace(self, policy: GivenPolicy, *, hierarchical_greedy: bool = False) -> ChoiceTrace:
        """A function for the `watch` of `run`, which tells the choices made at each step and their options' values."""
        from alisp_py.reports.choice_trace import ChoiceTrace

        return ChoiceTrace(self.task, as_policy(policy), hierarchical_greedy=hierarchical_greedy)

    @exclusive
    def check(self, **options: int) -> Safety:
        """Whether the annotations are safe. With no model it takes `samples` steps, from `seed`, to refute them."""
        from alisp_py.api.tuned_safety import check_for_all_constants
        from alisp_py.exact.safety.check import check

        return (check_for_all_constants if self.task.tunable else check)(self.task, **options)

    @exclusive
    def abstract(self, **options: int) -> Derivation:
        """This program with the smallest safe annotations that can be found.

        With no model they are unproven: estimates from `samples` steps, taken from `seed`.
        """
        from alisp_py.exact.derive.derive import derive

        return derive(self.task, overridden(self.task), **options)

    @exclusive
    def complete(
        self,
        policy: GivenPolicy,
        *,
        max_rules: int | None = None,
        steps: int | None = None,
        seed: int = 0,
        callback: Callable[[int, int], object] | None = None,
    ) -> Completion:
        """This program with a few rules in place of each choice, and each `tune` set. It needs no policy.

        steps: about how many the search may take. An interrupt returns the best program so far.
        callback: is given the number of programs tried so far, and the latest one's number of rules.
        """
        from alisp_py.completion.complete import complete

        given, forms = as_policy(policy), overridden(self.task)
        return complete(self.task, given, forms, max_rules=max_rules, steps=steps, seed=seed, callback=callback)

    @exclusive
    def export(self, policy: GivenPolicy | None = None) -> Export:
        """A Python file whose `Agent()` acts as `agent` does. A program with nothing left open needs no policy."""
        from alisp_py.export.export import export

        return export(self.task, None if policy is None else as_policy(policy))

    @exclusive
    def as_env(
        self,
        *,
        tabular: bool = False,
        raw: bool | None = None,
        room: int | None = None,
        width: int | None = None,
        render_mode: str | None = None,
    ) -> ChoiceEnv:
        """The program as a Gymnasium environment whose steps are its choices, for any outside learner.

        An observation numbers the machine state and each variable of the state; with `tabular`, it is one number.
        With `raw` it is the environment's own beside the program's state: the default for floats, images and
        large teams.
        Where no model lists them, `room` is for values that sampling missed, and `width` for a longer `choose`.
        """
        from alisp_py.api.choice_env import ChoiceEnv
        from alisp_py.api.choice_spaces import choice_spaces, is_open_ended

        source, options = self.task.source, vars(self.task.overrides)
        if raw is None:
            raw = not tabular and is_open_ended(self.task)

        def remake() -> ChoiceEnv:
            program = Program(source, **options)
            return program.as_env(tabular=tabular, raw=raw, room=room, width=width, render_mode=render_mode)

        if (key := (tabular, raw, room)) not in self._spaces:
            self._spaces[key] = choice_spaces(self.task, tabular=tabular, raw=raw, room=room)
        return ChoiceEnv(self._spaces[key], remake, width, render_mode)

    @exclusive
    def hierarchy(self) -> Hierarchy:
        """Which subroutine calls which. It prints as a tree."""
        return Hierarchy.of(self.task)

    @exclusive
    def policy_from(
        self, entries: Mapping[Entry, float], *, origin: str = "hand", steps: int = 0, decomposed: bool = True
    ) -> Policy:
        """A policy whose values were worked out elsewhere. Those that are missing count as zero.

        If they are not `decomposed`, each action's whole value is its "external" part.
        """
        return policy_from(self.task, entries, origin, steps, decomposed=decomposed)
