"""Small decision processes whose answers are worked by hand."""

import numpy as np
import pytest
from scipy import sparse

from alisp_py.mdp.arrays import NONE
from alisp_py.mdp.counts import Counts
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import almost_sure_options, end_components, improper, make_proper
from alisp_py.mdp.optimum import METHODS, optimise

# Node 0 may stay or go to 1. Node 1 may end, or gamble on 2, which never ends.
TRAP = Mdp.of(
    np.array([0, 0, 1, 1, 2]),
    sparse.csr_array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0.5], [0, 0, 1]]),
    np.array([-1.0, -1, -3, 10, -1]),
)


def test_the_graph_tells_what_can_go_on_for_ever_and_what_is_sure_to_end():
    assert end_components(TRAP, TRAP.usable).tolist() == [True, False, False, False, True]
    assert almost_sure_options(TRAP, np.zeros(3, bool)).tolist() == [True, True, True, False, False]


def test_a_policy_is_made_proper_where_it_can_be():
    policy = np.array([0, 2, 4])
    assert improper(TRAP, policy).tolist() == [True, False, True]
    assert make_proper(TRAP, policy, TRAP.usable).tolist() == [1, 2, 4]


@pytest.mark.parametrize("method", METHODS)
def test_a_prize_is_not_worth_the_risk_of_endless_costs(method):
    assert optimise(TRAP, method).values[:2] == pytest.approx([-4, -3])


def test_counts_give_frequencies_and_mean_rewards():
    steps = [(0, 0, 0, 1, 3), (0, 0, NONE, 5, 1), (0, 1, NONE, 3, 2)]
    mdp = Counts(*map(np.array, zip(*steps, strict=True))).mdp(1, 3, 0.8)
    assert mdp.usable.tolist() == [True, True, False]
    assert optimise(mdp).values == pytest.approx([2 / (1 - 0.8 * 0.75)])
