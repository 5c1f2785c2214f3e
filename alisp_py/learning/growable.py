"""Arrays that the kernel holds while Python adds to them."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.layout import Records


class Growable:
    """`version` changes whenever an array is replaced by a larger one, which runs must then take up."""

    def __init__(self) -> None:
        self.version = 0

    def grown(self, array: Records, size: int) -> Records:
        if size <= len(array):
            return array
        larger = np.zeros(max(size, 2 * len(array)), array.dtype)
        larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)  # as records, it would go field by field
        self.version += 1
        return larger
