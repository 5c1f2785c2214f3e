"""The `%%alisp` cell, and the registration of the displays."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError

from alisp_py.api.program import Program
from alisp_py.diagnostics import ALispError, Source
from alisp_py.notebook.displays import DISPLAYS

DEFAULT_NAME = "program"


def load_into(shell: Any) -> None:
    def alisp(line: str, cell: str) -> None:
        """Defines a program: %%alisp [NAME] [OPTION=VALUE, ...]

        The program becomes the Python variable NAME, or else `program`. The options are those of `alisp_py.load`,
        written as in a Python call: %%alisp courier env=my_world, gamma=0.9
        """
        named = re.match(r"\s*(\w+)(?:\s*,|\s+(?![\s=])|\s*$)", line)
        name, options = (named[1], line[named.end() :]) if named else (DEFAULT_NAME, line)
        try:
            # The first line stands for the magic's own, so that lines are counted as the cell shows them.
            program = Program(Source("<cell>", f"\n{cell}", Path("<cell>")), **shell.ev(f"dict({options})"))
        except SyntaxError:
            raise UsageError("write %%alisp NAME, with any options after it: %%alisp courier gamma=0.9") from None
        except ALispError as error:
            raise UsageError(str(error)) from None  # which IPython shows without a traceback
        for warning in program.warnings():
            print(warning, file=sys.stderr)
        shell.push({name: program})

    shell.register_magic_function(alisp, "cell")
    for kind, display in DISPLAYS.items():
        shell.display_formatter.formatters["text/html"].for_type(kind, display)
