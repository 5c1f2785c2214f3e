"""A core as one number: the address of a table that holds the address and the length of each of its arrays.

Passing the arrays themselves would cost as much as ten steps at each entry to the kernel, and would make it
slower to compile, as numba spreads them over the arguments of every function.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

from alisp_py.learning.kernel.layout import DTYPES, Core

_from_dtype: Any = numba.from_dtype  # its stubs take only some kinds of dtype
_ARRAYS = {name: _from_dtype(dtype)[::1] for name, dtype in zip(Core._fields, DTYPES, strict=True)}
_TABLE = types.CPointer(types.intp)


def table_of(core: Core) -> NDArray[np.intp]:
    """Its address is the handle, for as long as it and the arrays are kept."""
    return np.array([(array.ctypes.data, len(array)) for array in core], np.intp)


class CoreType(types.Opaque):
    """To compiled code, a handle has the attributes of a `Core`."""


_CORE = CoreType("Core")
extending.register_model(CoreType)(extending.models.OpaqueModel)


@extending.infer_getattr
class _Attributes(AttributeTemplate):
    key = CoreType

    def generic_resolve(self, _: CoreType, name: str) -> Any:  # type: ignore[override]
        return _ARRAYS.get(name)


@extending.lower_getattr_generic(CoreType)
def _array(context: Any, builder: Any, _: CoreType, handle: Any, name: str) -> Any:
    kind, table = _ARRAYS[name], builder.bitcast(handle, context.get_value_type(_TABLE))
    at = 2 * Core._fields.index(name)
    address, length = (builder.load(cgutils.gep_inbounds(builder, table, index)) for index in (at, at + 1))
    for word in (address, length):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))  # no array grows during a call
    array, size = context.make_array(kind)(context, builder), context.get_constant(types.intp, DTYPES[at // 2].itemsize)
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


def _core_at(_: Any, handle: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_CORE))

    return _CORE(handle), generate


core_at: Any = extending.intrinsic(_core_at)
