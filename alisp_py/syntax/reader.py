"""Text to Lisp data, with every form's position kept."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypeAlias

import lark

from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.process_settings import seldom_collecting
from alisp_py.syntax.atoms import parse_atom, parse_string
from alisp_py.syntax.data import Builtin, Located, Value, symbol
from alisp_py.syntax.parentheses import Nesting, UnfinishedError

MAX_CHARACTERS = 2_000_000

Spanned: TypeAlias = tuple[Value, Span]

_DOT = symbol(".")
_PREFIXES = {
    "'": symbol("quote"),
    "#'": symbol("function"),
    "`": Builtin("quasiquote"),
    ",": Builtin("unquote"),
    ",@": Builtin("unquote-splicing"),
    ",.": Builtin("unquote-splicing"),
}
_VALUE_OF: dict[str, Callable[[str], Value]] = {
    "ATOM": lru_cache(4096)(parse_atom),
    "STRING": parse_string,
    "PREFIX": _PREFIXES.get,
}


class Token(NamedTuple):
    kind: str  # the name of its terminal in the grammar
    start: int
    end: int


def read(source: Source, start: int = 0, end: int | None = None) -> list[Spanned]:
    """The top-level forms of a source, or of a stretch of it."""
    return parse(source, start, end)[0]


def read_datum(text: str) -> Value:
    """The one value that `text` spells."""
    source = Source("<text>", text)
    forms = read(source)
    if len(forms) != 1:
        raise ALispError(f"expected one Lisp value, but found {len(forms)}", Span(source, 0, len(text)))
    return forms[0][0]


def read_source(path: Path) -> Source:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return Source(str(path), file.read(MAX_CHARACTERS + 1), path)
    except OSError as error:
        raise ALispError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ALispError(f"cannot read {path}: it is not UTF-8 text") from error


@seldom_collecting
def parse(source: Source, start: int = 0, end: int | None = None) -> tuple[list[Spanned], list[Token]]:
    """The top-level forms, and the tokens that spell them. Spaces and line comments lie between the tokens."""
    if len(source.text) > MAX_CHARACTERS:
        raise ALispError(f"{source.name} is too large: the limit is {MAX_CHARACTERS:,} characters")
    parser = _parser().parse_interactive(source.text[start:end])
    tokens: list[Token] = []
    nesting = Nesting()
    try:
        for token in parser.iter_parse():
            span = Span(source, start + (token.start_pos or 0), start + (token.end_pos or 0))
            nesting.follow(token.type, span)
            try:
                token.value = _VALUE_OF.get(token.type, str)(token.value), span
            except ALispError as error:
                raise error.at(span) from None
            tokens.append(Token(token.type, span.start, span.end))
        return parser.feed_eof(), tokens
    except lark.UnexpectedToken as error:
        start += error.token.start_pos or 0
        span = Span(source, start, start + 1)
        if error.token.startswith('"'):
            raise _unclosed_string(tokens, span) from None
        if error.token.startswith(")"):
            nesting.follow("CLOSE", span)
        raise nesting.unfinished() from None


class _Builder(lark.Transformer):
    """Builds data as the parser reduces. Each token's value is already a `Spanned`."""

    def start(self, children: list[lark.Token | Spanned]) -> list[Spanned]:
        return _without_dot(_spanned(children))

    def prefixed(self, children: list[lark.Token | Spanned]) -> Spanned:
        (head, opening), (form, span) = _without_dot(_spanned(children))
        whole = Span(span.source, opening.start, span.end)
        return Located(head, Located(form, None, span, span), whole, opening), whole

    def list(self, children: list[lark.Token | Spanned]) -> Spanned:
        (_, opening), *items, (_, closing) = _spanned(children)
        rest = None
        if len(items) > 2 and items[-2][0] is _DOT and items[-1][0] is not _DOT:
            *items, _, (rest, _) = items
        for value, span in reversed(_without_dot(items)):
            rest = Located(value, rest, Span(span.source, span.start, closing.end), span)
        whole = Span(opening.source, opening.start, closing.end)
        if items:
            rest.span = whole  # type: ignore[union-attr]
        return rest, whole


def _spanned(children: list[lark.Token | Spanned]) -> list[Spanned]:
    return [child.value if isinstance(child, lark.Token) else child for child in children]


def _without_dot(items: list[Spanned]) -> list[Spanned]:
    for value, span in items:
        if value is _DOT:
            raise ALispError("a dot can only stand before the last element of a list, as in (a . b)", span)
    return items


@cache
def _parser() -> lark.Lark:
    grammar = files("alisp_grammar").joinpath("alisp.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", transformer=_Builder())


def _unclosed_string(tokens: list[Token], last_quote: Span) -> ALispError:
    """A missing quote turns all later strings inside out, so the culprit is the first that holds lines of code."""
    strings = (Span(last_quote.source, start, end) for kind, start, end in tokens if kind == "STRING")
    suspects = (each for each in strings if re.search(r"\n[ \t]*\(|\)[ \t\r]*\n", each.text))
    return UnfinishedError('this string is never closed: a `"` is missing', next(suspects, last_quote))
