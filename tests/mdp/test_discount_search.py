from math import log2

import pytest

from alisp_py.mdp.discount_search import best_plan, discounts_between


def search(discounts, mean_return, **options):
    tried = []
    return best_plan(discounts, lambda discount: tried.append(discount) or discount, mean_return, **options), tried


def test_horizons_halve():
    assert discounts_between(8) == [7 / 8, 3 / 4, 1 / 2, 0]
    assert discounts_between(8, 3) == [7 / 8, 3 / 4]


def test_a_later_plan_must_win_by_the_margin():
    earned = {1.0: -100.0, 0.9: -99.5, 0.5: -200.0}.get
    assert search([1.0, 0.9, 0.5], earned, margin=0.01)[0] == 1.0
    assert search([1.0, 0.9, 0.5], earned, margin=0.001)[0] == 0.9


def test_refinements_close_in_on_the_best_horizon():
    best, _ = search(discounts_between(64), lambda discount: -abs(log2(1 - discount) + 3.3), margin=0, refinements=2)
    assert -log2(1 - best) == pytest.approx(3.25)


def test_the_search_ends_at_a_plan_that_earns_enough():
    found = search([1.0, 0.9, 0.5], lambda discount: -discount, margin=0, refinements=2, enough=-0.9)
    assert found == (0.9, [1.0, 0.9])
