"""Exact solutions, held against episodes and against learning."""

import numpy as np
import pytest
from exact.examples import discounts, examples, meadow
from exact.oracle import program_optimum
from hypothesis import given

import alisp_py
from alisp_py.testing import programs, worlds


@examples(6)
@given(worlds(), programs())
def test_simulated_returns_agree_with_the_solution(world, text):
    program = alisp_py.loads(text, env=world)
    solution = program.solve()
    returns = program.run(solution.policy, episodes=1500, seed=1).returns
    assert np.mean(returns) == pytest.approx(solution.value, abs=5 * np.std(returns) / 1500**0.5 + 1e-9)


@examples(5)
@given(worlds(), programs(), discounts)
def test_learning_with_safe_annotations_reaches_the_optimum(world, text, discount):
    derived = alisp_py.loads(alisp_py.loads(text, env=world, gamma=discount).abstract().text, env=world, gamma=discount)
    assert derived.train(1_000_000, seed=1).value == pytest.approx(program_optimum(text, world, discount), abs=0.1)


@pytest.mark.parametrize("learner", ["model-based", "alispq"])
def test_a_derived_pseudo_reward_lets_a_subroutine_that_earns_nothing_learn(learner):
    program = meadow(pit=(1, 1))
    derived = alisp_py.loads(program.abstract().text, env=program.environment)
    assert derived.train(20_000, learner=learner, seed=1).value == pytest.approx(program.solve().value)
