from random import Random

import pytest
from exact.examples import FLAT, BlackBox, chain, corridor, corridor_world, meadow, taxi
from exact.ideal_learner import Learner, Program
from exact.nested import random_world

import alisp_py
from alisp_py.testing import TableWorld, assert_safe

INSIDE = ":reward-depends-on nil :completion-depends-on '(x y t) "
DROP = ":external-depends-on nil"


def counterexample(program):
    safety = program.check()
    assert safety.verdict == "unsafe"
    (diagnostic,) = safety.diagnostics
    return diagnostic, diagnostic.details["counterexample"]


@pytest.mark.parametrize("slip", [0.2, 0])
@pytest.mark.parametrize("external", ["nil", "'(pickup dest)"])
def test_the_papers_annotations_are_safe_with_and_without_ties(external, slip):
    safety = assert_safe(taxi(f"{INSIDE} :external-depends-on {external}", env_args={"slip": slip}))
    assert safety.ssr == dict.fromkeys(["root", "get", "navigate", "put"], True)


@pytest.mark.parametrize("name", ["taxi", "taxi-better", "taxi-extended", "gymnasium-taxi"])
def test_the_bundled_programs_are_safe(name):
    assert_safe(name)


def test_a_missing_target():
    diagnostic, found = counterexample(taxi(":completion-depends-on '(x y)"))
    assert (diagnostic.span.line, found["part"], found["mend"]) == (12, "completion", ["t"])
    assert found["members"][0]["value"] < found["members"][1]["value"] - 5
    assert found["loss"] > 1


def test_a_call_reward_is_a_claim_too():
    program = corridor(more="(defun root () ((call leave) :reward-depends-on '(place)) (action 2))")
    assert counterexample(program)[1]["mend"] == ["goal"]


@pytest.mark.parametrize("items", ["nil", "'(place)"])
def test_an_external_value_that_matters(items):
    _, found = counterexample(corridor(f":external-depends-on {items}"))
    assert "goal" in found["mend"]
    assert found["choice"]["regret"] > 0
    assert found["loss"] == pytest.approx(2.6)


def test_equal_means_are_not_enough():
    """Each option of navigate would get its own mixture of the two callers' values."""
    program = taxi(INSIDE + ":external-depends-on '(t)")
    assert counterexample(program)[1]["part"] == "external"


def test_discounting_makes_a_single_exit_matter():
    assert counterexample(taxi(INSIDE + ":external-depends-on '(pickup dest)", gamma=0.9))[1]["part"] == "external"


def test_a_callee_backs_up_from_a_dropped_value():
    more = (
        f"(defun root () (call middle) (action 2))\n(defun middle () (call leave) ((action (floor (place) 4)) {DROP}))"
    )
    diagnostic, _ = counterexample(corridor(more=more))
    assert diagnostic.span.line == 6


def test_an_error_that_all_options_share_is_harmless():
    """After `leave`, an entry pools the two prizes. However it settles, both ways on see the same error."""
    more = """
    (defun root () (call middle) (action 2))
    (defun middle () (call leave) ((action 0) :external-depends-on '(place)))
    (defun leave () (loop while (< 0 (place)) do
      ((choice way (action 0) (action 1)) :external-depends-on '(goal))))"""
    assert_safe(corridor(world=corridor_world([(10, 0), (90, 0)]), more=more))


def test_a_tie_that_hides_a_difference_is_unsafe():
    """From the middle both doors cost the same, and only the second pays."""
    world = corridor_world([(0, 1)])
    assert counterexample(corridor(DROP, world=world))[1]["choice"]["regret"] == pytest.approx(1)


def test_ties_between_doors_raise_no_alarm():
    """Yet a tie may not be pooled: next to the right door, the left one is as good for goal 0, and comes first."""
    world = corridor_world([(12, 10), (10, 10)])
    assert_safe(corridor(DROP, world=corridor_world([(10, 10)])))
    tied = corridor(
        ":completion-depends-on '(place)", world=world, more="(defun root () (action 1) (call leave) (action 2))"
    )
    assert counterexample(tied)[1]["part"] == "completion"


def test_free_moves_and_a_dropped_prize_leave_no_reason_to_arrive():
    _, found = counterexample(corridor(DROP, world=corridor_world([(10, 10)], cost=0)))
    assert found["choice"]["chosen"] == "going round for ever"


