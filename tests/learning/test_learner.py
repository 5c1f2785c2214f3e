"""The learners, their options, and going on from a policy."""

import os
import signal

import pytest
from tiny_worlds import Deterministic, corridor, program, till, toll, values_of

import alisp_py
from alisp_py import ALispError, Policy

WALK = "(defun root () (loop (choice way (action 0) (action 1))))"


@pytest.fixture(scope="module")
def taxi_policy():
    return alisp_py.load("taxi").train(100_000).policy


@pytest.mark.parametrize("learner", ["alispq", "model-based"])
def test_the_three_parts_settle_on_their_equations(learner):
    loaded = program("(defun inner () (action 2) (action 1)) (defun root () (inner) (action 2) (action 2))", gamma=0.5)
    found = {
        (name.function, name.site, name.part): table.values[0]
        for name, table in loaded.train(4000, learner=learner).policy.tables.items()
    }
    assert [found["inner", 0, part] for part in ("reward", "completion", "external")] == pytest.approx([2, 0.5, 0.75])
    assert [found["inner", site, "discount"] for site in (0, 1)] == pytest.approx([0.25, 0.5])
    assert [found["root", 0, part] for part in ("completion", "external")] == pytest.approx([3, 0])  # as of the return
    assert ("root", 0, "reward") not in found


def test_a_constant_learning_rate():
    policy = program("(defun root () (action 2))", lambda: till(1)).train(3, learning_rate=0.5, decay=False).policy
    assert [table.values[0] for name, table in policy.tables.items() if name.part == "reward"] == [1.75]


@pytest.mark.parametrize("learner", ["alispq", "maxq", "smdp-q", "flat-q", "model-based"])
@pytest.mark.parametrize("exploration", [{}, {"epsilon": 0.3}, {"temperature": 2.0}])
@pytest.mark.parametrize("publish", [True, False])
def test_every_learner_finds_the_way(learner, exploration, publish):
    training = program(WALK, lambda: corridor(publish=publish)).train(600, learner=learner, **exploration)
    assert (training.value, training.exact, training.steps) == (-6, publish, 600)


def test_only_the_external_value_teaches_a_subroutine_to_pay_ahead():
    loaded = program("(defun first-step () (action (choose c '(0 1)))) (defun root () (first-step) (action 1))", toll)
    values = {
        learner: loaded.train(2000, learner=learner).value for learner in ("alispq", "smdp-q", "model-based", "maxq")
    }
    assert values == {"alispq": 9, "smdp-q": 9, "model-based": 9, "maxq": 0}


def test_a_caller_does_not_learn_the_value_of_exploring():
    rules = {0: [(1, 0), (None, 6)], 1: [(2, 0), (3, -1)], 2: [(None, 10)] * 2, 3: [(None, -500)] * 2}
    loaded = program(
        """(defun careful () (action 0) (choice step (action 0) (action 1)))
           (defun root () (choice way (action 1) (careful)) (action 0))""",
        lambda: Deterministic(4, 2, lambda state, action: rules[state][action]),
    )
    assert loaded.train(20_000).value == 10


def test_the_bottom_of_a_long_chain_of_calls_explores():
    chain = "".join(f"(defun level-{n} () (level-{n + 1}))" for n in range(30))
    loaded = program(f"(defun root () (level-0)) {chain} (defun level-30 () (action (choose c '(0 1 2))))")
    assert loaded.train(1000).value == 8


def test_at_discount_one_a_learnt_policy_prefers_progress_to_a_tie():
    assert program(WALK, lambda: corridor(prize=1, cost=0)).train(2000).value == 1


def test_at_discount_one_trying_again_for_free_is_not_discounted():
    class Lottery(Deterministic):
        def step(self, action):
            won = self.np_random.random() < 0.1
            return (0, 9, True, False, {}) if action else (0, 10 * won, won, False, {})

    assert program(WALK, lambda: Lottery(1, 2, None, publish=False)).train(20_000).value == 10


