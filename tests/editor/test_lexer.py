import json
import re
from pathlib import Path

from pygments.token import Comment, Keyword, Name, Number, String

from alisp_py.editor.lexer import ALispLexer
from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS
from alisp_py.language.compilation.special_forms import SPECIAL_FORMS
from alisp_py.language.library.derived import DERIVED

GRAMMAR = Path(__file__).parents[2] / "editors/vscode/alisp.tmLanguage.json"


def test_tokens():
    text = '(DEFUN f (x) #| a #| b |# c |# (choice side (1+ -1.5) (let-go \'n :key "a;b"))) ; done\n'
    tokens = list(ALispLexer().get_tokens(text))
    kinds = {word: kind for kind, word in tokens}
    assert "".join(word for _, word in tokens) == text
    assert [kinds[word] for word in ("DEFUN", "f", " c ", "side", "1+", "-1.5", "let-go", "'n", '"a;b"', "; done")] == [
        *(Keyword, Name.Function, Comment.Multiline, Name.Label, Name.Builtin),
        *(Number, Name, String.Symbol, String, Comment.Single),
    ]


def test_the_grammar_for_vs_code_knows_every_form():
    patterns = json.loads(GRAMMAR.read_text())["patterns"]
    (keywords,) = [each["match"] for each in patterns if each.get("name") == "keyword.control.alisp"]
    forms = {name for name in (*TOP_LEVEL_FORMS, *SPECIAL_FORMS, *DERIVED) if not name.startswith("%")}
    assert {name for name in forms if not re.search(keywords, f"({name} ")} == set()
    assert not re.search(keywords, "(let-go ")
