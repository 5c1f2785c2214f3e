from pathlib import Path

import pytest

import alisp_py
from alisp_py import Policy
from alisp_py.api import checkpoints


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def interrupted(program, at, **options):
    def interrupt(progress):
        if progress.steps >= at:
            raise KeyboardInterrupt

    training = program.train(10**9, output="p", callback=interrupt, **options)
    assert training.interrupted
    return str(training.saved_in)


def files():
    return sorted(map(str, Path().iterdir()))


def test_with_a_model_an_unfinished_policy_replaces_only_a_worse_one():
    taxi, careless = alisp_py.load("taxi"), {"learner": "alispq", "epsilon": 1, "learning_rate": 1e-6}
    taxi.train(20_000, output="p")
    good = Path("p").read_bytes()
    assert interrupted(taxi, 50_000, decay=False, **careless | {"learning_rate": 1}) == "p.partial"
    assert Path("p").read_bytes() == good
    taxi.solve().policy.save("p.partial")
    assert interrupted(taxi, 10, **careless) == "p.partial2"
    taxi.train(0, output="p")
    assert interrupted(taxi, 20_000) == "p"


def test_with_no_model_it_replaces_only_the_unfinished_policy_that_it_resumes():
    cards = alisp_py.load("blackjack")
    assert interrupted(cards, 100) == "p"
    assert interrupted(cards, 100, resume="p") == "p"
    assert Policy.load("p").steps >= 200
    assert interrupted(cards, 1000) == "p.partial"
    cards.train(100, output="p")
    assert interrupted(cards, 100, resume="p") == "p.partial2"


def test_checkpoints_are_saved_on_the_way_and_cleared_at_the_end(monkeypatch):
    cards, seen = alisp_py.load("blackjack"), []
    cards.train(7, output="p")
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(checkpoints, "SAVING_SHARE", 1e9)

    def look(progress):
        seen.append((Policy.load("p").steps, Policy.load("p.partial").steps - progress.steps))

    checked = cards.train(100, output="p", callback=look)
    assert set(seen) == {(7, 0)}
    assert (files(), Policy.load("p").steps) == (["p"], 100)
    assert checked.curve == cards.train(100).curve


def test_a_checkpoint_that_cannot_be_written_does_not_stop_the_training(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(checkpoints, "SAVING_SHARE", 1e9)
    Path("disk").mkdir()

    def lose_the_disk(progress):
        if progress.steps == 1:
            Path("disk").rename("away")
        elif progress.steps == 100:
            Path("away").rename("disk")

    training = alisp_py.load("blackjack").train(100, output="disk/p", callback=lose_the_disk)
    assert Policy.load("disk/p").steps == 100
    assert any("checkpoint was not saved" in each.message for each in training.diagnostics)


def test_a_finished_policy_that_cannot_be_written_is_kept_elsewhere(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Path("disk").mkdir()

    def lose_the_disk(progress):
        if progress.steps == 1:
            Path("disk").rmdir()

    with pytest.raises(alisp_py.ALispError, match="cannot write disk/p") as raised:
        alisp_py.load("blackjack").train(100, output="disk/p", callback=lose_the_disk)
    assert Policy.load(raised.value.diagnostics[-1].details["policy"]).steps == 100