def test_a_callee_that_may_return_at_once():
    more = f"(defun leave () ((choice go nil (action 0)) {DROP}))"
    diagnostic, found = counterexample(corridor(more=more))
    assert (diagnostic.span.line, found["choice"]["best"]) == (5, "(call leave)")
    assert_safe(corridor(world=corridor_world([(0, 0)]), more=more))


@pytest.mark.parametrize(("strays", "verdict"), [(False, "safe"), (True, "unproven")])
def test_a_choice_that_only_exploration_reaches_must_not_spoil_a_pooled_entry(strays, verdict):
    """Both callees rightly return at once. Made to act, `upper` takes the dearer action, as `lower` will not act."""
    text = f"""
    (defun root () (when (< (first (obs)) 2) ((call upper) :completion-depends-on nil)) (action 2))
    (defun upper () ((choice up (call lower) (action 1) nil) {DROP}))
    (defun lower () ((choice low nil (action 0)) {DROP}))"""

    def row(state):
        onward = (2,) if strays else state
        return [[(1, state, -1, False)], [(1, onward, -2, False)], [(1, state, -5 * (state == (2,)), True)]]

    world = TableWorld((3,), {(state,): row((state,)) for state in range(3)})
    assert alisp_py.loads(text, env=world).check().verdict == verdict


def test_a_calls_reward_annotation_changes_nothing_that_is_learnt():
    """So `safe` keeps its promise even where the claim is not tested."""
    plain, claimed = (
        corridor(more=f"(defmacro go () '(call leave)) (defun root () {call} (action 2))").train(2000, seed=1).policy
        for call in ("(go)", "((go) :reward-depends-on nil)")
    )
    assert plain.tables.keys() == claimed.tables.keys()
    assert all(table.values.tolist() == claimed.tables[name].values.tolist() for name, table in plain.tables.items())


def test_a_trap_that_no_entry_pools_does_not_stop_a_proof():
    world = chain([[(1, 1, 5)], [(1, None, -3)]], [[(1, 1, -1)]] * 2)
    assert_safe(alisp_py.loads("(defun root () (choice c (action 0) ((action 1) :depends-on '((obs)))))", env=world))


def test_defstate_is_an_abstraction_too():
    assert "`defstate`" in corridor(more="(defstate place)").check().diagnostics[0].message
    assert_safe(corridor(world=BlackBox(corridor_world()), more="(defstate place goal)"))


def test_what_cannot_be_solved_is_unproven_but_a_fault_is_an_error():
    endless = alisp_py.loads("(defun root () ((action 0) :depends-on nil))", env=chain([[(1, 0, 1)]]))
    assert "gamma" in endless.check().reason
    assert "too large" in taxi(DROP, env_args={"size": 1000}).check().reason
    with pytest.raises(AssertionError, match="unproven"):
        assert_safe(endless)
    assert_safe(endless, allow_unproven=True)
    with pytest.raises(alisp_py.ALispError, match="number"):
        corridor(DROP, more="(defun root () (call leave) (action (+ 'a (place))))").check()


@pytest.mark.parametrize(
    ("annotation", "more", "part"),
    [
        ("", "(defun root () (call leave) ((action 2) :reward-depends-on '(place)))", "reward"),
        (":completion-depends-on nil", "", "completion"),
        (":external-depends-on '(place)", "", "external"),
        (":reward-depends-on nil", "", None),
    ],
)
def test_a_black_box_is_refuted_but_never_proved(annotation, more, part):
    safety = corridor(annotation, BlackBox(corridor_world()), more).check(samples=20_000)
    assert [each.details["counterexample"]["part"] for each in safety.diagnostics] == [part] * bool(part)
    assert safety.verdict == ("unsafe" if part else "unproven")


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_no_counterexample(seed):
    gamble = [[(0.02, (0,), 50, True), (0.98, (0,), 0, True)], [(1, (0,), 1, True)]]
    world = BlackBox(TableWorld((30,), {(state,): gamble for state in range(30)}))
    program = alisp_py.loads(FLAT.replace("(action 0)", "((action 0) :depends-on nil)"), env=world)
    assert program.check(seed=seed, samples=3000).verdict == "unproven"
    assert not alisp_py.loads(FLAT, env=world).check().diagnostics


