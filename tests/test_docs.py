"""Runs every example of the manual, a page at a time, in an empty folder.

A block whose first line is `;; name.alisp` or `# name.py` becomes that file. Other Python and Lisp blocks are
run. In a console block each `$ alisp` line is run, and must fail just if the text under it shows an error.
"""

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import alisp_py
from alisp_py.cli.app import run
from alisp_py.diagnostics import Source
from alisp_py.language.interpreter import Interpreter

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|lisp|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_commands(text, capsys):
    for command, shown in re.findall(r"^\$ alisp (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.MULTILINE):
        status = run(shlex.split(command, comments=True))
        assert status == ("error: " in shown), f"alisp {command}\n{capsys.readouterr().err}"


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace, interpreter = {"__name__": "example"}, Interpreter()
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"(?:;;|#) (\S+\.(?:alisp|py))\n", text):
            Path(named[1]).write_text(text)
            sys.modules.pop(Path(named[1]).stem, None)
        elif language == "console":
            run_commands(text, capsys)
        elif "stable_baselines3" in text and not find_spec("stable_baselines3"):
            continue  # it is no dependency, and needs PyTorch
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
            for name in re.findall(r"^def (test_\w+)\(", text, re.MULTILINE):
                namespace[name]()
        elif re.search(r"^\((include|environment) ", text, re.MULTILINE):
            alisp_py.loads(text)
        else:
            interpreter.evaluate(Source(page.name, text))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_map_of_the_papers_names_what_exists():
    named = re.findall(r"`([\w/]+\.py):(\w+)`", (ROOT / "docs" / "architecture.md").read_text())
    assert len(named) > 20
    for path, name in named:
        (file,) = [each for package in ("alisp_py", "hexq_compiler") if (each := ROOT / package / path).exists()]
        assert re.search(rf"(def|class) {name}\b", file.read_text()), f"{path}:{name}"
