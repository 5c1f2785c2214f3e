"""The rule for -o: without --force, it replaces only an earlier result of the same job."""

import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from alisp_py.api.signatures import Signer
from alisp_py.atomic_write import require_writable, write_whole
from alisp_py.cli.options import Loaded
from alisp_py.diagnostics import ALispError
from alisp_py.pictures import require_plottable


def output_option(metavar: str, help: str) -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=help)


PolicyOutput = Annotated[Path | None, output_option("POLICY", "Save the policy here.")]
Force = Annotated[bool, typer.Option("--force", help="Let -o replace a file that this job did not write.")]

WRITE_POLICIES = ("train", "solve")
REWRITE_PROGRAMS = ("abstract", "complete")
COPIED_SIGNATURE = re.compile(rb"(?m)^;; Written by alisp \w+, with the signature \w+\.\r?\n")


class Outputs:
    """A command makes this before any work, and calls `sign` once it has written the files.

    It refuses what cannot be written or must not be replaced. A `plot` or a `gif` may replace any other picture.
    """

    def __init__(
        self,
        command: str,
        program: Loaded,
        *paths: Path | None,
        force: bool = False,
        plot: Path | None = None,
        gif: Path | None = None,
        resumed: Path | None = None,
    ) -> None:
        self._program, self._signer = program, Signer(command, own := program.task.source.path)
        given = [path for path in (*paths, plot, gif) if path]
        if len({path.resolve() for path in given}) < len(given):
            raise typer.BadParameter("two outputs are the same file")
        for path in given:
            if _is_same(path, own) and command not in REWRITE_PROGRAMS:
                raise ALispError(f"cannot write {path}: it is the program itself", hints=["choose another name"])
            if force and path.is_file() and not (mode := path.stat().st_mode) & stat.S_IWUSR:
                path.chmod(mode | stat.S_IWUSR)
            require_writable(path)
            if path in paths and not (force or _is_same(path, resumed) or self._may_replace(path)):
                raise ALispError(
                    f"will not replace {path}: it has been edited, or was not written by "
                    f"`alisp {command}` from this program",
                    hints=["choose another name, or pass --force"],
                )
        if plot:
            require_plottable(plot)

    def sign(self, *paths: Path | None) -> None:
        for path in paths:
            if path and path.is_file():  # and not a device
                # A program that is made from a generated one has copied that one's signature.
                write_whole(path, self._signer.signed(path, COPIED_SIGNATURE.sub(b"", path.read_bytes())))

    def _may_replace(self, path: Path) -> bool:
        if not path.is_file() or not path.stat().st_size or self._signer.wrote(path):
            return True
        with suppress(ALispError):
            return self._signer.command in WRITE_POLICIES and self._program.fits(path)
        return False


def _is_same(path: Path, other: Path | None) -> bool:
    return bool(other and path.is_file() and other.is_file() and path.samefile(other))
