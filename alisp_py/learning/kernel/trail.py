"""An episode's trail: the index of each option picked and each outcome drawn. It leads back to where a run stood."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import MAX_TRAIL, NONE, Core


@compiled
def retraced(core: Core, count: int) -> int:
    """The next index of a trail that is being followed, if it is below `count`."""
    cursor = core.cursor[0]
    if cursor.noted < cursor.retraces and core.trail[cursor.noted] < count:
        return core.trail[cursor.noted]
    return NONE


@compiled
def noted(core: Core, index: int) -> int:
    cursor = core.cursor[0]
    core.trail[cursor.noted % np.uint64(MAX_TRAIL)] = index
    cursor.noted += np.uint64(1)
    return index
