"""Episodes as the terminal shows them: a trace of the decisions, or an animation."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from alisp_py.api.film import Camera, caption

if TYPE_CHECKING:
    from rich.table import Table

    from alisp_py.learning.following import Moment


class Trace:
    """Prints each decision as it is taken, indented under the calls that it is within. For JSON it keeps them."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Any]] = []
        self._prints = sys.stdout is not sys.stderr  # under --json, they are one
        self._width = len("state")

    def watch(self, moment: Moment) -> None:
        if self._prints:
            print("\n".join(self._lines(moment)))
        elif moment.stack:
            self.steps.append(moment._asdict() | {"stack": [decision._asdict() for decision in moment.stack]})

    def _lines(self, moment: Moment) -> Iterator[str]:
        if not moment.stack:
            yield f"{moment.step:>4}  the end, with the return {moment.total:g}\n"
            return
        if moment.step == 0:
            self._width = max(self._width, len(moment.state) + 3)
            yield f"episode {moment.episode + 1}"
            yield f"step  {'state':<{self._width}}  reward completion external  decision"
        self._width = max(self._width, len(moment.state))
        where = f"{moment.step:>4}  {moment.state:<{self._width}}"
        for depth, each in enumerate(moment.stack):
            if each.new:
                values = f"{each.reward:z8.2f} {each.completion:z10.2f} {each.external:z8.2f}"
                yield f"{where}{values}  {'│ ' * depth}{f'{each.choice}: ' if each.choice else ''}{each.form}"
                where = " " * len(where)


@contextmanager
def animation(camera: Camera) -> Iterator[Callable[[Moment], None]]:
    """A watcher that redraws in place. Where the output is no terminal, frames follow each other without delay."""
    from rich.console import Console
    from rich.live import Live

    console = Console()
    if not console.is_interactive:
        yield lambda moment: console.print(_frame(camera, moment), "")
        return
    with Live(console=console, auto_refresh=False) as live:

        def draw(moment: Moment) -> None:
            live.update(_frame(camera, moment), refresh=True)
            time.sleep(1 / camera.fps)

        yield draw


def _frame(camera: Camera, moment: Moment) -> Table:
    from rich.table import Table
    from rich.text import Text

    frame = Table.grid(padding=(0, 3))
    frame.add_column(no_wrap=True)
    frame.add_row(
        Text.from_ansi(camera.text()), Text("\n".join("  " * depth + text for depth, text in caption(moment)))
    )
    return frame
