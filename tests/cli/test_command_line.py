import math

import numpy as np
import pytest

from alisp_py.cli import app
from alisp_py.cli.options import argument_value
from alisp_py.cli.report import Report


@pytest.mark.parametrize("name", app.COMMANDS)
def test_every_command_has_help_and_is_listed(alisp, name):
    assert f"alisp {name}" in alisp(f"{name} --help").out
    assert f" {name} " in alisp("").out


def test_version(alisp):
    assert alisp("--version").out == f"alisp {alisp('--version --json').json['version']}\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("trian taxi", "'train'"),
        ("train", "PROGRAM"),
        ("train taxi --step 5", "--steps"),
        ("train taxi --steps -1", "whole number"),
        ("train taxi --steps 1.5", "whole number"),
        ("train taxi --steps nan", "whole number"),
        ("train taxi --steps 1e999999", "whole number"),
        ("train taxi --gamma nan", "from 0 to 1"),
        ("train taxi --learner maxx", "maxq"),
        ("train taxi --epsilon 2", "epsilon"),
        ("train taxi --freeze", "--transfer"),
        ("train taxi --transfer p:", "POLICY:FUNCTION"),
        ("train taxi --env-arg slip", "NAME=VALUE"),
        ("train taxi --env-arg desc=[1,", "JSON"),
        ("train taxi -o a.png --plot a.png", "same file"),
        ("run taxi --episodes 0", "whole number"),
        ("run taxi --interactive --trace", "--interactive"),
        ("solve taxi --method guess", "policy-iteration"),
        ("eval", "--file"),
        ("eval --fiel x", "--fiel"),
    ],
)
def test_a_wrong_command_line_exits_2_in_json_too(alisp, line, words):
    (fault,) = (done := alisp(f"{line} --json")).json["diagnostics"]
    assert done.status == 2
    assert words in fault["message"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("FALSE", False),
        ("True", True),
        ("none", None),
        ("-3", -3),
        ("1e-2", 0.01),
        ("8x8", "8x8"),
        ("nan", "nan"),
        ('["SF", "FG"]', ["SF", "FG"]),
        ('"12"', "12"),
        ("", ""),
    ],
)
def test_environment_arguments_are_typed(text, value):
    assert (argument_value(text), type(argument_value(text))) == (value, type(value))


def test_environment_options_reach_the_environment(alisp):
    lake = "--env FrozenLake-v1 --env-arg is-slippery=false --gamma 0.5 --json --env-arg"
    assert alisp(f"train corridor --steps 3e3 {lake}", 'desc=["SF","FG"]').json["value"] == 0  # it never goes right
    assert alisp(f"train corridor --steps 3e3 {lake}", 'desc=["SF","FF","GF"]').json["value"] == 0.5


def test_json_has_no_nan(capsys):
    Report(data={"a": [math.nan, np.float32("inf")], "b": np.arange(2)}).write(as_json=True)
    assert capsys.readouterr().out == '{"a": [null, null], "b": [0, 1], "diagnostics": []}\n'


def test_a_bug_is_a_short_diagnostic_unless_the_traceback_is_asked_for(alisp, monkeypatch):
    monkeypatch.setattr("alisp_py.load", lambda *_, **__: 1 / 0)
    monkeypatch.delenv(app.TRACEBACK_VARIABLE, raising=False)
    done = alisp("run taxi")
    assert (done.status, "this is a bug" in done.err, "Traceback" in done.err) == (1, True, False)
    monkeypatch.setenv(app.TRACEBACK_VARIABLE, "1")
    assert "Traceback" in alisp("run taxi").err


def test_a_terminal_gets_colours_and_no_markup(alisp, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    message = alisp("eval", '(error "[red]x[/] :smile:")').err
    assert "\x1b[" in message
    assert "[red]x[/] :smile:" in message
