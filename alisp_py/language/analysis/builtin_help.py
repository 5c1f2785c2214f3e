"""How each built-in operator is written, and what those mean that Common Lisp lacks."""

from __future__ import annotations

from functools import cache
from inspect import Parameter, Signature, signature
from typing import NamedTuple

from alisp_py.language.compilation.compiler import builtin_names
from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS, prelude
from alisp_py.language.library.derived import SHAPES
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.syntax.data import Cons, show

MEANINGS = {
    "action": "Takes one step in the environment.",
    "choice": "Runs the one form that the learner picks.",
    "choose": "Gives the element of the list that the learner picks.",
    "tune": "A constant that training sets: a number between two bounds, or one element of a list.",
    "call": "Runs a function as a subroutine.",
    "obs": "The observation: a number or a list.",
    "spawn": "Hands one effector, or a list of them, to a new thread that runs the function.",
    "my-effectors": "The effectors that this thread holds.",
    "bucket": "A number's bin, from 0 to one less than the count. Numbers out of range go to the outer bins.",
    "environment-attribute": "An attribute of the environment, or the default if it has none.",
    "environment": 'A Gymnasium id, or "file.py:factory", with its arguments.',
    "discount": "Makes the goal the discounted return.",
    "defactions": "Names the environment's discrete actions, in order.",
    "deffeature": "A pure function of the observation, read as (NAME).",
    "defstate": "The features that make up the state.",
    "include": "The forms of another file, or of a bundled program.",
    "import": "The public functions of a Python file, which must be pure.",
    ":depends-on": "What all three parts of the value depend on.",
    ":reward-depends-on": "What the rewards depend on until the action or call ends.",
    ":completion-depends-on": "What the rewards depend on from then until this subroutine returns.",
    ":external-depends-on": "What the rewards depend on after this subroutine returns. With nil they count as zero.",
    ":pseudo-reward": "A reward after each action or call inside, which steers this subroutine alone.",
}


class Help(NamedTuple):
    usage: str
    meaning: str


@cache
def builtin_help() -> dict[str, Help]:
    usages = {name: usage_of(name, signature(each)) for name, each in PRIMITIVES.items()}
    usages |= {name: show(Cons(each.name, each.parameters)) for name, each in prelude().items()}
    usages |= SHAPES | TOP_LEVEL_FORMS
    names = sorted({*builtin_names(), *TOP_LEVEL_FORMS})
    return {name: Help(usages[name], MEANINGS.get(name, "As in Common Lisp.")) for name in names}


def usage_of(name: str, python: Signature) -> str:
    def word(parameter: Parameter) -> str:
        text = parameter.name.strip("_").replace("_", "-").upper()
        if parameter.kind is Parameter.VAR_POSITIONAL:
            return f"{text}..."
        return text if parameter.default is Parameter.empty else f"[{text}]"

    positional = (each for each in python.parameters.values() if each.kind <= Parameter.VAR_POSITIONAL)
    return f"({' '.join([name, *map(word, positional)])})"
