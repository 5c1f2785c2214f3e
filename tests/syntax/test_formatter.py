import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alisp_py.diagnostics import Source
from alisp_py.syntax.data import show
from alisp_py.syntax.formatter import WIDTH, format_source
from alisp_py.syntax.parentheses import MAX_NESTING
from alisp_py.syntax.paths import bundled_folder
from alisp_py.syntax.reader import read, read_source

CONVENTIONAL = [
    """\
(defun fetch (place
              speed)
  "Goes there."
  (let ((tries 0)
        (limit 3))
    (if (near place)
        (action 'take)
        (call walk
              place))))
""",
    """\
(loop until (at goal) do
  ((choice step
     (action 'up)
     (action 'down))
   :reward-depends-on nil
   :completion-depends-on '(row goal)))
""",
    """\
(loop for item in items
      when (good item)
        collect item
        and do (note item)
               (note 'again)
      else
        count item into misses
      end
      finally (return misses))
""",
    """\
(loop (first-thing)
      (second-thing))
(loop
  (first-thing))
""",
    """\
(labels ((walk (tree)
           (cond ((atom tree)
                  tree)
                 (t
                  (walk (car tree))))))
  (walk '(a b
          c)))
""",
    """\
(defmacro repeating (count &body body)
  `(dotimes (i ,count)
     ,@body))
(repeating 3
  (action 0))
""",
    """\
;;; A heading

(defun f ()  ; beside
  ;; above
  (g #| within |# 1)
  ;; last
  )
""",
]


def formatted(text):
    return format_source(Source("test", text))


def meaning(text):
    return [show(form) for form, _ in read(Source("test", text))]


@pytest.mark.parametrize("text", CONVENTIONAL)
def test_indentation_is_restored(text):
    assert formatted(re.sub(r"\n +", "\n", text)) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\ufeff\r\n( A\t'  b\r\n)\r\n\r\n\r\n\r\n(c)(d)", "(A 'b)\n\n(c)\n(d)\n"),
        ('(f "a  \n  b")', '(f "a  \n  b")\n'),
        ("`(, @x)", "`(, @x)\n"),
    ],
)
def test_spacing(text, expected):
    assert formatted(text) == expected


def test_a_long_line_is_broken_by_convention():
    options = [f"(action 'option-{number})" for number in range(5)]
    text = f"(defun f (x) (loop until x do ((choice c {' '.join(options)}) :depends-on '(x) :reward-depends-on nil)))"
    assert formatted(text).splitlines() == [
        "(defun f (x)",
        "  (loop until x do",
        "    ((choice c",
        *(f"       {option}" for option in options[:-1]),
        f"       {options[-1]})",
        "     :depends-on '(x)",
        "     :reward-depends-on nil)))",
    ]


def test_long_data_fills_its_lines():
    lines = formatted(f"(defconstant +exits+ '({'(10 20) ' * 115}))").splitlines()
    assert len(lines) == 11
    assert max(map(len, lines)) <= WIDTH


def test_the_deepest_nesting_is_formatted():
    text = "(function-name argument " * MAX_NESTING + ")" * MAX_NESTING
    assert meaning(formatted(text)) == meaning(text)


WORDS = "defun let loop flet progn setq if when do else end and for collect :key x @y .5 a-name-of-quite-some-length"
gaps = st.sampled_from([" ", " ", " ", "\n", "\n\n\n  ", " ; note\n", "\r\n;; note\n", " #| note |# ", " #| note\n|#"])
prefixes = st.sampled_from(["", "", "", "'", "`", "`, ", "`,@", "#'", "' ; note\n"])
forms = st.recursive(
    st.builds(str.__add__, prefixes, st.sampled_from([*WORDS.split(), '"two\nlines"', '"; ("', "w" * 70])),
    lambda inner: st.builds(
        lambda prefix, gap, items: f"{prefix}({gap}{''.join(map(''.join, items))})",
        prefixes,
        gaps,
        st.lists(st.tuples(inner, gaps), max_size=7),
    ),
    max_leaves=40,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(gaps, forms).map("".join), max_size=3).map("".join))
def test_formatting_keeps_meaning_and_comments_and_is_idempotent(text):
    result = formatted(text)
    assert meaning(result) == meaning(text)
    assert result.count("note") == text.count("note")
    assert formatted(result) == result


@pytest.mark.parametrize("path", sorted(bundled_folder().rglob("*.alisp")), ids=lambda path: path.stem)
def test_the_bundled_programs_are_formatted(path):
    source = read_source(path)
    assert format_source(source) == source.text
