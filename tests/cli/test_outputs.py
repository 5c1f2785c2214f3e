import shutil
from pathlib import Path

import pytest
from PIL import Image

LAKE = '(environment "FrozenLake-v1")\n\n(defun root () (action (choose way \'(0 1 2 3))))\n'
JOBS = [
    "train lake.alisp --steps 100 -o out.policy",
    "solve lake.alisp -o out.policy",
    "abstract lake.alisp -o out.alisp",
    "discover lake.alisp --steps 500 -o out.alisp",
    "graph lake.alisp -o out.dot",
    "graph lake.alisp -o out.png",
]


@pytest.fixture(autouse=True)
def lake(scratch):
    Path("lake.alisp").write_text(LAKE)


@pytest.mark.parametrize("job", JOBS)
def test_a_persons_file_is_replaced_only_by_force_and_the_jobs_own_result_freely(alisp, job):
    output = Path(job.split()[-1])
    output.write_text("my notes")
    refused = alisp(job)
    assert (refused.status, output.read_text()) == (1, "my notes")
    assert output.name in refused.err
    assert "--force" in refused.err
    assert alisp(f"{job} --force").status == 0
    Path("lake.alisp").write_text(LAKE.replace("0 1 2 3", "0 1 2"))
    assert alisp(f"{job} --env-arg is_slippery=false --gamma 0.9").status == 0
    if output.suffix == ".png":
        Image.open(output).verify()


def test_an_edited_result_or_another_programs_is_kept(alisp):
    assert alisp("abstract lake.alisp -o out.alisp").status == 0
    assert alisp("fmt --check out.alisp").status == 0
    assert alisp("abstract out.alisp -o again.alisp").status == 0
    assert Path("again.alisp").read_text().count("signature") == 1
    shutil.copy("lake.alisp", "other.alisp")
    assert alisp("abstract other.alisp -o out.alisp").status == 1
    Path("out.alisp").write_text(";; Mine now.\n" + Path("out.alisp").read_text())
    assert alisp("abstract lake.alisp -o out.alisp").status == 1


def test_a_policy_that_fits_counts_as_the_same_job(alisp):
    shutil.copy("lake.alisp", "other.alisp")
    assert alisp("solve other.alisp -o p").status == 0
    assert alisp("train lake.alisp --steps 100 -o p").status == 0
    assert alisp("train corridor.alisp --steps 100 -o p").status == 1
    assert alisp("abstract lake.alisp -o p").status == 1


def test_a_project_may_move(alisp):
    assert alisp("abstract lake.alisp -o out.alisp").status == 0
    Path("moved").mkdir()
    for name in ("lake.alisp", "out.alisp"):
        shutil.move(name, "moved")
    assert alisp("abstract moved/lake.alisp -o moved/out.alisp").status == 0


def test_the_program_itself_is_replaced_only_by_a_program(alisp):
    assert alisp("solve lake.alisp -o lake.alisp --force").status == 1
    assert alisp("abstract lake.alisp -o lake.alisp").status == 1
    assert Path("lake.alisp").read_text() == LAKE
    assert alisp("abstract lake.alisp -o lake.alisp --force").status == 0
