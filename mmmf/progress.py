"""Progress bars on standard error. Long work declares a `task`, and `shown` displays it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def shown(enabled: bool = True) -> Iterator[None]:
    """Show the tasks that start in this context: as bars on a terminal, or as lines in a log."""
    if not enabled or _display.get():
        yield
        return
    console = Console(stderr=True)
    display = Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Declare long work of `total` steps, and yield the function that advances its bar."""
    display = _display.get()
    if display is None:
        yield lambda steps=1: None
        return
    outermost = not display.task_ids
    if outermost and display.disable:
        display.console.print(f"{description}...", markup=False, highlight=False)
    elif outermost:
        display.start()
    bar = display.add_task(description, total=total)
    try:
        yield lambda steps=1: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        if outermost and not display.disable:
            display.stop()
