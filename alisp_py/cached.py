"""`cached_property` as Python 3.12 has it, with no lock.

In 3.11 all instances of a class share one, so threads that wait inside a property can deadlock.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    def cached_property(function):
        descriptor = functools.cached_property(function)
        descriptor.lock = nullcontext()
        return descriptor
