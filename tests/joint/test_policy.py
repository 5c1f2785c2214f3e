"""Policy files: what voids one and what does not, and what a bad one does."""

import json
import random
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_worlds import Deterministic, corridor, program, till, values_of

from alisp_py import ALispError, Policy

DATA = Path(__file__).parent / "data"
TEXT = """(defconstant +far+ 5)
          (deffeature near (< (obs) +far+))
          (defun root () "Walk." (choice way (action 0) (action (if (near) 1 1))))"""


@pytest.fixture(scope="module")
def policy():
    return program(TEXT, corridor).train(500, learner="model-based").policy


def test_layout_comments_case_and_unused_functions_do_not_void_a_policy(policy):
    edited = ";; New.\n(defun spare ())" + TEXT.upper().replace("WALK.", "Stroll.").replace(" (", "\n(")
    assert program(edited, corridor).run(policy).returns == [-6]


@pytest.mark.parametrize(
    ("text", "env", "difference"),
    [
        (TEXT.replace("(action 0)", "(action 1)"), corridor, "`root` differs"),
        (TEXT.replace("(< (obs)", "(> (obs)"), corridor, "`near` differs"),
        (TEXT.replace("+far+ 5", "+far+ 4"), corridor, r"`\+far\+` differs"),
        (TEXT + "(defactions a b)", corridor, "the actions"),
        (TEXT + "(defstate near)", corridor, "the state"),
        (TEXT, till, "the environment"),
    ],
)
def test_a_change_of_meaning_is_refused_with_the_difference(policy, text, env, difference):
    with pytest.raises(ALispError, match=f"(?s)policy does not fit.*{difference}"):
        program(text, env).run(policy)


@pytest.mark.parametrize("learner", ["alispq", "maxq", "smdp-q", "flat-q", "model-based"])
def test_files_of_format_1_open_whole(learner):
    """These files are never regenerated: they stand for those that users have saved."""
    saved = Policy.load(DATA / f"format-1-{learner}.policy")
    loaded = program((DATA / "format-1.alisp").read_text(), till)
    assert loaded.run(saved).returns == [8 if learner == "flat-q" else 7]
    assert loaded.train(2000, resume=saved).parameters == saved.parameters


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "not a policy"),
        (lambda text: "[1, 2]", "not a policy"),
        (lambda text: "[" * 100_000, "not a policy"),
        (lambda text: text.replace('"version":2', '"version":3'), "newer"),
        (lambda text: text.replace('"values":[', '"values":[NaN,'), "damaged"),
    ],
)
def test_a_bad_file_is_refused(policy, tmp_path, spoil, words):
    policy.save(path := tmp_path / "p")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ALispError, match=words):
        Policy.load(path)


@pytest.mark.parametrize("annotation", [":external-depends-on nil", ":depends-on '(zero)"])
def test_the_sign_of_a_zero_names_no_entry(annotation, tmp_path):
    def loaded(start):
        text = f"""(deffeature zero (* 0.0 (- (obs) 1))) (defstate zero)
                   (defun root () ((action (choose c '(0 1))) {annotation}))"""
        return program(text, lambda: Deterministic(3, 2, lambda _, action: (None, action), starts=(start,)))

    loaded(0).train(100).policy.save(path := tmp_path / "p")
    assert loaded(2).run(path).returns == [1]
    assert '["0.0"]' in path.read_text()
    path.write_text(path.read_text().replace('["0.0"]', '["-0.0"]'))  # as the first release could write it
    assert loaded(0).run(path).returns == loaded(2).run(path).returns == [1]


def test_a_string_that_holds_a_negative_zero_stays_text(tmp_path):
    text = """(defun root () ((action (choose c '(0 1 2))) :depends-on '((identity "from -0.0 up"))))"""
    policy = program(text).train(100).policy
    policy.save(tmp_path / "p")
    assert values_of(Policy.load(tmp_path / "p")) == values_of(policy)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def place_in(document, route):
    """The list or dict that the turns lead to, with a key of it."""
    holder = document
    for turn in route:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        parent, key = holder, keys[turn % len(keys)]
        holder = parent[key]
        if not (isinstance(holder, dict | list) and holder):
            break
    return parent, key


ROUTES = st.lists(st.integers(0, 50), min_size=1, max_size=6)


@pytest.fixture(scope="module", params=["format 1", "with a bookmark"])
def sound_file(request):
    path = DATA / "format-1-model-based.policy"
    loaded = program((DATA / "format-1.alisp").read_text(), lambda: till(publish=False))
    if request.param == "format 1":
        return loaded, path.read_text(), []
    text = loaded.train(6, resume=path).policy.to_bytes()
    return loaded, text, [list(json.loads(text)).index("memory")]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(route=ROUTES, replacement=JSON)
def test_no_edit_of_a_file_raises_anything_but_a_diagnostic(tmp_path_factory, sound_file, route, replacement):
    loaded, text, first_turns = sound_file
    parent, key = place_in(document := json.loads(text), [*first_turns, *route])
    parent[key] = replacement
    path = tmp_path_factory.getbasetemp() / "fuzzed.policy"
    path.write_text(json.dumps(document))
    with suppress(ALispError):
        policy = Policy.load(path)
        assert loaded.run(policy).lengths == [4]
        assert loaded.learner(resume=policy).policy.parameters <= policy.parameters


LATER_KINDS = {
    "networks": ("(defun root () (choice c (action 0) (action 1)))", "neural"),
    "constants": ("(defun root () (action (round (tune k 0.0 2.0))))", None),
    "threads": ("(defun root () (spawn 0 one)) (defun one () (choice c (action 0) (action 1)))", None),
}


@pytest.mark.parametrize("kind", LATER_KINDS)
def test_no_number_in_a_memory_makes_resuming_raise_anything_but_a_diagnostic(kind):
    text, learner = LATER_KINDS[kind]
    loaded, chance = program(text, lambda: till(publish=False)), random.Random(0)
    sound = loaded.train(70, learner=learner).policy
    for _ in range(40):
        policy = replace(sound, memory=deepcopy(sound.memory))
        parent, key = place_in(policy.memory, chance.choices(range(50), k=6))
        number = chance.choice([-2, 0, 7, 10**9, 1e300])
        if isinstance(parent[key], np.ndarray) and parent[key].size:
            parent[key] = np.full_like(parent[key], np.array(min(number, 10**9)).astype(parent[key].dtype))
        else:
            parent[key] = number
        with suppress(ALispError):
            assert loaded.train(8, resume=policy).steps <= 8
