import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import pytest
from experiments.corridor import edit, write_project

import alisp_py
from alisp_py import ALispError
from alisp_py.cli import app

SMALL = {"steps": 400, "seeds": 3, "evaluate_every": 200}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path / "project"))
    return Path.cwd()


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_trains_every_combination_and_writes_its_files(capsys):
    words = "compare taxi taxi-better --learner alispq maxq --seeds 2 --seed 5 --steps 3e4 -o out --json"
    assert app.run(words.split()) == 0
    report = json.loads(capsys.readouterr().out)
    assert [(run["program"], run["learner"], run["seed"]) for run in report["runs"]] == [
        (program, learner, seed)
        for program in ("taxi", "taxi-better")
        for learner in ("alispq", "maxq")
        for seed in (5, 6)
    ]
    alone = alisp_py.load("taxi").train(30_000, learner="alispq", seed=6, evaluate_every=1500)
    assert report["runs"][1]["curve"] == [list(point) for point in alone.curve]
    assert report["optima"]["taxi"] == pytest.approx(alisp_py.load("taxi").solve().value)
    assert report["runs"][1]["mean_return"] == alone.mean_return
    assert report["summary"][0]["parameters"] == alone.parameters
    assert 0 < report["summary"][2]["steps_to_near"] < 30_000
    points = [(float(row["steps"]), float(row["value"])) for row in rows_of("out/curves.csv")]
    assert points == [tuple(point) for run in report["runs"] for point in run["curve"]]
    assert len(rows_of("out/summary.csv")) == 4
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("words", ["--learner nonesuch", "--jobs 0", "--jobs 9999", "--seeds 0", "--epsilon 2"])
def test_a_wrong_command_line_is_refused(words):
    assert app.run(["compare", "taxi", *words.split()]) == 2


