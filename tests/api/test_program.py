import gymnasium
import pytest

import alisp_py

LAKE = "(discount 0.9) (defun root () (action (choose way (ways (obs)))))"


@pytest.fixture(scope="module")
def lake():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    return alisp_py.loads(LAKE, env=env, functions={"ways": lambda cell: [1, 2]})


def test_an_agent_drives_ones_own_loop_from_a_saved_policy(lake, tmp_path):
    lake.train(5000).policy.save(tmp_path / "p")
    agent, env = lake.agent(tmp_path / "p"), gymnasium.make("FrozenLake-v1", is_slippery=False)
    observation, _ = env.reset()
    for _ in range(6):
        observation, reward, *_ = env.step(agent.act(observation))
    assert reward == 1
    assert lake.evaluate(tmp_path / "p").value == pytest.approx(0.9**5)


def test_a_callback_stops_training_and_a_learner_goes_on(lake):
    learner = lake.learner()
    first = learner.learn(10**9, callback=lambda progress: progress.steps < 1000)
    assert 1000 <= first.steps < 10**9
    assert learner.learn(10).policy.steps == first.steps + 10


def test_a_learner_may_be_named_as_train_names_it(lake):
    assert lake.learner(learner="maxq").learn(10).learner == "maxq"


def test_two_different_learners_are_refused(lake):
    with pytest.raises(alisp_py.ALispError, match="two learners are named, `alispq` and `maxq`"):
        lake.learner("alispq", learner="maxq")


def test_an_interrupt_keeps_the_tables(lake):
    def interrupt(progress):
        if progress.steps > 1000:
            raise KeyboardInterrupt

    training = lake.train(10**9, callback=interrupt)
    assert training.interrupted
    assert training.parameters > 0


def test_a_fault_carries_its_diagnostics():
    with pytest.raises(alisp_py.ALispError) as caught:
        alisp_py.loads("(defun root ()\n  (acton 0))", env="FrozenLake-v1")
    (fault,) = caught.value.diagnostics
    assert (fault.span.line, fault.hints) == (2, ("did you mean `action`?",))