@pytest.mark.parametrize(("options", "share"), [({}, 0.025), ({"epsilon": 0.2}, 0.1)])
def test_only_the_default_exploration_fades(options, share):
    learner = program(WALK, lambda: Deterministic(1, 2, lambda _, action: (None, action))).learner("alispq", **options)

    def poor_tries(steps):
        tables = learner.learn(steps).policy.tables
        return next(table.counts[0] for name, table in tables.items() if name.arguments == "0")

    early = poor_tries(50_000)
    assert (poor_tries(50_000) - early) / 50_000 == pytest.approx(share, rel=0.25)


def test_truncation_is_not_an_ending():
    rule = lambda _, action: (None, 6) if action else (0, 1)  # noqa: E731
    loaded = program(WALK, lambda: Deterministic(1, 2, rule), gamma=0.9, episode_limit=3)
    assert loaded.train(20_000).value == pytest.approx(10)


def test_a_policy_that_never_ends_is_valued_within_the_limit():
    evaluation = program("(defun root () (action 0))", corridor, episode_limit=50).train(10).evaluation
    assert (evaluation.value, evaluation.exact, evaluation.within) == (-50, True, 50)


def test_an_untried_option_is_not_followed_on_hope():
    loaded = program("(defun root () ((choice way (action 0) (action 1)) :depends-on nil))", corridor)
    policy = loaded.policy_from({alisp_py.Entry("completion", "root", 1, (1,), ()): -5.0})
    assert loaded.run(policy).returns == [-6]


@pytest.mark.parametrize("learner", ["alispq", "model-based"])
@pytest.mark.parametrize("simulate", [True, False])
def test_the_seed_alone_decides_what_is_learnt(learner, simulate):
    def learnt(seed, **options):
        return values_of(
            alisp_py.load("taxi").train(300, learner=learner, simulate=simulate, seed=seed, **options).policy
        )

    assert learnt(1) == learnt(1, evaluate_every=70) != learnt(2)


def test_a_callback_can_stop_and_an_interrupt_keeps_the_tables():
    loaded = alisp_py.load("taxi")
    assert 1000 <= loaded.train(10**8, callback=lambda progress: progress.steps < 1000).steps < 10**7
    training = loaded.train(
        10**8, callback=lambda progress: os.kill(os.getpid(), signal.SIGINT) if progress.steps > 1000 else None
    )
    assert training.interrupted
    assert training.parameters > 100


@pytest.mark.parametrize("freeze", [True, False])
def test_transfer_carries_reward_and_completion(taxi_policy, freeze):
    training = alisp_py.load("taxi-extended").train(30_000, transfer=[(taxi_policy, "navigate")], freeze=freeze)
    carried = {key: value for key, value in values_of(taxi_policy).items() if key[0].function == "navigate"}
    assert (carried.items() <= values_of(training.policy).items()) == freeze
    assert training.value > 2.9


def test_transfer_refuses_another_subroutine(taxi_policy):
    with pytest.raises(ALispError, match=r"`navigate` differs: .*action \(quote n\)"):
        alisp_py.load("gymnasium-taxi").learner(transfer=[(taxi_policy, "navigate")])
    with pytest.raises(ALispError, match="did you mean `navigate`"):
        alisp_py.load("taxi-extended").learner(transfer=[(taxi_policy, "navigat")])


