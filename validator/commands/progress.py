"""The progress bar of a command that reads topics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from validator.commands.terminal import console


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function that takes the task's name, the amount done and the total. Only a terminal shows the bar."""
    terminal = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    hidden = not (shown and terminal.is_terminal)
    with Progress(*columns, console=terminal, transient=True, redirect_stdout=False, disable=hidden) as progress:
        task = progress.add_task("Connecting", total=None)
        yield lambda name, done, total: progress.update(task, description=name, completed=done, total=total or None)
