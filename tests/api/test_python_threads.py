import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import gymnasium
import pytest

import alisp_py
from alisp_py.process_settings import MAX_CALL_DEPTH, deep_recursion


@pytest.fixture
def pool():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(3) as threads:
        yield threads
    sys.setswitchinterval(before)


def test_one_program_gives_the_same_results_side_by_side_as_in_turn(pool):
    taxi = alisp_py.load("taxi", episode_limit=50)

    def work(seed):
        env, agent, choices = gymnasium.make("alisp/Taxi-v0"), taxi.agent(seed=seed), taxi.as_env()
        observation, actions = env.reset(seed=seed)[0], []
        for _ in range(200):
            actions.append(agent.act(observation))
            observation = env.step(actions[-1])[0]
        choices.reset(seed=seed)
        rewards = [choices.step(0)[1] for _ in range(5)]
        trained = taxi.train(400, seed=seed, simulate=False)
        return actions, rewards, trained.value, taxi.run(trained.policy, episodes=5, seed=seed).returns

    settings = sys.getrecursionlimit(), gc.get_threshold()
    assert list(pool.map(work, range(3))) == list(map(work, range(3)))
    assert (sys.getrecursionlimit(), gc.get_threshold()) == settings


@pytest.mark.parametrize("name", [None, "alispq"])
def test_learners_that_take_turns_in_one_environment_do_not_disturb_each_other(name):
    taxi = alisp_py.load("taxi")

    def trained(*seeds):
        learners = [taxi.learner(name, seed=seed, simulate=False) for seed in seeds]
        for _ in range(3):
            values = [learner.learn(500).value for learner in learners]
        return values

    assert trained(1, 2) == trained(1) + trained(2)


def test_an_agent_acts_while_its_program_trains(pool):
    lake = alisp_py.loads("(defun root () (action (choose way '(2))))", env="FrozenLake-v1")
    agent, actions = lake.agent(), []
    lake.train(10, callback=lambda _: actions.append(pool.submit(agent.act, 0).result(timeout=30)))
    assert set(actions) == {2}


def test_the_recursion_limit_stays_raised_until_the_last_thread_leaves(pool):
    entered, left = threading.Event(), threading.Event()

    @deep_recursion
    def linger():
        entered.set()
        left.wait()
        return sys.getrecursionlimit()

    with deep_recursion:
        limit = pool.submit(linger)
        entered.wait()
    left.set()
    assert limit.result() == MAX_CALL_DEPTH > sys.getrecursionlimit()


def test_a_program_can_still_be_pickled():
    assert cloudpickle.loads(cloudpickle.dumps(alisp_py.load("taxi"))).state_names == ["x", "y", "pickup", "dest"]
