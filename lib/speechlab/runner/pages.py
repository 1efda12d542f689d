"""A study's executed notebook as one HTML file that needs no network and no script."""

import html
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from latex2mathml.converter import convert as convert_latex
from nbconvert.filters import Highlight2HTML, markdown2html_mistune, strip_ansi
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from speechlab.errors import InputError
from speechlab.parameters.declarations import PARAMETERS_TAG, parse_assignments
from speechlab.runner import notebooks
from speechlab.runner.notebooks import INJECTED_TAG, has_tag
from speechlab.runner.report import render_page
from speechlab.runner.results import load_results, redact_private_values
from speechlab.runner.studies import FINDINGS_TAG
from speechlab.storage import directories
from speechlab.storage.cache import compute_sha256
from speechlab.storage.directories import NOTEBOOK_FILE, PAGE_FILE

_CITATION = re.compile(r"^.+? \(\d{4}\)", re.MULTILINE)
_SECTION_HEADING = re.compile(r'<h2 id="([^"]+)">([^<]+)')
_CODE_OR_FORMULA = re.compile(
    r"<code>.*?</code>|<pre.*?</pre>|(?P<delimiter>\$\$?)(?P<latex>[^<]+?)(?P=delimiter)", re.DOTALL
)


def save_notebook_and_page(
    directory: Path, notebook: NotebookNode, results: dict[str, Any]
) -> None:
    """Write `notebook.ipynb`, with its findings, and `index.html`. Update `results` in place."""
    notebooks.fill_findings(notebook, results)
    nbformat.write(notebook, directory / NOTEBOOK_FILE)
    results["run"]["notebook"] = compute_sha256(directory / NOTEBOOK_FILE)
    results["page"] = write_page(directory, results)


def rebuild_page(directory: Path, notebook_paths: Iterable[Path]) -> bool:
    """Write a study's page from its stored results.

    An existing page is left as it is if its notebook has been edited, or a run is in progress.

    Parameters
    ----------
    directory : Path
        The study's output directory, which must be intact.
    notebook_paths : iterable of Path
        If plain papermill or Jupyter saved the results, the executed notebook is one of these.

    Returns
    -------
    has_notebook : bool
        False if the executed notebook is needed and was not found.
    """
    with suppress(InputError), directories.lock_directory(directory):
        results = load_results(directory)
        if "run" not in results:
            notebook = _find_executed_notebook(notebook_paths, results["execution"]["id"])
            if notebook is None:
                return False
            _import_notebook(directory, notebook, results)
        elif not (directory / PAGE_FILE).exists() or (
            results["run"]["notebook"] == compute_sha256(directory / NOTEBOOK_FILE)
        ):
            write_page(directory, results)
    return True


def write_page(directory: Path, results: dict[str, Any]) -> dict[str, Any]:
    """Write `index.html` from `notebook.ipynb`, and return what the front page shows of it."""
    notebook = nbformat.read(directory / NOTEBOOK_FILE, as_version=4)
    is_own_data = not results["data"]["public"]
    cells = notebooks.select_own_data_cells(notebook) if is_own_data else notebook.cells
    summary = _summarize_cells(cells, default_title=results["study"])

    rendered_markdown = {}
    for cell in cells:
        if has_tag(cell, INJECTED_TAG) or has_tag(cell, PARAMETERS_TAG):
            cell.source = redact_private_values(cell.source, results)
        elif has_tag(cell, FINDINGS_TAG):  # A dollar sign in a label does not start a formula.
            rendered_markdown[cell.source] = markdown2html_mistune(cell.source)
        elif cell.cell_type == "markdown":
            rendered_markdown[cell.source] = _render_markdown(cell.source)
    render_page(
        "page.html.j2",
        directory / PAGE_FILE,
        directory=directory,
        results=results,
        title=summary["title"],
        is_own_data=is_own_data,
        cells=cells,
        rendered_markdown=rendered_markdown,
        sections=_SECTION_HEADING.findall("".join(rendered_markdown.values())),
        highlight_code=Highlight2HTML(pygments_lexer="python"),
        strip_ansi=strip_ansi,
        light_style=HtmlFormatter(style="default").get_style_defs(".highlight"),
        dark_style=HtmlFormatter(style="github-dark").get_style_defs(".highlight"),
    )
    if is_own_data:
        summary.pop("paper", None)
        shown_claims = {metadata.get("claim") for metadata in _list_output_metadata(cells)}
        claim_ids = [claim["id"] for claim in results["claims"]]
        summary["omitted_claims"] = [name for name in claim_ids if name not in shown_claims]
    return summary


def _list_output_metadata(cells: list[NotebookNode]) -> list[dict[str, Any]]:
    """Return the metadata of every output of `cells`."""
    return [output.get("metadata", {}) for cell in cells for output in cell.get("outputs", [])]


def _summarize_cells(cells: list[NotebookNode], default_title: str) -> dict[str, Any]:
    """Return the title, the paper's citation and the headline figure of a page."""
    header = next((cell.source for cell in cells if cell.cell_type == "markdown"), default_title)
    summary = {"title": header.partition("\n")[0].lstrip("# ")}
    if citation := _CITATION.search(header):
        summary["paper"] = citation[0]
    for metadata in _list_output_metadata(cells):
        if metadata.get("headline"):
            summary["figure"] = metadata["figure"]
            summary["alt"] = metadata["image/png"]["alt"]
    return summary


def _find_executed_notebook(paths: Iterable[Path], execution_id: str) -> NotebookNode | None:
    """Return the first notebook in which `run.finish()` showed `execution_id`."""
    for path in paths:
        with suppress(OSError, ValueError):
            if execution_id and execution_id.encode() in path.read_bytes():
                return nbformat.read(path, as_version=4)
    return None


def _import_notebook(directory: Path, notebook: NotebookNode, results: dict[str, Any]) -> None:
    """Add an executed notebook and its page to results that were saved without them."""
    injected_values = {
        name: results["parameters"][name]
        for cell in notebook.cells
        if has_tag(cell, INJECTED_TAG)
        for name in parse_assignments(cell.source)
        if name in results["parameters"]
    }
    notebooks.redact_notebook(notebook, injected_values)
    notebook.metadata.pop("widgets", None)  # A saved widget state may hold audio.
    notebooks.remove_transient_outputs(notebook)

    for path in (directory / NOTEBOOK_FILE, directory / PAGE_FILE):
        if path.exists():
            path.rename(directories.find_unused_path(path))
    results["run"] = {key: results["execution"][key] for key in ("private", "threads", "seconds")}
    save_notebook_and_page(directory, notebook, results)
    directories.write_results(directory, results, added_files=[NOTEBOOK_FILE, PAGE_FILE])


def _render_markdown(source: str) -> str:
    """Convert Markdown to HTML, with formulas as MathML, which browsers render natively."""

    def render_formula(match: re.Match[str]) -> str:
        if not match["delimiter"]:
            return match[0]
        latex = html.unescape(match["latex"])
        if match["delimiter"] == "$":
            return convert_latex(latex)
        # Equations that stand side by side wrap on a narrow page.
        equations = [convert_latex(part, display="block") for part in latex.split(r"\qquad")]
        return f'<span class="equations">{"".join(equations)}</span>'

    return _CODE_OR_FORMULA.sub(render_formula, markdown2html_mistune(source))
