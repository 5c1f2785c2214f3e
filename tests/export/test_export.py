"""An exported file is run as a user would run it, and must act as the program's own agent does."""

import ast
import math
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import alisp_py
from alisp_py import ALispError, testing
from alisp_py.export.objects import ObjectWriter
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.runtime import Runtime


def module_of(text):
    namespace = {"__name__": "exported"}
    exec(text, namespace)
    return namespace


def imports_of(text):
    nodes = list(ast.walk(ast.parse(text)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def assert_acts_alike(program, policy=None, *, episodes=3, steps=40, needs=()):
    text = program.export(policy).text
    assert imports_of(text) == set(needs)
    exported, own, env = module_of(text)["Agent"](), program.agent(policy), program.environment.gym
    for seed in range(episodes):
        observation, info = env.reset(seed=seed)
        exported.reset(), own.reset()
        for _ in range(steps):
            action = own.act(observation, info)
            given = exported.act(observation, info)
            assert repr(given) == repr(action)
            assert env.action_space.contains(given)
            observation, _, *endings, info = env.step(action)
            if any(endings):
                break
    return text


class Echo(gym.Env):
    """Shows random observations, whatever it is sent."""

    def __init__(self, observations, actions, mask=None):
        self.observation_space, self.action_space, self.mask = observations, actions, mask

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {} if self.mask is None else {"action_mask": self.mask}

    def step(self, action):
        observation = self.observation_space.sample()
        return observation, float(np.sum(action)) if self.mask else 0.0, False, False, self.reset_info()

    def reset_info(self):
        return {} if self.mask is None else {"action_mask": self.mask}


def echo(text, observations=None, actions=None, mask=None, **options):
    env = Echo(observations or spaces.Discrete(7), actions or spaces.Discrete(5), mask)
    return alisp_py.loads(text, env=lambda: env, episode_limit=20, **options)


@settings(
    max_examples=6, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
@given(testing.worlds(), testing.programs(annotated=True), st.sampled_from([None, 0.8]), st.sampled_from([20, 2000]))
def test_random_programs_act_as_their_agents(world, text, gamma, steps):
    program = alisp_py.loads(text, env=lambda: world, gamma=gamma)
    assert_acts_alike(program, program.train(steps).policy, episodes=30)


def test_it_runs_where_nothing_is_installed(tmp_path):
    program = alisp_py.load("taxi")
    policy = program.solve().policy
    program.export(policy).save(tmp_path / "driver.py")
    script = "import sys; sys.path.insert(0, '.'); import driver; print(driver.Agent().act([2, 2, 0, 1]))"
    done = subprocess.run([sys.executable, "-IS", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{program.agent(policy).act((2, 2, 0, 1))}\n", done.stderr
    assert program.export(policy).text == (tmp_path / "driver.py").read_text()


def test_what_is_slow_to_import_stays_out():
    text = echo("(defun root () (action 1))").export().text
    assert "dataclasses import" not in text
    assert "class Instruction" not in text


def test_arrays_are_lists_where_nothing_has_imported_numpy(monkeypatch):
    text = echo("(defun root () (action '((0.5 2) (0 0))))", actions=spaces.Box(-1, 1, (2, 2))).export().text
    agent = module_of(text)["Agent"]()
    assert agent.act(0).dtype == np.float32
    monkeypatch.delitem(sys.modules, "numpy")
    assert agent.act(0) == [[0.5, 1.0], [0.0, 0.0]]


def test_tables_tell_calls_with_float_arguments_apart():
    text = """(deffeature high (> (first (obs)) 0)) (defstate high) (defun shove (x) (action (if (> x 0) 1 0)))
              (defun root () (shove (choose a (list (first (obs)) (- (first (obs)))))))"""
    program = echo(text, spaces.Box(-1, 1, (1,)), spaces.Discrete(2), mask=[1, 1])
    assert_acts_alike(program, program.train(200).policy)


def test_every_primitive_can_be_copied():
    class_ = alisp_py.export.standalone.Boundary
    objects = ObjectWriter(Runtime(None), {}, {})
    text = objects.text(class_, {"primitives": dict(PRIMITIVES)})
    copies = module_of(text)["Boundary"].primitives
    assert not imports_of(text)

    def result(function, arguments):
        try:
            return repr(function(*arguments))
        except Exception as error:
            return type(error).__name__

    for name, primitive in PRIMITIVES.items():
        for arguments in ((), (7,), (7, 2), (2.5, 1, 4, 3), ("Ab", "ab"), ("12",), (None,), (None, "~a", 1)):
            assert result(copies[name], arguments) == result(primitive, arguments), (name, arguments)


def test_closures_globals_and_functions_named_by_symbols():
    assert_acts_alike(
        echo("""
        (defvar *count* 0)
        (defvar *unset* nil)
        (defun twice (x) (* 2 x))
        (defun root ()
          (let ((sum 0))
            (block out
              (mapc (lambda (x)
                      (incf sum (funcall 'twice x))
                      (incf *count*)
                      (when (> sum (+ 3 (obs))) (return-from out))
                      (action (mod (+ sum *count* (round (/ (obs) 3))) 5)))
                    (sort (list 3 1 (obs)) #'<)))
            (action (length (format nil "~a" (or *unset* sum))))))""")
    )


def test_names_and_strings_stay_data():
    odd = "a'''\\\"\\\"\\\" \n; raise SystemExit # é"
    text = assert_acts_alike(
        echo(f'(defun import.os-v1 () (action (mod (length "{odd}") 5))) (defun root () (import.os-v1))')
    )
    constants = [node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant)]
    assert odd.replace("\\", "") in constants
    assert "import.os-v1" in constants


def test_spaces_with_parts_and_constants():
    observations = spaces.Dict(
        {"b": spaces.Box(-1, 1, (2, 2)), "a": spaces.Tuple([spaces.Discrete(3), spaces.Text(4)])}
    )
    actions = spaces.Dict({"push": spaces.Box(-1, 1, (2,)), "gear": spaces.Discrete(3)})
    text = """(defun root ()
                (action (list (first (a)) (list (* (tune gain 0.0 3.0) (caar (b))) (/ (length (second (a))) 7)))))"""
    assert_acts_alike(echo(text, observations, actions, constants={"gain": 1.7}))


def test_choices_keep_to_the_mask():
    program = echo("(defun root () (action (choose a '(0 1 2))))", actions=spaces.Discrete(3), mask=[1, 1, 1], gamma=0)
    agent = module_of(program.export(program.train(500).policy).text)["Agent"]()
    assert agent.act(0) == 2
    assert agent.act(0, {"action_mask": np.array([1, 1, 0])}) == 1


def test_an_open_program_needs_its_own_policy():
    program = alisp_py.load("taxi")
    with pytest.raises(ALispError, match="is still open"):
        program.export()
    with pytest.raises(ALispError, match="does not fit"):
        program.export(alisp_py.load("taxi-better").train(1).policy)


def test_faults_are_told_and_the_agent_goes_on():
    module = module_of(echo("(defun root () (action 1) (action (floor 4 (obs))))").export().text)
    agent = module["Agent"]()
    with pytest.raises(module["ALispError"], match="does not fit Discrete"):
        agent.act("left")
    agent.act(0)
    with pytest.raises(module["ALispError"], match="division by zero"):
        agent.act(0)
    assert [agent.act(2), agent.act(2)] == [1, 2]


HELPERS = """
import math, numpy as np
import squares
from functools import cache

TABLE = {}
def _fill():
    TABLE.update({x: squares.square(x) for x in range(7)})
_fill()

@cache
def pick(x): return TABLE[x] % 5 + math.floor(0.5)
def with_numpy(x): return int(np.sign(x))
def from_a_file(x): return len(open(__file__).read()) * 0
"""


def test_imported_python_is_copied_in_or_refused(tmp_path):
    Path(tmp_path, "helpers.py").write_text(HELPERS)
    Path(tmp_path, "squares.py").write_text("import gymnasium\ndef square(x): return x * x\n")

    def calling(name, **options):
        return echo(f'(import "helpers.py") (defun root () (action ({name} (obs))))', folder=tmp_path, **options)

    assert "numpy" not in assert_acts_alike(calling("pick"))
    assert_acts_alike(calling("root-of", functions={"root_of": math.isqrt}))
    with pytest.raises(ALispError, match="needs `numpy`, imported on line 2"):
        calling("with-numpy").export()
    with pytest.raises(ALispError, match="other files do not go with the agent"):
        calling("from-a-file").export()
    with pytest.raises(ALispError, match="not at the top level of a file"):
        calling("local", functions={"local": lambda x: 0}).export()


def test_threads_take_their_turns():
    text = """(defvar *last* 0)
              (defun root () (dolist (each (my-effectors)) (spawn each work each)))
              (defun work (n) (loop (dotimes (i (1+ n)) (action (setq *last* (mod (+ *last* i (obs)) 3))))))"""
    assert_acts_alike(echo(text, actions=spaces.MultiDiscrete([3, 3, 3])))
