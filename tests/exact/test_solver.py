import gymnasium
import pytest
from exact.examples import FLAT, WAY, BlackBox, chain, corridor, corridor_world, meadow, taxi

import alisp_py
from alisp_py import ALispError
from alisp_py.exact.solver import enumeration, limits
from alisp_py.testing import TableWorld

both_methods = pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
TRAP = [[(1, 1, -1)]] * 2


@both_methods
@pytest.mark.parametrize(
    ("rows", "value"),
    [
        pytest.param([[[(1, 0, 0)], [(1, None, -1)]]], 0, id="resting beats a costly end"),
        pytest.param([[[(1, 0, 0)], [(1, None, 1)]]], 1, id="a tie with resting must end"),
        pytest.param([[[(1, 1, 5)], [(1, None, -3)]], TRAP], -3, id="a trap is avoided"),
        pytest.param([[[(1, 1, 1)], [(1, None, 0)]], [[(1, 0, -1)], [(1, None, 0)]]], 1, id="a loop that nets nothing"),
        pytest.param([[[(1 - 1e-7, 0, 1e-6), (1e-7, None, 1e-6)], [(1, None, 9)]]], 10, id="slow gain"),
        pytest.param([[[(1 - 1e-7, 0, -1e-6), (1e-7, None, -1e-6)], [(1, None, -9)]]], -9, id="slow loss"),
        pytest.param([[[(1, None, 1e-12)], [(1, None, 2e-12)]]], 2e-12, id="tiny rewards"),
    ],
)
def test_discount_one(rows, value, method):
    program = alisp_py.loads(FLAT, env=chain(*rows))
    solution = program.solve(method=method)
    assert solution.value == pytest.approx(value, rel=1e-6, abs=1e-18)
    assert program.evaluate(solution.policy).value == pytest.approx(value, rel=1e-6, abs=1e-18)


@both_methods
@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([[[(1, 0, 1)], [(1, None, 6)]]], id="gain"),
        pytest.param([[[(1, 1, 0)], [(1, None, 6)]], [[(1, 1, 1)]] * 2], id="gain with no way back"),
        pytest.param([[[(0.5, 1, 0), (0.5, None, 0)]] * 2, TRAP], id="a trap that cannot be avoided"),
    ],
)
def test_an_unbounded_value_asks_for_a_lower_gamma(rows, method):
    with pytest.raises(ALispError, match="lower gamma"):
        alisp_py.loads(FLAT, env=chain(*rows)).solve(method=method)


@both_methods
@pytest.mark.parametrize("abstracted", [False, True])
def test_the_taxi(method, abstracted):
    program = taxi(":reward-depends-on nil :completion-depends-on '(x y t) :external-depends-on '(pickup dest)")
    assert program.solve(method=method, abstracted=abstracted).value == pytest.approx(5.148522, abs=1e-6)


def test_a_saved_solution_does_not_walk_into_walls():
    program = alisp_py.loads(
        "(defun root () (call walk)) (defun walk () (loop (action (choose move '(0 1 2 3)))))",
        env="FrozenLake-v1",
        env_args={"is_slippery": False},
    )
    for optimality in ("hierarchical", "recursive"):
        assert program.run(program.solve(optimality=optimality).policy).returns == [1]


def test_recursive_optimality_takes_the_near_door_and_the_first_of_two():
    assert corridor().solve().value == pytest.approx((9 + 8 + 7) / 5 + 10 / 5)
    assert corridor().solve(optimality="recursive").value == pytest.approx((4 + 3 + 4) / 5 + 10 / 5)
    left_pays = corridor(world=corridor_world([(10, 0)]))
    assert left_pays.solve(optimality="recursive").value == pytest.approx((10 + 9 + 8 - 1) / 5)


def test_unsafe_annotations_cost_value():
    program = corridor(":external-depends-on nil")
    assert program.solve(abstracted=True).value == pytest.approx(program.solve(optimality="recursive").value)
    endless = taxi(":completion-depends-on '(x y) :external-depends-on nil").solve(abstracted=True)
    assert endless.within_limit == 10_000
    assert endless.value < -100


def test_a_state_that_hides_what_matters_is_refused():
    with pytest.raises(ALispError, match="`defstate` hides"):
        corridor(more="(defstate place)").solve()
    assert corridor(world=corridor_world([(10, 0)] * 2), more="(defstate place)").solve().value == pytest.approx(34 / 5)


