"""Highlighting for whatever uses Pygments, such as Sphinx, MkDocs and Rich. Installing the package registers it."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from alisp_py.language.compilation.compiler import builtin_names
from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS
from alisp_py.language.compilation.special_forms import SPECIAL_FORMS
from alisp_py.language.library.derived import DERIVED
from alisp_py.syntax.atoms import NUMBER

_NAME = r"""[^\s()'`,";]+"""
_END = r"""(?![^\s()'`,";])"""


def _operator(names: Any, token: Any) -> tuple[Any, Any]:
    return words(names, prefix=r"(?<=\()", suffix=_END), token


class ALispLexer(RegexLexer):
    name = "ALisp"
    aliases: ClassVar = ["alisp"]
    filenames: ClassVar = ["*.alisp"]
    flags = re.IGNORECASE

    tokens: ClassVar = {
        "root": [
            (r"\s+", Whitespace),
            (r";.*", Comment.Single),
            (r"#\|", Comment.Multiline, "comment"),
            (r'"(?:[^"\\]|\\[\s\S])*"', String),
            (rf"(?<=\()(defun|defmacro|deffeature)(\s+)({_NAME})", bygroups(Keyword, Whitespace, Name.Function)),
            (rf"(?<=\()(choice|choose|tune)(\s+)({_NAME})", bygroups(Keyword, Whitespace, Name.Label)),
            _operator({*TOP_LEVEL_FORMS, *SPECIAL_FORMS, *DERIVED}, Keyword),
            _operator(builtin_names(), Name.Builtin),
            (rf"(?:{NUMBER.pattern}|#[box][+-]?[0-9a-f]+){_END}", Number),
            (rf"(?:t|nil){_END}", Name.Constant),
            (rf"[':&]{_NAME}", String.Symbol),
            (r"#'|['`]|,[@.]?", Operator),
            (r"[()]", Punctuation),
            (_NAME, Name),
            (r'"', Error),
        ],
        "comment": [
            (r"#\|", Comment.Multiline, "#push"),
            (r"\|#", Comment.Multiline, "#pop"),
            (r"[^#|]+|[#|]", Comment.Multiline),
        ],
    }
