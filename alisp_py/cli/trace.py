"""Episodes as the terminal shows them: a trace of the decisions, or an animation."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from alisp_py.api.animation import Camera, Caption
from alisp_py.cli.report import is_json

if TYPE_CHECKING:
    from alisp_py.learning.agent import Moment
    from alisp_py.reports.choice_trace import ChoiceMade, ChoiceTrace

CAPTION_WIDTH, CHOICE_WIDTH = 48, 110
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Trace:
    """Prints each decision as it is taken, indented under the calls that it is within, and then the step's choices.

    For JSON it keeps them.
    """

    def __init__(self, choices: ChoiceTrace | None) -> None:
        self._choices = choices
        self.steps: list[dict[str, Any]] = []
        self._width = len("state")

    def watch(self, moment: Moment) -> None:
        choices = self._choices(moment) if self._choices else []
        if not is_json():
            print("\n".join([*self._lines(moment), *map(_choice_lines, choices)]))
        elif moment.stack:
            step = {name: getattr(moment, name) for name in ("episode", "step", "state", "total")}
            stack = [decision._asdict() for decision in moment.stack]
            self.steps.append(step | {"stack": stack, "choices": [each.to_json() for each in choices]})

    def _lines(self, moment: Moment) -> Iterator[str]:
        if not moment.stack:
            yield f"{moment.step:>4}  the end, with the return {moment.total:g}\n"
            return
        states = [moment.state if each.thread is None else f"[{each.thread}] {each.state}" for each in moment.stack]
        widest, step, shown = max(map(len, states)), str(moment.step), None
        if moment.step == 0:
            self._width = max(self._width, widest + 3)
            yield f"episode {moment.episode + 1}" + (f", with {self._choices.source}" if self._choices else "")
            yield f"step  {'state':<{self._width}}  reward completion external  decision"
        self._width = max(self._width, widest)
        for each, state in zip(moment.stack, states, strict=True):
            if each.new:
                where = f"{step:>4}  {'' if state == shown else state:<{self._width}}"
                values = f"{each.reward:z8.2f} {each.completion:z10.2f} {each.external:z8.2f}"
                yield f"{where}{values}  {'│ ' * each.depth}{f'{each.choice}: ' if each.choice else ''}{each.form}"
                step, shown = "", state


def _choice_lines(choice: ChoiceMade) -> str:
    """A star marks the option that was taken."""
    lines = [f"      {choice.label}:"]
    for index, option in enumerate(choice.options):
        text = (
            f"  {'*' if index == choice.taken else ''}{option.form} {'-' if option.q is None else f'{option.q:z.2f}'}"
        )
        if index and len(lines[-1] + text) > CHOICE_WIDTH:
            lines.append(" " * (len(choice.label) + 7))
        lines[-1] += text
    return "\n".join(lines)


@contextmanager
def animation(camera: Camera) -> Iterator[Callable[[Moment], None]]:
    """A watcher that redraws in place. Where the output is no terminal, frames follow each other without delay."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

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
