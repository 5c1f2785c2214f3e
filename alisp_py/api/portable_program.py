"""A program packed with its files, so that any process loads it just as it was, wherever that process stands."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import resolve_name
from itertools import accumulate, filterfalse
from pathlib import Path
from typing import Generic, TypeVar

import cloudpickle
import gymnasium

from alisp_py.diagnostics import ALispError, Source
from alisp_py.environments.copies import pickled
from alisp_py.environments.python_files import LIBRARIES, USER_FAULTS
from alisp_py.environments.seeds import reproducibly
from alisp_py.joint.task import HasTask, Task
from alisp_py.syntax.paths import bundled_folder

P = TypeVar("P", bound=HasTask)


@dataclass(frozen=True)
class PortableProgram(Generic[P]):
    load: Callable[..., P]  # the program's class, which itself needs this module
    source: Source
    bundled_as: Path | None  # each machine has the bundled programs in a place of its own
    folder: Path  # the sender's working directory
    files: dict[Path, bytes]  # the user's own Lisp and Python
    modules: dict[str, Path]  # those of the files that Python imports by name
    overrides: bytes  # pickled, so that each run gets its own copy of an environment instance
    registration: bytes | None  # of an environment id that only the sender may know

    @classmethod
    def of(cls, program: P) -> PortableProgram[P]:
        task = program.task
        python = [*task.definitions.imports, *_environment_files(task)]
        modules = {name: path for file in python for name, path in _imported_beside(file).items()}
        bundled, own = _absolute(bundled_folder()), _absolute(task.source.path or "")
        paths = [_absolute(path) for path in (*task.definitions.includes, *python, *modules.values())]
        files = {path: path.read_bytes() for path in paths if not path.is_relative_to(bundled)}
        # An environment that one of the program's own files registers is registered again when that file is loaded.
        spec = None if python else gymnasium.registry.get(task.environment.name)
        try:
            overrides = {name: value for name, value in vars(task.overrides).items() if value not in (None, {})}
            given = pickled(overrides), pickled(spec) if spec else None
        except USER_FAULTS as error:
            raise ALispError(
                f"each run needs its own copy of what {task.source.name} was given, which cannot be copied: {error}",
                hints=["pass a factory, a function that makes a new environment each time, instead of an instance"],
            ) from error
        bundled_as = own.relative_to(bundled) if own.is_relative_to(bundled) else None
        return cls(type(program), task.source, bundled_as, Path.cwd(), files, modules, *given)

    @contextmanager
    def opened(self, seed: int) -> Iterator[P]:
        """The program, loaded afresh, with all chance drawn from the seed.

        Its files are used where they lie, beside any data that they read, unless they are gone or have changed.
        """
        with reproducibly(seed), ExitStack() as stack:
            source, folder = self.source, self.folder
            if not self._is_in_place():
                root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                source, folder = self._unpack(root)
            if self.bundled_as:
                source = replace(source, path=bundled_folder() / self.bundled_as)
            stack.enter_context(contextlib.chdir(folder))
            stack.enter_context(_imported_afresh(self.modules))
            if self.registration:
                spec = cloudpickle.loads(self.registration)
                gymnasium.registry[spec.id] = spec
            program = self.load(source, **cloudpickle.loads(self.overrides))
            stack.callback(program.task.environment.close)
            yield program

    def _is_in_place(self) -> bool:
        with suppress(OSError):
            return self.folder.is_dir() and all(path.read_bytes() == content for path, content in self.files.items())
        return False

    def _unpack(self, root: Path) -> tuple[Source, Path]:
        """Copies the files' whole paths under `root`, so that relative ones lead where they did."""

        def moved(path: Path) -> Path:
            return root / path.relative_to(path.anchor)

        moved(self.folder).mkdir(parents=True, exist_ok=True)
        for path, content in self.files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        path = moved(_absolute(self.folder / (self.source.path or self.source.name)))
        path.parent.mkdir(parents=True, exist_ok=True)
        return replace(self.source, path=path), moved(self.folder)


def _environment_files(task: Task) -> list[Path]:
    """The user's file that "file.py:factory" or "module:Id" names."""
    named, _, folder, _ = task.environment_request
    stem = named.rpartition(":")[0] if isinstance(named, str) else ""
    module = stem.replace(".", "/")
    candidates = (folder / name for name in (stem, f"{module}.py", f"{module}/__init__.py") if stem)
    return [path for path in candidates if path.is_file()]


def _imported_beside(file: Path) -> dict[str, Path]:
    """A Python file's own name as a module, and the modules that it imports from its folder, directly or not."""
    file = _absolute(file)
    own = file.parent if file.name == "__init__.py" else file.with_suffix("")  # the module's path, with no suffix
    found = {own.name: file}
    pending = list(found.items())
    for module, path in pending:
        for name in _imports(path, module if path.name == "__init__.py" else module.rpartition(".")[0]):
            stem = own.parent.joinpath(*name.split("."))
            for each in filter(Path.is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))):
                if name not in found:
                    found[name] = each
                    pending.append((name, each))
    return {name: path for name, path in found.items() if not str(path).startswith(LIBRARIES)}


def _imports(file: Path, package: str) -> Iterator[str]:
    """The names that may be modules which the file imports, with the packages around them."""
    with suppress(ImportError, SyntaxError, ValueError):  # of a module that running the program did not need
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = ""
                if isinstance(node, ast.ImportFrom):
                    prefix = "." * node.level + (f"{node.module}." if node.module else "")
                for alias in node.names:
                    yield from accumulate(resolve_name(prefix + alias.name, package).split("."), "{}.{}".format)


@contextmanager
def _imported_afresh(modules: dict[str, Path]) -> Iterator[None]:
    """Hides what this process imported for another program, or for an earlier version of this one."""

    def shadows_a_module(folder: str) -> bool:
        names = (f"{name}{ending}" for name in modules for ending in (".py", "/__init__.py"))
        return not folder.startswith(LIBRARIES) and any(Path(folder, name).is_file() for name in names)

    def is_own(name: str) -> bool:  # and not an installed module of the same name
        return name in sys.modules and not str(getattr(sys.modules[name], "__file__", "")).startswith(LIBRARIES)

    search_path, displaced = list(sys.path), {name: sys.modules.pop(name) for name in filter(is_own, modules)}
    sys.path[:] = filterfalse(shadows_a_module, search_path)  # loading adds the program's own folder again
    try:
        yield
    finally:
        for name in filter(is_own, modules):
            del sys.modules[name]
        sys.modules.update(displaced)
        sys.path[:] = search_path


def _absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(Path(path).absolute()))
