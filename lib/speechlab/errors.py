"""Exceptions that are reported to the user as a message, without a traceback."""

import io
import sys
from collections.abc import Callable

INPUT_ERROR_STATUS = 2


class InputError(ValueError):
    """A parameter, file or table that the user supplied is invalid.

    The message names the input and gives the cause.
    """

    def _render_traceback_(self) -> list[str]:
        """Return the lines that Jupyter shows in place of a traceback."""
        return [str(self)]


class RecordingError(InputError):
    """One recording, or its transcript or annotation, is unusable.

    Work over many recordings skips that one, reports it, and continues with the others.
    """


class StudyError(RuntimeError):
    """A notebook did not run to completion. The message names the cell."""


class CheckError(AssertionError):
    """A method missed a synthetic effect in simulated data, or a trivial baseline detected it."""


def run_command(command: Callable[[], object]) -> None:
    """Run a command-line program, ending with a message and status 2 if its input is invalid.

    Characters that the output encoding lacks, as in a file name, are printed as escapes.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        command()
    except (InputError, OSError) as error:
        print(f"speechlab: {error}", file=sys.stderr)
        sys.exit(INPUT_ERROR_STATUS)
