"""The `alisp` command: a thin layer on the Python interface, with one module for each subcommand."""

from alisp_py.cli.process import main

__all__ = ["main"]
