"""`format` and `error`, with the directives that messages need."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.reals import to_float
from alisp_py.language.library.primitives.registry import NUMBERS, check_text, items_of, needs, primitive
from alisp_py.language.library.primitives.strings import prin1_to_string, princ_to_string
from alisp_py.syntax.data import Value, show, show_atom

_DIRECTIVE = re.compile(
    r"~\{(?P<each>.*?)~\}|~\n\s*|~(?P<width>[0-9]{0,3})(?:,(?P<second>[0-9]{1,3}|'.))?(?P<letter>[:@]*.?)|[^~]+",
    re.DOTALL,
)
_SUPPORTED = "the directives are ~a ~s ~d ~b ~x ~f ~,2f ~$ ~% ~& ~~ ~{ ~} ~^, and a width as in ~5d"


class _Style(NamedTuple):
    plain: Callable[[Value], str]
    readable: Callable[[Value], str]


_AS_LISP = _Style(princ_to_string, prin1_to_string)
_AS_MESSAGE = _Style(lambda value: value if type(value) is str else show(value), show)


@primitive("format")
def format_text(destination: Value, control: Value, *arguments: Value) -> str:
    if destination is not None:
        raise ALispError("output is left out of ALisp, so `format` needs nil as its destination and gives a string")
    if type(control) is not str:
        raise needs("format", "a control string", control)
    return _Output(_AS_LISP).render(control, deque(arguments))


@primitive("error")
def error(control: Value, *arguments: Value) -> Value:
    if type(control) is not str:
        raise ALispError(" ".join(map(show, (control, *arguments))))
    raise ALispError(_Output(_AS_MESSAGE).render(control, deque(arguments)))


class _Output:
    def __init__(self, style: _Style) -> None:
        self.style = style
        self.pieces: list[str] = []
        self.length = 0

    def render(self, control: str, arguments: deque[Value]) -> str:
        self.follow(control, arguments)
        return "".join(self.pieces)

    def follow(self, control: str, arguments: deque[Value]) -> None:
        for directive in _DIRECTIVE.finditer(control):
            if directive["each"] is not None:
                self.repeat(directive["each"], deque(items_of("~{", _next(arguments, directive))))
            elif directive["letter"] == "^":
                if not arguments:
                    return
            elif directive["letter"] is not None:
                self.write(self.expand(directive, arguments))
            elif not directive[0].startswith("~"):
                self.write(directive[0])

    def repeat(self, control: str, items: deque[Value]) -> None:
        while left := len(items):
            self.follow(control, items)
            if len(items) == left:
                raise ALispError("the text between ~{ and ~} must use an element of the list")

    def write(self, text: str) -> None:
        if text:
            self.length += len(text)
            check_text("format", self.length)
            self.pieces.append(text)

    def expand(self, directive: re.Match[str], arguments: deque[Value]) -> str:
        width, second = int(directive["width"] or 0), directive["second"]
        match directive["letter"].lower(), second and second[0] == "'":
            case "%", None:
                return "\n" * (width or 1)
            case "&", None:
                return "\n" if self.pieces and not self.pieces[-1].endswith("\n") else ""
            case "~", None:
                return "~" * (width or 1)
            case "a", None:
                return self.style.plain(_next(arguments, directive)).ljust(width)
            case "s", None:
                return self.style.readable(_next(arguments, directive)).ljust(width)
            case (("d" | "b" | "x") as base, None | True):
                value = _next(arguments, directive)
                text = f"{value:{base}}".upper() if base != "d" and type(value) is int else self.style.plain(value)
                return text.rjust(width, second[1] if second else " ")
            case "f", None | False if second or not width:
                return self.fixed(_next(arguments, directive), second and int(second)).rjust(width)
            case "$", None:
                return self.fixed(_next(arguments, directive), int(directive["width"] or 2))
        raise ALispError(f"the format directive {directive[0]} is left out of ALisp", hints=[_SUPPORTED])

    def fixed(self, value: Value, places: Value) -> str:
        if type(value) not in NUMBERS:
            return self.style.plain(value)
        if places is None:
            digits = Decimal(show_atom(to_float(value)))
        else:
            digits = Decimal(to_float(value)).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP, Context(prec=2000))
        text = f"{digits:f}"
        return text if "." in text else text + ("." if places == 0 else ".0")


def _next(arguments: deque[Value], directive: re.Match[str]) -> Value:
    if not arguments:
        raise ALispError(f"no argument is left for the format directive {directive[0]}")
    return arguments.popleft()
