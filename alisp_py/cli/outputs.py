"""The rule for -o: without --force, it replaces only an earlier result of the same job."""

import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import alisp_py
from alisp_py.api.signatures import Signer
from alisp_py.atomic_write import require_writable, write_whole
from alisp_py.diagnostics import ALispError

Force = Annotated[bool, typer.Option("--force", help="Let -o replace a file that this job did not write.")]

WRITE_POLICIES = ("train", "solve")
REWRITE_PROGRAMS = ("abstract", "complete")
COPIED_SIGNATURE = re.compile(rb"(?m)^;; Written by alisp \w+, with the signature \w+\.\r?\n")


@dataclass
class Outputs:
    """A command calls `require` before any work, and `sign` once it has written the files."""

    command: str
    program: "alisp_py.Program"
    force: bool = False

    def require(self, *paths: Path | None, pictures: tuple[Path | None, ...] = (), resumed: Path | None = None) -> None:
        """Refuses what cannot be written or must not be replaced. A picture beside the result may replace another."""
        given, own = [path for path in (*paths, *pictures) if path], self.program.task.source.path
        if len({path.resolve() for path in given}) < len(given):
            raise typer.BadParameter("two outputs are the same file")
        for path in given:
            if _is_same(path, own) and self.command not in REWRITE_PROGRAMS:
                raise ALispError(f"cannot write {path}: it is the program itself", hints=["choose another name"])
            if self.force and path.is_file() and not (mode := path.stat().st_mode) & stat.S_IWUSR:
                path.chmod(mode | stat.S_IWUSR)
            require_writable(path)
            if path in paths and not (self.force or _is_same(path, resumed) or self._may_replace(path)):
                raise ALispError(
                    f"will not replace {path}: it has been edited, or was not written by "
                    f"`alisp {self.command}` from this program",
                    hints=["choose another name, or pass --force"],
                )

    def sign(self, *paths: Path | None) -> None:
        for path in paths:
            if path and path.is_file():  # and not a device
                # A program that is made from a generated one has copied that one's signature.
                write_whole(path, self._signer.signed(path, COPIED_SIGNATURE.sub(b"", path.read_bytes())))

    @property
    def _signer(self) -> Signer:
        return Signer(self.command, self.program.task.source.path)

    def _may_replace(self, path: Path) -> bool:
        if not path.is_file() or not path.stat().st_size or self._signer.wrote(path):
            return True
        with suppress(ALispError):
            return self.command in WRITE_POLICIES and self.program.fits(path)
        return False


def _is_same(path: Path, other: Path | None) -> bool:
    return bool(other and path.is_file() and other.is_file() and path.samefile(other))
