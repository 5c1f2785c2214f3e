"""The neural learner's one setting on tasks of different kinds. benchmarks/networks.py has the longer ones."""

import pytest

import alisp_py


@pytest.mark.parametrize(("name", "steps", "good"), [("pendulum", 5000, -250), ("mountain-car", 8000, -130)])
def test_a_bundled_program_is_soon_learnt(name, steps, good):
    program = alisp_py.load(name)
    training = program.train(steps)
    assert training.learner == "neural"
    assert program.run(training.policy, episodes=20).mean > good > program.run(episodes=20).mean
