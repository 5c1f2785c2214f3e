"""Runs examples/*.alisp. A form is followed by `;=> VALUE`, or by `;!! WORDS` from the error that it must raise.

Where Common Lisp has the form, the value is SBCL's with floats read as doubles.
"""

import re
from pathlib import Path

import pytest

from alisp_py.diagnostics import ALispError, Source
from alisp_py.language.interpreter import Interpreter
from alisp_py.syntax.data import show
from alisp_py.syntax.reader import read, read_source

NOTE = re.compile(r"\s*;(=>|!!) (.*)")


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("examples").glob("*.alisp")), ids=lambda p: p.stem)
def test_each_form_does_as_noted(path):
    source, interpreter = read_source(path), Interpreter()
    surprises = []
    for _, span in read(source):
        kind, noted = NOTE.match(source.text, span.end).groups()
        try:
            [value] = interpreter.evaluate(Source("example", span.text))
            outcome = show(value)
            as_noted = kind == "=>" and outcome == noted
        except ALispError as error:
            [fault] = error.diagnostics
            outcome = " ".join([fault.message, *fault.hints])
            as_noted = kind == "!!" and noted in outcome and fault.span.source.name == "example"
        if not as_noted:
            surprises.append(f"{span}: noted {noted}, but got {outcome}")
    assert not surprises, "\n".join(surprises)
