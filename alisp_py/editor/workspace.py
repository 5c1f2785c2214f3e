"""The files that an editor has open, saved or not, and the programs that each belongs to."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError, Source
from alisp_py.language.analysis.analyse import Analysis, analyse
from alisp_py.syntax.reader import read_source

MAX_FOLDERS = 2000  # searched for files that include a given one; an editor may be opened on a whole home folder


class Workspace:
    def __init__(self) -> None:
        self.folders: list[Path] = []
        self.documents: dict[str, Source] = {}  # by URI

    def read(self, path: Path) -> Source:
        """The editor's text if the file is open, and otherwise the saved one."""
        real = path.resolve()
        if real.exists() and not real.is_file():  # a pipe would never end, and standard input is the editor's
            raise ALispError(f"cannot read {path}: it is not a regular file")
        opened = (each for each in list(self.documents.values()) if each.path and each.path.resolve() == real)
        return next(opened, None) or read_source(path)

    def uri_of(self, source: Source) -> str:
        opened = (uri for uri, each in self.documents.items() if each.name == source.name)
        return next(opened, None) or Path(source.name).resolve().as_uri()

    def program_of(self, source: Source) -> Analysis:
        """A file that names no environment may use names that it does not define, so it is seen from one that does."""
        own = analyse(source, self.read)
        if own.has_environment:
            return own
        return next((each for each in self.including(source) if each.has_environment), own)

    def programs_with(self, source: Source) -> list[Analysis]:
        return [analyse(source, self.read), *self.including(source)]

    def including(self, source: Source) -> Iterator[Analysis]:
        """The files that include this one, however indirectly. Open ones come first."""
        if not source.path:
            return
        paths = [each.path for each in list(self.documents.values()) if each.path]
        others = dict.fromkeys(each.resolve() for each in (*paths, *source.path.parent.glob("*.alisp"), *self._files))
        others.pop(source.path.resolve(), None)
        names = [source.path.stem]
        for name in names:
            for path in list(others):
                with suppress(ALispError):
                    if path.is_file() and f'{name}"' in (other := self.read(path)).text.replace('.alisp"', '"'):
                        del others[path]
                        if source in (analysis := analyse(other, self.read)).sections:
                            names.append(path.stem)
                            yield analysis

    @cached_property
    def _files(self) -> list[Path]:
        """The folders' programs, listed once. Newer files are found if they are open, or beside the one in question."""
        found, folders = [], list(self.folders)
        for folder in islice(folders, MAX_FOLDERS):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.endswith(".alisp"):
                        found.append(Path(entry))
                    elif entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                        folders.append(Path(entry))
        return sorted(found)