def test_ties_go_to_the_first_option_where_that_gives_a_verdict():
    """Paying now or after the return is worth the same, and changes what the subroutine earns."""
    world = chain([[(1, 1, 1)]], [[(1, 2, 1)]], [[(1, None, 1)]])

    def verdict(call, body):
        return alisp_py.loads(f"(defun root () {call}) (defun f () {body})", env=world).check().verdict

    claim = "((call f) :reward-depends-on nil)"
    assert verdict(claim, "(action 0) (choice c nil (action 0))") == "safe"
    assert verdict(claim, "(action 0) (choice c (action 0) nil)") == "unsafe"
    assert verdict("(call f)", "((action 0) :completion-depends-on nil) (choice c (action 0) nil)") == "unsafe"
    assert verdict("(call f)", "((action 0) :completion-depends-on nil) (choice c nil (action 0))") == "unproven"


def test_a_program_without_annotations_is_not_safe_if_it_can_fail():
    with pytest.raises(alisp_py.ALispError, match="no action can be reached"):
        corridor(more="(defun root () (call leave) (loop))").check()


def test_the_observation_is_an_item_as_a_feature_is():
    assert corridor(":depends-on '(obs)").check() == corridor(":depends-on '((obs))").check()


def test_a_calls_reward_annotation_may_stand_around_its_others():
    more = "(defun root () (((call leave) :completion-depends-on '(obs)) :reward-depends-on nil) (action 2))"
    assert counterexample(corridor(more=more))[1]["part"] == "reward"


def test_a_second_fixed_point_is_not_safe():
    """No mixture leads away from the optimum here. But from poor values, some mixtures keep a worse policy."""
    text = """(deffeature v0 (nth 0 (obs))) (deffeature v1 (nth 1 (obs)))
    (defun root () (progn (call f0 0) (action 1)))
    (defun f0 (k)
      ((progn (loop until (and (= (v1) k) (choice c1 t nil)) do (choice c2 (call f2 k) (action 0)))
              (choice c4 nil (action 1)))
       :external-depends-on '(v1)))
    (defun f2 (k) (choice c10 nil (action 1)))"""
    world = random_world(Random(1475))
    safety = alisp_py.loads(text, env=world, gamma=0.9).check()
    assert (safety.verdict, "a worse policy may be too" in safety.reason) == ("unproven", True)
    program = Program(text, world.outcomes, world.table, 0.9)
    exact = Learner(program)
    assert not Learner(program, exact, 5).goes_wrong()
    assert Learner(program, exact, 5, scatter=10).goes_wrong()


def test_a_discount_does_not_spoil_what_follows_a_call():
    assert assert_safe("taxi", gamma=0.99).parameters == 1041


def test_members_must_share_their_expected_discount():
    """Nothing is earned on the way, so all completions are 0. But the caller needs to know how long the walk takes."""
    diagnostic, found = counterexample(meadow(":completion-depends-on nil"))
    assert (found["part"], "expected discounts differ" in diagnostic.message) == ("discount", True)
    assert {"x", "y"} < set(found["mend"])


def test_hurrying_is_worth_nothing_to_a_subroutine_that_drops_its_external_value():
    assert counterexample(meadow(DROP))[1]["part"] == "external"
    assert_safe(meadow(f"{DROP} :pseudo-reward -1"))


@pytest.mark.parametrize(
    ("pseudo", "loss"), [("(if (= (place) 0) 100 0)", 3.0), ("(if (= (place) (* 4 (goal))) 9 0)", 0)]
)
def test_a_pseudo_reward_is_unsafe_if_it_costs_value(pseudo, loss):
    program = corridor(f":pseudo-reward {pseudo}")
    if loss:
        diagnostic, found = counterexample(program)
        assert (":pseudo-reward" in diagnostic.message, found["loss"]) == (True, pytest.approx(loss))
    else:
        assert_safe(program)


@pytest.mark.parametrize("name", ["cartpole", "pendulum"])
def test_nothing_is_proved_of_continuous_states(name):
    assert "continuous" in alisp_py.load(name).check().reason


@pytest.mark.parametrize(
    "more",
    [
        "(defun leave () (loop while (< 0 (place) 4) do ((action 0) :completion-depends-on '((/ (- (place) 2))))))",
        """(defun root () ((call leave) :completion-depends-on '((/ (place)))) (action 2))
        (defun leave () (loop while (< 0 (place) 4) do (action 0)))""",
    ],
    ids=["at an action", "at a call that returns at once"],
)
def test_an_item_that_fails_in_some_state_is_an_error(more):
    with pytest.raises(alisp_py.ALispError, match="division by zero"):
        corridor(more=more).check()
