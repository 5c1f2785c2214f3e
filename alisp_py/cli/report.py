"""What a command has to say, and how that is written for a person or as JSON."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from alisp_py.diagnostics import Diagnostic

INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


class Result(Protocol):
    def to_json(self) -> dict[str, Any]: ...


@dataclass
class Report:
    """`text` is for a person and `data` for --json. An error among the diagnostics makes the status 1."""

    text: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    status: int = 0
    is_shown: bool = False  # a person has seen the diagnostics already

    def __post_init__(self) -> None:
        self.status = self.status or int(any(each.severity == "error" for each in self.diagnostics))

    @classmethod
    def of(cls, result: Result, *lines: str, diagnostics: Iterable[Diagnostic] = (), **data: Any) -> Self:
        """A result of the Python interface, with further lines of text and further keys."""
        data = result.to_json() | data
        status = INTERRUPTED if data.get("interrupted") else 0
        return cls("\n".join((str(result), *lines)), data, list(diagnostics), status)

    @classmethod
    def fault(cls, message: str, *hints: str, status: int = 1) -> Self:
        return cls(diagnostics=[Diagnostic(message, hints=hints)], status=status)

    def write(self, *, as_json: bool) -> None:
        if as_json:
            document = {**self.data, "diagnostics": [each.to_json() for each in self.diagnostics]}
            print(json.dumps(_plain(document)), flush=True)
            return
        write_diagnostics(() if self.is_shown else self.diagnostics)
        if self.text:
            print(self.text, flush=True)


def is_json() -> bool:
    """Whether the command runs under --json, where all that it prints goes to standard error."""
    return sys.stdout is sys.stderr


def written(**paths: Path | None) -> list[str]:
    """A summary's lines for the files that were asked for."""
    return [f"{name:<13}{path}" for name, path in paths.items() if path]


def write_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        if sys.stderr and sys.stderr.isatty():
            _write_coloured(diagnostic)
        else:
            print(diagnostic, file=sys.stderr)


def _write_coloured(diagnostic: Diagnostic) -> None:
    from rich.console import Console
    from rich.text import Text

    text, colour = Text(str(diagnostic)), "bold red" if diagnostic.severity == "error" else "bold yellow"
    text.highlight_regex(r"\A.*", "bold")
    for pattern, style in (
        (rf"(?<![^ ]){diagnostic.severity}:(?= )|(?<= )\^+$", colour),
        (r"^ *\d* \|", "blue"),
        (r"^  hint:", "cyan"),
        (r"^  in .*", "dim"),
    ):
        text.highlight_regex(f"(?m){pattern}", style)
    Console(stderr=True).print(text, soft_wrap=True)


def _plain(value: Any) -> Any:
    """JSON has no infinity and no NaN: they become null."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
