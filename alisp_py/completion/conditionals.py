"""The text of the conditional that takes the place of a choice."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from alisp_py.completion.comparisons import Sum
from alisp_py.completion.decision_lists import DecisionList, Test
from alisp_py.completion.terms import Term

_TOKEN = r""""(?:[^"\\]|\\.)*"|'?[^\s()'"]+"""
SHORT = 50  # an `if` of more characters gets a line for each branch


def conditional(fitted: DecisionList, results: Sequence[str], comments: Mapping[int, str]) -> str:
    """`results` has the text of each rule's result, and then the default's. `comments` go before their rules."""
    tests = [str(test) for test, _ in fitted.rules]
    if not tests:
        return comments.get(0, "") + results[0]
    if len(tests) == 1 and not comments:
        first, *others = fitted.rules[0].test.comparisons
        if first.negated and not others:
            tests, results = [str(first._replace(negated=False))], results[::-1]
        if "nil" in results:
            return f"(when {tests[0]}\n{results[0]})" if results[1] == "nil" else f"(unless {tests[0]}\n{results[1]})"
        return "(if " + ("\n" if len(tests[0] + "".join(results)) > SHORT else " ").join([*tests, *results]) + ")"
    subjects, keys = zip(*(_as_case(test) for test, _ in fitted.rules), strict=True)
    is_case = len(set(subjects)) == 1 and subjects[0] is not None
    clauses = [
        comments.get(at, "") + f"({test}" + ("\n" if "\n" in result else " ") + f"{result})"
        for at, (test, result) in enumerate(zip([*(keys if is_case else tests), "t"], results, strict=True))
    ]
    opening = f"(case {subjects[0]}\n" if is_case else "(cond\n" if 0 in comments else "(cond "
    return opening + "\n".join(clauses) + ")"


def occurrences(name: str, text: str) -> int:
    return re.findall(_TOKEN, text).count(name)


def substituted(text: str, name: str, replacement: str) -> str:
    return re.sub(_TOKEN, lambda found: replacement if found[0] == name else found[0], text)


def _as_case(test: Test) -> tuple[Term | Sum | None, str]:
    """The subject and the keys, if the test only asks whether one term is among some symbols or integers."""
    keys = [str(each.right).removeprefix("'") for each in test.comparisons]
    is_lookup = "and" not in test.connectives and all(
        each.operator in ("eq", "=") and not each.negated and not isinstance(each.right, Term)
        for each in test.comparisons
    )
    subjects = {each.left for each in test.comparisons}
    if not is_lookup or len(subjects) > 1 or {"t", "nil", "otherwise"} & {*keys}:
        return None, ""
    return subjects.pop(), keys[0] if len(keys) == 1 else f"({' '.join(sorted(keys))})"
