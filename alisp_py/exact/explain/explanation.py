"""What `explain` finds, as data, as JSON and as a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from alisp_py.exact.descriptions import called_from, listing
from alisp_py.syntax.data import Value, show

MAX_PRINTED = 12


class OptionValue(NamedTuple):
    """The numbers are None for an option that leads to no action, or whose value has no lower bound."""

    form: str
    q: float | None = None
    reward: float | None = None
    completion: float | None = None
    external: float | None = None
    best: bool = False


class StateValues(NamedTuple):
    values: dict[str, Value]  # features, globals and live locals
    callers: list[str]
    options: list[OptionValue]


@dataclass(frozen=True)
class Explanation:
    label: str
    source: str
    states: list[StateValues]
    complete: bool  # otherwise more states match

    def to_json(self) -> dict[str, Any]:
        states = [
            {
                "state": {name: show(value) for name, value in state.values.items()},
                "callers": state.callers,
                "options": [option._asdict() for option in state.options],
            }
            for state in self.states
        ]
        return {"label": self.label, "source": self.source, "states": states, "complete": self.complete}

    def __str__(self) -> str:
        lines = [f"the choice `{self.label}`, with {self.source}; * marks the best option"]
        for state in self.states[:MAX_PRINTED]:
            width = max(len(option.form) for option in state.options)
            lines += ["", listing(state.values) + called_from(state.callers)]
            lines.append(" " * (width + 2) + "".join(f"{name:>12}" for name in OptionValue._fields[1:5]))
            for option in state.options:
                numbers = "".join(f"{'-':>12}" if each is None else f" {each:>z11.4f}" for each in option[1:5])
                lines.append(f"{' *'[option.best]} {option.form:<{width}}{numbers}")
        if len(self.states) > MAX_PRINTED:
            more = f"{'' if self.complete else 'over '}{len(self.states) - MAX_PRINTED:,}"
            lines += ["", f"and {more} more states: --where picks among them"]
        return "\n".join(lines)
