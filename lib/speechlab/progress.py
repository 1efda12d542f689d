"""Progress bars and log messages, for Jupyter and the terminal. They never appear in a page."""

import io
import os
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

T = TypeVar("T")

# `speechlab run` sets this environment variable to the study's name. Progress then goes to the
# terminal, which several studies may share.
BATCH_VARIABLE = "SPEECHLAB_BATCH"

_CLEAR_LINE = "\r\x1b[K"
_DISPLAY_REFRESH_S = 0.3
_LOG_FILE_REFRESH_S = 2.0
_UNIT_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60}


def is_interactive() -> bool:
    """Return whether a user is running the cell in Jupyter. papermill and nbval disallow stdin."""
    kernel = _get_kernel()
    if kernel is None:
        return False
    return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))


def show_progress(items: Iterable[T], description: str, *, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, with a progress bar that appears after one second.

    Parameters
    ----------
    items : iterable
        Items to yield.
    description : str
        Label of the bar.
    total : int, optional
        Number of items, if `items` has no length.
    """
    import tqdm  # not needed by training without progress bars

    stream = _NotebookStream() if is_interactive() else _get_terminal_stream()
    is_display = stream.isatty() or is_interactive()
    return tqdm.tqdm(
        items,
        _add_study_prefix(description),
        total,
        leave=False,
        file=stream,
        delay=1,
        mininterval=_DISPLAY_REFRESH_S if is_display else _LOG_FILE_REFRESH_S,
        position=None if stream.isatty() else 0,  # only a terminal can move its cursor
    )


def log_message(message: str, *, use_stdout: bool = False) -> None:
    """Write one line in place of any progress bar: to stderr, or with `use_stdout` to stdout."""
    stream = sys.stdout if use_stdout or is_interactive() else _get_terminal_stream()
    prefix = _CLEAR_LINE if stream.isatty() else ""
    stream.write(f"{prefix}{_add_study_prefix(message)}\n")
    stream.flush()


def format_duration(seconds: float) -> str:
    """Format a duration in the largest unit of which it has at least two."""
    for unit, unit_seconds in _UNIT_SECONDS.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{seconds:.0f} s"


class _NotebookStream(io.StringIO):
    """One line of a cell's output that each write replaces. A widget would not survive saving."""

    display_handle: Any = None

    def write(self, text: str) -> int:
        from IPython.display import display

        if text.strip("\r"):
            bundle = {"text/plain": text.strip()}
            self.display_handle = self.display_handle or display(bundle, raw=True, display_id=True)
            self.display_handle.update(bundle, raw=True)
        return len(text)


def _get_kernel() -> Any:
    """Return the running IPython kernel, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)


def _get_terminal_stream() -> Any:
    """Return the process's own stream, bypassing a kernel's capture of the cell's output."""
    if os.environ.get(BATCH_VARIABLE):
        return sys.__stdout__
    return sys.__stderr__ if _get_kernel() else sys.stderr


def _add_study_prefix(text: str) -> str:
    """Prefix `text` with the study's name under `speechlab run`."""
    study = os.environ.get(BATCH_VARIABLE)
    return f"{study}: {text}" if study else text
