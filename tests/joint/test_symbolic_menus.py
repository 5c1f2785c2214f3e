"""Symbolic menus against ordinary ones: the same options, actions, entries and faults, from far fewer menus."""

from itertools import count
from random import Random

import gymnasium as gym
import numpy as np
import pytest

import alisp_py
from alisp_py import ALispError
from alisp_py.learning import outlines

HELPERS = """(deffeature side (bucket (first (obs)) -1 1 2)) (deffeature speed (* 2 (second (obs))))
  (defvar *last* 0.0)
  (defun squash (x) (max -1 (min 1 x)))
  (defun pair (x) (if (< x (third (obs))) (list x) (list 1 x)))
  (defun hold (x &optional (n 1)) (dotimes (i n) (action (list (+ x i)))) x)
  (defun maybe (x) (if (choose maybe '(t nil)) (hold x 1) (- x)))
  (defun gather (&rest xs) (action (list (apply #'+ xs))))"""


class Floats(gym.Env):
    """Half of its numbers are round, so that different computations often agree."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (3,), np.float64), gym.spaces.Box(-9, 9, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def show(self):
        drawn = self.np_random.uniform(-1, 1, 3)
        return np.where(self.np_random.random(3) < 0.5, drawn.round() + 0.0, drawn)

    def step(self, action):
        return self.show(), -abs(float(action[0]) - 0.3), False, False, {}


def generated(seed):
    chance, labels = Random(seed), count()

    def filled(forms, depth):
        parts = {"N": lambda: number(depth - 1), "S": lambda: statement(depth - 1), "L": lambda: f"l{next(labels)}"}
        return "".join(parts[each]() if each in parts else each for each in chance.choice(forms))

    def number(depth):
        leaves = ["x", "y", "*last*", "(first (obs))", "(speed)", "(side)", "0", "0.5", "(car (last (obs)))"]
        forms = ["(+ N N)", "(* (choose L '(0 1 2.0)) N)", "(squash N)", "(signum N)", "(if (< N N) N N)", "(round N)"]
        forms += ["(choose L (list N N))", "(choose L (pair N))", "(call maybe N)", "(max 0 N)", "(sin N)"]
        forms += ["(first (mapcar (lambda (z) (* z (second (obs)))) (list N)))", "(let ((w N)) (funcall #'abs w))"]
        return filled(forms if depth > 0 else leaves, depth)

    def statement(depth):
        leaves = ["(action (list N))", "(call hold N 2)", "(setq x (sin N))", "(setq *last* (sin N))", "(gather x N)"]
        forms = ["(choice L S S)", "(when (> N 0) S)", "(dotimes (i 2) S)", "(let ((y N)) S S)"]
        forms += ["((progn S (action '(0.0))) :depends-on '((side)))", "(choice L S nil)"]
        return filled(forms, depth) if depth > 0 else filled(leaves, chance.randint(1, 3))

    body = f"(loop repeat 2 do {statement(chance.randint(0, 2))} (action (list (* y (choose last '(1 2))))))"
    return f"{HELPERS} (defun root () (let ((x 0) (y (third (obs)))) {body}))"


def load(text):
    return alisp_py.loads(text, env=Floats, episode_limit=12)


def actions(program, policy=None):
    agent, shown = program.agent(policy), []
    agent.play(8, watch=shown.append)
    return agent.graph.source, [(each.action, [decision.form for decision in each.stack]) for each in shown]


@pytest.mark.parametrize("seed", range(40))
def test_symbols_change_no_action_and_no_entry(seed, monkeypatch):
    def played_and_learnt():
        program = load(f"(defstate side) {generated(seed)}")
        menus, played = actions(program)
        tables = program.train(100, learner="alispq").policy.tables
        return menus, (played, {name: (table.rows, table.values.tolist()) for name, table in tables.items()})

    menus, symbolic = played_and_learnt()
    monkeypatch.setattr(outlines, "may_be_symbolic", lambda *_: False)
    assert menus.is_symbolic and symbolic == played_and_learnt()[1]


@pytest.mark.parametrize("seed", range(40, 50))
def test_networks_are_shown_the_same_numbers(seed, monkeypatch):
    program = load(generated(seed))
    policy = program.train(100).policy
    menus, symbolic = actions(program, policy)
    monkeypatch.setattr(outlines, "may_be_symbolic", lambda *_: False)
    assert menus.is_symbolic and symbolic == actions(program, policy)[1]


@pytest.mark.parametrize(
    "body",
    [
        "(let ((seen (first (obs)))) (action (list (* (choose gain '(1 2 3)) seen))))",
        "(call hold (* (choose gain '(1 2 3)) (first (obs))) 3)",
        "(action (list (* (choose gain '(1 2)) (- (first (obs)) *last*)))) (setq *last* (first (obs)))",
        "(loop for clock from 0.0 by 0.1 do (action (list (choose push (list (sin clock) (speed))))))",
    ],
)
def test_a_few_menus_serve_all_observations(body):
    agent = load(f"{HELPERS} (defun root () {body})").agent()
    for observation in np.random.default_rng(0).uniform(-1, 1, (500, 3)):
        agent.act(observation)
    assert agent.graph.source.is_symbolic and len(agent.graph.source._menus) < 20


@pytest.mark.parametrize(
    "body",
    [
        "(loop (choice way (setq x (- x)) (progn (action (list x)) (return))))",
        "(dotimes (i 5000) (setq x (- x))) (action (list (* x (choose sign '(1 -1)))))",
    ],
)
def test_a_long_or_endless_loop_over_floats_runs_as_ordinary_code(body):
    agent = load(f"(defun root () (let ((x (first (obs)))) {body}))").agent()
    assert {float(agent.act([0.25, 0, 0])[0]) for _ in range(30)} == {0.25, -0.25}
    assert not agent.graph.source.is_symbolic


@pytest.mark.parametrize("check", ["(check x)", "(checked)", '(when (> x 0.5) (error "too far: ~a" x))'])
def test_a_check_whose_value_is_not_used_is_made_at_every_step(check):
    text = f"""(defun check (x) (when (> x 0.5) (error "too far: ~a" x)))
               (deffeature checked (or (check (first (obs))) (first (obs))))
               (defun root () (let ((x (first (obs)))) {check} (action (list (choose push '(0 1))))))"""
    agent = load(text).agent()
    for _ in range(3):
        agent.act([0.25, 0, 0])
    with pytest.raises(ALispError, match=r"too far: 0\.75") as caught:
        agent.act([0.75, 0, 0])
    assert caught.value.diagnostics[0].span.line == (3 if "error" in check else 1)


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize(
    "inner",
    [
        "(sqrt (+ (first (obs)) 2)) (action (list (choose c '(1 2))))",
        "(hold (* (choose c '(1 2)) (sqrt (+ (first (obs)) 2))) 1)",
        "(loop (action (list (* (choose c '(1 2)) (sqrt (+ (first (obs)) 2))))))",
    ],
)
def test_a_fault_in_a_remembered_menu_has_the_ordinary_backtrace(inner, trained, monkeypatch):
    program = load(f"{HELPERS} (defun inner () {inner}) (defun outer () (inner) nil) (defun root () (outer) nil)")
    policy = program.train(30).policy if trained else None

    def fault():
        agent = program.agent(policy)
        for _ in range(4):
            agent.act([0.5, 0, 0])
        with pytest.raises(ALispError, match="no real value") as caught:
            agent.act([-3, 0, 0])
        return str(caught.value)

    symbolic = fault()
    monkeypatch.setattr(outlines, "may_be_symbolic", lambda *_: False)
    assert symbolic == fault()
