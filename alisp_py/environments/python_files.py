"""The user's own Python: loading a file of it, and reporting what it raises."""

from __future__ import annotations

import pkgutil
import sys
import sysconfig
import traceback
import zlib
from pathlib import Path
from types import ModuleType

from alisp_py.diagnostics import ALispError

USER_FAULTS = (Exception, SystemExit)  # everything but Ctrl-C
LIBRARIES = (*(sysconfig.get_path(kind) for kind in ("stdlib", "purelib")), str(Path(__file__).parents[1]), "<frozen")
_folders: set[str] = set()  # those put on sys.path here


def python_fault(context: str, error: BaseException) -> ALispError:
    """`error` as a diagnostic that starts with `context` and names the last line of the user's code that ran."""
    if isinstance(error, ALispError):
        return error
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(LIBRARIES)]
    hints = [f"raised at {frame.filename}:{frame.lineno}, in {frame.name}: {frame.line}" for frame in frames[-1:]]
    return ALispError(f"{context}: {type(error).__name__}: {error}".removesuffix(": "), hints=hints)


def allow_imports_from(folder: Path) -> None:
    """Lets Python find the modules in `folder`: after the installed ones, but before those of earlier folders."""
    entry = str(folder.resolve())
    if entry in sys.path and entry not in _folders:
        return
    others = [each for each in sys.path if each in _folders and each != entry]
    own = {module.name for module in pkgutil.iter_modules([entry])}
    displaced = {module.name for module in pkgutil.iter_modules(others) if module.name in own and _is_loaded(module)}
    for name in [name for name in sys.modules if name.partition(".")[0] in displaced]:
        del sys.modules[name]
    sys.path[:] = [*(each for each in sys.path if each not in _folders), entry, *others]
    _folders.add(entry)


def _is_loaded(found: pkgutil.ModuleInfo) -> bool:
    """Whether this very file is the module that goes by its name."""
    spec = found.module_finder.find_spec(found.name, None)
    return spec is not None and spec.origin == getattr(sys.modules.get(found.name), "__file__", None)


def load_python(path: Path) -> ModuleType:
    """Runs a Python file afresh as a module. It may import the files beside it."""
    try:
        code = path.read_bytes()
    except OSError as error:
        raise ALispError(f"cannot read the Python file {path}: {error.strerror}") from error
    allow_imports_from(path.parent)
    # Files of the same name in different folders must not displace each other, nor an installed module.
    module = ModuleType(f"alisp_file_{zlib.crc32(bytes(path.resolve())):08x}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    try:
        exec(compile(code, str(path), "exec", dont_inherit=True), vars(module))
    except USER_FAULTS as error:
        raise python_fault(f"cannot load {path}", error) from error
    return module
