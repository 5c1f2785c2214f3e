"""Lisp's conventions for laying out a list: where its elements start, and before which a line may break."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypeAlias

from alisp_py.syntax.layout import Node
from alisp_py.syntax.loop_keywords import CLAUSES, CONDITIONS, JOINERS, RANGE_WORDS

# What a list is, as far as its place tells.
Role: TypeAlias = Literal["code", "data", "definitions", "definition"]

# For each operator that has a body, the number of operands that come before it.
OPERANDS_BEFORE_BODY = {
    "progn": 0,
    **dict.fromkeys(("let", "let*", "flet", "labels", "lambda", "when", "unless", "block", "return-from"), 1),
    **dict.fromkeys(("dotimes", "dolist", "case", "ecase", "typecase", "etypecase", "prog1", "choice", "choose"), 1),
    **dict.fromkeys(("deffeature", "defvar", "defparameter", "defconstant"), 1),
    **dict.fromkeys(("defun", "defmacro", "do", "do*", "destructuring-bind", "prog2"), 2),
}

_ROLES: dict[tuple[str, int], Role] = {
    ("defun", 2): "data",
    ("defmacro", 2): "data",
    ("lambda", 1): "data",
    ("flet", 1): "definitions",
    ("labels", 1): "definitions",
}

_WITH_BODY = {"do", "doing", "initially", "finally"}
_CLAUSES = {"named", *CLAUSES, *JOINERS}
_BEFORE_OPERAND = {"named", *CLAUSES, "in", "on", "=", "then", "into", *RANGE_WORDS}


class Style:
    """The layout of data, and of a list that starts with a list: every element under the first.

    A style is told each element's column as it is placed. Elements are numbered from 0, comments aside.
    """

    def __init__(self, node: Node, inside: int, role: Role) -> None:
        self.forms = node.forms
        self.inside = inside  # the column after the opening parenthesis
        self.role = role
        self.fills = role == "data" or all(form.kind == "atom" for form in self.forms)

    def indent(self, index: int) -> int:
        return self.inside

    def may_break(self, index: int) -> bool:
        return index > 0 and not self.follows_keyword(index)

    def follows_keyword(self, index: int) -> bool:
        return self.forms[index - 1].word.startswith(":") and not self.forms[index].word.startswith(":")

    def record(self, index: int, column: int, starts_line: bool) -> None:
        pass

    def role_of(self, index: int) -> Role:
        if self.role == "definition":
            return "data" if index == 1 else "code"
        if self.role == "code":
            return _ROLES.get((self.forms[0].word, index), "code")
        return "data" if self.role == "data" else "definition"


class CallStyle(Style):
    """Arguments go under the first one."""

    DEEPEST = 60  # the column beyond which the first argument may start a line of its own

    first_argument: int | None = None

    def indent(self, index: int) -> int:
        return self.first_argument or self.inside

    def may_break(self, index: int) -> bool:
        return self.inside + self.forms[0].width > self.DEEPEST if index == 1 else super().may_break(index)

    def record(self, index: int, column: int, starts_line: bool) -> None:
        if index == 1:
            self.first_argument = column


class AssignmentStyle(CallStyle):
    """A variable and its value share a line."""

    def may_break(self, index: int) -> bool:
        return index > 1 and index % 2 == 1


class BodyStyle(CallStyle):
    """The body is indented by two, and any operands before it by four."""

    def __init__(self, node: Node, inside: int, role: Role, operands: int) -> None:
        super().__init__(node, inside, role)
        self.operands = operands

    def indent(self, index: int) -> int:
        if self.first_argument and not self.operands:
            return self.first_argument
        return self.inside + (3 if 0 < index <= self.operands else 1)

    def may_break(self, index: int) -> bool:
        return index > self.operands


class LoopStyle(Style):
    """Clauses go under the first one, and are indented by two under a condition."""

    def __init__(self, node: Node, inside: int, role: Role) -> None:
        super().__init__(node, inside, role)
        self.fills = False
        self.words = [""]  # for each element, the clause that it starts, if it does
        operand_next = False
        for form in self.forms[1:]:
            word = "" if operand_next else form.word.removeprefix(":")
            self.words.append(word if word in _CLAUSES else "")
            operand_next = word in _BEFORE_OPERAND
        self.second_clause = next((index for index, word in enumerate(self.words) if word and index > 1), 0)
        self.margin = self.line = self.continuation = inside + 1
        self.last_word = ""
        self.conditions: list[int] = []  # the indentation of each that is open

    def indent(self, index: int) -> int:
        word = self.words[index] if index < len(self.words) else ""
        if not word:
            return self.continuation
        if not self._is_conditional(word):
            return self.margin
        return self.conditions[-1] + (0 if word in ("else", "end") else 2)

    def _is_conditional(self, word: str) -> bool:
        return bool(self.conditions) and (word in JOINERS or self.last_word in {*CONDITIONS, "else", "and"})

    def may_break(self, index: int) -> bool:
        word, previous = self.words[index], self.words[index - 1]
        if index < 2 or previous in ("and", "else"):
            return False
        if word:
            return word not in ("do", "doing") or index > self.second_clause  # (loop until TEST do keeps its line
        if previous:
            return previous in ("do", "doing") and not self.may_break(index - 1)
        return self.forms[index].kind == self.forms[index - 1].kind == "list"

    def record(self, index: int, column: int, starts_line: bool) -> None:
        if index == 1:
            self.margin = column
        if starts_line:
            self.line = column
        word = self.words[index]
        if not word:
            if self.words[index - 1] in _WITH_BODY:
                self.continuation = column
            return
        indent = self.indent(index)
        if not self._is_conditional(word):
            self.conditions.clear()
        if word == "end" and self.conditions:
            self.conditions.pop()
        elif word in CONDITIONS and (starts_line or self.last_word != "else"):
            self.conditions.append(indent)
        on_first_line = self.line < self.margin
        self.continuation = self.inside + 1 if on_first_line and word in _WITH_BODY else max(self.line, self.margin) + 2
        self.last_word = word


def style_of(node: Node, inside: int, role: Role, bodies: Mapping[str, int]) -> Style:
    """`bodies` gives the number of operands before the body, for each operator that has one."""
    mark = node.text[-3:-1]
    role = "code" if mark == "#'" or mark.endswith((",", ",@", "`")) else "data" if mark.endswith("'") else role
    forms = node.forms
    head = forms[0].word if forms else ""
    if role == "definition":
        return BodyStyle(node, inside, role, 1)
    if role != "code" or not head or head[0] in ":\"'0123456789":
        return Style(node, inside, role)
    if head == "loop":
        return LoopStyle(node, inside, role) if len(forms) > 1 and forms[1].word else BodyStyle(node, inside, role, 0)
    if head in ("setq", "setf", "psetq", "psetf"):
        return AssignmentStyle(node, inside, role)
    return BodyStyle(node, inside, role, bodies[head]) if head in bodies else CallStyle(node, inside, role)


def macro_bodies(top_level: list[Node]) -> dict[str, int]:
    """The number of operands before &body, for each macro of a file that has it."""
    found = {}
    for node in top_level:
        forms = node.forms
        if len(forms) > 2 and forms[0].word == "defmacro":
            parameters = [form.word for form in forms[2].forms if form.word != "&optional"]
            if "&body" in parameters:
                found[forms[1].word] = parameters.index("&body")
    return found
