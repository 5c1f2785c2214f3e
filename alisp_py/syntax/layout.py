"""A source as its author laid it out: the spelling of each atom, the comments, and the line breaks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from alisp_py.syntax.reader import Token

_LINE_COMMENT = re.compile("(;.*)")


@dataclass(slots=True)
class Node:
    """An atom, a comment or a list. `text` starts with any quotes; a list's ends with its opening parenthesis."""

    kind: Literal["atom", "list", "line comment", "block comment"]
    text: str
    breaks: int = 0  # newlines before it
    spaces: int = 1  # before it, if it shares a line
    children: list[Node] = field(default_factory=list)
    width: int = 0  # up to its first newline, once measured
    multiline: bool = False

    @property
    def is_comment(self) -> bool:
        return self.kind in ("line comment", "block comment")

    @property
    def word(self) -> str:
        return self.text.lower() if self.kind == "atom" else ""

    @property
    def forms(self) -> list[Node]:
        return [child for child in self.children if not child.is_comment]


def read_layout(whole: str, tokens: list[Token]) -> list[Node]:
    lists = [Node("list", "")]
    prefix, breaks = "", 0
    for kind, text, gap in _pieces(whole, tokens):
        breaks = breaks if prefix else gap.count("\n")
        if kind == "CLOSE":
            lists.pop()
        elif kind == "PREFIX":
            prefix += text
        elif kind == "COMMENT":
            # A comment between a quote and its form moves before the quote.
            is_line = text.startswith(";")
            spaces = max(1, len(gap)) if is_line else 1
            lists[-1].children.append(Node("line comment" if is_line else "block comment", text, breaks, spaces))
            breaks = int(is_line)
        else:
            if prefix.endswith(",") and text[0] in "@.":
                prefix += " "  # or the two would read as a splice
            lists[-1].children.append(node := Node("list" if kind == "OPEN" else "atom", prefix + text, breaks))
            prefix = ""
            if kind == "OPEN":
                lists.append(node)
    return lists[0].children


def _pieces(text: str, tokens: list[Token]) -> Iterator[tuple[str, str, str]]:
    """The kind and text of each token or whole comment, and the blank space before it."""
    position, depth, opened, gap = 0, 0, 0, ""
    for kind, start, end in [*tokens, ("END", len(text), len(text))]:
        if not depth:
            *commented, gap = _LINE_COMMENT.split(text[position:start])
            for before, comment in zip(commented[::2], commented[1::2], strict=True):
                yield "COMMENT", comment.rstrip(), before
            opened = start
        depth += (kind == "_COMMENT_OPEN") - (kind == "_COMMENT_CLOSE")
        if not depth and kind != "END":
            yield "COMMENT" if kind == "_COMMENT_CLOSE" else kind, text[opened:end], gap
        position = end
