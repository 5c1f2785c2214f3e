"""The `loop` form: its clauses become one `%forever` between bindings and a result.

`Words` reads the form, `Variables` takes the clauses that bind and step variables, and `_Loop` takes the rest.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError, suggest
from alisp_py.language.library.constructors import TRUE, build, let, pair, temporary
from alisp_py.language.library.expansion import cells, element_span, expression, expressions, symbols_in, variable
from alisp_py.syntax import loop_keywords as keywords
from alisp_py.syntax.data import Cons, Symbol, Value, brief, lisp_list

_KINDS = {"collect": "list", "append": "list", "nconc": "list", "sum": "total", "count": "total"}
FINISH = temporary("loop")  # names the block that a loop leaves when it ends normally


def expand_loop(form: Cons) -> Value:
    words = Words(form)
    if any(isinstance(cell.car, Symbol) for cell in words.cells[1:]):
        return _Loop(words).expand()
    return build("block", None, build("%forever", *expressions(form.cdr)))


class _Loop:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.name = words.name() if words.accept("named") else None
        self.variables = Variables(words)
        self.initially: list[Value] = []
        self.body: list[Value] = []
        self.on_finish: list[Value] = []
        self.finally_: list[Value] = []
        self.result: Value = None
        self.gathered: dict[Symbol | None, tuple[str, Symbol]] = {}  # by `into` name: its kind, and its holder
        self.it: Symbol | None = None  # holds the value of the test just read

    def expand(self) -> Value:
        while not self.words.finished:
            self.clause(self.words.expect(keywords.CLAUSES, "a clause such as `for`, `while`, `do` or `collect`"))
        repeat = build("block", FINISH, build("%forever", *self.variables.head_forms(), *self.body))
        forms = [*self.initially, repeat, *self.on_finish, *self.finally_, self.result]
        return build("block", self.name, build("let*", lisp_list(self.variables.bindings), *forms))

    def clause(self, word: str) -> None:
        match word:
            case "for" | "as":
                if self.body:
                    raise self.words.error(f"`{word}` must come before the clauses that make up the loop's body")
                self.variables.parse_for()
            case "with":
                self.variables.parse_with()
            case "repeat":
                self.variables.parse_repeat()
            case "initially":
                self.initially += self.words.forms()
            case "finally":
                self.finally_ += self.words.forms()
            case "while" | "until":
                test = self.words.form()
                (self.body or self.variables.head).append(finish_if(test if word == "until" else build("not", test)))
            case "always" | "never":
                self.holder(None, "test")
                self.result = TRUE
                self.body.append(build("unless" if word == "always" else "when", self.words.form(), self.leave(None)))
            case "thereis":
                self.holder(None, "test")
                found = temporary("found")
                self.body.append(let(found, self.words.form(), build("when", found, self.leave(found))))
            case _:
                self.body.append(self.selectable(word))

    def leave(self, value: Value) -> Value:
        return build("return-from", self.name, value)

    def selectable(self, word: str) -> Value:
        """A clause of a kind that may also stand under a condition."""
        it, self.it = self.it, None
        if word in ("do", "doing"):
            return build("progn", *self.words.forms())
        if word in keywords.CONDITIONS:
            return self.conditional(word)
        value = it if it and self.words.accept("it") else self.words.form()
        return self.leave(value) if word == "return" else self.gather(keywords.GATHERERS[word], value)

    def conditional(self, word: str) -> Value:
        test, it = self.words.form(), temporary("it")
        self.it = it
        branches = [self.branch(), self.branch() if self.words.accept("else") else None]
        self.words.accept("end")
        if word == "unless":
            branches.reverse()
        return let(it, test, build("if", it, *branches))

    def branch(self) -> Value:
        clauses: list[Value] = []
        while not clauses or self.words.accept("and"):
            clauses.append(
                self.selectable(self.words.expect(keywords.SELECTABLE, "a clause such as `do` or `collect`"))
            )
        return build("progn", *clauses)

    def gather(self, verb: str, value: Value) -> Value:
        into = self.words.name() if self.words.accept("into") else None
        self.words.declared_type()
        holder = self.holder(into, _KINDS.get(verb, "extreme"))
        item = temporary("item")
        if verb == "count":
            return build("when", value, build("incf", holder))
        if verb == "sum":
            update = build("+", holder, item)
        elif verb not in _KINDS:
            update = build(verb[:3], build("or", holder, item), item)
        elif holder is into:
            update = build("append", holder, build("list", item) if verb == "collect" else item)
        else:
            update = build("cons" if verb == "collect" else "revappend", item, holder)
        return let(item, value, build("setq", holder, update))

    def holder(self, into: Symbol | None, kind: str) -> Symbol:
        """The variable that gathers the loop's result, or the value named by `into`."""
        if into not in self.gathered:
            self.gathered[into] = kind, self.new_holder(into, kind)
        earlier_kind, holder = self.gathered[into]
        if earlier_kind != kind:
            raise self.words.error("two clauses gather one value in different ways", ["give each its own `into`"])
        return holder

    def new_holder(self, into: Symbol | None, kind: str) -> Symbol:
        """Lists are gathered backwards and turned at the end, unless the loop looks at them as they grow."""
        initial = 0 if kind == "total" else None
        if into:
            self.variables.bindings.append(pair(into, initial))
            if kind == "total" or into in self.read_while_running:
                return into
        holder = self.variables.bind("gathered", initial)
        final = {"list": build("reverse", holder), "extreme": build("or", holder, 0)}.get(kind, holder)
        if into:
            self.on_finish.append(build("setq", into, final))
        else:
            self.result = final
        return holder

    @cached_property
    def read_while_running(self) -> set[Symbol]:
        """The symbols that the loop holds outside `finally`, other than just after `into`."""
        forms, last_word = [], None
        for cell in self.words.cells:
            if last_word != ("finally" if isinstance(cell.car, Cons) else "into"):
                forms.append(cell.car)
            last_word = keywords.word_of(cell.car) or last_word
        return set(symbols_in(lisp_list(forms)))


