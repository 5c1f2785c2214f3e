"""On worlds that can be solved, the networks reach the three parts that the solver finds."""

import pytest
from tiny_worlds import Deterministic, corridor, program, till, toll

TWO_CALLS = "(defun root () (choice way (call pay) (action 1))) (defun pay () (action (choose a '(0 1))))"


def test_the_parts_of_nested_calls():
    text = """(discount 0.9) (defun root () (choice order (progn (call two) (action 1)) (action 0)))
              (defun two () (action (choose first '(0 2))) (action 1))"""
    loaded = program(text, lambda: till(3))
    policy = loaded.train(2500, learner="neural").policy
    for label in ("order", "first"):
        learnt, exact = (loaded.explain(label, where={"obs": 0}, policy=each).states[0] for each in (policy, None))
        for own, right in zip(learnt.options, exact.options, strict=True):
            parts = [(each.reward + each.completion, each.external) for each in (own, right)]
            assert parts[0] == pytest.approx(parts[1], abs=0.1)


def test_a_callee_that_explores_does_not_bias_its_caller():
    """Its walk is worth 3 if it never slips, and -7 on average when it explores. The sure thing is worth 1."""

    def rule(state, action):
        if action == 2:
            return None, 1
        return (None, -10) if action == 0 else (state + 1, 0) if state < 3 else (None, 3)

    text = """(defun root () (choice plan (action 2) (progn (call walk) (action 1))))
              (defun walk () (loop until (= (obs) 3) do ((action (choose foot '(0 1))) :external-depends-on nil)))"""
    loaded = program(text, lambda: Deterministic(4, 3, rule))
    training = loaded.train(2500, learner="neural", epsilon=0.3)
    assert training.mean_return == 3
    options = loaded.explain("plan", where={"obs": 0}, policy=training.policy).states[0].options
    assert [option.q for option in options] == pytest.approx([1, 2.9], abs=0.25)


def test_a_call_with_no_choice_is_one_long_action():
    text = "(defun root () (call twice (choose a '(0 2 1)))) (defun twice (a) (action a) (action a))"
    training = program(text).train(1500, learner="neural")
    assert (training.mean_return, list(training.policy.networks)) == (8, ["root"])


def test_a_pseudo_reward_steers_its_subroutine_and_is_in_no_value():
    text = """(defun root () (call leave) (loop (action 1)))
              (defun leave ()
                (loop until (= (obs) 3) do
                  ((action (choose way '(0 1))) :external-depends-on nil :pseudo-reward (if (= (obs) 3) 1 0))))"""
    loaded = program(text, lambda: corridor(5, prize=5, cost=0), episode_limit=20)
    policy = loaded.train(2500, learner="neural").policy
    assert loaded.run(policy).lengths == [5]
    options = loaded.explain("way", where={"obs": 2}, policy=policy).states[0].options
    assert [option.q for option in options] == pytest.approx([0, 0], abs=0.05)


def test_the_kernel_and_the_plain_forward_pass_agree():
    loaded, shown = program(TWO_CALLS, toll), []
    policy = loaded.train(300, learner="neural").policy
    loaded.run(policy, watch=shown.append)
    best = next(each for each in loaded.explain("way", where={"obs": 0}, policy=policy).states[0].options if each.best)
    taken = shown[0].stack[0]
    assert (taken.reward, taken.completion, taken.external) == pytest.approx(
        (best.reward, best.completion, best.external), abs=1e-4
    )


ERRANDS = """(discount 0.9) (deffeature place (mod (obs) 9))
  (defun root () (let ((goal (choose goal '(0 8)))) ((progn (call walk goal) (action 2)) :depends-on '(goal))))
  (defun walk (goal) (loop until (= (place) goal) do {}))"""


@pytest.mark.parametrize(
    "step",
    [
        "(action (if (< (place) goal) 1 0))",
        "((action (choose way '(0 1))) :external-depends-on nil :pseudo-reward (if (= (place) goal) 1 0))",
    ],
)
def test_the_discount_of_a_call_is_a_factor_of_its_own(step):
    """Both ends pay alike, and what follows the walk is not told the place. Only the factor tells the nearer end."""

    def rule(state, action):
        return (None, 1) if action == 2 else (min(max(state + 2 * action - 1, 0), 8), 0)

    loaded = program(ERRANDS.format(step), lambda: Deterministic(9, 3, rule, starts=(2, 6)), episode_limit=30)
    policy = loaded.train(3000, learner="neural").policy
    assert set(loaded.run(policy, episodes=8).lengths) == {3}
    options = loaded.explain("goal", where={"obs": 2}, policy=policy).states[0].options
    assert [option.q for option in options] == pytest.approx([0.9**2, 0.9**6], abs=0.05)
