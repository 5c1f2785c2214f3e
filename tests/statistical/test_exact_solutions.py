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
    returns = program.run(solution.policy, episodes=600, seed=1).returns
    assert np.mean(returns) == pytest.approx(solution.value, abs=5 * np.std(returns) / 600**0.5 + 1e-9)


@examples(5)
@given(worlds(), programs(), discounts)
def test_learning_with_safe_annotations_reaches_the_optimum(world, text, discount):
    derived = alisp_py.loads(alisp_py.loads(text, env=world, gamma=discount).abstract().text, env=world, gamma=discount)
    assert derived.train(100_000, seed=1).value == pytest.approx(program_optimum(text, world, discount), abs=0.1)


def test_alispq_does_not_throw_away_a_value_that_it_was_given():
    """Two errors of one sign are no trend. A step size of 1 would put a single noisy return in place of the value."""
    program = alisp_py.load("taxi")
    solved = program.solve(abstracted=True).policy
    trained = program.train(3000, learner="alispq", transfer=[(solved, "navigate")], seed=1).policy

    def completions(policy):
        tables = {name: table for name, table in policy.tables.items() if name[:2] == ("completion", "navigate")}
        return {(name, row): value for name, table in tables.items() for row, value in zip(*table[:2], strict=True)}

    before, after = completions(solved), completions(trained)
    assert 0 < max(abs(after[entry] - value) for entry, value in before.items()) < 1.5


@pytest.mark.parametrize("learner", ["model-based", "alispq"])
def test_a_derived_pseudo_reward_lets_a_subroutine_that_earns_nothing_learn(learner):
    program = meadow(pit=(1, 1))
    derived = alisp_py.loads(program.abstract().text, env=program.environment)
    assert derived.train(10_000, learner=learner, seed=1).value == pytest.approx(program.solve().value)
