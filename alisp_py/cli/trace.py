"""`run --trace`: each decision of an episode, with its values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from alisp_py.cli.report import is_json

if TYPE_CHECKING:
    from alisp_py.learning.agent import Moment
    from alisp_py.reports.choice_trace import ChoiceMade, ChoiceTrace

CHOICE_WIDTH = 110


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
                label = f"{each.choice}: " if each.choice else ""
                yield f"{where}{values}  {'│ ' * each.depth}{label}{each.form}"
                step, shown = "", state


def _choice_lines(choice: ChoiceMade) -> str:
    """A star marks the option that was taken."""
    lines = [f"      {choice.label}:"]
    for index, option in enumerate(choice.options):
        star, q = "*" if index == choice.taken else "", "-" if option.q is None else f"{option.q:z.2f}"
        text = f"  {star}{option.form} {q}"
        if index and len(lines[-1] + text) > CHOICE_WIDTH:
            lines.append(" " * (len(choice.label) + 7))
        lines[-1] += text
    return "\n".join(lines)
