"""What belongs to the process rather than to a command: its streams, its signals and its collector."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from alisp_py.process_settings import GC_THRESHOLDS


def main() -> NoReturn:
    gc.set_threshold(*GC_THRESHOLDS)  # or the collector takes much of start-up
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    _abandon_unwritable_output()
    gc.freeze()  # spares the last collection, of every imported module
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    from alisp_py.cli.app import run, wants_json

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        if wants_json(arguments):  # what an environment's C code or child process prints goes to stderr too
            sys.stdout = os.fdopen(os.dup(1), "w")
            os.dup2(2, 1)
    return run(arguments)


def _abandon_unwritable_output() -> None:
    """Otherwise Python tries once more as it ends, and complains."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
