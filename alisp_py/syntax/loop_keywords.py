"""The words of `loop`, for its expander, the formatter and the analysis of names."""

from alisp_py.syntax.data import Symbol, Value

BINDERS = ("for", "as", "with")
CONDITIONS = ("when", "if", "unless")
TESTS = ("while", "until", "always", "never", "thereis")
JOINERS = ("and", "else", "end")
GATHERERS = {  # by each of their two spellings
    word: verb
    for verb in ("collect", "append", "nconc", "sum", "count", "maximize", "minimize")
    for word in (verb, {"sum": "summing"}.get(verb, verb.removesuffix("e") + "ing"))
}
SELECTABLE = ("do", "doing", "return", *CONDITIONS, *GATHERERS)  # the clauses that may stand under a condition
CLAUSES = (*BINDERS, "repeat", "initially", "finally", *TESTS, *SELECTABLE)

STARTS = ("from", "upfrom", "downfrom")
LIMITS = ("to", "upto", "below", "downto", "above")
RANGE_WORDS = (*STARTS, *LIMITS, "by")


def word_of(item: Value) -> str | None:
    """A loop keyword may be written with a colon or without."""
    return item.name.removeprefix(":") if isinstance(item, Symbol) else None
