"""From a command line to an exit status: the one place where faults are caught and results are written."""

import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from alisp_py.cli.report import BROKEN_PIPE, INTERRUPTED, Report
from alisp_py.diagnostics import ALispError, warning

# Each command is the function of its name, in a module of this package and under a heading of the help.
COMMANDS = {
    **{name: (name, "Learn") for name in ("train", "run", "compare", "discover", "reproduce")},
    **dict.fromkeys(("complete", "export"), ("deployment", "Deploy")),
    **dict.fromkeys(("solve", "explain", "check", "abstract", "graph"), ("analysis", "Analyse")),
    **dict.fromkeys(("eval", "fmt", "lsp"), ("source_tools", "Write Lisp")),
    "repl": ("repl", "Write Lisp"),
}
HELP = "Write what you know of an agent as a Lisp program, and learn the rest. Try: alisp train taxi"
EPILOG = "With --json, any command prints one JSON object and nothing else."
TRACEBACK_VARIABLE = "ALISP_TRACEBACK"


def run(arguments: Sequence[str]) -> int:
    as_json = wants_json(arguments)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        report = _report([each for each in arguments if not (as_json and each == "--json")] or ["--help"])
    try:
        report.write(as_json=as_json)
    except BrokenPipeError:
        return BROKEN_PIPE
    except OSError as error:
        with suppress(OSError):
            Report.fault(f"cannot write the output: {error.strerror}").write(as_json=False)
        return 1
    return report.status


def wants_json(arguments: Sequence[str]) -> bool:
    """Taken out before parsing, as a wrong command line is reported in JSON too."""
    return "--json" in takewhile("--".__ne__, arguments)


def _report(arguments: list[str]) -> Report:
    try:
        return _invoke(arguments)
    except typer.Exit:  # after the help
        return Report()
    except typer.TyperException as error:
        command = f"alisp {arguments[0]}" if arguments[0] in COMMANDS else "alisp"
        return Report.fault(error.format_message(), f"see `{command} --help`", status=error.exit_code)
    except ALispError as error:
        return Report(diagnostics=error.diagnostics)
    except KeyboardInterrupt:
        return Report(diagnostics=[warning("interrupted")], status=INTERRUPTED)
    except BrokenPipeError:
        return Report(status=BROKEN_PIPE)
    except OSError as error:
        return Report.fault(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
    except MemoryError:
        return Report.fault("out of memory")
    except Exception as error:
        return _bug(error)


def _invoke(arguments: list[str]) -> Report:
    app = typer.Typer(
        help=HELP,
        epilog=EPILOG,
        add_completion=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback(invoke_without_command=True)(_alisp)
    for name in arguments[:1] if arguments[0] in COMMANDS else COMMANDS:
        module, heading = COMMANDS[name]
        command = getattr(import_module(f"alisp_py.cli.{module}"), name)
        settings = {"ignore_unknown_options": name == "eval"}  # -5 is a form
        app.command(name, rich_help_panel=heading, context_settings=settings, epilog=EPILOG)(command)
    group = typer.main.get_group(app)
    with group.make_context("alisp", arguments) as context:
        return group.invoke(context)


def _alisp(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> Report | None:
    if context.invoked_subcommand:
        return None
    if not version:
        context.fail("a command is needed")
    from importlib.metadata import version as version_of

    number = version_of("alisp-py")
    return Report(f"alisp {number}", {"version": number})


def _bug(error: Exception) -> Report:
    if os.environ.get(TRACEBACK_VARIABLE):
        traceback.print_exception(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    return Report.fault(
        f"this is a bug in ALisp for Python: {error!r} at {Path(last.filename).name}:{last.lineno}",
        f"please report it, with the traceback that {TRACEBACK_VARIABLE}=1 prints",
    )
