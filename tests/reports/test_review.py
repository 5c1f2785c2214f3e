import pytest
from tiny_worlds import Deterministic, corridor, program, till

import alisp_py

MOVE = "(choice way (action 0) (action 1))"


def warnings(text, env=corridor, steps=2000, **options):
    return [
        f"{each.span and each.span.line}: {each.message}"
        for each in program(text, env, **options).train(steps).diagnostics
    ]


def test_a_sound_program_gets_its_untrained_return_and_no_warning():
    training = program("(defun root () (action (choose a '(0 1 2))))", till).train(2000)
    assert (training.mean_return, training.diagnostics) == (8, [])
    assert training.untrained.mean_return == pytest.approx(4, abs=0.5)
    assert training.to_json()["untrained_mean_return"] == training.untrained.mean_return
    assert "untrained" in str(training)


def test_forms_in_a_row_that_are_never_reached_are_told_once():
    text = (
        f'(defun root ()\n(when (> (obs) 99)\n(action 0) (action (+ 0 (obs))))\n(when (< (obs) 0) (error "no")) {MOVE})'
    )
    assert warnings(text) == ["3: `(action 0)` was never reached in training"]


def test_an_option_that_never_acts():
    text = "(defun stay () (when (> (obs) 99) (action 0)))\n(defun root () (choice way (action 1)\n(call stay)))"
    assert "3: the option `(call stay)` was never taken in training" in warnings(text)


@pytest.mark.parametrize("test", ["(eq (half) 'frist)", "(member (half) '(frist second))", "(case (half) (frist t))"])
def test_a_symbol_that_never_occurs(test):
    text = f"(deffeature half (if (< (obs) 3) 'first 'second))\n(defun root () (when {test} nil) {MOVE})"
    assert warnings(text) == ["2: this compares with the symbol `frist`, which never occurred in training"]


def test_a_symbol_that_occurs_elsewhere_is_no_slip():
    half = "(deffeature half (if (< (obs) 3) 'first 'second)) (deffeature place (obs)) (defstate half place)"
    assert warnings(f"{half} (defun root () (when (and (< (place) 2) (eq (half) 'second)) nil) {MOVE})") == []


@pytest.mark.parametrize(("high", "expected"), [(6, []), (30, ["1: `place` used only 2 of its 6 buckets in training"])])
def test_buckets(high, expected):
    assert warnings(f"(deffeature place (bucket (obs) 0 {high} 6)) (defstate place) (defun root () {MOVE})") == expected


def test_a_world_that_never_pays():
    (warning,) = warnings(f"(defun root () {MOVE})", lambda: Deterministic(2, 2, lambda s, a: (None, 0)))
    assert warning.startswith("1: no reward was seen in 2,000 steps")


SLIPS = """(deffeature place (bucket (obs) 0 60 6)) (deffeature half (if (< (obs) 3) 'first 'second))
            (defun stay () (when (< (place) 0) (action 0)))
            (defun root () (when (eq (half) 'frist) nil) (choice way (action AHEAD) (call stay)))"""
TOLD = ("symbol `frist`", "`place` used only 1", "`(action 0)` was never reached", "`(call stay)` was never taken")


def test_a_short_training_tells_nothing_and_a_resumed_one_everything():
    first = program(SLIPS.replace("AHEAD", "1"), corridor).train(200)
    second = program(SLIPS.replace("AHEAD", "1"), corridor).train(900, resume=first.policy)
    assert (first.diagnostics, second.untrained.mean_return) == ([], -6)
    assert all(text in each.message for text, each in zip(TOLD, second.diagnostics, strict=True))


def test_a_tuned_program_is_told_everything():
    told = warnings(SLIPS.replace("AHEAD", "(min 1 (tune ahead 1.0 2.0))"))
    assert all(text in each for text, each in zip(TOLD, told, strict=True))


def test_what_other_constants_would_reach_is_no_slip():
    assert (
        warnings("(defun root () (case (tune gait '(a b c)) (a (action 1)) (b (action 0)) (c (action (+ 0 0)))))") == []
    )


@pytest.mark.parametrize("name", ["taxi", "taxi-extended", "gymnasium-taxi", "discovered-office", "discovered-craft"])
def test_bundled_programs_give_no_warning_at_a_place(name):
    assert [each for each in alisp_py.load(name).train(20_000).diagnostics if each.span] == []