@pytest.mark.parametrize(
    ("programs", "options", "message"),
    [
        ([], {}, "no program"),
        ("taxi", {"learners": []}, "no learner"),
        ("taxi", {"seeds": []}, "no seed"),
        ("taxi", {"seeds": 10**12}, "at most 100,000 runs"),
        ("taxi", {"epsilom": 0.1}, "no option"),
        ("worlds/taxi", {}, "no `root`"),
        ("taxi", {"folder": "walk.alisp"}, "it is a file"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(programs, options, message):
    with pytest.raises(ALispError, match=message):
        alisp_py.compare(programs, steps=10**12, **options)


def test_any_number_of_jobs_gives_the_same_results_even_after_an_edit():
    before = alisp_py.compare("walk", **SMALL)
    assert len({run.value for run in before.runs}) == 3
    assert alisp_py.compare("walk", jobs=2, **SMALL).runs == before.runs
    edit(Path("world/layout.py"), "4", "12")
    after = alisp_py.compare("walk", jobs=2, **SMALL)  # on the workers that knew the old module
    assert after.runs == alisp_py.compare("walk", **SMALL).runs
    assert after.runs[0].value < 2 * before.runs[0].value


@pytest.mark.parametrize("given", ["by a file", "as an instance"])
def test_comparisons_beside_other_threads_on_one_program_give_the_same_results(given):
    edit(Path("world/corridor.py"), "random.random() < 0.8", "self.np_random.random() < 0.8")
    instance = gymnasium.make("FrozenLake-v1", desc=["SFG"])
    program = alisp_py.load("walk", **{} if given == "by a file" else {"env": instance})
    jobs = [
        lambda: alisp_py.compare(program, **SMALL).runs,
        lambda: program.run(program.train(500, seed=1).policy, episodes=2, seed=1).returns,
        lambda: alisp_py.compare(program, learners="alispq", **SMALL).runs,
    ]
    in_turn = [job() for job in jobs]
    with ThreadPoolExecutor(len(jobs)) as threads:
        assert list(threads.map(lambda job: job(), jobs)) == in_turn


def test_workers_get_an_environment_that_only_this_process_knows(monkeypatch):
    def lake():
        return gymnasium.make("FrozenLake-v1", is_slippery=False).unwrapped

    monkeypatch.setitem(gymnasium.registry, "Mine-v0", gymnasium.envs.registration.EnvSpec("Mine-v0", lake))
    programs = [alisp_py.loads("(defun root () (action (choose way '(1 2))))", env=env) for env in ("Mine-v0", lake())]
    comparison = alisp_py.compare(programs, steps=20_000, seeds=1, jobs=2)
    assert [(run.program, run.value) for run in comparison.runs] == [("<string>", 1.0), ("<string> (2)", 1.0)]


@pytest.mark.parametrize(("trouble", "jobs", "message"), [("raise", 1, "ZeroDivisionError"), ("crash", 2, "died")])
def test_one_failed_run_does_not_lose_the_others(trouble, jobs, message, undrawn):
    program = alisp_py.load("walk", env_args={"trouble": trouble})
    comparison = alisp_py.compare(program, jobs=jobs, folder="out", **SMALL)
    assert [run.seed for run in comparison.runs] == [0, 2]
    assert comparison.failed == 1
    assert "walk.alisp with the default learner, seed 1" in str(comparison.diagnostics[0])
    assert message in str(comparison.diagnostics[0])
    assert {row["seed"] for row in rows_of("out/curves.csv")} == {"0", "2"}
    again = alisp_py.compare(program, jobs=jobs, folder="out", **SMALL)
    assert (again.reused, again.failed) == (2, 1)


def test_an_interrupted_comparison_resumes(undrawn):
    def interrupt(ended, _):
        if ended == 2:
            raise KeyboardInterrupt

    stopped = alisp_py.compare("walk", folder="out", callback=interrupt, **SMALL)
    assert (stopped.interrupted, len(stopped.runs)) == (True, 2)
    resumed = alisp_py.compare("walk", folder="out", **SMALL)
    assert (resumed.interrupted, resumed.reused) == (False, 2)
    assert resumed.runs == alisp_py.compare("walk", **SMALL).runs


def test_ctrl_c_stops_the_workers_and_keeps_what_had_ended(undrawn):
    words = "compare walk --env-arg pause=0.2 --steps 400 --seeds 200 --jobs 2 -o out --json"
    command = [sys.executable, "-c", "from alisp_py.cli import main; main()", *words.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        while process.poll() is None and len(list(Path("out/runs").glob("*.json"))) < 3:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=60)  # the pipes close only once the workers have gone
    report = json.loads(output)
    assert (process.returncode, report["interrupted"], errors) == (130, True, b"")
    program = alisp_py.load("walk", env_args={"pause": 0.2}, gamma=None)
    assert alisp_py.compare(program, steps=400, seeds=[report["runs"][0]["seed"]], folder="out").reused == 1


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("walk.alisp", "(action 0) (action 1)", "(action 1) (action 0)"),
        ("world/corridor.alisp", "\n", "(discount 0.9)"),
        ("world/corridor.py", "0.8", "0.79999"),
        ("world/layout.py", "4", "4; UNUSED = 1"),
    ],
)
def test_results_of_a_changed_program_are_not_reused(file, old, new, undrawn):
    alisp_py.compare("walk", folder="out", **SMALL)
    edit(Path(file), old, new)
    assert alisp_py.compare("walk", folder="out", **SMALL).reused == 0


def test_results_are_reused_only_with_the_same_settings_and_data(undrawn):
    def reused(program="walk", **changes):
        return alisp_py.compare(program, folder="out", **SMALL | {"seeds": 1} | changes).reused

    Path("length.txt").write_text("4")
    Path("world/layout.py").write_text('LENGTH = int(open("length.txt").read())')
    assert [reused(), reused(), reused(seeds=2), reused(learners=["maxq"])] == [0, 1, 1, 0]
    for changes in ({"steps": 401}, {"epsilon": 0.5}, {"evaluate_every": 100}, {"seeds": [7]}):
        assert reused(**changes) == 0
    for options in ({"gamma": 0.9}, {"episode_limit": 50}, {"env_args": {"pause": 1e-6}}):
        assert reused(alisp_py.load("walk", **options)) == 0
    for path in Path("out/runs").iterdir():
        path.write_text(path.read_text().replace("-", "-1"))
    assert [reused(), reused()] == [0, 1]
    Path("length.txt").write_text("5")
    assert reused() == 0


def test_runs_use_the_program_as_it_was_when_the_comparison_began():
    expected = alisp_py.compare("walk", **SMALL).runs
    found = alisp_py.compare("walk", callback=lambda *_: shutil.rmtree("world", ignore_errors=True), **SMALL)
    assert found.runs == expected


def test_programs_with_the_same_file_name_stay_distinct(project, undrawn):
    edit(write_project(project / "long") / "world/layout.py", "4", "12")
    short, long = alisp_py.compare(["walk.alisp", "long/walk.alisp"], folder="out", **SMALL).summary()
    assert (short.program, long.program) == ("walk.alisp", "long/walk.alisp")
    assert long.value < 2 * short.value


def test_without_matplotlib_the_rest_is_written(undrawn, capsys):
    assert app.run(["compare", "walk", "--steps", "100", "--seeds", "2", "-o", "out"]) == 0
    output, errors = capsys.readouterr()
    assert "steps to near" in output
    assert ".[plot]" in errors
    assert sorted(path.name for path in Path("out").iterdir()) == ["curves.csv", "runs", "summary.csv"]


def test_a_label_stays_text():
    labels = ["=1+1", '_$\\frac{$, "x"']
    comparison = alisp_py.compare(dict.fromkeys(labels, "walk"), steps=50, seeds=1, folder="out")
    assert [row["program"] for row in rows_of("out/summary.csv")] == ["'=1+1", labels[1]]
    comparison.plot("plot.svg")
    assert f"<!-- {labels[1]}, model-based -->" in Path("plot.svg").read_text().replace("&quot;", '"')
