"""Looking things up in lists by `eql`.

`member` and its kin are in the prelude, for :test, :key and the other keywords. A call with none of those comes here
instead: it runs no Lisp function, so it is quick and known to be pure.
"""

from __future__ import annotations

from itertools import compress, count

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.checks import any_list, items_of, needs, options
from alisp_py.language.library.primitives.predicates import eql
from alisp_py.language.library.primitives.registry import NUMBERS, PRIMITIVES, primitive
from alisp_py.syntax.data import Cons, T, Value, brief, lisp_list, symbol

_TESTS = (symbol(":test"), symbol(":test-not"))


def _tail_from(name: str, item: Value, items: Value) -> Value:
    while isinstance(items, Cons):
        if eql(item, items.car):
            return items
        items = items.cdr
    return any_list(name, items)


def _matches(name: str, item: Value, items: Value) -> list[Value]:
    return [eql(item, other) for other in items_of(name, items)]


PRIMITIVES["%member"] = lambda item, items: _tail_from("member", item, items)
PRIMITIVES["%find"] = lambda item, items: item if _tail_from("find", item, items) else None
PRIMITIVES["%adjoin"] = lambda item, items: items if _tail_from("adjoin", item, items) else Cons(item, items)
PRIMITIVES["%count"] = lambda item, items: _matches("count", item, items).count(T)
PRIMITIVES["%position"] = lambda item, items: next(compress(count(), _matches("position", item, items)), None)
PRIMITIVES["%remove"] = lambda item, items: lisp_list(each for each in items_of("remove", items) if not eql(item, each))


def _identity(item: Value) -> object:
    """The same for two items just if they are `eql`."""
    return (type(item), item) if type(item) in NUMBERS else id(item)


@primitive("%sift")
def sift(name: str, items: Value, others: Value, among: Value) -> Value:
    """The items that are among the others, or else those that are not, last first."""
    known = set(map(_identity, items_of(name, others)))
    return lisp_list(item for item in items_of(name, items)[::-1] if (_identity(item) in known) == bool(among))


@primitive("%distinct")
def distinct(items: Value) -> Value:
    """The first of each item, last first."""
    return lisp_list(reversed({_identity(item): item for item in items or ()}.values()))


@primitive("%assoc")
def assoc(key: Value, pairs: Value) -> Value:
    for pair in items_of("assoc", pairs):
        if isinstance(pair, Cons):
            if eql(key, pair.car):
                return pair
        elif pair is not None:
            raise needs("assoc", "a list of pairs", pairs)
    return None


@primitive("%find-key")
def find_key(properties: Value, key: Value) -> Value:
    """The rest of a property list from the key's value on, or nil."""
    rest = any_list("getf", properties)
    while rest is not None:
        if not (isinstance(rest, Cons) and isinstance(rest.cdr, Cons)):
            raise ALispError(f"{brief(properties)} is not a list of keys and values")
        if eql(key, rest.car):
            return rest.cdr
        rest = rest.cdr.cdr
    return None


@primitive("getf")
def getf(properties: Value, key: Value, default: Value = None) -> Value:
    found = find_key(properties, key)
    return found.car if found else default


@primitive("%check-keys")
def check_keys(arguments: Value, allowed: Value) -> Value:
    if arguments is not None:
        options(items_of("&key", arguments), None if allowed is T else [key.name for key in allowed or ()])
    return arguments


@primitive("%without-tests")
def without_tests(arguments: Value) -> Value:
    """Keyword arguments other than :test and :test-not."""
    items = items_of("&key", arguments)
    return lisp_list(item for index, item in enumerate(items) if items[index - index % 2] not in _TESTS)
