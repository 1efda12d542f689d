"""Copy the outputs of a demo run into notebooks/, where nbval compares against them.

Usage: python scripts/store_outputs.py [OUTPUT_DIRECTORY [STUDY ...]]

The cell "What we found" is filled from the committed results on the open corpora.
"""

import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from speechlab.runner import notebooks, results, studies
from speechlab.storage.directories import NOTEBOOK_FILE

COMMITTED_DIRECTORY = Path("outputs/open")


def list_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the code cells, without the one that papermill injected."""
    return [
        cell
        for cell in notebook.cells
        if cell.cell_type == "code" and not notebooks.has_tag(cell, notebooks.INJECTED_TAG)
    ]


def store_outputs(study: studies.Study, directory: Path) -> None:
    """Update the study's notebook from the run in `directory`."""
    notebook = nbformat.read(study.notebook_path, as_version=4)
    cells = list_code_cells(notebook)
    executed_cells = list_code_cells(nbformat.read(directory / NOTEBOOK_FILE, as_version=4))
    is_current = [cell.source for cell in cells] == [cell.source for cell in executed_cells]
    demo_command = f"speechlab run {study.name} --profile demo"
    if not is_current or results.load_results(directory)["run"]["command"] != demo_command:
        sys.exit(f"{directory} is not a demo run of the current notebook.")

    for count, (cell, executed_cell) in enumerate(zip(cells, executed_cells, strict=True), start=1):
        cell.outputs = executed_cell.outputs
        for node in (cell, *cell.outputs):
            if "execution_count" in node:
                node.execution_count = count
    if (COMMITTED_DIRECTORY / study.name).is_dir():
        notebooks.fill_findings(notebook, results.load_results(COMMITTED_DIRECTORY / study.name))
    nbformat.write(notebook, study.notebook_path)


def main(output_directory: str = "outputs/demo", *study_names: str) -> None:
    for study in studies.select_studies(study_names):
        store_outputs(study, Path(output_directory, study.name))


if __name__ == "__main__":
    main(*sys.argv[1:])
