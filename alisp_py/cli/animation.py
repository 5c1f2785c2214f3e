"""`run --render`: an episode as an animation in the terminal."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.live import Live
from rich.text import Text

from alisp_py.api.animation import Camera, Caption
from alisp_py.learning.agent import Moment

CAPTION_WIDTH = 48
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@contextmanager
def animation(camera: Camera) -> Iterator[Callable[[Moment], None]]:
    """A watcher that redraws in place. Where the output is no terminal, frames follow each other without delay."""
    console = Console()
    if not console.is_interactive:
        yield lambda moment: print(_ESCAPES.sub("", _frame(camera, moment)), end="\n\n")
        return
    with Live(console=console, auto_refresh=False) as live:

        def draw(moment: Moment) -> None:
            live.update(Text.from_ansi(_frame(camera, moment), no_wrap=True, overflow="ellipsis"), refresh=True)
            time.sleep(1 / camera.fps)

        yield draw


def _frame(camera: Camera, moment: Moment) -> str:
    """The environment's text with the caption beside it."""
    scene, caption = camera.text().expandtabs().splitlines(), Caption.of(moment, CAPTION_WIDTH)
    widths = [cell_len(_ESCAPES.sub("", line)) for line in scene]
    column = max(widths, default=0) + 3
    padded = (line + " " * (column - width) for line, width in zip(scene, widths, strict=True))
    rows = zip_longest(padded, [*caption.heading, *caption.stack], fillvalue=" " * column)
    return "\n".join((left + right).rstrip() for left, right in rows)
