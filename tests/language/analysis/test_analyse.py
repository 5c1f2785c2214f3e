import random
import re
from pathlib import Path

import pytest

import alisp_py
from alisp_py import ALispError, analyse
from alisp_py.diagnostics import Source
from alisp_py.language.interpreter import Interpreter
from alisp_py.syntax.data import show
from alisp_py.syntax.edits import edited
from alisp_py.syntax.paths import bundled_folder
from alisp_py.syntax.reader import read, read_source

TAXI = '(include "worlds/taxi")\n'
EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.alisp"))
SHADOWING = """
(let ((x 1)) (let ((x (+ x 1)) (y x)) (let* ((x (* x 5)) (y (+ x y))) (list x y))))
(let ((x '(1 2))) (loop with z = x for x in x and y = 0 then (+ x y) collect (list x y z) into r finally (return r)))
(let ((i 3)) (list (dotimes (i i i)) (dolist (i (list i) 7) i) (do ((i i (1+ i)) (j i (+ i j))) ((> i 5) j))))
(flet ((f (x) x)) (flet ((f (x) (return-from f (f (1+ x))))) (labels ((g (f) (if (> f 3) f (g (f f))))) (g 0))))
(let ((a 1)) (destructuring-bind (a (b . c) &optional (d a e)) (list (1+ a) '(2 3)) (list a b c d e)))
(let ((a 1) (b 2)) (list `(a ,a (b ,@(list b))) (case 'a (a a) (t b)) (cond (a b))))
"""


def messages(source):
    return [f"{each.span.line}: {each.message}" for each in analyse(source).diagnostics]


@pytest.mark.parametrize("path", [*EXAMPLES, None], ids=lambda path: path.stem if path else "shadowing")
def test_giving_each_local_its_own_name_changes_no_value(path):
    """So the analysis binds names as the compiler does."""
    source = read_source(path) if path else Source("shadowing", SHADOWING)
    analysis, as_written, renamed = analyse(source), Interpreter(), Interpreter()
    locals_ = [each for each in analysis.references() if each.binding and each.binding.kind.startswith("local")]
    for _, span in read(source):
        try:
            value = as_written.evaluate(Source("example", span.text))
        except ALispError:
            assert path
            continue
        edits = [
            (each.span.start - span.start, each.span.end - span.start, f"v{each.binding.span.start}")
            for each in locals_
            if span.holds(each.span)
        ]
        text = edited(span.text, edits)
        assert [*map(show, renamed.evaluate(Source("example", text)))] == [*map(show, value)], text


def test_every_bundled_program_is_clean():
    analyses = map(analyse, sorted(bundled_folder().rglob("*.alisp")))
    assert [str(fault) for each in analyses if each.has_environment for fault in each.diagnostics] == []


def test_each_definition_gets_its_own_diagnostic():
    text = TAXI + "(defun a () (let ((x 1) x)\n(defun b () (a 1))\n(defun c () #(1))\n(defvar 3)\n(defun d () y2)"
    assert [re.sub(": .*?(closed|takes|vectors|malformed|y2).*", r" \1", each) for each in messages(text)] == [
        "2 closed",
        "3 takes",
        "4 vectors",
        "5 malformed",
        "6 y2",
    ]


def test_python_is_read_and_never_run(tmp_path):
    danger = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    (tmp_path / "world.py").write_text(danger + "space = dict(on_hand=1), {'Due': 2}")
    (tmp_path / "helpers.py").write_text(danger + "def scale(x, by=2): return x * by\ndef _hidden(): pass")
    (path := tmp_path / "main.alisp").write_text(
        '(environment "world.py:make") (import "helpers.py") (defconstant most (1+ (scale 1)))\n'
        "(defun root () (action (min most (scale (on-hand)) (due))))"
    )
    assert messages(path) == []
    path.write_text(path.read_text() + "\n(defun a () (scale 1 2 3))\n(defun b () (-hidden 1))\n(defun c () (stock))")
    assert messages(path) == [
        "3: `scale` takes 1 to 2 arguments, but is given 3",
        "4: there is no function named `-hidden`",
        "5: nothing defines `stock`, so it has to be a key of the observation",
    ]
    assert not (tmp_path / "ran").exists()


def test_the_diagnostics_are_those_of_loading():
    text = TAXI + "(defun root () ((action 'n) :depends-on '(pikup)))"
    with pytest.raises(ALispError) as raised:
        alisp_py.loads(text)
    assert [*map(str, analyse(text).diagnostics)] == [*map(str, raised.value.diagnostics)]


def test_names_in_annotations_and_dynamic_bindings():
    text = TAXI + "(defvar g2 0) (defun f (x) (let ((g2 1)) ((action 'n) :depends-on '(x y g2))))"
    own = [each for each in analyse(text).references() if each.span.line == 2 and each.span.source.path is None]
    kinds = [(each.name, each.binding.kind) for each in own if each.binding][-5:]
    assert kinds == [("g2", "global"), ("n", "action"), ("x", "local variable"), ("y", "feature"), ("g2", "global")]


def test_damaged_text_is_analysed_without_an_exception():
    random_, whole = random.Random(0), (bundled_folder() / "taxi.alisp").read_text() + SHADOWING
    for _ in range(40):
        text = whole
        for _ in range(3):
            at = random_.randrange(len(text))
            piece = random_.choice(["", "(", ")", '"', "'", ",", "#|", " . ", "\n(", "`"])
            text = text[:at] + piece + text[at + random_.randrange(12) :]
        analysis = analyse(text)
        assert analysis.diagnostics
        for each in analysis.references():
            assert each.namespace == "file" or each.span.text.lower() == each.name or each.span.text[0] in "'`,#"
