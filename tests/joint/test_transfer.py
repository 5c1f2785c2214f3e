import pytest

import alisp_py

PROGRAM = """(environment "CliffWalking-v1")
(defconstant edge 11)
(deffeature column (mod (obs) 12))
(defun up () (choice rise (action 0) (progn (action 0) (action 0))))
(defun along ()
  (loop until (= (column) edge) do ((choice walk (action 1) (action 3)) :depends-on '(column))))
(defun cross () (up) (along))
(defun root () (cross) (choice last (action 2) (action 0)))"""


@pytest.fixture(scope="module")
def policy():
    return alisp_py.loads(PROGRAM).train(3000).policy


def transfer(policy, old="", new="", **options):
    (done,) = alisp_py.loads(PROGRAM.replace(old, new), **options).learner(transfer=policy, freeze=True).transfers
    frozen = {(name.function, name.part) for name, table in done.tables.items() if (table.counts < 0).all()}
    return {name.function for name in done.tables}, frozen, done.dropped


def test_an_unchanged_program_keeps_everything(policy):
    _, frozen, dropped = transfer(policy)
    assert (frozen, dropped) == ({(name.function, name.part) for name in policy.tables}, [])


def test_an_edit_of_root_keeps_only_what_does_not_name_its_callers(policy):
    kept, frozen, dropped = transfer(policy, "(action 2) (action 0)", "(action 2) (action 1) (action 0)")
    assert (kept, frozen) == ({"along"}, {("along", "reward"), ("along", "completion")})
    assert dropped[1].endswith("`root` has changed")


@pytest.mark.parametrize(("old", "new", "cause"), [("edge 11", "edge 10", "edge"), ("(action 3)", "", "along")])
def test_an_edit_of_a_callee_leaves_its_callers_a_first_guess(policy, old, new, cause):
    kept, frozen, (dropped,) = transfer(policy, old, new)
    assert (kept, frozen) == ({"root", "cross", "up"}, {("up", "reward"), ("up", "completion")})
    assert dropped.startswith("along (")
    assert dropped.endswith(f"`{cause}` has changed")


def test_a_new_discount_drops_the_tables_of_calls(policy):
    kept, frozen, _ = transfer(policy, gamma=0.9)
    assert (kept, frozen) == ({"root", "up", "along"}, set())


def test_a_flat_learner_takes_its_own_tables():
    flat = alisp_py.loads(PROGRAM).train(500, learner="flat-q").policy
    edited = alisp_py.loads(PROGRAM.replace("edge 11", "edge 10"))
    assert edited.train(0, learner="flat-q", transfer=flat).parameters == flat.parameters
