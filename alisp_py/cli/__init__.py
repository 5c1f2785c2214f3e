"""The `alisp` command: a thin layer on the Python interface."""

from alisp_py.cli.process import main

__all__ = ["main"]
