import json
import sys

import pytest

import alisp_py
from alisp_py import ALispError

PROGRAM = """(environment "CliffWalking-v1") (import "rules.py")
(deffeature here (zone (obs))) (defstate here) (defun root () (action (choose way '(0 1))))"""
FILES = {
    "rules.py": """
import functools, math
import fingerprinted_grid as grid
from fingerprinted_grid import OFFSETS

WIDTH, UNUSED = 12, 1
SHIFTS = {"row": 0}
SHIFTS["column"] = 0
_memo = {}
_double = lambda cell: cell * 2

class _Map:
    def row(self, cell):
        return cell // WIDTH + SHIFTS["row"]

_MAP = _Map()

@functools.cache
def _column(cell):
    return math.floor(cell % WIDTH)  # a comment

def _spare():
    return 5

def zone(cell):
    return _memo.setdefault(cell, _double(_MAP.row(cell)) * 50 + _column(cell) + grid.bias() + OFFSETS[0])
""",
    "fingerprinted_grid.py": "OFFSETS = [0, 0]\n\ndef bias():\n    return 0\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edited(old="", new=""):
        sys.modules.pop("fingerprinted_grid", None)
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
        return alisp_py.loads(PROGRAM, folder=tmp_path)

    return edited


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [
        ("cell % WIDTH", "11 - cell % WIDTH", "_column"),
        ("= 12, 1", "= 120, 1", "WIDTH"),
        ('["column"] = 0', '["column"] = 10', "SHIFTS"),
        ("cell // WIDTH", "1 + cell // WIDTH", "_Map.row"),
        ("cell * 2", "cell * 20", "_double"),
        ("return 0", "return 10", "bias"),
        ("[0, 0]", "[10, 0]", "OFFSETS"),
    ],
)
def test_an_edit_to_what_an_imported_function_uses_voids_the_policy(load, old, new, culprit):
    policy = load().policy_from({})
    with pytest.raises(ALispError, match=f"uses: {culprit}$"):
        load(old, new).agent(policy)


@pytest.mark.parametrize(("old", "new"), [("a comment", "another"), ("return 5", "return 50"), ("12, 1", "12, 10")])
def test_other_edits_and_a_filled_cache_do_not(load, old, new):
    program = load()
    program.state_of(3)
    policy = program.policy_from({})
    assert load(old, new).fits(policy)


def test_a_file_of_version_1_records_no_helpers_and_still_fits(load, tmp_path):
    load().policy_from({}).save(tmp_path / "p")
    document = json.loads((tmp_path / "p").read_text()) | {"version": 1}
    for definition in document["program"]["definitions"].values():
        del definition["helpers"]
    (tmp_path / "p").write_text(json.dumps(document))
    assert load().fits(tmp_path / "p")


def test_tables_for_a_function_that_the_program_lacks_are_refused():
    taxi = alisp_py.load("taxi")
    with pytest.raises(ALispError, match="did you mean `navigate`"):
        taxi.policy_from({alisp_py.Entry("reward", "navigat", 0, (0,), ()): 1.0})
    policy = taxi.policy_from({alisp_py.Entry("reward", "navigate", 0, (0,), ()): 1.0})
    policy.tables = {name._replace(function="drive"): table for name, table in policy.tables.items()}
    with pytest.raises(ALispError, match="tables for `drive`"):
        taxi.agent(policy)
