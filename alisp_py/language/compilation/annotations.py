"""Reading the keywords of an annotated form."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from alisp_py.diagnostics import ALispError, Span, suggest
from alisp_py.language.ir import PARTS, PSEUDO_REWARD, Annotation
from alisp_py.language.library.expansion import span_of
from alisp_py.syntax.data import Cons, Symbol, Value, brief, elements, is_annotation_keyword, is_keyword, symbol

KEYWORDS = {":depends-on": PARTS} | {f":{part}-depends-on": (part,) for part in PARTS}
KEYWORDS[":pseudo-reward"] = (PSEUDO_REWARD,)


def refuse_annotations(forms: Iterable[Value]) -> None:
    """Among these forms, an annotation's keyword can only be one that has slipped out of its place."""
    for form, keyword in pairwise([None, *forms]):
        if is_annotation_keyword(keyword):
            hint = f"annotations go around the form, in one more pair of parentheses: ((choice ...) {keyword} '(x))"
            raise ALispError(f"`{keyword}` annotates nothing here", span_of(form), hints=[hint])


def parse_annotations(pairs: list[Value], span: Span) -> dict[str, Annotation]:
    """The annotation of each part that `:keyword list ...` names. A part's own keyword beats `:depends-on`."""
    written: dict[str, Annotation] = {}
    for position in range(0, len(pairs), 2):
        keyword = pairs[position]
        if not is_keyword(keyword):
            raise ALispError(
                f"a list that starts with a list is an annotated form, so {brief(keyword)} should be a keyword",
                hints=[
                    "an operator comes first, as in (= a b), after just one parenthesis; `progn` runs forms in order"
                ],
            )
        if keyword.name not in KEYWORDS:
            hints = suggest(keyword.name, KEYWORDS) or [f"the annotations are {', '.join(KEYWORDS)}"]
            raise ALispError(f"`{keyword}` is not an annotation", hints=hints)
        if keyword.name in written:
            raise ALispError(f"`{keyword}` is given twice")
        written[keyword.name] = Annotation(keyword.name, _items(keyword, pairs[position + 1 : position + 2]), span)
    return {part: written[keyword] for keyword in KEYWORDS if keyword in written for part in KEYWORDS[keyword]}


def _items(keyword: Symbol, following: list[Value]) -> list[Value]:
    if PSEUDO_REWARD in KEYWORDS[keyword.name]:
        if not following:
            raise ALispError(f"`{keyword}` takes an expression, such as (if (at-goal) 1 0)")
        return following
    match following:
        case [None]:
            return []
        case [Cons(car=head, cdr=Cons(car=None | Cons() as items, cdr=None))] if head is symbol("quote"):
            return elements(items)
    raise ALispError(f"`{keyword}` takes nil or a quoted list, such as '(x y)")
