"""The mark by which a command knows its own earlier results from a person's files.

A signature is a digest of the command, of the path from the file to its program, and of the rest of the file. So an
edit voids it, moving a whole project does not, and it gives no path away.
"""

from __future__ import annotations

import hashlib
import os
import zlib
from pathlib import Path
from typing import NamedTuple

DIGITS = 12
POLICY_START, PNG_START, PNG_END_BYTES = b'{"format":"alisp-policy"', b"\x89PNG", 12
COMMENTS = {".dot": "// {}\n", ".gv": "// {}\n", ".svg": "<!-- {} -->\n", ".pdf": "% {}\n"}  # of `graph`


class Signer(NamedTuple):
    """One job: a command on a program."""

    command: str
    program: Path | None

    def wrote(self, path: Path) -> bool:
        """Whether the file is a result of this job, and has not been edited since."""
        content = path.read_bytes()
        end = len(content) - _bytes_after_signature(content)
        start = end - len(self._signature(path, content))
        return start >= 0 and content == self.signed(path, content[:start] + content[end:])

    def signed(self, path: Path, content: bytes) -> bytes:
        end = len(content) - _bytes_after_signature(content)
        return content[:end] + self._signature(path, content) + content[end:]

    def _signature(self, path: Path, content: bytes) -> bytes:
        """The signature's bytes, in a form that readers of that kind of file skip."""
        digest = hashlib.sha256(os.fsencode(f"{self.command}\0{self._program_path(path)}\0") + content)
        text = f"Written by alisp {self.command}, with the signature {digest.hexdigest()[:DIGITS]}."
        if content.startswith(POLICY_START):
            return f',"signature":"{text}"'.encode()
        if content.startswith(PNG_START):
            chunk = f"tEXtComment\0{text}".encode()
            return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        comment = {"graph": COMMENTS.get(path.suffix.lower()), "export": "# {}\n"}.get(self.command) or ";; {}\n"
        return comment.format(text).encode()

    def _program_path(self, path: Path) -> str:
        from alisp_py.syntax.paths import path_from  # `alisp --help` need not wait for the reader

        return path_from(path, self.program) if self.program and self.program.resolve() != path.resolve() else ""


def _bytes_after_signature(content: bytes) -> int:
    if content.startswith(POLICY_START):
        return len(b"}\n")
    return PNG_END_BYTES if content.startswith(PNG_START) else 0
