"""A core as one number, the address where it is kept in numba's own form.

Passing its arrays at every entry to the kernel would cost as much as ten steps do.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import extending

from alisp_py.learning.kernel.layout import DTYPES, Core

WORDS_PER_ARRAY = 16  # numba's form takes 7

intrinsic: Any = extending.intrinsic  # callers leave out the first parameter, the typing context
_CORE = numba.typeof(Core._make(np.zeros(1, dtype) for dtype in DTYPES))


def _pointer(context: Any, builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(_CORE).as_pointer())


@intrinsic
def keep_core(_: Any, core: Any, handle: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[0], _pointer(context, builder, arguments[1]))
        return context.get_dummy_value()

    return numba.void(_CORE, handle), generate


@intrinsic
def core_at(_: Any, handle: Any) -> Any:
    """Whoever kept it must also keep its arrays alive."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, arguments[0]))

    return _CORE(handle), generate
