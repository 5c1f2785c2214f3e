"""Results as HTML. Every text is escaped where it is put in, and pictures are embedded as pixels."""

from __future__ import annotations

import base64
import tempfile
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

import pygments
from pygments.formatters import HtmlFormatter

from alisp_py.api.animation import Film
from alisp_py.api.hierarchy import Hierarchy
from alisp_py.api.program import Program
from alisp_py.diagnostics import ALispError
from alisp_py.editor.lexer import ALispLexer
from alisp_py.exact.explain.explanation import Explanation, OptionValue
from alisp_py.experiments.comparison import Comparison
from alisp_py.experiments.hierarchy_picture import save_picture
from alisp_py.experiments.plots import save_curves
from alisp_py.learning.agent import Episodes
from alisp_py.learning.training import Training
from alisp_py.syntax.data import show

MAX_ROWS = 20  # states or episodes; the objects hold the rest
PICTURE_ZOOM = 0.7  # pictures are drawn finer than a screen's pixels


def _program(program: Program) -> str:
    formatter = HtmlFormatter(noclasses=True, nobackground=True)
    return _text(repr(program)) + pygments.highlight(program.task.source.text, ALispLexer(), formatter)


def _training(training: Training) -> str:
    curves = {training.learner: [training.curve]}
    return _text(training, *training.diagnostics) + _picture(lambda path: save_curves(path, curves), "learning curve")


def _comparison(comparison: Comparison) -> str:
    return _text(comparison) + (_picture(comparison.plot, "learning curves") if comparison.runs else "")


def _hierarchy(hierarchy: Hierarchy) -> str:
    return _picture(lambda path: save_picture(hierarchy, path), str(hierarchy))


def _film(film: Film) -> str:
    return _picture(film.save, "animation of the episodes", "gif", zoom=1)


def _explanation(explanation: Explanation) -> str:
    parts = [_text(f"the choice `{explanation.label}`, with {explanation.source}; the best option is bold")]
    for state in explanation.states[:MAX_ROWS]:
        values = " ".join(f"{name}={show(value)}" for name, value in state.values.items())
        rows = [
            _row([option.form, *("-" if each is None else f"{each:z.4f}" for each in option[1:5])], bold=option.best)
            for option in state.options
        ]
        parts += [_text(", called from ".join([values, *state.callers])), _table(OptionValue._fields[:5], rows)]
    return "".join(parts) + _rest(len(explanation.states), "states: `where` picks among them")


def _episodes(episodes: Episodes) -> str:
    listed = zip(range(1, MAX_ROWS + 1), episodes.returns, episodes.lengths, strict=False)
    rows = [_row([number, f"{total:.6g}", steps]) for number, total, steps in listed]
    return _text(episodes) + _table(("episode", "return", "steps"), rows) + _rest(len(episodes.returns), "episodes")


def _text(*paragraphs: object) -> str:
    """MathJax leaves `pre` and `code` alone, so a dollar sign stays one."""
    return "".join(f"<pre>{escape(str(each))}</pre>" for each in paragraphs)


def _row(cells: Iterable[object], *, bold: bool = False) -> str:
    style = ' style="font-weight: bold"' if bold else ""
    return f"<tr{style}>" + "".join(f"<td><code>{escape(str(each))}</code></td>" for each in cells) + "</tr>"


def _table(headings: Iterable[str], rows: list[str]) -> str:
    head = "".join(f"<th>{escape(each)}</th>" for each in headings)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _rest(count: int, what: str) -> str:
    return _text(f"and {count - MAX_ROWS:,} more {what}") if count > MAX_ROWS else ""


def _picture(save: Callable[[Path], object], description: str, kind: str = "png", zoom: float = PICTURE_ZOOM) -> str:
    with tempfile.TemporaryDirectory() as folder:
        try:
            save(path := Path(folder, f"picture.{kind}"))
        except ALispError as error:  # an extra is missing, and the error says how to install it
            return _text(description, error)
        content = base64.b64encode(path.read_bytes()).decode()
    return f'<img src="data:image/{kind};base64,{content}" alt="{escape(description)}" style="zoom: {zoom}">'


DISPLAYS: dict[type, Callable[[Any], str]] = {
    Program: _program,
    Training: _training,
    Comparison: _comparison,
    Hierarchy: _hierarchy,
    Film: _film,
    Explanation: _explanation,
    Episodes: _episodes,
}
