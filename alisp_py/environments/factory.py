"""From what the user names (an id, a file's factory, a function, an instance) to a Gymnasium environment."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

from alisp_py.diagnostics import ALispError, missing_extra, suggest
from alisp_py.environments.copies import pickled
from alisp_py.environments.pettingzoo import as_gymnasium
from alisp_py.environments.python_files import USER_FAULTS, allow_imports_from, load_python, python_fault
from alisp_py.environments.seeds import reproducibly
from alisp_py.environments.wrappers import Env, has_renderers, with_longer_limit, without_renderers

_EXTRAS = {"minigrid": "minigrid", "lbforaging": "teams", "pettingzoo": "teams"}  # by the packages that they install


@dataclass(frozen=True)
class Recipe:
    """How to make one environment, as often as it is needed."""

    name: str
    factory: Callable[..., Any]
    arguments: Mapping[str, Any]
    seed: int
    episode_limit: int | None = None  # lengthens any shorter `TimeLimit`

    def make(self, **extra: Any) -> Env:
        try:
            with reproducibly(self.seed):
                made = as_gymnasium(self.factory(**{**self.arguments, **extra}), self.name)
        except ALispError:
            raise
        except USER_FAULTS as error:
            raise self._refusal(error) from error
        if not isinstance(made, gymnasium.Env):
            raise ALispError(f"`{self.name}` gave a {type(made).__name__}, which is not a gymnasium.Env")
        return with_longer_limit(made, self.episode_limit) if self.episode_limit else made

    def remake(self, original: Env, render_mode: str | None) -> Env:
        """An environment that shares no state with `original`, and that shows and records nothing by itself."""
        # A factory that adds a recorder may need its own mode.
        takes_mode = _accepts(self.factory, "render_mode") and not has_renderers(original)
        made = self.make(render_mode=render_mode) if render_mode and takes_mode else self.make()
        if made.unwrapped is original.unwrapped:
            made = self._copy(made)
        made = without_renderers(made)
        if render_mode or made.unwrapped.render_mode == "human":
            made.unwrapped.render_mode = render_mode
        return made

    def _copy(self, instance: Env) -> Env:
        try:
            return pickle.loads(pickled(instance))
        except USER_FAULTS as error:
            raise ALispError(
                f"a second `{self.name}` is needed, and this instance cannot be copied: {error}",
                hints=["pass a factory, a function that makes a new environment each time, instead of an instance"],
            ) from error

    def _refusal(self, error: BaseException) -> ALispError:
        context = f"cannot make the environment `{self.name}`"
        if isinstance(error, gymnasium.error.Error):
            return ALispError(f"{context}: {error}")
        cause = error.__cause__ or error
        if isinstance(cause, ModuleNotFoundError) and cause.name in _EXTRAS:
            return missing_extra(_EXTRAS[cause.name], cause)
        if isinstance(error, TypeError) and (constructor := self._constructor()):
            known = _keywords(constructor)
            for key in self.arguments:
                if f"unexpected keyword argument '{key}'" in str(error) and not _accepts(constructor, key):
                    hints = [*suggest(key, known), f"its arguments are: {', '.join(known) or 'none'}"]
                    return ALispError(f"{context}: it has no argument `{key}`", hints=hints)
        given = ", ".join(f"{key}={value!r}" for key, value in self.arguments.items())
        return python_fault(f"{context} with {given}" if given else context, error)

    def _constructor(self) -> Callable[..., Any] | None:
        """What finally receives the arguments."""
        if self.name not in gymnasium.registry:
            return self.factory
        entry = gymnasium.registry[self.name].entry_point
        return gymnasium.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry


def recipe_for(what: str | Env | Callable[..., Env], arguments: Mapping[str, Any], folder: Path, seed: int) -> Recipe:
    what = as_gymnasium(what, type(what).__name__)
    if isinstance(what, gymnasium.Env):
        if arguments:
            raise ALispError(f"an environment that is already made takes no arguments, but got: {', '.join(arguments)}")
        return Recipe(name_of(what), lambda: what, {}, seed)
    if callable(what):
        return Recipe(getattr(what, "__name__", type(what).__name__), what, dict(arguments), seed)
    if not isinstance(what, str):
        raise ALispError(f'an environment is an id, "file.py:factory", a gymnasium.Env or a function, not {what!r}')
    file, _, factory = what.rpartition(":")
    if what.lower().endswith(".py"):
        raise ALispError(f"`{what}` names a file but no factory in it", hints=[f'write "{what}:NAME"'])
    if file.lower().endswith(".py"):
        with reproducibly(seed):
            return Recipe(what, _factory_in(folder / file, factory), dict(arguments), seed)
    if file:
        allow_imports_from(folder)  # Gymnasium's own "module:Id"
    # The boundary makes the checker's checks itself, on every step.
    return Recipe(what, partial(gymnasium.make, what, disable_env_checker=True), dict(arguments), seed)


def name_of(env: Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def _factory_in(path: Path, name: str) -> Callable[..., Any]:
    factories = {key: value for key, value in vars(load_python(path)).items() if callable(value)}
    if name not in factories:
        raise ALispError(f"{path} defines no function or class `{name}`", hints=suggest(name, factories))
    return factories[name]


def _keywords(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def _accepts(function: Callable[..., Any], keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except TypeError:
        return False
    return True
