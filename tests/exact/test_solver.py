import pytest
from exact.examples import FLAT, BlackBox, chain, corridor, corridor_world, taxi

import alisp_py
from alisp_py import ALispError
from alisp_py.exact.solver import limits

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
