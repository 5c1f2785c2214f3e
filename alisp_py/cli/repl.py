"""`alisp repl`."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import alisp_py
from alisp_py.cli.options import Seed, loading_options, option_group
from alisp_py.cli.report import Report, write_diagnostics
from alisp_py.diagnostics import ALispError, Diagnostic, Source

if TYPE_CHECKING:
    from alisp_py.language.interpreter import Interpreter

HISTORY = ".alisp_history"  # in the home folder
SHORT_FORM = 1000  # characters
LEAVING = ("(quit)", "(exit)")
GREETING = "Enter evaluates a finished form. Tab completes, Ctrl-C abandons, Ctrl-D leaves."


@option_group("loading", loading_options)
def repl(
    loading: dict[str, Any],
    program: Annotated[
        str | None, typer.Argument(metavar="PROGRAM", help="Load this first. Its features read a start of an episode.")
    ] = None,
    seed: Seed = 0,
) -> Report:
    """Evaluate Lisp as you type it, with history and forms of many lines."""
    from alisp_py.language.interpreter import Interpreter
    from alisp_py.syntax.data import show
    from alisp_py.syntax.reader import read

    interpreter = Interpreter()
    if program:
        from alisp_py.environments.action_masks import unmasked

        task = alisp_py.load(program, **loading).task
        interpreter = Interpreter(task.compiler)
        task.compiler.runtime.observation = unmasked(task.environment.reset(seed))
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    results: list[str] = []
    faults: list[Diagnostic] = []
    for text in _typed(interpreter) if at_terminal else _piped(sys.stdin):
        if text.strip().lower() in LEAVING:
            break
        try:
            for _, span in read(Source("<input>", text)):  # one by one, so that a fault hides no earlier value
                results += map(show, interpreter.evaluate(Source("<input>", span.text)))
                print(results[-1], flush=True)
        except ALispError as error:
            write_diagnostics(error.diagnostics)
            faults += error.diagnostics
        except KeyboardInterrupt:
            if not at_terminal:
                raise
            print("\ninterrupted")
    if at_terminal:
        return Report()
    return Report(data={"results": [result.lower() for result in results]}, diagnostics=faults, is_shown=True)


def _is_unfinished(text: str) -> bool:
    """Whether more text could mend it."""
    from alisp_py.syntax.parentheses import UnfinishedError
    from alisp_py.syntax.reader import read

    try:
        read(Source("<input>", text))
    except ALispError as error:
        return isinstance(error, UnfinishedError)
    return False


def _piped(lines: Iterable[str]) -> Iterator[str]:
    """The text in pieces of whole forms."""
    text, unclosed = "", 0
    for line in lines:
        text += line
        unclosed += line.count("(") - line.count(")")
        # Reading a long form again at each of its lines would take quadratic time.
        if (len(text) < SHORT_FORM or unclosed <= 0) and not _is_unfinished(text):
            yield text
            text, unclosed = "", 0
    yield text


def _typed(interpreter: "Interpreter") -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import FileHistory, History, InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
    from prompt_toolkit.layout.processors import HighlightMatchingBracketProcessor

    from alisp_py.language.compilation.compiler import builtin_names
    from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS

    keys = KeyBindings()

    @keys.add("enter")
    def accept_or_go_on(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if _is_unfinished(buffer.text):
            before = buffer.document.text_before_cursor
            depth = 0 if before.count('"') % 2 else before.count("(") - before.count(")")
            buffer.insert_text("\n" + "  " * depth)
        else:
            buffer.validate_and_handle()

    def names() -> list[str]:
        own = (*interpreter.definitions.operators, *interpreter.definitions.variables)
        return sorted({*map(str, own), *builtin_names(), *TOP_LEVEL_FORMS})

    history: History = InMemoryHistory()
    with suppress(OSError, RuntimeError):  # there may be no home to write in
        (Path.home() / HISTORY).open("a").close()
        history = FileHistory(Path.home() / HISTORY)
    session = PromptSession[str](
        "alisp> ",
        multiline=True,
        key_bindings=keys,
        history=history,
        completer=WordCompleter(names, pattern=re.compile(r"[^\s()'`,]+")),
        complete_while_typing=False,
        input_processors=[HighlightMatchingBracketProcessor()],
    )
    print(GREETING)
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield session.prompt()
