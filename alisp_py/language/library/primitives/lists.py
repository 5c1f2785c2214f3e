"""Building lists and taking them apart. A few of these take strings too."""

from __future__ import annotations

from itertools import product

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.checks import any_list, check_length, items_of, natural, options
from alisp_py.language.library.primitives.registry import PRIMITIVES, Primitive, family, primitive
from alisp_py.syntax.data import Cons, T, Value, brief, elements, lisp_list, split

PRIMITIVES["cons"] = lambda head, tail: Cons(head, tail)
PRIMITIVES["list"] = lambda *items: lisp_list(items)
PRIMITIVES["list*"] = lambda first, *more: lisp_list((first, *more)[:-1], (first, *more)[-1])
PRIMITIVES["acons"] = lambda key, value, pairs: Cons(Cons(key, value), pairs)
PRIMITIVES["copy-list"] = PRIMITIVES["copy-alist"] = lambda items: lisp_list(*split(any_list("copy-list", items)))
PRIMITIVES["nthcdr"] = lambda count, items: _drop("nthcdr", count, items)
PRIMITIVES["endp"] = lambda items: None if any_list("endp", items) else T
PRIMITIVES["length"] = PRIMITIVES["list-length"] = lambda sequence: len(_sequence("length", sequence))
PRIMITIVES["reverse"] = PRIMITIVES["nreverse"] = lambda sequence: _rebuilt(_sequence("reverse", sequence)[::-1])
PRIMITIVES["copy-seq"] = lambda sequence: _rebuilt(_sequence("copy-seq", sequence))
PRIMITIVES["%tails"] = lambda lists: lisp_list([items.cdr for items in lists])


@primitive("make-list")
def make_list(size: Value, *keys: Value) -> Value:
    check_length("make-list", natural("make-list", size))
    return lisp_list([options(keys, [":initial-element"]).get(":initial-element")] * size)


@primitive("pairlis")
def pairlis(keys: Value, values: Value, pairs: Value = None) -> Value:
    if len(items_of("pairlis", keys)) != len(items_of("pairlis", values)):
        raise ALispError("`pairlis` needs as many values as keys")
    return revappend(lisp_list(map(Cons, keys or (), values or ())), pairs)


@primitive("car")
def car(items: Value) -> Value:
    return items.car if isinstance(items, Cons) else any_list("car", items)


@primitive("cdr")
def cdr(items: Value) -> Value:
    return items.cdr if isinstance(items, Cons) else any_list("cdr", items)


_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_PATHS = {f"c{path}r": path for size in (2, 3, 4) for path in map("".join, product("ad", repeat=size))}
_PATHS |= {name: "a" + "d" * index for index, name in enumerate(_ORDINALS)} | {"rest": "d"}


@family(_PATHS)
def _accessor(name: str, path: str) -> Primitive:
    """`path` is read from the right, as in the name `cadr`."""
    takes_head = [letter == "a" for letter in reversed(path)]

    def access(value: Value) -> Value:
        for head in takes_head:
            if not isinstance(value, Cons):
                return any_list(name, value)
            value = value.car if head else value.cdr
        return value

    return access


def _drop(name: str, count: Value, items: Value) -> Value:
    for _ in range(natural(name, count)):
        if not isinstance(items, Cons):
            return any_list(name, items)
        items = items.cdr
    return items


@primitive("nth")
def nth(index: Value, items: Value) -> Value:
    rest = _drop("nth", index, items)
    return rest.car if isinstance(rest, Cons) else any_list("nth", rest)


@primitive("elt")
def elt(items: Value, index: Value) -> Value:
    rest = _drop("elt", index, items)
    if any_list("elt", rest) is None:
        raise ALispError(f"the index {brief(index)} is beyond the end of {brief(items)}")
    return rest.car


@primitive("last")
def last(items: Value, count: Value = 1) -> Value:
    return _drop("last", max(0, len(split(any_list("last", items))[0]) - natural("last", count)), items)


@primitive("butlast", "nbutlast")
def butlast(items: Value, count: Value = 1) -> Value:
    found, _ = split(any_list("butlast", items))
    return lisp_list(found[: max(0, len(found) - natural("butlast", count))])


@primitive("append")
def append(*lists: Value) -> Value:
    items: list[Value] = []
    for front in lists[:-1]:
        items += items_of("append", front)
        check_length("append", len(items))
    return lisp_list(items, lists[-1] if lists else None)


@primitive("revappend")
def revappend(front: Value, tail: Value) -> Value:
    items = items_of("append", front)
    check_length("append", len(items))
    return lisp_list(reversed(items), tail)


def _sequence(name: str, value: Value) -> str | list[Value]:
    return value if type(value) is str else items_of(name, value)


def _rebuilt(sequence: str | list[Value]) -> Value:
    return sequence if isinstance(sequence, str) else lisp_list(sequence)


@primitive("subseq")
def subseq(sequence: Value, start: Value, end: Value = None) -> Value:
    items = _sequence("subseq", sequence)
    stop = len(items) if end is None else natural("subseq", end)
    if not natural("subseq", start) <= stop <= len(items):
        raise ALispError(f"the range from {brief(start)} to {brief(stop)} does not lie within {brief(sequence)}")
    return _rebuilt(items[start:stop])


@primitive("%match")
def match(value: Value, minimum: int, maximum: int | None, pattern: Value) -> Value:
    """The value, if it has as many elements as a destructuring pattern takes."""
    count, rest = 0, value
    while isinstance(rest, Cons) and count < (minimum if maximum is None else maximum):
        count, rest = count + 1, rest.cdr
    if count < minimum or (maximum is not None and rest is not None):
        raise ALispError(f"{brief(value)} does not fit the pattern {brief(pattern)}")
    return value


@primitive("%heads")
def heads(name: Value, lists: Value) -> Value:
    """The first element of each list, or nil once any list is empty."""
    found = elements(lists)
    return lisp_list([items.car for items in found]) if all(any_list(name, items) for items in found) else None
