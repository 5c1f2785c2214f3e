"""The built-in functions that are written in Python. None of them calls a Lisp function: those are in the prelude.

A name that starts with % serves derived forms and the prelude, and is not for programs.
"""

# ruff: noqa: F401 (each module registers its primitives as it is imported)
from alisp_py.language.library.primitives import arithmetic, directives, integers, lists, predicates, search, strings
from alisp_py.language.library.primitives.reals import CONSTANTS
from alisp_py.language.library.primitives.registry import PRIMITIVES