def finish_if(test: Value) -> Value:
    return build("if", test, build("return-from", FINISH, None), None)


@dataclass
class _Group:
    """Clauses joined by `and`, which are bound and stepped in parallel."""

    initial: list[tuple[Value, Value]] = field(default_factory=list)  # patterns and their first values
    before: list[Value] = field(default_factory=list)
    steps: list[tuple[Value, Value]] = field(default_factory=list)
    after: list[Value] = field(default_factory=list)


class Variables:
    """Gathers a loop's `bindings`, and the code at the `head` of each iteration that steps and tests them."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.bindings: list[Value] = []
        self.head: list[Value] = []
        self.first: Symbol | None = None  # true while the first iteration's head runs

    def bind(self, name: str, value: Value) -> Symbol:
        held = temporary(name)
        self.bindings.append(pair(held, value))
        return held

    def head_forms(self) -> list[Value]:
        return [*self.head, build("setq", self.first, None)] if self.first else self.head

    def parse_repeat(self) -> None:
        left = self.bind("repeat", self.words.form())
        self.head += [finish_if(build("<=", left, 0)), build("decf", left)]

    def parse_with(self) -> None:
        group = _Group()
        while not group.initial or self.words.accept("and"):
            pattern, zero = self.words.pattern(), self.words.declared_type()
            group.initial.append((pattern, self.bind("value", self.words.form()) if self.words.accept("=") else zero))
        self._add(group)

    def parse_for(self) -> None:
        group = _Group()
        while not group.initial or self.words.accept("and"):
            pattern = self.words.pattern()
            self.words.declared_type()
            if self.words.accept("across", "being"):
                raise self.words.error("vectors and hash tables are left out of ALisp", ["use `for x in LIST`"])
            word = self.words.expect(
                ("in", "on", "=", *keywords.RANGE_WORDS), "`in`, `on`, `=`, `from`, `to` or `below`"
            )
            if word in keywords.RANGE_WORDS:
                self._range(group, temporary("index") if pattern is None else variable(pattern), word)
            elif word == "=":
                self._assigned(group, pattern)
            else:
                self._list(group, pattern, word)
        self._add(group)

    def _add(self, group: _Group) -> None:
        for pattern, value in group.initial:
            self.bindings += [pair(*part) for part in _parts(pattern, value)]
        staged = [(pattern, temporary("next"), value) for pattern, value in group.steps]
        assignments = [build("setq", *part) for pattern, held, _ in staged for part in _parts(pattern, held)]
        if len(staged) == 1 and isinstance(group.steps[0][0], Symbol):
            step = build("setq", *group.steps[0])
        else:
            step = build("let", lisp_list(pair(held, value) for _, held, value in staged), *assignments)
        self.head += [*group.before, step, *group.after]

    def _first_then(self, first: Value, then: Value) -> Value:
        self.first = self.first or self.bind("first", TRUE)
        return build("if", self.first, first, then)

    def _assigned(self, group: _Group, pattern: Value) -> None:
        value = self.words.form()
        if self.words.accept("then"):
            value = self._first_then(value, self.words.form())
        group.initial.append((pattern, None))
        group.steps.append((pattern, value))

    def _list(self, group: _Group, pattern: Value, word: str) -> None:
        items = self.words.form()
        rest = self.bind("rest", build("%list", "loop", items) if word == "in" else items)
        following = build("cdr", rest)
        if self.words.accept("by"):
            following = build("funcall", self.bind("by", self.words.form()), rest)
        group.initial.append((pattern, None))
        group.steps.append((pattern, build("car", rest) if word == "in" else rest))
        tests = group.after if word == "on" and isinstance(pattern, Symbol) else group.before
        tests.append(finish_if(build("null" if word == "in" else "atom", rest)))
        group.after.append(build("setq", rest, following))

    def _range(self, group: _Group, index: Symbol, first_word: str) -> None:
        given: dict[str, Value] = {}
        word: str | None = first_word
        while word:
            if any(word in kind and given.keys() & kind for kind in (keywords.STARTS, keywords.LIMITS, ("by",))):
                raise self.words.error(f"`{word}` repeats what this `for` clause has said already")
            form = self.words.form()
            given[word] = self.bind(word, build("%step", form) if word == "by" else form)
            word = self.words.accept(*keywords.RANGE_WORDS)
        down = bool(given.keys() & {"downfrom", "downto", "above"})
        start = next((given[word] for word in keywords.STARTS if word in given), None)
        if down and given.keys() & {"upfrom", "upto", "below"}:
            raise self.words.error("this `for` clause counts both up and down")
        if down and start is None:
            raise self.words.error("a `for` clause that counts down needs `from`")
        group.initial.append((index, start or 0))
        group.steps.append((index, self._first_then(index, build("-" if down else "+", index, given.get("by", 1)))))
        for word in given.keys() & keywords.LIMITS:
            beyond = ("<" if down else ">") + ("=" if word in ("below", "above") else "")
            group.after.append(finish_if(build(beyond, index, given[word])))


def _parts(pattern: Value, value: Value) -> Iterator[tuple[Symbol, Value]]:
    """Each variable of a pattern with its part of `value`. Missing parts are nil, and extra ones are ignored."""
    position = 0
    while isinstance(pattern, Cons):
        yield from _parts(pattern.car, value and build("nth", position, value))
        pattern, position = pattern.cdr, position + 1
    if pattern is not None:
        yield variable(pattern), build("nthcdr", position, value) if position else value


class Words:
    def __init__(self, form: Cons) -> None:
        self.cells = cells(form)
        self.position = 1

    @property
    def finished(self) -> bool:
        return self.position == len(self.cells)

    def peek(self) -> str | None:
        return None if self.finished else keywords.word_of(self.cells[self.position].car)

    def accept(self, *words: str) -> str | None:
        """Takes the next word if it is one of these."""
        word = self.peek()
        if word not in words:
            return None
        self.position += 1
        return word

    def expect(self, words: Collection[str], wanted: str) -> str:
        if word := self.accept(*words):
            return word
        found = self._take(wanted).car
        lacks_do = isinstance(found, Cons) and "do" in words
        hints = ["put `do` before the forms to repeat"] if lacks_do else suggest(keywords.word_of(found) or "", words)
        raise self.error(f"`loop` expected {wanted}, but found {brief(found)}", hints)

    def form(self) -> Value:
        return expression(self._take("a form"))

    def forms(self) -> list[Value]:
        """One form, and the compound forms that follow it."""
        forms = [self.form()]
        while not self.finished and isinstance(self.cells[self.position].car, Cons):
            forms.append(self.form())
        return forms

    def name(self) -> Symbol:
        cell = self._take("a name")
        return variable(cell.car, element_span(cell))

    def pattern(self) -> Value:
        """A variable or a tree of them."""
        return self._take("a variable").car

    def declared_type(self) -> Value:
        """Takes a type, if one follows. All that it decides is the value returned: its zero, if it is numeric."""
        kind = keywords.word_of(self._take("a type").car) if self.accept("of-type") else self.accept("fixnum", "float")
        if kind in ("fixnum", "integer", "rational", "real", "number"):
            return 0
        return 0.0 if kind in ("float", "single-float", "double-float") else None

    def error(self, message: str, hints: Iterable[str] = ()) -> ALispError:
        """An error at whatever was taken last."""
        return ALispError(message, element_span(self.cells[self.position - 1]), hints=hints)

    def _take(self, wanted: str) -> Cons:
        if self.finished:
            raise self.error(f"`loop` expected {wanted} after {brief(self.cells[-1].car)}")
        self.position += 1
        return self.cells[self.position - 1]
