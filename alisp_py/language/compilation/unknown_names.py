"""The errors for a name that means nothing, each with a guess at what was meant."""

from __future__ import annotations

from collections.abc import Iterable

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS, Definitions
from alisp_py.language.library.omitted import FOREIGN_FUNCTIONS, FOREIGN_VARIABLES, OMITTED
from alisp_py.syntax.data import Symbol


def no_function(name: str, definitions: Definitions, builtins: set[str], locals_: Iterable[Symbol]) -> ALispError:
    own = [known.name for known in definitions.operators]
    if name in own or name in builtins:
        return ALispError(f"`{name}` is a macro or a special form, not a function")
    if name in TOP_LEVEL_FORMS:
        return ALispError(f"`{name}` belongs at the top level", hints=["is a closing parenthesis missing above?"])
    if _is_action(name, definitions):
        hints = [f"it is an action: (action '{name}) takes it, and '({name} ...) is a list of actions"]
    elif name in _variables(definitions, locals_):
        hints = [f"it is a variable: read it without parentheses, or call its value with (funcall {name} ...)"]
    elif name in OMITTED:
        return ALispError(f"Common Lisp's `{name}` is left out of ALisp", hints=[OMITTED[name]])
    elif name in FOREIGN_FUNCTIONS:
        hints = [f"in Lisp, write {FOREIGN_FUNCTIONS[name]}"]
    else:
        hints = suggest(name, own) or suggest(name, builtins)
    return ALispError(f"there is no function named `{name}`", hints=hints)


def no_variable(name: str, definitions: Definitions, builtins: set[str], locals_: Iterable[Symbol]) -> ALispError:
    near = suggest(name, _variables(definitions, locals_))
    if _is_action(name, definitions):
        hints = [f"an action's name is quoted: '{name}"]
    elif name == "obs" or name in map(str, definitions.features):
        hints = [f"to read it, write ({name})"]
    elif name in map(str, definitions.operators) or (name in builtins and not near):
        hints = [f"it is a function: ({name} ...) calls it, and #'{name} passes it on"]
    elif name in FOREIGN_VARIABLES:
        hints = [f"in Lisp, write {FOREIGN_VARIABLES[name]}"]
    else:
        hints = near or ["`let` makes a variable, `let*` one that later bindings can read, and `defvar` a global"]
    return ALispError(f"there is no variable named `{name}`", hints=hints)


def _is_action(name: str, definitions: Definitions) -> bool:
    return bool(definitions.actions and name in map(str, definitions.actions[0]))


def _variables(definitions: Definitions, locals_: Iterable[Symbol]) -> list[str]:
    return [known.name for known in (*locals_, *definitions.variables) if not known.name.startswith("#")]
