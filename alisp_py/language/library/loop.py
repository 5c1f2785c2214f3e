"""The `loop` form: its clauses become one `%forever` between bindings and a result."""

from __future__ import annotations

from alisp_py.cached import cached_property
from alisp_py.language.library.expansion import TRUE, build, expressions, let, pair, symbols_in, temporary
from alisp_py.language.library.loop_variables import FINISH, Variables, finish_if
from alisp_py.language.library.loop_words import Words
from alisp_py.syntax.data import Cons, Symbol, Value, lisp_list
from alisp_py.syntax.loop_keywords import CLAUSES, CONDITIONS, GATHERERS, SELECTABLE, word_of

_KINDS = {"collect": "list", "append": "list", "nconc": "list", "sum": "total", "count": "total"}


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
            self.clause(self.words.expect(CLAUSES, "a clause such as `for`, `while`, `do` or `collect`"))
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
                self.claim(None, "test")
                self.result = TRUE
                self.body.append(build("unless" if word == "always" else "when", self.words.form(), self.leave(None)))
            case "thereis":
                self.claim(None, "test")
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
        if word in CONDITIONS:
            return self.conditional(word)
        value = it if it and self.words.accept("it") else self.words.form()
        return self.leave(value) if word == "return" else self.gather(GATHERERS[word], value)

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
            clauses.append(self.selectable(self.words.expect(SELECTABLE, "a clause such as `do` or `collect`")))
        return build("progn", *clauses)

    def gather(self, verb: str, value: Value) -> Value:
        into = self.words.name() if self.words.accept("into") else None
        self.words.declared_type()
        holder = self.claim(into, _KINDS.get(verb, "extreme"))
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

    def claim(self, into: Symbol | None, kind: str) -> Symbol:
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
            last_word = word_of(cell.car) or last_word
        return set(symbols_in(lisp_list(forms)))
