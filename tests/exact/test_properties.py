"""What must hold for every small world, program and annotation. EXAMPLES=1000 in the environment looks harder."""

import os
from collections import Counter
from random import Random

import numpy as np
import pytest
from exact.examples import FLAT, discounts, examples
from exact.ideal_learner import Program, agrees
from exact.nested import random_program, random_world
from exact.oracle import program_optimum, undiscounted_optimum
from hypothesis import assume, event, given
from hypothesis import strategies as st

import alisp_py
from alisp_py.exact.solver.decomposed_iteration import (
    Equations,
    decomposed_policy_iteration,
    decomposed_value_iteration,
)
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import Scheme
from alisp_py.mdp.arrays import selection
from alisp_py.testing import assert_safe, programs, worlds

methods = st.sampled_from(["value-iteration", "policy-iteration"])
# Few rewards and certain moves make ties and equal values common, and with them safe annotations.
any_worlds = worlds() | worlds(rewards=(-1, -2), endings=(0.25,)) | worlds(rewards=(0, 0, 1), endings=(0.25,))


@examples(15)
@given(any_worlds, programs(), discounts)
def test_both_solvers_agree_with_brute_force_and_never_beat_the_flat_optimum(world, text, discount):
    program, expected = alisp_py.loads(text, env=world, gamma=discount), program_optimum(text, world, discount)
    for method in ("value-iteration", "policy-iteration"):
        assert program.solve(method=method).value == pytest.approx(expected, abs=1e-8)
    assert expected <= alisp_py.loads(FLAT, env=world, gamma=discount).solve().value + 1e-8
    assert program.solve(optimality="recursive").value <= expected + 1e-8


@examples(40)
@given(worlds((2, 2), rewards=(0, -1, 0, 1), endings=(0, 0, 0.5, 1)), methods)
def test_undiscounted_loops_rests_and_traps(world, method):
    program, expected = alisp_py.loads(FLAT, env=world), undiscounted_optimum(world)
    if np.isinf(expected):
        with pytest.raises(alisp_py.ALispError, match="gamma"):
            program.solve(method=method)
    else:
        solution = program.solve(method=method)
        assert solution.value == pytest.approx(expected, abs=1e-6)
        assert program.evaluate(solution.policy).value == pytest.approx(expected, abs=1e-6)


@examples(20)
@given(
    any_worlds,
    programs(annotated=True),
    discounts,
    methods,
    st.sampled_from(["hierarchical", "recursive"]),
    st.booleans(),
)
def test_the_runtime_earns_what_the_solution_says(world, text, discount, method, optimality, abstracted):
    program = alisp_py.loads(text, env=world, gamma=discount)
    solution = program.solve(method=method, optimality=optimality, abstracted=abstracted)
    assert program.evaluate(solution.policy).value == pytest.approx(solution.value, abs=1e-6)


@examples(12)
@given(any_worlds, programs(), discounts)
def test_the_parts_add_up_and_obey_their_own_equations(world, text, discount):
    solved = alisp_py.loads(text, env=world, gamma=discount).solve().solved
    process, parts, policy = solved.process, solved.parts, solved.optimum.policy
    acts, exits = process.is_action, process.is_exit & process.mdp.usable
    assert parts.total == pytest.approx(solved.optimum.q, abs=1e-9)
    inside = (parts.reward + parts.completion)[policy]
    assert parts.completion[acts] == pytest.approx((process.mdp.transitions @ inside)[acts], abs=1e-9)
    assert parts.external[acts] == pytest.approx((process.mdp.transitions @ parts.external[policy])[acts], abs=1e-9)
    assert parts.external[exits] == pytest.approx(solved.optimum.values[process.target[exits]], abs=1e-9)


@examples(12)
@given(any_worlds, programs(), discounts, st.sampled_from([decomposed_value_iteration, decomposed_policy_iteration]))
def test_decomposed_iteration_without_abstraction_finds_the_optimum_from_any_policy(world, text, discount, iterate):
    """Theorem 2 of the ALisp paper."""
    solved = Solved.of(alisp_py.loads(text, env=world, gamma=discount).task, Scheme(annotated=False))
    mdp = solved.process.mdp
    worst = mdp.greedy(-solved.optimum.q, mdp.usable)
    start = solved.decomposition.of(worst, mdp.evaluate(worst))
    equations = Equations(solved.entries, solved.lifted, solved.decomposition, start)
    policy = iterate(equations, worst)
    assert mdp.evaluate(policy) == pytest.approx(solved.optimum.values, abs=1e-6)
    exact = solved.entries.averaged(solved.decomposition.of(policy, solved.optimum.values))
    assert np.concatenate(equations.values) == pytest.approx(np.concatenate(exact), abs=1e-6)


@examples(20)
@given(any_worlds, programs(annotated=True), discounts)
def test_safe_annotations_lose_nothing_under_any_mixture(world, text, discount):
    program = alisp_py.loads(text, env=world, gamma=discount)
    verdict = program.check().verdict
    event(verdict)
    if verdict == "safe":
        require_no_loss(program)


def test_an_independent_learner_bears_out_each_verdict():
    verdicts = Counter()
    for random in map(Random, range(int(os.environ.get("EXAMPLES", 16)))):
        world, text = random_world(random), random_program(random, random.choice([2, 3]))
        discount = random.choice([1, 0.9])
        verdict = alisp_py.loads(text, env=world, gamma=discount).check().verdict
        verdicts[verdict] += 1
        assert verdict == "unproven" or agrees(verdict, Program(text, world.outcomes, world.table, discount)), text
    assert min(verdicts["safe"], verdicts["unsafe"]) > verdicts["unproven"]


@examples(5)
@given(any_worlds, programs(), discounts)
def test_derived_annotations_are_safe_and_no_larger(world, text, discount):
    derivation = alisp_py.loads(text, env=world, gamma=discount).abstract()
    derived = alisp_py.loads(derivation.text, env=world, gamma=discount)
    assert_safe(derived)
    assert derived.solve(abstracted=True).policy.parameters == derivation.parameters <= derivation.parameters_before
    assert derived.solve(abstracted=True).value == pytest.approx(program_optimum(text, world, discount), abs=1e-6)
    require_no_loss(derived)


@examples(6)
@given(worlds(), st.integers(0, 1))
def test_a_planted_fault_is_caught(world, action):
    assume(len({rows[action][0][2] for rows in world.table.values()}) > 1)
    program = alisp_py.loads(f"(defun root ()\n((action {action}) :reward-depends-on nil))", env=world)
    with pytest.raises(AssertionError, match=r"(?s)unsafe.*:2:1.*reward"):
        assert_safe(program)


def require_no_loss(program):
    """Solves the abstracted equations with lopsided weights on each entry's members."""
    solved, noise = Solved.of(program.task, Scheme()), np.random.default_rng(0)
    for _ in range(3):
        for pool in solved.entries.stored:
            entries, weights = pool.entry[pool.members], np.exp(noise.uniform(-9, 0, len(pool.members)))
            weights /= np.bincount(entries, weights)[entries]
            pool.averaging = selection(entries, pool.members, pool.averaging.shape, weights)
        equations = Equations(solved.entries, solved.lifted, solved.decomposition, solved.parts)
        policy = decomposed_policy_iteration(equations, solved.optimum.policy)
        assert solved.process.value(policy) == pytest.approx(solved.value, abs=1e-6)
