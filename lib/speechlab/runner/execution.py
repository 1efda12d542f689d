"""Execute one notebook with papermill, and explain a failure."""

import logging
import re
import sys
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from speechlab.errors import CheckError, InputError, StudyError
from speechlab.runner import kernel
from speechlab.runner.notebooks import redact_notebook


def execute_notebook(
    source_path: Path,
    output_path: Path,
    values: dict[str, Any],
    environment: dict[str, str],
    *,
    failure_path: Path | None,
) -> nbformat.NotebookNode:
    """Execute a notebook in the working directory.

    Parameters
    ----------
    source_path, output_path : Path
        The notebook, and the file to which papermill writes as it proceeds.
    values : dict
        The parameters to inject.
    environment : dict of str to str
        Additional environment variables for the kernel.
    failure_path : Path or None
        Where to keep the partly executed notebook if a cell fails. None, as on a sweep's worker,
        also hides the progress bar.

    Returns
    -------
    notebook : NotebookNode
        The executed notebook, without timings and absolute paths.

    Raises
    ------
    StudyError
        If a cell raises an exception or the kernel dies.
    """
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    progress_bar: dict[str, Any] | bool = False
    if failure_path and sys.stderr.isatty():
        progress_bar = {"desc": source_path.stem, "leave": False}
    try:
        notebook = papermill.execute_notebook(
            _escape_path(source_path),
            _escape_path(output_path),
            values,
            kernel_name="python3",
            language="python",
            kernel_manager_class=kernel.make_kernel_manager_class(environment),
            progress_bar=progress_bar,
        )
    except (papermill.PapermillExecutionError, DeadKernelError) as error:
        if kernel.shutdown_requested.is_set():
            raise KeyboardInterrupt from None
        notebook = nbformat.read(output_path, as_version=4)
        message = f"{_describe_last_cell(notebook)}\n{_describe_error(error)}"
        if failure_path:
            redact_notebook(notebook, values)
            nbformat.write(notebook, failure_path)
            message += f"\nThe notebook so far: {failure_path}"
        raise StudyError(message) from None

    if kernel.shutdown_requested.is_set():  # papermill treats Ctrl-C as the end of the notebook.
        raise KeyboardInterrupt
    if failure_path:
        failure_path.unlink(missing_ok=True)
    redact_notebook(notebook, values)
    return notebook


def _escape_path(path: Path) -> str:
    """Protect a path from papermill, which treats it as a URL and as a `str.format` template."""
    return str(path.absolute()).replace("{", "{{").replace("}", "}}")


def _describe_last_cell(notebook: nbformat.NotebookNode) -> str:
    """Return the number, section and first line of the last cell that was started."""
    section = ""
    description = "before the first cell"
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            if headings := re.findall(r"^#+ (.*)", cell.source, re.MULTILINE):
                section = headings[-1]
        elif cell.cell_type == "code" and cell.metadata.get("papermill", {}).get("start_time"):
            first_line = cell.source.partition("\n")[0]
            description = f"in cell {cell.execution_count} ({section}): {first_line}"
    return description


def _describe_error(error: Exception) -> str:
    """Return the kernel's error message, with the exception's name unless it is one of ours."""
    if not isinstance(error, papermill.PapermillExecutionError):
        return "The kernel died. It may have run out of memory."
    own_errors: list[type] = [CheckError, InputError, *InputError.__subclasses__()]
    if error.ename in {error_class.__name__ for error_class in own_errors}:
        return error.evalue
    return f"{error.ename}: {error.evalue}"
