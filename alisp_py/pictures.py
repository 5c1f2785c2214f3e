"""Figures that are saved to files, all in one style. They need the `plot` extra."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from alisp_py.atomic_write import require_writable, write_whole
from alisp_py.diagnostics import ALispError, import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")  # Okabe and Ito's
STYLE = {
    "text.parse_math": False,  # a dollar sign in a file's name is a dollar sign
    "text.usetex": False,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "savefig.dpi": 130,
}


def require_plottable(path: str | os.PathLike[str]) -> None:
    """Finds a wrong file type, a missing extra or an unwritable place before a long run, rather than after it."""
    _format_of(path)
    import_extra("matplotlib", "plot")
    require_writable(path)


@contextmanager
def picture(path: str | os.PathLike[str], width: float = 7.5, height: float = 4.8) -> Iterator[Figure]:
    """A figure to draw on, which is then saved. It opens no window and leaves pyplot's state alone."""
    kind, content = _format_of(path), io.BytesIO()
    with import_extra("matplotlib", "plot").rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
        yield figure
        figure.savefig(content, format=kind, bbox_inches="tight")
    write_whole(path, content.getvalue())


def _format_of(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise ALispError(f"cannot save a plot as {path}: its name must end in {', '.join(FORMATS)}")
    return suffix[1:]
