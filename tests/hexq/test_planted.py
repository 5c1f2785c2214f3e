"""Random worlds with a planted hierarchy."""

from copy import copy
from random import Random

import pytest
from hexq.factored_worlds import Published, optimum, planted, program_for
from hypothesis import given, settings
from hypothesis import strategies as st

import alisp_py
from hexq_compiler import discover


@pytest.mark.parametrize("seed", [153, 162, 361])
def test_under_a_discount_levels_merge_until_nothing_depends_on_what_follows(seed):
    random = Random(seed)
    sizes = [random.randint(3, 7), *(random.randint(2, 4) for _ in range(random.randint(1, 3)))]
    slip, _ = random.choice([0, 0, 0, 0.2]), random.choice(range(4))
    found = discover(program_for(planted(sizes, random.randint(2, 4), random, slip), gamma=0.9), seed=seed)
    assert found.program.check().verdict == "safe"


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.integers(3, 6), st.lists(st.integers(2, 3), min_size=1, max_size=2), st.integers(2, 4), st.integers(0, 9999))
def test_the_program_reads_back_and_is_safe_and_optimal(first, others, actions, seed):
    world = planted([first, *others], actions, Random(seed))
    found = discover(program_for(world), seed=seed)
    program = alisp_py.loads(found.text, env=lambda: Published(copy(world)))
    assert program.evaluate(found.policy).value == pytest.approx(optimum(world))
    assert program.check().verdict == "safe"
    assert not program.warnings()
