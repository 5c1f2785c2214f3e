"""Against a real Dask scheduler and two worker processes, which these tests start on the loopback interface."""

import contextlib
import shutil

import pytest
from experiments.corridor import write_project

import alisp_py
from alisp_py import ALispError
from alisp_py.api import workers

distributed = pytest.importorskip("distributed")

SMALL = {"steps": 400, "seeds": 3, "evaluate_every": 200}
# No dashboard. The scheduler serves its status pages even so, and must do that on loopback too.
PRIVATE = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("workers")
    with contextlib.chdir(elsewhere):
        cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=elsewhere, **PRIVATE)
    with cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path))


def test_a_cluster_gives_the_same_results(address):
    here, there = (alisp_py.compare(["walk", "taxi"], scheduler=where, **SMALL) for where in (None, address))
    assert len(there.runs) == 6
    assert (there.runs, there.optima) == (here.runs, here.optima)


def test_a_cluster_finds_the_same_constants(address):
    here, there = (alisp_py.load("inventory").train(1700, scheduler=where) for where in (None, address))
    assert here.policy.memory["tuning"]["scores"]
    assert (there.constants, there.curve, there.policy.memory) == (here.constants, here.curve, here.policy.memory)


def test_workers_need_not_see_the_files_and_a_failed_run_loses_no_other(address):
    first, _, third = alisp_py.compare("walk", **SMALL).runs
    program = {"walk": alisp_py.load("walk", env_args={"trouble": "crash"})}
    comparison = alisp_py.compare(
        program, scheduler=address, callback=lambda *_: shutil.rmtree("world", ignore_errors=True), **SMALL
    )
    assert comparison.runs == [first, third]
    assert "died" in comparison.diagnostics[0].message


def test_a_cluster_with_no_workers_is_reported(monkeypatch):
    monkeypatch.setattr(workers, "WORKER_SECONDS", 0.2)
    with distributed.LocalCluster(n_workers=0, **PRIVATE) as cluster, pytest.raises(ALispError, match="no workers"):
        alisp_py.compare("walk", scheduler=cluster.scheduler_address, **SMALL)


def test_a_scheduler_that_has_gone_is_reported(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with distributed.LocalCluster(n_workers=0, **PRIVATE) as cluster:
        address = cluster.scheduler_address
    with pytest.raises(ALispError, match="cannot reach a Dask scheduler"):
        alisp_py.compare("walk", scheduler=address, **SMALL)
