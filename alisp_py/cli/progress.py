"""A progress bar, for a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes the count so far and a note. The bar is wiped when the work ends."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done, note: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    count = TextColumn("{task.completed:,.0f}" + (f" of {total:,}" if total else ""))
    columns = TextColumn(title, markup=False), BarColumn(), count, TimeRemainingColumn()
    note_column = TextColumn("{task.description}", style="bold", markup=False)
    with Progress(*columns, note_column, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, note: bar.update(task, completed=done, description=note)
