import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

from alisp_py.mdp import linear_system
from alisp_py.mdp.linear_system import LinearSystem


def walk(*sides):
    """A random walk on a lattice. It ends if it steps off."""
    lattice = linalg.LaplacianNd(sides, boundary_conditions="dirichlet").tosparse().astype(float)
    return sparse.csr_array(sparse.eye_array(lattice.shape[0]) + lattice / (2 * len(sides)))


def refuse(*_, **__):
    pytest.fail("that method is too slow here")


@pytest.mark.parametrize(("sides", "slow_method"), [((7, 7, 7, 7), "splu"), ((60, 60), "bicgstab")])
def test_each_shape_gets_the_method_that_suits_it(sides, slow_method, monkeypatch):
    transitions = sparse.diags_array(np.linspace(0.9, 1, np.prod(sides))) @ walk(*sides)
    rewards = np.column_stack([np.ones(transitions.shape[0]), np.eye(1, transitions.shape[0])[0]])
    monkeypatch.setattr(linalg, slow_method, refuse)
    system = LinearSystem(transitions)
    values, visits = system.solve(rewards), system.solve(rewards[:, 1], trans="T")
    assert values == pytest.approx(rewards + transitions @ values, abs=1e-12)
    assert visits.sum() == pytest.approx(values[0, 0], abs=1e-12)


def test_an_iteration_that_does_not_settle_gives_way_to_the_factors(monkeypatch):
    monkeypatch.setattr(linear_system, "ITERATIONS", 1)
    transitions = walk(7, 7, 7, 7)
    values = LinearSystem(transitions).solve(np.ones(7**4))
    assert values == pytest.approx(1 + transitions @ values, abs=1e-12)
