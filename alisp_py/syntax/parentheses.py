"""What is open at each token. A parser sees only where text stops making sense; this knows where it went wrong."""

from __future__ import annotations

from alisp_py.diagnostics import ALispError, Span

MAX_NESTING = 200


class UnfinishedError(ALispError):
    """More text could mend this fault."""


class Nesting:
    """Follows the parentheses, prefixes and comments, to bound them and to place faults."""

    def __init__(self) -> None:
        self.open: list[tuple[str, Span]] = []
        self.unclosed: Span | None = None  # the innermost list that was open when a line last began with (
        self.last_close: Span | None = None  # of a top-level form
        self.early_close: Span | None = None  # one of those, with an indented line after it

    def follow(self, kind: str, span: Span) -> None:
        if kind == "OPEN":
            self._heed_indentation(span)
        elif kind == "PREFIX":
            self._refuse_stray_comma(span)
        elif kind != "_COMMENT_OPEN":
            return self._end(kind, span)
        self.open.append((kind, span))
        if len(self.open) > MAX_NESTING:
            raise ALispError(f"forms are nested too deeply: the limit is {MAX_NESTING}", span)
        return None

    def unfinished(self) -> ALispError:
        kind, span = self.open[-1]
        if kind == "PREFIX":
            return UnfinishedError(f"a form must follow {span.text}", span)
        if kind == "_COMMENT_OPEN":
            return UnfinishedError("this comment is never closed with |#", span)
        return UnfinishedError("this `(` is never closed: a closing parenthesis is missing", self.unclosed or span)

    def _heed_indentation(self, span: Span) -> None:
        """By custom, a top-level form starts in the first column, and nothing else does."""
        at_margin = span.source.text[span.start - 1] == "\n"
        if not self.open:
            self.unclosed, self.early_close = None, None if at_margin else self.early_close or self.last_close
        elif at_margin:
            self.unclosed = self.unclosed or self.open[-1][1]

    def _refuse_stray_comma(self, span: Span) -> None:
        if span.source.text[span.start] == ",":
            marks = [opened.text[0] for _, opened in self.open]
            if marks.count(",") >= marks.count("`"):
                hint = "separate elements with spaces alone"
                raise ALispError("a comma can only stand inside a backquote", span, hints=[hint])

    def _end(self, kind: str, span: Span) -> None:
        if kind == "CLOSE":
            self._close(span)
        elif kind == "_COMMENT_CLOSE" and self.open:
            self.open.pop()
            return
        while self.open and self.open[-1][0] == "PREFIX":
            self.open.pop()

    def _close(self, span: Span) -> None:
        if not self.open:
            hints = [f"the form above ends at {self.early_close}: is that too early?"] if self.early_close else []
            raise ALispError("this `)` closes nothing: there is one parenthesis too many", span, hints=hints)
        if self.open[-1][0] == "PREFIX":
            hints = ['a string stands between double quotes: "text"'] if self.open[-1][1].text == "'" else []
            raise ALispError(f"a form must follow {self.open[-1][1].text}", self.open[-1][1], hints=hints)
        self.open.pop()
        if not self.open:
            self.last_close = span
