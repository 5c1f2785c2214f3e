"""Writing a file so that it is whole or untouched, whatever happens meanwhile."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alisp_py.diagnostics import ALispError


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    with _draft(Path(path), content.encode() if isinstance(content, str) else content) as (draft, target):
        if draft != target:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def require_writable(path: str | os.PathLike[str]) -> None:
    """Finds a full disk or a read-only place before a long run, rather than after it."""
    target = Path(path)
    if not target.is_fifo():
        with _draft(target, b"\n" * 65536):
            pass


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ALispError(f"cannot make the folder {folder}: {reason}") from error
    try:
        require_writable(folder / "any file")
    except ALispError as error:
        raise ALispError(f"cannot write in the folder {folder}: {getattr(error.__cause__, 'strerror', '')}") from error
    return folder


@contextmanager
def _draft(path: Path, content: bytes) -> Iterator[tuple[Path, Path]]:
    """A file beside the target that holds the content, and the target with its links followed."""
    try:
        is_device = path.exists() and not path.is_file()  # it cannot be replaced, so it is written directly
        target = path if is_device else path.resolve()
        draft = target if is_device else target.with_name(f".alisp-{secrets.token_hex(6)}.part")
        if target.is_file() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
            raise ALispError(f"cannot write {path}: the file is read-only")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                if not is_device:
                    os.fsync(file.fileno())
            yield draft, target
        finally:
            if not is_device and draft.exists():
                draft.unlink()
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise ALispError(f"cannot write {path}: {reason}") from error
