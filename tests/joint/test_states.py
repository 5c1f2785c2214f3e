"""What the code sees of the observation, and what the tables hold of it."""

import pytest
from tiny_worlds import program, till

import alisp_py

CARTPOLE = '(environment "CartPole-v1") (deffeature side (bucket (first (obs)) -9 9 1)) (defstate side)'


@pytest.mark.parametrize("publish", [True, False])
@pytest.mark.parametrize("reading", ["(obs)", "(moment)"])
def test_code_that_reads_beyond_the_state_sees_the_real_observation(publish, reading):
    loaded = program(
        f"(deffeature same 0) (deffeature moment (obs)) (defstate same) (defun root () (action (min 2 {reading})))",
        lambda: till(publish=publish),
    )
    training = loaded.train(100)
    assert training.value == 0 + 1 + 2 + 2
    assert {row for table in training.policy.tables.values() for row in table.rows} == {"0"}


def test_a_discrete_feature_of_a_continuous_observation_may_be_read():
    text = "(deffeature falling (< (+ (third (obs)) (fourth (obs))) 0)) (defun root () (action (if (falling) 0 1)))"
    assert alisp_py.loads(CARTPOLE + text).run(episodes=5).mean > 200


def test_memory_follows_the_states_and_not_the_steps():
    loaded = alisp_py.load("cartpole")
    loaded.train(10_000)
    assert len(loaded.task.states.observations) <= 36
    assert not loaded.task.states.numbers


def test_the_including_file_decides_the_environment_and_the_discount(tmp_path):
    (tmp_path / "world.alisp").write_text('(environment "CliffWalking-v1") (discount 0.5)')
    loaded = alisp_py.loads('(discount 0.9) (environment "FrozenLake-v1") (include "world")', folder=tmp_path)
    assert (loaded.environment.name, loaded.discount) == ("FrozenLake-v1", 0.9)


def test_a_program_can_follow_the_size_of_its_world():
    assert alisp_py.load("taxi-better", env_args={"size": 7, "slip": 0}).train(60_000).value == pytest.approx(
        alisp_py.load("taxi", env_args={"size": 7, "slip": 0}).solve().value
    )
