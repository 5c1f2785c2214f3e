"""`alisp lsp`."""

from typing import Annotated

import typer

from alisp_py.cli.report import Report
from alisp_py.diagnostics import import_extra


def command(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> Report:  # some editors pass it
    """Serve an editor by the Language Server Protocol, on standard input and output."""
    import_extra("pygls", "lsp")
    from alisp_py.editor.server import server

    server.start_io()
    return Report()
