import numpy as np
import pytest

from alisp_py.language.compilation.open_constants import Bounds
from alisp_py.learning.tuning.search import ConstantSearch
from alisp_py.learning.tuning.space import Space

SPACE = Space({"x": Bounds(0.0, 7.0)})


@pytest.mark.parametrize("seed", range(5))
def test_the_first_generation_tries_every_part_of_the_range(seed):
    centre, *others = (each["x"] for each in ConstantSearch(SPACE, SPACE.initial, seed).candidates)
    assert (centre, sorted(map(int, others))) == (3.5, list(range(7)))


def test_later_candidates_come_in_opposite_pairs():
    search = ConstantSearch(SPACE, SPACE.initial, 0)
    for _ in range(5):
        search.tell([-abs(each["x"] - 3) for each in search.candidates])
    offsets = np.array([each["x"] - search.centre["x"] for each in search.candidates[1:]])
    assert offsets.all() and offsets[4:] == pytest.approx(-offsets[:3], abs=1e-4)