@pytest.mark.parametrize(
    "options",
    [{"learner": "maxqq"}, {"epsilon": 2}, {"learning_rate": 0}, {"temperature": -1}, {"seed": -1}, {"alpha": 1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ALispError):
        program(WALK, corridor).train(1, **options)


def test_hierarchical_greedy_execution(taxi_policy):
    loaded = alisp_py.load("taxi")
    assert loaded.evaluate(taxi_policy, hierarchical_greedy=True).value >= loaded.evaluate(taxi_policy).value - 1e-9
    # The detour is chosen once; thinking again at every step abandons it.
    detour = program(
        """(defun go (to) (loop until (= (obs) to) do ((action (if (< (obs) to) 1 0)) :depends-on nil)))
           (defun root () (loop ((choice plan (go 2) (go 9)) :depends-on '((obs)))))""",
        lambda: corridor(starts=(4,)),
    )
    entries = {
        alisp_py.Entry("completion", "root", site, (to,), (state,)): float((site == 0) == (state == 4))
        for site, to in enumerate((2, 9))
        for state in range(6)
    }
    policy = detour.policy_from(entries)
    assert detour.run(policy).returns == [-6]
    assert detour.run(policy, hierarchical_greedy=True).truncated == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(defun root () (dotimes (i 2) (action 0)))", "assigns a variable"),
        ("(defun root () (action 0) (action 1))", "cannot tell that it is done"),
        ("(defun root () (let ((a (choose c '(0 1)))) (loop (action a))))", "made once"),
    ],
)
def test_hierarchical_greedy_execution_refuses_a_program_that_it_would_derail(text, reason):
    with pytest.raises(ALispError, match=reason):
        program(text).run(hierarchical_greedy=True)


def test_a_policy_survives_its_file(taxi_policy, tmp_path):
    taxi_policy.save(tmp_path / "p")
    assert values_of(Policy.load(tmp_path / "p")) == values_of(taxi_policy)


def test_playing_between_two_spells_of_learning_does_not_mislead_the_learner():
    loaded = program("(defun root () (choice way (action 1)))", lambda: corridor(publish=False))
    learner = loaded.learner("model-based")
    for _ in range(6):
        loaded.run(policy := learner.learn(2).policy)
    (table,) = [table for name, table in policy.tables.items() if name.part == "external"]
    assert dict(zip(table.rows, table.values, strict=True)) == pytest.approx({str(at): at - 5 for at in range(6)})


@pytest.mark.parametrize(
    ("options", "learner"),
    [
        ({}, "model-based"),
        ({"epsilon": 0.1}, "alispq"),
        ({"decay": False}, "alispq"),
        ({"simulate": False}, "model-based"),
    ],
)
def test_the_learner_when_none_is_named(options, learner):
    assert program(WALK, corridor).train(1, **options).learner == learner


@pytest.mark.parametrize("learner", ["alispq", "model-based"])
@pytest.mark.parametrize("gamma", [None, 0.9])
@pytest.mark.parametrize("publish", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "(defun inner () ((action (choose c '(0 1))) :pseudo-reward (if (= (obs) 1) 0 50))) (defun root () (inner))",
        """(defun go (way) (action way))
           (defun inner () (choice c ((go 0) :pseudo-reward 0) ((go 1) :pseudo-reward 50)))
           (defun root () (inner))""",
    ],
)
def test_a_pseudo_reward_steers_even_where_it_ends_the_episode_and_is_in_no_value(learner, gamma, publish, text):
    training = program(text, lambda: toll(publish=publish), gamma=gamma).train(3000, learner=learner)
    assert (training.mean_return, training.value) == (0, 0)  # paying the toll would earn 9


@pytest.mark.parametrize("learner", ["alispq", "model-based"])
def test_a_completion_may_ignore_how_long_its_call_takes(learner):
    """From cell 0 the prize is worth 0.5⁴ x 64 = 4 and from cell 3 it is worth 32, against 6 for stopping."""
    rule = lambda cell, stops: (None, 6) if stops else (cell + 1, 0) if cell < 4 else (None, 64)  # noqa: E731
    text = """(defun walk () (loop until (= (obs) 4) do (action 0)))
              (defun root ()
                (choice plan (action 1) (progn ((walk) :depends-on nil) (action 0))))"""
    loaded = program(text, lambda: Deterministic(5, 2, rule, starts=(0, 3)), gamma=0.5)
    assert loaded.train(3000, learner=learner).value == pytest.approx((6 + 32) / 2)


def test_a_world_alone_cannot_be_trained():
    with pytest.raises(ALispError, match="defines no `root`"):
        alisp_py.load("worlds/taxi").train(10)
