"""From what the user names (an id, a file's factory, a function, an instance) to a Gymnasium environment."""

from __future__ import annotations

import inspect
import random
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.environments.python_files import USER_FAULTS, allow_imports_from, load_python, python_fault

Env = gymnasium.Env[Any, Any]
_GLOBAL_GENERATORS = threading.RLock()


@contextmanager
def reproducibly(seed: int) -> Iterator[None]:
    """Derives all chance from `seed` and silences warnings; afterwards the global generators are as they were.

    Constructors take no seed, yet some draw a map. NumPy's unseeded generators all take their entropy from `randbits`.
    """
    entropy = vars(np.random.bit_generator)
    with _GLOBAL_GENERATORS, warnings.catch_warnings(action="ignore"):
        python_state, numpy_state, randbits = random.getstate(), np.random.get_state(), entropy["randbits"]
        entropy["randbits"] = random.Random(seed).getrandbits
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            entropy["randbits"] = randbits
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@dataclass(frozen=True)
class Recipe:
    """How to make one environment, as often as it is needed."""

    name: str
    factory: Callable[..., Any]
    arguments: Mapping[str, Any]
    seed: int

    def make(self, **extra: Any) -> Env:
        try:
            with reproducibly(self.seed):
                made = self.factory(**{**self.arguments, **extra})
        except USER_FAULTS as error:
            raise self._refusal(error) from error
        if not isinstance(made, gymnasium.Env):
            raise ALispError(f"`{self.name}` gave a {type(made).__name__}, which is not a gymnasium.Env")
        return made

    def remake(self, original: Env, extra: Mapping[str, Any]) -> Env:
        """An environment that shares no state with `original`. What the factory cannot take is set as an attribute."""
        passed = {key: value for key, value in extra.items() if _accepts(self.factory, key)}
        made = self.make(**passed)
        if made.unwrapped is original.unwrapped:
            made = self._copy(made)
        for key in extra.keys() - passed.keys():
            setattr(made.unwrapped, key, extra[key])
        return made

    def _copy(self, instance: Env) -> Env:
        try:
            return cloudpickle.loads(cloudpickle.dumps(instance))  # unlike deepcopy, this copies closures too
        except USER_FAULTS as error:
            raise ALispError(
                f"a second `{self.name}` is needed, and this instance cannot be copied: {error}",
                hints=["pass a function that makes a new environment each time, instead of an instance"],
            ) from error

    def _refusal(self, error: BaseException) -> ALispError:
        context = f"cannot make the environment `{self.name}`"
        if isinstance(error, gymnasium.error.Error):
            return ALispError(f"{context}: {error}")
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
    if isinstance(what, gymnasium.Env):
        if arguments:
            raise ALispError(f"an environment that is already made takes no arguments, but got: {', '.join(arguments)}")
        spec = what.unwrapped.spec
        return Recipe(spec.id if spec else type(what.unwrapped).__name__, lambda: what, {}, seed)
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
