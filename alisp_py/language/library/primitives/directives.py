"""`format` and `error`, with the directives that messages need."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.checks import check_text, items_of, needs
from alisp_py.language.library.primitives.reals import to_float
from alisp_py.language.library.primitives.registry import NUMBERS, primitive
from alisp_py.language.library.primitives.strings import prin1_to_string, princ_to_string
from alisp_py.syntax.data import Value, show, show_atom

_DIRECTIVE = re.compile(
    r"~\{(?P<each>.*?)~\}|~\n\s*|~(?P<width>[0-9]{0,3})(?:,(?P<second>[0-9]{1,3}|'.))?(?P<letter>[:@]*.?)|[^~]+",
    re.DOTALL,
)
_SUPPORTED = "the directives are ~a ~s ~d ~b ~x ~f ~,2f ~$ ~% ~& ~~ ~{ ~} ~^, and a width as in ~5d"
Printer = Callable[[Value], str]


@primitive("format")
def format_text(destination: Value, control: Value, *arguments: Value) -> str:
    if destination is not None:
        raise ALispError("output is left out of ALisp, so `format` needs nil as its destination and gives a string")
    if type(control) is not str:
        raise needs("format", "a control string", control)
    return _formatted(control, arguments, princ_to_string, prin1_to_string)


@primitive("error")
def error(control: Value, *arguments: Value) -> Value:
    if type(control) is not str:
        raise ALispError(" ".join(map(show, (control, *arguments))))
    raise ALispError(_formatted(control, arguments, lambda value: value if type(value) is str else show(value), show))


def _formatted(control: str, arguments: Iterable[Value], plain: Printer, readable: Printer) -> str:
    """`plain` prints for ~a, and `readable` for ~s."""
    text = ""
    for directive, waiting in _directives(control, deque(arguments)):
        width, second = int(directive["width"] or 0), directive["second"]
        match directive["letter"] and directive["letter"].lower(), second and second[0] == "'":
            case None, _:
                text += "" if directive[0].startswith("~") else directive[0]
            case "%", None:
                text += "\n" * (width or 1)
            case "&", None:
                text += "\n" if text and not text.endswith("\n") else ""
            case "~", None:
                text += "~" * (width or 1)
            case (("a" | "s") as letter, None):
                text += (plain if letter == "a" else readable)(_next(waiting, directive)).ljust(width)
            case (("d" | "b" | "x") as base, None | True):
                value = _next(waiting, directive)
                digits = f"{value:{base}}".upper() if base != "d" and type(value) is int else plain(value)
                text += digits.rjust(width, second[1] if second else " ")
            case "f", None | False if second or not width:
                text += _fixed(_next(waiting, directive), second and int(second), plain).rjust(width)
            case "$", None:
                text += _fixed(_next(waiting, directive), int(directive["width"] or 2), plain)
            case _:
                raise ALispError(f"the format directive {directive[0]} is left out of ALisp", hints=[_SUPPORTED])
        check_text("format", len(text))
    return text


def _directives(control: str, arguments: deque[Value]) -> Iterator[tuple[re.Match[str], deque[Value]]]:
    """Each piece of the control string in turn, with the arguments that it draws on. This follows ~{ ~} and ~^."""
    for directive in _DIRECTIVE.finditer(control):
        if directive["each"] is not None:
            items = deque(items_of("~{", _next(arguments, directive)))
            while left := len(items):
                yield from _directives(directive["each"], items)
                if len(items) == left:
                    raise ALispError("the text between ~{ and ~} must use an element of the list")
        elif directive["letter"] != "^":
            yield directive, arguments
        elif not arguments:
            return


def _fixed(value: Value, places: Value, plain: Printer) -> str:
    if type(value) not in NUMBERS:
        return plain(value)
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
