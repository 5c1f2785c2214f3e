"""Finished results on disk, each named by a digest of all that it depends on, so that a stale one is never found."""

from __future__ import annotations

import hashlib
import inspect
import json
import random
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium

from alisp_py.api.portable_program import PortableProgram
from alisp_py.api.program import Program
from alisp_py.atomic_write import make_folder, write_whole
from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import random_action
from alisp_py.environments.boundary import Environment
from alisp_py.environments.python_files import LIBRARIES
from alisp_py.syntax.paths import bundled_folder

SAMPLE_STEPS = 200


class ResultCache:
    def __init__(self, folder: Path) -> None:
        self.folder = make_folder(folder)

    def get(self, name: str) -> Any:
        """None for a result that is missing or damaged."""
        with suppress(OSError, ValueError, TypeError, RecursionError):
            checksum, result = json.loads((self.folder / f"{name}.json").read_bytes())
            return result if checksum == digest(name, json.dumps(result)) else None
        return None

    def put(self, name: str, result: Any) -> None:
        write_whole(self.folder / f"{name}.json", json.dumps([digest(name, json.dumps(result)), result]))


def digest(*things: Any) -> str:
    # Pickled one by one: a pickle of several would depend on which equal strings are the same object.
    return hashlib.sha256(b"".join(map(cloudpickle.dumps, things))).hexdigest()[:32]


def digest_of_program(portable: PortableProgram) -> str:
    """Covers its files, what it was given, how its environment behaves, and this package's own code."""
    with portable.opened(0) as program:
        return digest(
            _digest_of_package(),
            portable.source.text,
            *portable.files.values(),
            portable.overrides,
            *(path.read_bytes() for path in _defining_files(program)),
            repr(_sample(program.environment)),
        )


def _defining_files(program: Program) -> list[Path]:
    """A pickle only names a function or a class that can be imported. These are the user's files that hold them."""
    overrides, gym = program.task.overrides, program.environment.gym
    things = [overrides.env, *(overrides.functions or {}).values(), type(gym), type(gym.unwrapped)]
    modules = [module for module in map(inspect.getmodule, things) if module and module.__name__ != "__main__"]
    paths = [getattr(module, "__file__", None) for module in modules]
    return [Path(path) for path in paths if path and not path.startswith(LIBRARIES) and Path(path).is_file()]


def _sample(environment: Environment) -> list[Any]:
    """A short random walk, which notices a change in data that the environment reads for itself."""
    generator, seen, over = random.Random(0), list[Any](), True
    with suppress(ALispError):  # the runs will report it
        for step in range(SAMPLE_STEPS):
            if over:
                seen.append(environment.reset(step))
            seen.append(outcome := environment.step(random_action(environment.action_shape, generator)))
            over = outcome[2] or outcome[3]
    return seen


@cache
def _digest_of_package() -> str:
    folders = Path(__file__).parents[1], bundled_folder()
    files = sorted(path for folder in folders for suffix in ("py", "alisp") for path in folder.rglob(f"*.{suffix}"))
    return digest(gymnasium.__version__, *(path.read_bytes() for path in files))
