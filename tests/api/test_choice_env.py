import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
import table_rl
from gymnasium.utils.env_checker import check_env

import alisp_py
from alisp_py import ALispError
from alisp_py.api.choice_spaces import BoundedNumbering
from alisp_py.joint.menus import Menus
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Stepper


class Counter(gymnasium.Env):
    """A black box that counts up to `last`, where it ends. An action earns its own number."""

    def __init__(self, last=3):
        self.last = last
        self.observation_space, self.action_space = gymnasium.spaces.Discrete(last + 1), gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, action, self.count == self.last, False, {}


@pytest.fixture(autouse=True)
def short_survey(monkeypatch):
    monkeypatch.setattr("alisp_py.api.choice_spaces.SAMPLED", 200)
    monkeypatch.setattr("alisp_py.api.choice_spaces.SAMPLED_FOR_NETWORKS", 200)


def counting(text, last=3, gamma=None, **options):
    return alisp_py.loads(text, env=Counter, env_args={"last": last}, gamma=gamma).as_env(**options)


def masks(env, *actions):
    infos = [env.reset()[1], *(env.step(action)[4] for action in actions)]
    return ["".join(map(str, info["action_mask"])) for info in infos]


@pytest.mark.parametrize("tabular", [False, True])
def test_it_passes_gymnasiums_checker(tabular):
    check_env(alisp_py.load("taxi").as_env(tabular=tabular, render_mode="ansi"), skip_render_check=True)
    blackjack = '(environment "Blackjack-v1") (defun root () (action (choose play \'(0 1))))'
    check_env(alisp_py.loads(blackjack).as_env(tabular=tabular), skip_render_check=True)


def test_a_third_party_learner_fills_in_the_choices():
    program = alisp_py.load("taxi-better", env_args={"slip": 0})
    env = program.as_env(tabular=True)
    states, actions = env.observation_space.n, env.action_space.n
    np.random.seed(0)
    rate, explorer = table_rl.step_size_schedulers.ConstantStepSize(1.0), table_rl.explorers.GreedyExplorer(actions)
    learner = table_rl.learners.QLearning(states, actions, rate, explorer, discount=1, initial_val=20)
    returns = []
    for episode in range(800):
        (observation, _), total, over = env.reset(seed=episode % 20), 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(learner.act(observation, True))
            learner.observe(observation, reward, terminated, truncated, training_mode=True)
            total, over = total + reward, terminated or truncated
        returns.append(total)
    assert np.mean(returns[:20]) < 0
    assert min(returns[-20:]) >= 3  # the longest errand takes 18 steps


def test_rewards_are_discounted_within_a_step_and_the_time_is_told():
    env = counting("(defun root () (choice a (progn (action 1) (action 2)) (choice b (action 3))))", 5, 0.5)
    env.reset()
    steps = [env.step(action) for action in (0, 1, 0)]
    assert [(reward, info["elapsed"], info["discount"], info["choice"]) for _, reward, _, _, info in steps] == [
        (2, 2, 0.25, "a"),
        (0, 0, 1, "b"),
        (3, 1, 0.5, "a"),
    ]


def test_an_option_that_only_comes_back_is_masked():
    env = counting(
        "(defun maybe () (when (= (obs) 1) (action 1))) (defun root () (choice a (maybe) (action 0) (loop)))"
    )
    assert masks(env, 1, 0) == ["010", "110", "010"]


def test_no_joint_state_is_passed_twice_between_two_actions():
    env = counting("(defun root () (choice a nil (action 0)) (choice b nil (action 1)))")
    assert masks(env, 0, 1, 1, 0) == ["11", "01", "11", "11", "01"]


def test_an_option_is_masked_if_its_only_way_leads_through_a_passed_choice():
    env = counting("(defun root () (choice a nil (action 0)) (choice b (choice c nil nil) (action 1)))")
    assert masks(env, 0) == ["11", "01"]


def test_lists_may_vary_and_a_masked_action_stands_for_an_allowed_one():
    env = counting("(defun root () (action (choose a (nthcdr (obs) '(1 2 3)))))")
    assert masks(env, 0, 0) == ["111", "110", "100"]
    assert env.action_masks().tolist() == [True, False, False]
    _, reward, terminated, _, info = env.step(2)
    assert (reward, terminated, info["option"]) == (3, True, 0)


