"""The default settings are right on worlds that differ in horizon, scale of reward and noise."""

import pytest
import textbook_worlds as worlds
from gymnasium.wrappers import TimeLimit, TransformReward

import alisp_py


@pytest.mark.parametrize(
    ("world", "arguments", "steps", "least"),
    [
        (worlds.corridor, {"length": 300, "scale": 1000}, 20_000, -300_000.1),
        (worlds.grid, {"side": 20}, 20_000, -38.1),
        (worlds.grid, {"side": 15, "slip": 0.2}, 50_000, -36),
        (worlds.river_swim, {"scale": 1e-3}, 10_000, 0.135),
        (worlds.deep_sea, {"depth": 25}, 20_000, 0.989),
        (worlds.combination_lock, {"length": 60}, 20_000, 0.999),
        (worlds.replacement, {}, 10_000, 288),
        (worlds.frozen_lake, {}, 300_000, 0.6),
    ],
)
def test_textbook_worlds(world, arguments, steps, least):
    training = worlds.flat(world, **arguments).train(steps, seed=1)
    assert (training.mean_return > least, training.diagnostics) == (True, [])


@pytest.mark.parametrize(("cost", "prize", "noise"), [(0, 1, 0.05), (1, 0, 10), (1e-4, 1e-2, 1e-3)])
def test_a_cycle_that_gains_by_the_luck_of_noisy_rewards_is_not_taken_for_a_gain(cost, prize, noise):
    def road():
        def rule(cell, action):
            ahead = max(cell + action - 1, 0)
            return [(1, ahead, -cost)] if ahead < 60 else [(1, None, prize)]

        return worlds.Finite(60, 3, rule)

    def noisy():
        return TransformReward(world := road(), lambda reward: world.np_random.normal(reward, noise))

    text = "(defun root () (action (choose way '(0 1 2))))"
    policy = alisp_py.loads(text, env=noisy).train(50_000).policy
    assert alisp_py.loads(text, env=road).evaluate(policy).mean_return == pytest.approx(prize - 59 * cost)


@pytest.mark.parametrize(
    ("length", "text"),
    [
        (250, "(defun root () {move})"),
        (100, "(defun a () {move}) (defun b () (a)) (defun root () (dotimes (i 3) (b)))"),
        (40, "(defun a () ({move} :depends-on '((obs)))) (defun root () (a))"),
    ],
)
def test_a_long_noisy_way_is_explored_though_a_small_reward_ends_the_episode_at_once(length, text):
    def rule(cell, action):
        if (cell, action) == (0, 2):
            return [(1, None, 0.5)]
        ahead = (0.9, cell + 1, 0) if cell + 1 < length else (0.9, None, 100)
        return [ahead, (0.1, cell, 0)] if action == cell % 2 else [(1, max(cell - 1, 0), -0.01)]

    text = text.format(move="(action (choose way '(0 1 2)))")
    assert alisp_py.loads(text, env=worlds.Finite(length, 3, rule)).train(100_000).mean_return > 99


@pytest.mark.parametrize(("world", "moves", "best"), [(worlds.corridor, "0 1", -80), (worlds.grid, "0 1 2 3", -58)])
def test_an_annotated_subroutine_of_one_step_is_planned_through(world, moves, best):
    text = f"(defun move () ((action (choose way '({moves}))) :depends-on '((obs)))) (defun root () (move))"
    assert alisp_py.loads(text, env=world).train(50_000).mean_return == pytest.approx(best)


@pytest.mark.parametrize(
    ("root", "steps", "annotation"),
    [
        ("(move)", 2, ":depends-on '((obs) i)"),
        ("(move)", 5, ":depends-on '((obs) i)"),
        ("(loop ((call move) :external-depends-on nil))", 3, ":reward-depends-on nil"),
    ],
)
def test_a_subroutine_that_may_end_anywhere_is_planned_through(root, steps, annotation):
    text = f"""(defun move () (dotimes (i {steps}) ((action (choose way '(0 1 2 3))) {annotation})))
               (defun root () {root})"""
    program = alisp_py.loads(text, env=worlds.grid, env_args={"side": 16})
    assert program.train(60_000).mean_return == pytest.approx(-30)


@pytest.mark.parametrize("seed", range(3))
def test_a_final_reward_does_not_count_both_inside_a_call_and_after_it(seed):
    """Rooms of six cells in a row, with noise. Only the far end pays, and a walk may leave its room either way."""

    def rule(cell, forward):
        ahead, behind = (cell + 1, 0) if cell < 29 else (None, 1), (max(cell - 1, 0), 0)
        return [(0.9 if forward else 0.1, *ahead), (0.1 if forward else 0.9, *behind)]

    text = """(deffeature room (floor (obs) 6))
              (defun leave (r) (loop while (= (room) r) do ((action (choose way '(0 1))) :depends-on '(r (obs)))))
              (defun root () (loop ((call leave (room)) :depends-on '((obs)))))"""
    program = alisp_py.loads(text, env=lambda: TimeLimit(worlds.Finite(30, 2, rule), 80))
    assert program.train(30_000, learner="model-based", seed=seed).mean_return > 0.99


