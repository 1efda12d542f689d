"""Edits to an executed notebook, and the selection of the cells that its page shows."""

import re
from typing import Any

import nbformat
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode
from papermill.translators import PythonTranslator

from speechlab.parameters import redact_path
from speechlab.runner.results import list_data_sets
from speechlab.runner.studies import FINDINGS_TAG

INJECTED_TAG = "injected-parameters"
# On a page about the user's own data, these cells are omitted and moved to the top, respectively.
TUTORIAL_TAG = "tutorial"
SUMMARY_TAG = "summary"

_ABSOLUTE_PATH = re.compile(r"""(?<![^\s'"(])(?:/|[A-Za-z]:\\)[^\s'":,)]+[/\\][^\s'":,)]+""")
_MARKDOWN_CHARACTER = re.compile(r"[<>&*`$\\[\]]")
_HEADING = re.compile(r"\s*(#+) ")


def has_tag(cell: NotebookNode, tag: str) -> bool:
    """Return whether `cell` has `tag`."""
    return tag in cell.metadata.get("tags", [])


def redact_notebook(notebook: NotebookNode, injected_values: dict[str, Any]) -> None:
    """Remove timings, and the absolute paths in parameters, warnings and tracebacks, in place."""

    def redact_text(text: str) -> str:
        return _ABSOLUTE_PATH.sub(lambda match: redact_path(match[0]), text)

    for node in (notebook, *notebook.cells):
        node.metadata.pop("papermill", None)
        node.metadata.pop("execution", None)
    for cell in notebook.cells:
        if has_tag(cell, INJECTED_TAG):
            cell.source = "# Parameters\n"
            for name, value in injected_values.items():
                cell.source += f"{name} = {PythonTranslator.translate(redact_path(value))}\n"
        for output in cell.get("outputs", []):
            for key in {"text", "evalue"} & set(output):
                output[key] = redact_text(output[key])
            if "traceback" in output:
                output.traceback = [redact_text(strip_ansi(line)) for line in output.traceback]


def remove_transient_outputs(notebook: NotebookNode) -> None:
    """Remove progress bars, and the message of `run.finish()`, which names the output directory."""
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            if output.output_type == "stream":
                lines = output.text.split("\n")
                output.text = "\n".join(line for line in lines if "\r" not in line.rstrip("\r"))
                is_transient = not strip_ansi(output.text).strip()
            else:
                is_cleared = output.get("data") == {"text/plain": ""}
                is_transient = is_cleared or "execution_id" in output.get("metadata", {})
            if is_transient:
                cell.outputs.remove(output)


def fill_findings(notebook: NotebookNode, results: dict[str, Any]) -> None:
    """Write a run's findings into the cell tagged `findings`."""
    titles = ", ".join(data["title"] for data in list_data_sets(results))
    source = f"## What we found\n\nFrom a run on {_escape_markdown(titles)}:"
    if results["findings"]:
        items = [f"- {_escape_markdown(finding)}" for finding in results["findings"]]
        source += "\n\n" + "\n".join(items)
    for cell in notebook.cells:
        if has_tag(cell, FINDINGS_TAG):
            cell.source = source


def select_own_data_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the cells of a page about the user's own data, in the page's order.

    The metadata `speechlab.own_data_header` replaces the first cell. The findings come next, and
    then the cells tagged `summary`. Cells tagged `tutorial` are omitted, and so is the whole
    section of such a cell that starts with a heading.
    """
    header, *cells = notebook.cells
    if source := notebook.metadata.get("speechlab", {}).get("own_data_header"):
        header = nbformat.v4.new_markdown_cell(source)

    findings = []
    summary = []
    body = []
    omitted_level = None
    for cell in cells:
        level = _get_heading_level(cell)
        if level and omitted_level and level <= omitted_level:
            omitted_level = None
        if has_tag(cell, TUTORIAL_TAG) and level and not omitted_level:
            omitted_level = level

        if has_tag(cell, FINDINGS_TAG):
            findings.append(cell)
        elif has_tag(cell, SUMMARY_TAG):
            summary.append(cell)
        elif not omitted_level and not has_tag(cell, TUTORIAL_TAG):
            body.append(cell)
    if summary:
        summary.insert(0, nbformat.v4.new_markdown_cell("## Results"))
    return [header, *findings, *summary, *body]


def _get_heading_level(cell: NotebookNode) -> int | None:
    """Return the level of the heading that starts a Markdown cell."""
    match = _HEADING.match(cell.source) if cell.cell_type == "markdown" else None
    return len(match[1]) if match else None


def _escape_markdown(text: str) -> str:
    """Replace Markdown's special characters with character references."""
    return _MARKDOWN_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", text)
