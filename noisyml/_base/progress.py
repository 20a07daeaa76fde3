"""Progress bars for long work. Nothing is shown unless ``show_progress`` is active."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_display: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def show_progress(console: Console | None = None) -> Iterator[None]:
    """Show the progress of everything fitted inside the ``with`` block, on standard error.

    Parameters
    ----------
    console : rich.console.Console or None, default=None
        Where to show it instead.

    Yields
    ------
    None
        The block runs while the display is active.
    """
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    console = console or Console(stderr=True)
    display = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """A bar for one piece of work; call the yielded function after each of its ``total`` steps.

    Where standard error is not a terminal, only the outermost task is shown, as one line.
    """
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    if not display.console.is_terminal and not display.tasks:
        display.console.print(f"{description}...", markup=False, highlight=False)
    bar = display.add_task(description, total=total)
    try:
        yield lambda: display.advance(bar)
    finally:
        display.remove_task(bar)
