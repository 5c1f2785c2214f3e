import pytest
from team_worlds import RandomWorld, free_program

import alisp_py
from alisp_py import ALispError


class Relay(RandomWorld):
    """Three steps, each of which pays the first effector's action and ten times the second's."""

    def __init__(self):
        super().__init__(size=3)
        self.table = {
            (time, action): [(1.0, min(time + 1, 2), action[0] + 10.0 * action[1], time == 2)]
            for time, action in self.table
        }


@pytest.mark.parametrize("seed", range(8))
def test_threads_that_may_do_anything_reach_the_optimum_over_joint_actions(seed):
    effectors, discount = 2 + (seed % 4 == 3), (1, 0.8)[seed % 2]
    world = RandomWorld(seed, effectors)
    solution = alisp_py.loads(free_program(seed, effectors), env=world, gamma=discount).solve()
    assert solution.value == pytest.approx(world.optimum(discount))


def test_the_parts_are_the_teams_rewards_cut_at_the_threads_own_calls_and_returns():
    text = """(defun root () (spawn 0 errand) (loop (action (mapcar (lambda (each) 1) (my-effectors)))))
              (defun errand () (choice first (once) (action 0)) (action 0))
              (defun once () (action 1))"""
    (state,) = alisp_py.loads(text, env=Relay, gamma=0.5).explain("first").states
    parts = [(each.reward, each.completion, each.external) for each in state.options]
    assert parts == [(11, 5, 2.75), (10, 5, 2.75)]


def test_a_spawn_lasts_as_long_as_its_thread_waits():
    text = """(defun root () (spawn (my-effectors) job (choose steps '(1 2))) (loop (action '(1 0))))
              (defun job (steps) (dotimes (i steps) (action '(0 1))))"""
    (state,) = alisp_py.loads(text, env=Relay, gamma=0.5).explain("steps").states
    assert [(each.reward, each.completion) for each in state.options] == [(10, 0.75), (15, 0.25)]


def test_a_later_choice_knows_the_earlier_ones():
    text = "(defun root () (spawn 0 go) (spawn 1 go)) (defun go () (loop (action (choose way '(0 1)))))"
    where = {"obs": 2, "effectors": "(1)", "given": "(1 nil)"}
    (state,) = alisp_py.loads(text, env=Relay).explain("way", where=where).states
    assert [each.q for each in state.options] == [1, 11]


def test_a_spawn_that_returns_at_once_is_no_way_to_stop_time():
    text = """(defun root () (loop (spawn (my-effectors) job (choose steps '(0 1)))))
              (defun job (steps) (dotimes (i steps) (action '(0 0))))"""
    world = RandomWorld(1)
    forced = alisp_py.loads("(defun root () (action '(0 0)))", env=world).solve().value
    assert forced < 0
    assert alisp_py.loads(text, env=world).solve().value == pytest.approx(forced)
    with pytest.raises(ALispError, match="spawn for ever"):
        alisp_py.loads(text.replace("(0 1)", "(0)"), env=world).solve()


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [("nil", "'(*first*)", "safe"), ("nil", "nil", "unsafe")],
)
def test_check_judges_an_annotation_across_threads(first, second, verdict):
    text = f"""(defvar *first* 0)
               (defun root () (spawn 0 lead) (spawn 1 follow))
               (defun lead () (loop ((action (setq *first* (choose a '(0 1)))) :reward-depends-on {first})))
               (defun follow () (loop ((action (choose b '(0 1))) :reward-depends-on {second})))"""
    assert alisp_py.loads(text, env=Relay).check().verdict == verdict


def test_a_pseudo_reward_steers_its_own_thread():
    text = """(defun root () (spawn 0 shy) (loop (action 1)))
              (defun shy () (loop (choice a ((action 1) :pseudo-reward -2) (action 0))))"""
    program = alisp_py.loads(text, env=Relay)
    assert (program.solve().value, program.check().verdict) == (30, "unsafe")
