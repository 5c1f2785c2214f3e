"""Carrying a subroutine's reward and completion tables into another program or world.

Those two parts say nothing of what follows the subroutine, so they hold wherever it behaves alike.
"""

from __future__ import annotations

import numpy as np

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.joint.fingerprint import Fingerprint, Recorded, difference
from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import Policy, Table
from alisp_py.joint.schemes import Scheme
from alisp_py.syntax.data import Cons, Value, lisp_list, show, symbol
from alisp_py.syntax.reader import read_datum


def transferred(
    source: Policy, function: str, target: Fingerprint, scheme: Scheme, *, frozen: bool
) -> dict[TableName, Table]:
    """The tables of `function` and of the subroutines that it calls."""
    function = function.lower()
    giving = source.scheme if source.pooled is None else Scheme()
    if not all(each.annotated and each.decomposed for each in (giving, scheme)):
        raise ALispError(
            "only a policy that is decomposed and follows the annotations can give or take a subroutine",
            hints=["use the learners alispq, maxq or model-based, or `solve`"],
        )
    for side, fingerprint in (("policy", source.fingerprint), ("program", target)):
        if f"defun {function}" not in fingerprint.definitions:
            known = [key.removeprefix("defun ") for key in fingerprint.definitions if key.startswith("defun ")]
            raise ALispError(f"the {side} has no subroutine `{function}`", hints=suggest(function, known))
    functions = _require_match(source.fingerprint, target, function)
    tables = {
        name: table
        for name, table in _as_annotated(source).items()
        if name.part != "external" and name.function.partition("/")[0] in functions
    }
    if not tables:
        raise ALispError(f"the policy holds no values for `{function}`")
    if source.fingerprint.state != target.state and any(name.machine is not None for name in tables):
        raise ALispError(
            f"`{function}` has values that depend on the whole state, which is {' '.join(source.fingerprint.state)} "
            f"in the policy and {' '.join(target.state)} in the program",
            hints=["annotate its reward and its completion, so that they can be carried"],
        )
    sign = -1 if frozen else 1
    return {name: table._replace(counts=sign * np.abs(table.counts)) for name, table in tables.items()}


def _as_annotated(policy: Policy) -> dict[TableName, Table]:
    pooled = policy.pooled or {}
    parts = {(name.part, name.function, name.site) for name in pooled}
    rest = {name: table for name, table in policy.tables.items() if (name.part, name.function, name.site) not in parts}
    return rest | pooled


def _require_match(source: Fingerprint, target: Fingerprint, function: str) -> set[str]:
    """The functions that it uses, which must be the same. Another world may compute its features its own way."""
    same_world = source.spaces == target.spaces
    keys, differences = [f"defun {function}"], []
    if same_world and source.actions != target.actions:
        differences.append(
            f"the actions: the policy has {' '.join(source.actions)}, the program {' '.join(target.actions)}"
        )
    for key in keys:
        ours, theirs = source.definitions.get(key), target.definitions.get(key)
        if ours and theirs and key.startswith("deffeature ") and not same_world:
            continue
        if ours and theirs and not difference(key, _internal(ours), _internal(theirs)):
            keys += [mentioned for mentioned in ours.mentions if mentioned not in keys]
        else:
            differences.append(difference(key, ours, theirs) or "")
    if differences:
        raise ALispError(f"the policy's `{function}` does not match the program's", hints=differences)
    return {key.partition(" ")[2] for key in keys}


def _internal(recorded: Recorded) -> Recorded:
    """A definition without its external annotations, which are the new program's own affair."""

    def strip(form: Value) -> Value:
        kept = []
        while isinstance(form, Cons):
            if form.car is symbol(":external-depends-on") and isinstance(form.cdr, Cons):
                form = form.cdr
            else:
                kept.append(strip(form.car))
            form = form.cdr
        return lisp_list(kept, form)

    try:
        return recorded._replace(text=show(strip(read_datum(recorded.text))))
    except ALispError:  # a Python function
        return recorded