def test_a_refusal_names_what_multiplies_the_states(monkeypatch):
    with pytest.raises(ALispError, match=r"too large.*environment's states \(640,000"):
        taxi(env_args={"size": 200}).solve()
    monkeypatch.setattr(limits, "MAX_JOINT_STATES", 500)
    text = "(defun root () (dotimes (lap 900) (action 0)))"
    with pytest.raises(ALispError, match=r"too large.*`lap`"):
        alisp_py.loads(text, env=corridor_world()).solve()


def test_a_deep_program_is_refused_after_a_few_starts(monkeypatch):
    monkeypatch.setattr(limits, "MAX_JOINT_STATES", 2000)
    levels = "".join(f"(defun f{n} () (choice c{n} (f{n + 1}) (f{n + 1})))" for n in range(6))
    looked, size = [], limits._opening_size
    monkeypatch.setattr(limits, "_opening_size", lambda menus, state: looked.append(state) or size(menus, state))
    with pytest.raises(ALispError, match=r"too large.*call stacks of `f6`"):
        alisp_py.loads(f'(include "worlds/taxi") (defun root () (f0)) {levels} (defun f6 () (action 0))').solve()
    assert len(looked) == limits.FEW_STARTS


def test_faults():
    with pytest.raises(ALispError, match="policy-iteration"):
        corridor().solve(method="policy")
    with pytest.raises(ALispError, match="model"):
        corridor(world=BlackBox(corridor_world())).solve()
    with pytest.raises(ALispError, match="no action can be reached"):
        corridor(more="(defun root () (when (< (place) 3) (action 1)))").solve()


def limited(*rows, steps, text=FLAT, **options):
    return alisp_py.loads(text, env=gymnasium.wrappers.TimeLimit(chain(*rows), steps), **options)


@pytest.mark.parametrize(
    ("rows", "mean_return", "value"),
    [
        pytest.param([[[(0.999, 0, 0), (0.001, None, 1)], [(0.5, None, 1), (0.5, None, 0)]]], 0.5, 0.5, id="too slow"),
        pytest.param([[[(1, 0, -1)], [(1, None, -15)]]], -10, -10, id="waiting for the limit is cheaper"),
        pytest.param([[[(1, 0, 1)], [(1, 1, -2)]], [[(1, 1, 2)]] * 2], 16, 16, id="an investment that pays in time"),
        pytest.param([[[(1, 0, 1)], [(1, 1, -20)]], [[(1, 1, 2)]] * 2], 10, 10, id="one that does not"),
        pytest.param([[[(0.5, 0, 0), (0.5, None, 1)], [(1, None, 0.9)]]], 1 - 0.5**10, 1, id="just in time"),
    ],
)
def test_with_a_time_limit_and_no_discount_the_goal_is_the_mean_return(rows, mean_return, value):
    program = limited(*rows, steps=10)
    solution = program.solve()
    assert (solution.mean_return, solution.value) == pytest.approx((mean_return, value))
    assert program.evaluate(solution.policy).mean_return == pytest.approx(mean_return)
    assert str(solution).startswith(f"mean return  {mean_return:.6f} (within 10 steps)")
    assert next(iter(solution.to_json())) == "mean_return"


@pytest.mark.parametrize("text", [FLAT, "(defun root () (f)) (defun f () (choice c (action 0) (action 1)))"])
def test_a_prize_that_no_discount_would_pick_is_found(text):
    """One may stop for 0.9 at once, or for 1 after four steps. The 100 that comes after six is out of reach."""
    prizes = 0.9, 0, 0, 1, 0, 100
    rows = [[[(1, min(at + 1, 5), 0)], [(1, None, prize)]] for at, prize in enumerate(prizes)]
    program = limited(*rows, steps=5, text=text)
    solution = program.solve()
    assert (solution.mean_return, program.run(solution.policy).mean) == (1, 1)


def test_a_declared_discount_sets_the_goal_whatever_the_limit():
    slow = [[(0.999, 0, 0), (0.001, None, 1)], [(1, None, 0.5)]]
    solution = limited(slow, steps=10, gamma=1).solve()
    assert (solution.mean_return, solution.value) == pytest.approx((1 - 0.999**10, 1))
    with pytest.raises(ALispError, match="lower gamma"):
        limited([[(1, 0, 1)]] * 2, steps=10, gamma=1).solve()


