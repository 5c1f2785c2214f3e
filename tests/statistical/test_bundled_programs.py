"""The bundled programs do what their comments say."""

import pytest

import alisp_py


@pytest.mark.parametrize(
    ("name", "optimum"),
    [("taxi", 5.148522), ("taxi-better", 5.148522), ("taxi-extended", 3.147183), ("gymnasium-taxi", 7.93)],
)
def test_the_taxis_are_safe_small_and_soon_learnt(name, optimum):
    program = alisp_py.load(name)
    training = program.train(200_000)
    report = program.check()
    assert (report.verdict, report.diagnostics) == ("safe", [])
    assert program.solve().value == pytest.approx(optimum, abs=1e-5)
    assert optimum - 0.15 < training.value <= optimum + 1e-5
    assert training.parameters <= 745


def test_blackjack():
    program = alisp_py.load("blackjack")
    assert program.run(program.train(30_000).policy, episodes=5_000).mean > -0.11  # always sticking gives -0.18


def test_cartpole():
    program = alisp_py.load("cartpole")
    assert program.run(program.train(30_000).policy, episodes=10).mean > 400


def test_doorkey():
    program = alisp_py.load("doorkey")
    assert program.run(program.train(15_000).policy, episodes=100).truncated <= 5
