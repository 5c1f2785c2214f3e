import base64
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

EXAMPLE = Path(__file__).parents[2] / "examples" / "courier.ipynb"
LAKE = '(environment "FrozenLake-v1")\n'


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """The shell that a kernel runs, in this process."""
    main, config = sys.modules["__main__"], Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    shell.display_formatter.active_types = ["text/plain", "text/html"]
    shell.run_line_magic("load_ext", "alisp_py")
    yield shell
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


def shown(shell, code):
    result = shell.run_cell(code)
    result.raise_error()
    return shell.display_formatter.format(result.result)[0].get("text/html")


def picture(html):
    return base64.b64decode(re.search(r'base64,([^"]*)', html)[1])


def test_the_example_notebook(shell):
    cells = [cell.source for cell in nbformat.read(EXAMPLE, 4).cells if cell.cell_type == "code"]
    *_, hierarchy, training, explanation, episodes, animation = [shown(shell, cell) for cell in cells]
    assert picture(hierarchy).startswith(b"\x89PNG")
    assert "drive-to" in hierarchy
    assert picture(training).startswith(b"\x89PNG")
    assert shell.user_ns["training"].value > 4
    assert re.search(r'bold"><td><code>\(action &#x27;[nw]\)', explanation)
    assert episodes.count("<tr") == 6
    assert picture(animation).startswith(b"GIF")


def test_options_are_python_and_warnings_are_shown(shell, capsys):
    shell.push({"twice": lambda x: 2 * x})
    shell.run_cell_magic("alisp", "gamma = 0.5, functions={'twice': twice}", LAKE + "(defun root (&aux a) (twice 1))")
    assert shell.user_ns["program"].discount == 0.5
    assert "<cell>:3:19: warning: the variable `a` is never used" in capsys.readouterr().err


def test_a_fault_is_placed_in_the_cell_and_defines_nothing(shell):
    with pytest.raises(UsageError, match="<cell>:3:17: error: there is no function named `fly`"):
        shell.run_cell_magic("alisp", "broken", LAKE + "(defun root () (fly 1))")
    with pytest.raises(UsageError, match="write %%alisp NAME"):
        shell.run_cell_magic("alisp", "broken --env x", LAKE)
    assert "broken" not in shell.user_ns


@pytest.mark.parametrize("code", ["odd", "odd.hierarchy()", "odd.explain('<i>')"])
def test_a_programs_text_stays_text(shell, code):
    text = """(defun root () (<u> "\\"><script>"))
              (defun <u> (<b>) (choice <i> (progn "<img>" (action 0)) (if <b> (action 1))))"""
    shell.run_cell_magic("alisp", "odd gamma=0.9", LAKE + text)
    html, tags, parser = shown(shell, code), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(html)
    assert "&lt;i&gt;" in html
    assert not {"script", "i", "u", "b"} & set(tags)
    assert tags.count("img") == ("hierarchy" in code)
