from pathlib import Path

import pytest

from alisp_py import Policy


def test_train_resume_and_run(alisp):
    first = alisp("train taxi --steps 1e5 -o p --json").json
    assert (first["steps"], first["exact"], first["diagnostics"]) == (100_000, True, [])
    assert first["curve"][-1] == [100_000, first["value"]]
    assert alisp("train taxi --steps 1_000 --resume p -o p --json").json["total_steps"] == 101_000
    assert alisp("run taxi --policy p --episodes 200 --json").json["mean"] == pytest.approx(first["value"], abs=1.5)


def test_a_frozen_transfer_stays_as_it_was(alisp):
    alisp("train taxi --steps 2e4 -o p")
    assert alisp("train taxi-extended --steps 2e4 --transfer p:navigate --freeze -o q").status == 0
    old, new = Policy.load("p").tables, Policy.load("q").tables
    carried = [name for name in old if name.function == "navigate" and name.part == "completion"]
    assert carried
    for name in carried:
        assert set(zip(*old[name][:2], strict=True)) <= set(zip(*new[name][:2], strict=True))


def test_the_seed_reaches_the_global_generators(alisp):
    first, again, other = (alisp(f"run corridor --env-arg noisy=true --seed {seed} --json").json for seed in (1, 1, 2))
    assert first == again != other


def test_the_plot_is_saved(alisp):
    assert "curve.png" in alisp("train corridor --steps 500 --plot curve.png").out
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("-o corridor.alisp", "the program itself"),
        ("-o corridor.py", "--force"),
        ("-o missing/p", "does not exist"),
        ("-o .", "directory"),
        ("--plot curve.doc", ".png"),
    ],
)
def test_outputs_are_refused_before_the_run(alisp, option, words):
    done = alisp(f"train corridor --steps 1e15 {option}")
    assert done.status == 1
    assert words in done.err


def test_a_crash_saves_what_was_learnt(alisp):
    done = alisp("train corridor --env-arg fate=crash -o p")
    assert done.status == 1
    assert "the [bold]simulator[/] went away" in done.err
    assert "saved in p\n" in done.err
    assert alisp("run corridor --policy p --json").json["returns"] == [-3]


@pytest.mark.parametrize(("fate", "files"), [("stillborn", ["p"]), ("crash", ["p", "p.partial"])])
def test_a_crash_never_replaces_a_better_policy(alisp, fate, files):
    alisp("train corridor --steps 2000 -o p")
    good = Path("p").read_bytes()
    assert alisp(f"train corridor --env-arg fate={fate} -o p").status == 1
    assert Path("p").read_bytes() == good
    assert sorted(map(str, Path().glob("p*"))) == files


def test_ctrl_c_saves_and_evaluates(alisp):
    done = alisp("train corridor --env-arg fate=SIGINT --steps 1e9 -o p --json")
    assert (done.status, done.json["interrupted"]) == (130, True)
    assert Policy.load("p").steps == done.json["steps"] >= 500
