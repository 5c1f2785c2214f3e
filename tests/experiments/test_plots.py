import math

import numpy as np
import pytest

from alisp_py import ALispError, pictures
from alisp_py.experiments import plots
from alisp_py.experiments.curves import Band, steps_to_stay_near


def test_the_band_is_as_wide_as_the_normal_interval():
    finals = np.random.default_rng(0).normal(10, 2, 100)
    band = Band.of([[(1, value)] for value in finals])
    half = 1.96 * finals.std() / 10
    assert (band.low.item(), band.high.item()) == pytest.approx((finals.mean() - half, finals.mean() + half), abs=0.04)


def test_runs_with_different_points_are_averaged_once_all_have_begun():
    band = Band.of([[(1, 0), (2, 2), (4, 4)], [(2, 0), (3, 1), (4, 2)]])
    assert (band.steps.tolist(), band.mean.tolist()) == ([2, 3, 4], [1, 2, 3])


@pytest.mark.parametrize(
    ("values", "target", "expected"),
    [([10, 2, 9.6, 10], 10, 2), ([10, 10, 9], 10, math.inf), ([-30, -10.4, -10], -10, 1), ([-1, -1e-12], 0, 1)],
)
def test_a_curve_must_stay_near(values, target, expected):
    assert steps_to_stay_near(list(enumerate(values)), target) == expected


@pytest.mark.parametrize("values", [[-1e5, -30, 4.9, 5], [0.1, 0.8], [0], [0, 0], [-1e4, 0], [-1e300, 1], [-1e-9, 0]])
def test_any_curve_can_be_drawn(values, tmp_path, recwarn):
    plots.save_curves(tmp_path / "curve.SVG", {"名": [list(enumerate(values))]}, title="$")
    assert "<svg" in (tmp_path / "curve.SVG").read_text()
    assert not recwarn.list


def test_the_last_shortfall_stays_visible_beside_a_policy_that_never_ends(tmp_path):
    with pictures.picture(tmp_path / "curve.svg") as figure:
        axes = figure.add_subplot()
        plots.fit_values(axes, np.array([-1e5, 4.0, 5.0]))
        heights = (axes.transData + axes.transAxes.inverted()).transform([(0, -1e5), (0, 4), (0, 5)])[:, 1]
    assert 0 < heights[0] < heights[1] < heights[2] - 0.05 < 0.95


@pytest.mark.parametrize(("name", "message"), [("curve.txt", "must end in .png"), ("no/curve.png", "does not exist")])
def test_a_plot_that_cannot_be_saved_is_refused_beforehand(name, message, tmp_path):
    with pytest.raises(ALispError, match=message):
        pictures.require_plottable(tmp_path / name)