def test_the_choice_of_a_discount_does_not_cost_safe_annotations_their_optimum():
    """`pay` may settle now for 1 or later for 1.05, and any discount that suits the gamble would have it wait."""
    text = """(defun root () (call pay) (loop (choice c (action 0) (action 1))))
    (defun pay () (loop while (< (first (obs)) 2) do ((choice way (action 0) (action 1)) :external-depends-on nil)))"""
    gamble = [[(0.999, 2, 0), (0.001, None, 10)], [(1, None, 9)]]
    program = limited([[(1, 1, 0)], [(1, 2, -1)]], [[(1, 2, -1.05)]] * 2, gamble, steps=10, text=text)
    assert program.check().verdict == "safe"
    assert program.solve(abstracted=True).mean_return == program.solve().mean_return == pytest.approx(8)


@pytest.mark.parametrize("gamma", [1, 0.9])
@pytest.mark.parametrize(
    "more",
    [
        "(defun leave () (loop while (< 0 (place) 4) do ((choice way (action 0) (action 1)) :pseudo-reward LEFT)))",
        """(defun leave () (let ((door 0)) ((call go (choose way '(0 1))) :pseudo-reward (if (= (place) door) 100 0))))
        (defun go (k) (loop while (< 0 (place) 4) do (action k)))""",
        """(defun root () ((choice door (call go 1) (call go 0)) :pseudo-reward LEFT))
        (defun go (k) (loop while (< 0 (place) 4) do (action k)) (action 2))""",
    ],
    ids=["on actions", "on a call", "on a call in which the episode ends"],
)
def test_a_pseudo_reward_steers_and_is_in_no_value(more, gamma):
    left = "(defun leave () (loop while (< 0 (place) 4) do (action 0)))"
    program = corridor(more=more.replace("LEFT", "(if (= (place) 0) 100 0)"), gamma=gamma)
    solution = program.solve()
    assert solution.value == pytest.approx(corridor(more=left, gamma=gamma).solve().value)
    assert program.evaluate(solution.policy).value == pytest.approx(solution.value)


def test_what_follows_a_call_is_stored_as_of_its_return():
    annotations = ":completion-depends-on '(x y to-x to-y) :external-depends-on nil :pseudo-reward -1"
    tables = meadow(annotations).solve(abstracted=True).policy.tables

    def values(part, function, site, arguments):
        found = (table.values for name, table in tables.items() if name[:4] == (part, function, site, arguments))
        return [value for each in found for value in each]

    assert values("discount", "visit", 0, "0 3") == pytest.approx([0.9] * 15)  # the ring that is left
    assert values("external", "visit", 0, "0 3") == pytest.approx([0.9**7] * 15)
    assert max(values("discount", "walk", 0, "0")) == pytest.approx(0.9)
    assert max(values("pseudo", "walk", 0, "0")) == pytest.approx(-1)


def test_size_is_estimated_beyond_the_starts(monkeypatch):
    """Most of this program's joint states come only after the passenger has appeared."""
    monkeypatch.setattr(enumeration, "SMALL_SPACE", 0)
    monkeypatch.setattr(enumeration.Enumerator, "run", lambda _: pytest.fail("it lists the states"))
    program = alisp_py.load("taxi-extended", env_args={"size": 30})
    monkeypatch.setattr(limits, "MAX_JOINT_STATES", 25_000)
    with pytest.raises(ALispError, match="too large"):
        program.solve()


def test_variables_that_move_together_do_not_multiply(monkeypatch):
    table = {(n, n): [[(1, (n + 1, n + 1), -1, n == 119)], [(1, (max(n - 1, 0),) * 2, -1, False)]] for n in range(120)}
    monkeypatch.setattr(limits, "MAX_JOINT_STATES", 1000)
    assert alisp_py.loads(FLAT, env=TableWorld((121, 121), table)).solve().value == pytest.approx(-60.5)


def test_a_policy_with_tables_for_funcall_opens_again(tmp_path):
    program = corridor(more=f"(defun hop () {WAY}) (defun leave () (mapc #'funcall (list #'hop)))")
    solution = program.solve()
    solution.policy.save(tmp_path / "hop.policy")
    assert program.evaluate(tmp_path / "hop.policy").value == pytest.approx(solution.value)