def test_a_call_that_drops_its_external_value_does_not_get_it_back_from_its_callee():
    """The call costs 2 and the action 1. Both leave out the 10 that comes after `pick` has returned."""

    def rule(state, action):
        return [(1, state + 1, -1 - action if state == 0 else 0)] if state < 2 else [(1, None, 10)]

    text = """(defun dear () (action 1))
              (defun pick () ((choice way (call dear) (action 0)) :external-depends-on nil) (action 0))
              (defun root () (pick) (action 0))"""
    program = alisp_py.loads(text, env=worlds.Finite(3, 2, rule))
    assert program.train(1_000, learner="model-based").mean_return == pytest.approx(9)


def test_a_pooled_external_value_does_not_mislead_the_caller():
    """Both ways share one walk. What follows it is worth 0 on the first way and 10 on the second, which costs 3."""

    def rule(state, action):
        way, cell = divmod(state, 4)
        if cell == 0:
            return [(1, 4 * action + 1, -3 * action)]
        return [(1, state + 1, -1)] if cell < 3 else [(1, None, 10 * way)]

    text = """(defun walk () (dotimes (i 2) ((action 0) :depends-on '(i))))
              (defun root () (choice way (action 0) (action 1)) (walk) (action 0))"""
    assert alisp_py.loads(text, env=worlds.Finite(8, 2, rule)).train(
        2_000, learner="model-based"
    ).mean_return == pytest.approx(5)


@pytest.mark.parametrize("root", ["{move}", "(loop {move})"])
def test_exploration_crosses_wide_buckets(root):
    body = root.format(move="(action (choose way '(0 1)))")
    text = f"(deffeature place (bucket (obs) 0 80 4)) (defstate place) (defun root () {body})"
    assert alisp_py.loads(text, env=worlds.corridor).train(20_000).mean_return == pytest.approx(-80)


def test_every_option_is_ranked_rightly_in_a_task_with_no_end():
    def rule(_, action):
        return [(1 / 7, state, action) for state in range(7)]

    program = worlds.flat(lambda: TimeLimit(worlds.Finite(7, 3, rule), 20))
    for seed in range(3):
        agent = program.agent(program.train(500, seed=seed).policy)
        assert [agent.act(state, {"action_mask": [1, 1, 0]}) for state in range(7)] == [1] * 7


def test_the_time_limit_is_waited_out_where_finishing_costs_more():
    def rule(cell, goes):
        return [(1, cell, -1)] if not goes else [(1, cell + 1, -0.5)] if cell < 4 else [(1, None, -100)]

    assert worlds.flat(lambda: TimeLimit(worlds.Finite(5, 2, rule), 50)).train(5_000).mean_return >= -50


@pytest.mark.parametrize(
    "annotations", ["", ":reward-depends-on '(obs) :completion-depends-on '(obs) :external-depends-on nil"]
)
def test_exploration_reaches_through_calls(annotations):
    body = "(action (choose way '(0 1)))"
    text = f"""(defun dive () (loop {f"({body} {annotations})" if annotations else body}))
               (defun root () (choice plan (loop (action 0)) (dive)))"""
    assert alisp_py.loads(text, env=worlds.deep_sea).train(20_000).mean_return > 0.989


@pytest.mark.parametrize(("world", "best"), [(worlds.corridor, -80), (worlds.grid, -58)])
def test_alispq_learns_long_horizons(world, best):
    assert worlds.flat(world).train(200_000, learner="alispq").mean_return == pytest.approx(best)


@pytest.mark.parametrize("seed", range(3))
def test_the_taxi_needs_few_steps(seed):
    assert alisp_py.load("taxi").train(6000, seed=seed).mean_return > 4.9


def test_five_levels_of_shared_subroutines():
    text = """(include "worlds/hanoi") (environment "alisp/Hanoi-v0" :disks 5 :slip 0)
              (defun pin-of (disk) (nth disk (obs)))
              (defun root () ((gather 4 2) :depends-on nil))
              (defun gather (disk pin)
                (unless (minusp disk)
                  ((progn (loop until (= (pin-of disk) pin) do (shift disk (choose rest '(0 1 2)) (choose to '(0 1 2))))
                          (gather (1- disk) pin))
                   :completion-depends-on '(disk pin (pin-of disk)) :external-depends-on nil)))
              (defun shift (disk rest to)
                ((progn (gather (1- disk) rest) (action (+ (* 3 disk) to))) :depends-on nil))"""
    # From a start drawn evenly, the shortest way takes two thirds of 31 moves.
    assert alisp_py.loads(text).train(50_000).mean_return == pytest.approx(-31 * 2 / 3 * 243 / 242)
