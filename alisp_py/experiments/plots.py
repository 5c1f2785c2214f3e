"""Pictures of learning curves. They need the `plot` extra."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from itertools import count, cycle, product
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from alisp_py.experiments.curves import Band, Curve
from alisp_py.pictures import COLOURS, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DASHES = ("-", "-.", (0, (4, 1)))
LINEAR_RANGE = 10  # values that span more than so many times the best one get a compressed axis
TICKS = 8


def save_curves(
    path: str | os.PathLike[str],
    curves: Mapping[str, Sequence[Curve]],
    *,
    optima: Mapping[str, float] = MappingProxyType({}),
    title: str = "",
) -> None:
    """Draws the mean of each label's runs with its 95% bootstrap band, and a level line for each optimum."""
    with picture(path) as figure:
        axes = figure.add_subplot(title=title, xlabel="steps", ylabel="value of the greedy policy")
        bands = {label: Band.of(runs) for label, runs in curves.items()}
        draw_bands(axes, bands, optima)
        fit_values(axes, np.concatenate([*(band.mean for band in bands.values()), list(optima.values())]))


def draw_bands(axes: Axes, bands: Mapping[str, Band], levels: Mapping[str, float]) -> None:
    """The curves and the level lines, with a legend below them."""
    lines = []
    for band, (dashes, colour) in zip(bands.values(), cycle(product(DASHES, COLOURS)), strict=False):
        marker = "o" if len(band.steps) == 1 else ""
        lines += axes.plot(band.steps, band.mean, color=colour, linestyle=dashes, linewidth=1.7, marker=marker)
        axes.fill_between(band.steps, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    for level, dashes in zip(levels.values(), cycle(("--", ":", "-.")), strict=False):
        lines.append(axes.axhline(level, color="#555555", linestyle=dashes, linewidth=1, zorder=1.9))
    labels = [*bands, *(f"{label}: {level:.4g}" for label, level in levels.items())]
    # The texts are set afterwards, since `legend` drops a label that starts with an underscore.
    legend = axes.legend(lines, ["-"] * len(lines), loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    axes.grid()
    axes.margins(x=0.01)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_tick_label)
        axis.set_minor_formatter("")


def fit_values(axes: Axes, values: np.ndarray) -> None:
    """A policy that never ends is worth thousands less than the rest, which would flatten all that matters.

    Then the axis is linear near the best value, and logarithmic in the shortfall far below it.
    """
    best, span = values.max(), np.ptp(values)
    if span <= LINEAR_RANGE * abs(best):
        return
    width = max(abs(best) / 8, span / 1e6)

    def height(value: np.ndarray) -> np.ndarray:
        return np.arcsinh((value - best) / width)

    def value_at(height: np.ndarray) -> np.ndarray:
        return best + width * np.sinh(height)

    axes.set_yscale("function", functions=(height, value_at))
    edges = value_at(np.linspace(height(best - span) - 0.3, 0.5, 2 * TICKS))
    axes.set_yticks([_roundest(low, high) for low, high in edges.reshape(TICKS, 2)])
    axes.set_ylim(edges[0], edges[-1])
    axes.yaxis.set_major_formatter(_tick_label)
    axes.set_ylabel(f"{axes.get_ylabel()} (compressed scale)")


def _tick_label(value: float, _position: float) -> str:
    return f"{value + 0:,.10g}"  # adding zero drops the sign of -0.0


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    powers = count(math.ceil(math.log10(max(-low, high))), -1)
    units = (digit * 10.0**power for power in powers for digit in (5, 2, 1))
    return next(nearest for unit in units if low <= (nearest := round((low + high) / 2 / unit) * unit) <= high)
