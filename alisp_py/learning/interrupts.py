"""Ctrl-C and its like, held back until the tables and the graph are in order, but never for long."""

from __future__ import annotations

import signal
import threading
import time
import traceback
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from alisp_py.environments.boundary import Environment
from alisp_py.learning.model_selection import Selection

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
GRACE_SECONDS = 0.5  # to reach the next check, from where a run can be resumed as if it had never stopped
RETRY_SECONDS = 0.02
# An exception is as harmless in these as a fault of the environment, and they are where the time goes.
INTERRUPTIBLE = {
    each.__code__ for each in (Environment.step, Environment.reset, Selection.evaluate, Selection.conclude)
}


@contextmanager
def deferred_interrupt(*, time_limit: float | None = None) -> Iterator[Callable[[], None]]:
    """Gives a function that raises the interrupt, if there was one. A second Ctrl-C does not wait.

    If that function is not called soon, or once `time_limit` seconds have passed, the next step or evaluation raises.
    """
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [each for each in SIGNALS if is_main and signal.getsignal(each) is signal.default_int_handler]
    deferral = _Deferral()
    for number in numbers:
        signal.signal(number, deferral.handle)
    try:
        if numbers and time_limit is not None:
            deferral.remind_after(time_limit, numbers[0])
        yield deferral.check
    finally:
        deferral.stop_reminding()
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if time_limit is None:
        deferral.check()


class _Deferral:
    def __init__(self) -> None:
        self._interrupted = self._reminded = False
        self._over = threading.Event()
        self._reminder: threading.Thread | None = None

    def check(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt

    def handle(self, number: int, frame: FrameType | None) -> None:
        if not self._reminded:
            self.check()
            self.remind_after(GRACE_SECONDS, number)
            return
        self._reminded = False
        if any(each.f_code in INTERRUPTIBLE for each, _ in traceback.walk_stack(frame)):
            self._over.set()
            raise KeyboardInterrupt

    def remind_after(self, seconds: float, number: int) -> None:
        """Only the main thread can raise in itself, so another sends it the signal again until it does."""
        self._interrupted, due = True, time.monotonic() + seconds

        def remind() -> None:
            while not self._over.wait(RETRY_SECONDS):
                if time.monotonic() >= due:
                    self._reminded = True
                    _signal_main_thread(number)

        self._reminder = threading.Thread(target=remind, daemon=True)
        self._reminder.start()

    def stop_reminding(self) -> None:
        self._over.set()
        if self._reminder:
            self._reminder.join()


def _signal_main_thread(number: int) -> None:
    """A real signal also wakes a step that is waiting. Windows has none for threads."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        interrupt_main(signal.Signals(number))
