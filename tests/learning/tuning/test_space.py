import numpy as np
import pytest

from alisp_py.language.compilation.open_constants import Alternatives, Bounds
from alisp_py.learning.tuning.search import ConstantSearch
from alisp_py.learning.tuning.space import SearchPoint, Space
from alisp_py.syntax.data import symbol

SPACE = Space(
    {
        "float": Bounds(-1.0, 3.0),
        "integer": Bounds(1, 4),
        "numbers": Alternatives({"8": 8, "2": 2, "0.5": 0.5}),
        "names": Alternatives({name: symbol(name) for name in "abc"}),
    }
)


@pytest.mark.parametrize(
    ("point", "values"),
    [
        (SearchPoint(np.array([0, 0, 0]), [1]), [-1.0, 1, 0.5, "b"]),
        (SearchPoint(np.array([1, 1, 1]), [0]), [3.0, 4, 8, "a"]),
        (SearchPoint(np.array([1.25, -0.3, 2.5]), [2]), [2.0, 2, 2, "c"]),  # mirrored at the faces
    ],
)
def test_points_and_constants(point, values):
    constants = SPACE.constants_at(point)
    assert list(constants.values()) == values


def test_a_search_can_start_at_given_constants():
    constants = {"float": 2.5, "integer": 4, "numbers": 2, "names": "c"}
    assert ConstantSearch(SPACE, constants, 0).centre == constants


def test_the_best_element_of_each_long_list_is_found():
    names = [f"name-{at}" for at in range(20)]
    space = Space({label: Alternatives({name: symbol(name) for name in names}) for label in "abc"})
    worth = dict(zip(names, np.random.default_rng(0).permutation(20), strict=True))
    search = ConstantSearch(space, space.initial, 0)
    for _ in range(100):
        search.tell([sum(map(worth.get, each.values())) for each in search.candidates])
    assert [worth[each] for each in search.centre.values()] == [19, 19, 19]


def test_few_combinations_are_listed_with_the_initial_one_first():
    assert SPACE.combinations() is None
    assert Space({"k": Bounds(0, 10**15)}).combinations() is None
    assert Space({"k": Bounds(0, 2), "fixed": Bounds(1.0, 1.0)}).combinations() == [
        {"k": k, "fixed": 1.0} for k in (1, 0, 2)
    ]
