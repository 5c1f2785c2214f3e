"""The meaning of threads. Each program runs both in the kernel and in the stepper, which must agree."""

import pytest
from gymnasium import spaces
from team_worlds import Ledger, Shifts

import alisp_py
from alisp_py import ALispError
from alisp_py.joint.menus import Menus
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Rollout, Stepper

ALWAYS = "(defun always (value) (loop (action value)))"


def actions(text, env):
    program = alisp_py.loads(f"{text}\n{ALWAYS}", env=env)
    program.run()
    recorder = getattr(program.environment.gym, "env", program.environment.gym)
    taken = recorder.actions
    rollout = Rollout(Stepper(Menus(program.task, Scheme())), program.environment)
    while not rollout.over:
        rollout.act() if rollout.acting else rollout.choose(rollout.allowed()[0])
    assert recorder.actions == taken
    return taken


COUNTING = "(defvar *turn* 0) (defun count-turn () (loop (action (mod (incf *turn*) 10))))"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{COUNTING} (defun root () (spawn 2 count-turn) (spawn 1 count-turn) (count-turn))", ["321", "645"]),
        (
            f"""{COUNTING} (defun root () (spawn 1 count-turn) (spawn '(0 2) parent))
                (defun parent () (spawn 2 count-turn) (count-turn))""",
            ["312", "645"],
        ),
        (
            """(defun root () (spawn '(1 2) parent) (loop (action (if (rest (my-effectors)) '(7 8) 9))))
               (defun parent () (spawn 2 always 5) (action 1))""",
            ["915", "785"],
        ),
        (
            """(defun root () (spawn '(1 2) parent) (action 1) (action '(2 2)) (action '(3 3 3)))
               (defun parent () (spawn 2 child) (action 4)) (defun child () (action 5) (action 6))""",
            ["145", "226", "333", "145"],
        ),
        ("(defun root () (spawn (my-effectors) job) (action '(1 2 3))) (defun job () nil)", ["123", "123"]),
    ],
    ids=[
        "descendants first, then by lowest effector, with shared globals",
        "a parent with a low effector still waits for its child",
        "a thread that returns leaves its child running",
        "effectors go to the nearest living ancestor, and root starts again",
        "a thread that never acts takes no time",
    ],
)
def test_the_order_of_turns(text, expected):
    assert actions(text, Ledger(3, len(expected))) == expected


def test_the_parts_of_a_dict_are_effectors_by_sorted_key():
    space = spaces.Dict({"wheel": spaces.Discrete(3, start=5), "arm": spaces.Box(0, 1, (2,))})
    text = "(defactions slow fast) (defun root () (spawn 1 always 'fast) (always '(0.5 7)))"
    program = alisp_py.loads(f"{text} {ALWAYS}", env=Ledger(space=space))
    action = program.agent().act(0)
    assert (action["arm"].tolist(), action["wheel"]) == ([0.5, 1], 6)


@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        ("(defun root () (spawn 0 job))\n(defun job () (spawn 1 always 1))", "cannot hand on the effector 1", 2),
        ("(defun root ()\n(spawn '(0 0) always 1))", "cannot hand on the effector 0", 2),
        ("(defun root ()\n(spawn nil always 1))", "at least one effector", 2),
        ("(defun root () (spawn 0 job))\n(defun job () (action '(1 2)))", "wrong number of actions", 2),
        ("(defun root () (spawn (my-effectors) job))\n(defun job () (action 1))", "wrong number of actions", 2),
        ("\n(defun root () (spawn 0 always 1) (action 1))", "only some of the effectors", 2),
        ("(defun root ()\n(spawn 0 job))\n(defun job () nil)", "spawn for ever", 2),
        ("(defun root () (job))\n(defun job () (spawn (my-effectors) job))", "spawn for ever", 2),
        ("(defun root () (let ((n 0))\n(spawn 0 job (lambda () (incf n))))) (defun job (f) f)", "cannot share", 2),
        ("(defun root ()\n(spawn 0 always))", "takes 1 argument", 2),
    ],
)
def test_a_fault_is_reported_at_its_form(text, words, line, monkeypatch):
    monkeypatch.setattr("alisp_py.joint.team.MAX_SPAWNS", 100)
    monkeypatch.setattr("alisp_py.joint.team.MAX_THREAD_DEPTH", 50)
    with pytest.raises(ALispError, match=words) as caught:
        actions(text, Ledger())
    assert caught.value.diagnostics[0].span.line == line


def test_a_fault_shows_its_threads_stack():
    text = "(defun root () (spawn 0 job) (always 1)) (defun job () (help)) (defun help () (action (/ 1 (obs))))"
    with pytest.raises(ALispError, match="division") as caught:
        actions(text, Ledger())
    assert [line.split()[0] for line in caught.value.diagnostics[0].backtrace] == ["help", "job", "root"]


EACH = "(defun root () (dolist (agent (my-effectors)) (spawn agent job)))"


@pytest.mark.parametrize(
    ("text", "world", "expected"),
    [
        (f"{EACH} (defun job () (loop (action (mod (obs) 4))))", {}, [[0, 2], [3], [0]]),
        (
            f"{EACH} (defun job () (loop (action (mod (obs) 4))))",
            {"starts": (0, 1), "ends": (3, 2)},
            [[0], [1, 3], [2]],
        ),
        ("(defun root () (action (if (rest (my-effectors)) (list 1 (- (second (obs)) 8)) 3)))", {}, [[1, 2], [3], [3]]),
        ("(defun root () (spawn 1 job) (always 2)) (defun job () (action 1) (action 1))", {}, [[2, 1], [1], [2]]),
    ],
    ids=["each sees its own", "one comes late", "a thread goes on with those that stay", "root waits for one"],
)
def test_pettingzoos_agents_come_and_go(text, world, expected):
    assert actions(text, lambda: Shifts(**world)) == expected


def test_pettingzoos_rewards_are_summed_and_its_masks_are_minded():
    text = f"{EACH} (defun job () (loop (action (choose a '(2 3)))))"
    program = alisp_py.loads(text, env=Shifts(barred=3))
    policy = program.train(300).policy
    assert program.run(policy).returns == [3 + 2 + 2 + 2]
    assert program.agent(policy).act(*Shifts(barred=3).reset()) == {"agent_0": 3, "agent_1": 2}


@pytest.mark.parametrize("truncates", [False, True])
def test_an_episode_is_cut_short_if_its_last_agents_are(truncates):
    program = alisp_py.loads(f"{EACH} (defun job () (loop (action 1)))", env=lambda: Shifts(truncates=truncates))
    assert program.run().truncated == truncates


def test_a_turn_based_environment_is_refused():
    from mpe2 import simple_spread_v4

    with pytest.raises(ALispError, match="turn-based"):
        alisp_py.loads(EACH, env=simple_spread_v4.env)
