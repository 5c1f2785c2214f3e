import pytest
from team_worlds import Ledger, RandomWorld, Shifts, free_program

import alisp_py
from alisp_py import ALispError

EACH = "(defun root () (dolist (agent (my-effectors)) (spawn agent job)))"
FREE = f"{EACH} (defun job () (loop (action (choose a '(0 1)))))"


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_the_learner_reaches_what_the_solver_finds(seed):
    program = alisp_py.loads(free_program(seed, 2), env=RandomWorld(seed), gamma=(1, 0.8)[seed % 2])
    solution = program.solve()
    assert program.evaluate(solution.policy).value == pytest.approx(solution.value)
    assert program.train(10_000, evaluate_every=10_000).value == pytest.approx(solution.value, rel=0.05)


@pytest.mark.parametrize("learner", ["model-based", "alispq"])
def test_a_spawn_is_worth_what_the_team_earns_while_its_thread_waits(learner):
    text = """(defun root () ((spawn (my-effectors) job (choose pay '(1 2))) :depends-on '(obs)))
              (defun job (pay) (dotimes (i 2) ((action (list pay 1)) :depends-on nil)))"""
    program = alisp_py.loads(text, env=Ledger(steps=4), gamma=0.5)
    policy = program.train(400, learner=learner).policy
    (state,) = program.explain("pay", where={"obs": 2}, policy=policy).states
    assert [each.reward for each in state.options] == pytest.approx([3, 4.5])


@pytest.mark.parametrize(("ends", "thread"), [((1, 3), "0"), ((3, 1), "1")])
def test_a_thread_whose_agent_leaves_still_serves_the_team(ends, thread):
    text = f"{EACH} (defun job () (loop ((action (choose a '(1 2))) :reward-depends-on '(obs))))"
    program = alisp_py.loads(text, env=lambda: Shifts(ends), gamma=1)
    moments = []
    program.run(program.train(600).policy, watch=moments.append)
    (leaving,) = [each for each in moments[0].stack if each.form == "(action 2)" and each.thread == thread]
    assert 2 < leaving.external <= 4  # the other agent's two further steps


def test_an_annotated_policy_drives_a_team_of_any_size():
    text = f"{EACH} (defun job () (loop ((action (choose a '(1 5 2))) :depends-on nil)))"
    policy = alisp_py.loads(text, env=Ledger(2)).train(400).policy
    assert alisp_py.loads(text, env=Ledger(20)).run(policy).returns == [4 * 20 * 5]
    with pytest.raises(ALispError, match="does not fit"):
        alisp_py.loads(FREE, env=Ledger(3)).run(alisp_py.loads(FREE, env=Ledger(2)).train(10).policy)


def test_training_goes_on_as_if_it_had_never_stopped(tmp_path):
    program = alisp_py.loads(FREE, env=RandomWorld)
    program.train(203, learner="alispq").policy.save(tmp_path / "half")
    resumed, whole = program.train(200, resume=tmp_path / "half").policy, program.train(403, learner="alispq").policy
    assert {name: sorted(table.values) for name, table in resumed.tables.items()} == {
        name: sorted(table.values) for name, table in whole.tables.items()
    }


def test_a_watcher_sees_each_turn_in_order():
    text = "(defun root () (spawn 1 job) (loop (action 1))) (defun job () (loop (help))) (defun help () (action 2))"
    moments = []
    alisp_py.loads(text, env=Ledger()).run(watch=moments.append)
    assert [(each.thread, each.depth, each.form) for each in moments[0].stack] == [
        ("0 1", 0, "(spawn 1 job)"),
        ("1", 0, "(help)"),
        ("1", 1, "(action 2)"),
        ("0", 0, "(action 1)"),
    ]


@pytest.mark.parametrize("options", [{}, {"tabular": True}, {"raw": True}])
def test_an_outside_learner_makes_the_choices_in_turn_and_sees_the_earlier_ones(options):
    env = alisp_py.loads(FREE, env=RandomWorld).as_env(**options)
    seen = []
    for first in (0, 1):
        env.reset(seed=0)
        observation, _, _, _, info = env.step(first)
        seen.append(str(observation))
        assert (info["elapsed"], env.step(0)[4]["elapsed"]) == (0, 1)
    assert seen[0] != seen[1]
