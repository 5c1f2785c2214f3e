"""The built-in functions that are written in Python. None of them calls a Lisp function: those are in the prelude.

A name that starts with % serves derived forms and the prelude, and is not for programs.
"""

from alisp_py.language.library.primitives import (
    arithmetic,
    directives,
    integers,
    lists,
    predicates,
    reals,
    search,
    strings,
)
from alisp_py.language.library.primitives.reals import CONSTANTS
from alisp_py.language.library.primitives.registry import PRIMITIVES

# Each module registers its primitives as it is imported.
__all__ = [
    "CONSTANTS",
    "PRIMITIVES",
    "arithmetic",
    "directives",
    "integers",
    "lists",
    "predicates",
    "reals",
    "search",
    "strings",
]