def test_an_episode_without_a_choice_is_one_step():
    env = counting("(defun root () (action 2))")
    assert masks(env) == ["1"]
    assert env.step(0)[1:3] == (6, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_the_episode_limit_truncates_at_the_next_choice():
    env = alisp_py.loads("(defun root () (action (choose a '(0 1))))", env=Counter, episode_limit=1).as_env()
    first, _ = env.reset()
    observation, _, terminated, truncated, _ = env.step(0)
    assert (terminated, truncated, observation.tolist()) == (False, True, [*first[:-1], 1])


class Tiring(Counter):
    def step(self, action):
        return *super().step(action)[:3], self.count >= 2, {}


@pytest.mark.parametrize(
    ("make", "rest", "expected"),
    [
        (lambda: gymnasium.wrappers.TimeLimit(Counter(9), 2), "(action 2) (action 3)", (6, 3, 3)),
        (lambda: gymnasium.wrappers.TimeLimit(Counter(9), 2), "(loop (action 2))", (3, 2, 0)),
        (lambda: Tiring(9), "(action 2) (action 3)", (3, 2, 0)),
    ],
    ids=["it is finished", "it never ends", "the environment truncates by itself"],
)
def test_a_limit_inside_an_option_leaves_a_choice_to_bootstrap_from(make, rest, expected):
    env = alisp_py.loads(f"(defun root () (action (choose a '(0 1))) {rest})", env=make).as_env()
    first, _ = env.reset()
    observation, reward, terminated, truncated, info = env.step(1)
    assert (terminated, truncated, info["choice"], observation[0]) == (False, True, "a", first[0])
    assert (reward, info["elapsed"], observation[-1]) == expected


def test_it_runs_in_a_vector_environment():
    many = gymnasium.vector.SyncVectorEnv([lambda: counting("(defun root () (action (choose a '(0 1))))", 2)] * 2)
    many.reset(seed=0)
    assert [many.step([1, 0])[4]["option"].tolist() for _ in range(3)] == [[1, 0], [1, 0], [-1, -1]]


def test_a_pickled_copy_plays_alike():
    env = alisp_py.load("taxi", gamma=0.5).as_env(width=9)
    copy = pickle.loads(pickle.dumps(env))
    assert copy.reset(seed=1)[0].tolist() == env.reset(seed=1)[0].tolist()
    assert copy.step(8)[1] == env.step(8)[1]


def test_the_options_of_reset_reach_the_environment():
    env = alisp_py.loads("(defun root () (action (choose a '(0 1))))", env="CartPole-v1").as_env()
    observation, _ = env.reset(options={"low": 0.03, "high": 0.03})
    assert observation["observation"] == pytest.approx([0.03] * 4)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_a_network_gets_the_real_observation_and_the_variables():
    text = """(defun push (force side) (action (choose way '(0 1))) (list force side (action (choose then '(0 1)))))
              (defun root () (push 2.5 'left) (push -1 'right))"""
    env = alisp_py.loads(text, env="CartPole-v1").as_env()
    check_env(env, skip_render_check=True)
    seen = [env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(4))]
    assert seen[0]["observation"].tolist() == gymnasium.make("CartPole-v1").reset(seed=0)[0].tolist()
    programs = [tuple(each["program"]) for each in seen]
    assert (len(set(programs)), programs[4], max(programs[0]), min(programs[2])) == (4, programs[0], 2.5, -1)


def test_the_real_observation_is_the_default_where_states_cannot_be_numbered():
    text = "(deffeature up t) (defstate up) (defun root () (action (if (> (first (obs)) 0) 0 (choose a '(0 1)))))"
    for program in (alisp_py.loads(text, env="CartPole-v1"), alisp_py.load("gathering", env_args={"workers": 4})):
        assert "program" in program.as_env().reset(seed=0)[0]


def test_an_illegal_action_is_masked():
    env = alisp_py.loads("(defun root () (action (choose a '(0 1 2 3 4 5))))", env="Taxi-v4").as_env()
    legal = gymnasium.make("Taxi-v4").reset(seed=3)[1]["action_mask"]
    assert env.reset(seed=3)[1]["action_mask"].tolist() == legal.tolist()


def test_the_observation_tells_callers_apart():
    env = counting("(defun f () (action (choose a '(0 1)))) (defun root () (f) (f))")
    places = [observation[:-1].tolist() for observation, *_ in (env.reset(), env.step(0), env.step(0))]
    assert places[0] == places[2] != places[1]


def test_a_deep_program_costs_by_its_levels_not_by_its_stacks():
    env = counting(
        """(defun down (level way)
             ((if (zerop level) (action way) (down (1- level) (choose next '(0 1 2 3)))) :depends-on nil))
           (defun root () ((down 20 0) :depends-on nil))"""
    )
    assert masks(env, *[3] * 19)[-1] == "1111"
    assert env.step(2)[1] == 2
    assert sum(env.observation_space.nvec) < 1000


def test_a_model_with_too_many_openings_is_not_listed(monkeypatch):
    task = alisp_py.load("taxi").task
    stepper, asked = Stepper(Menus(task, Scheme())), []
    outcomes = task.environment.model.outcomes
    monkeypatch.setattr(task.environment.model, "outcomes", lambda *pair: asked.append(pair) or outcomes(*pair))
    assert stepper.listed(1000) is None and not asked
    assert len(stepper.listed(100_000)) > 1000 and asked


def test_two_loadings_number_alike_whatever_they_meet_first():
    first, second = (alisp_py.load("taxi").as_env() for _ in range(2))
    second.reset(seed=1)
    assert first.reset(seed=2)[0].tolist() == second.reset(seed=2)[0].tolist()


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("(defun root () (dotimes (i 500) (action (choose a '(0 1)))))", "room"),
        ("(defun root () (action (choose a (if (= (obs) 200) '(0 1 2) '(0)))))", "width"),
    ],
)
def test_what_sampling_missed_is_refused_with_the_remedy(text, option):
    with pytest.raises(ALispError, match=f"{option}=N"):
        masks(counting(text, 300), *[0] * 299)
    assert len(masks(counting(text, 300, **{option: 300}), *[0] * 299)) == 300


def test_a_faulty_program_is_refused():
    for words, body in {
        "no action can be reached": "(choice a nil nil)",
        "too deep": "(when (obs) (root)) (action 0)",
        "not an action": "(action (choose a '(9)))",
    }.items():
        with pytest.raises(ALispError, match=words):
            counting(f"(defun root () {body})")


def test_a_worker_process_numbers_nothing_anew_unless_it_is_given_room(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    by_default, with_room = BoundedNumbering("values", "ab", None), BoundedNumbering("values", "ab", 1)
    assert (by_default("b"), with_room("c")) == (1, 2)
    with pytest.raises(alisp_py.ALispError, match="processes"):
        by_default("c")
