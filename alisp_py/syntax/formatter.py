"""The one printer of programs. It keeps comments and line breaks, re-indents, and breaks lines that are too long."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from alisp_py.diagnostics import Source
from alisp_py.syntax.atoms import unix_newlines
from alisp_py.syntax.indentation import OPERANDS_BEFORE_BODY, Role, Style, macro_bodies, style_of
from alisp_py.syntax.layout import Node, read_layout
from alisp_py.syntax.reader import Token, parse

WIDTH = 100


def format_source(source: Source, tokenise: Callable[[Source], list[Token]] = lambda source: parse(source)[1]) -> str:
    source = replace(source, text=unix_newlines(source.text))
    nodes = read_layout(source.text, tokenise(source))
    bodies = OPERANDS_BEFORE_BODY | macro_bodies(nodes)
    # Breaks are only ever added, and the text comes from a pass that adds none: so formatting it again changes nothing.
    while True:
        printer = _Printer(bodies)
        printer.top_level(nodes)
        if not printer.added_break:
            return "".join(printer.pieces)


def _measure(node: Node) -> None:
    first_line, newline, _ = node.text.partition("\n")
    node.width = 0 if node.kind == "line comment" else len(first_line)
    node.multiline = bool(newline) or node.kind == "line comment"
    for position, child in enumerate(node.children):
        _measure(child)
        if position == 0 and not child.is_comment:
            child.breaks = 0
        node.multiline |= child.breaks > 0
        if not node.multiline:
            node.width += child.width + (position > 0 and child.kind != "line comment")
        node.multiline |= child.multiline
    node.width += node.kind == "list" and not node.multiline


class _Printer:
    def __init__(self, bodies: Mapping[str, int]) -> None:
        self.bodies = bodies
        self.pieces: list[str] = []
        self.column = 0
        self.added_break = False

    def write(self, text: str) -> None:
        self.pieces.append(text)
        _, newline, last_line = text.rpartition("\n")
        self.column = len(last_line) + (0 if newline else self.column)

    def separate(self, node: Node, indent: int) -> None:
        self.write("\n" * min(node.breaks, 2) + " " * indent if node.breaks else " " * node.spaces)

    def break_before(self, node: Node) -> None:
        self.added_break |= not node.breaks
        node.breaks = node.breaks or 1

    def top_level(self, nodes: list[Node]) -> None:
        for node in nodes:
            _measure(node)
            if self.pieces:
                if not node.is_comment:
                    self.break_before(node)
                self.separate(node, 0)
            self.node(node, "code", 0)
        if nodes:
            self.write("\n")

    def node(self, node: Node, role: Role, closers: int) -> None:
        """`closers` counts the parentheses that follow the node on its last line."""
        self.write(node.text)
        if node.kind != "list":
            return
        style = style_of(node, self.column, role, self.bodies)
        children, index, checked = node.children, 0, 0
        for position, child in enumerate(children):
            after = closers + 1 if child is children[-1] else 0
            if not child.is_comment and (style.fills or (position and children[position - 1].multiline)):
                self.break_if_too_long(child, style, index, after)
            if position or child.breaks or child.kind == "line comment":
                self.separate(child, style.indent(index))
            if position >= checked and not style.fills:
                checked = self.spread_line(children, position, style, index, closers + 1)
            if child.is_comment:
                self.write(child.text)
            else:
                style.record(index, self.column, child.breaks > 0)
                self.node(child, style.role_of(index), after)
                index += 1
        if children and children[-1].kind == "line comment":
            self.write("\n" + " " * style.indent(index))
        self.write(")")

    def break_if_too_long(self, node: Node, style: Style, index: int, closers: int) -> None:
        if self.column + 1 + node.width + (0 if node.multiline else closers) > WIDTH and style.may_break(index):
            self.break_before(node)

    def spread_line(self, children: list[Node], start: int, style: Style, index: int, closers: int) -> int:
        """If the children that share a line from `start` overflow it, gives each its own. Returns where they end."""
        end = start + 1
        while end < len(children) and not (children[end].breaks or children[end - 1].multiline):
            end += 1
        line = [child for child in children[start:end] if child.kind != "line comment"]
        width = sum(child.width + 1 for child in line) - 1
        if end == len(children) and not children[-1].multiline:
            width += closers
        if self.column + width > WIDTH:
            for number, child in enumerate((child for child in line if not child.is_comment), index):
                if child is not children[start] and style.may_break(number):
                    self.break_before(child)
        return end
