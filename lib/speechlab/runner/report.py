"""The front page of an output directory, with each study's findings and claims."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

from speechlab.errors import InputError
from speechlab.parameters.declarations import read_cells
from speechlab.progress import format_duration
from speechlab.runner import studies
from speechlab.runner.results import (
    describe_damage,
    list_data_sets,
    load_results,
    redact_private_values,
)
from speechlab.storage import directories
from speechlab.storage.directories import NOTEBOOK_FILE, PAGE_FILE, RESULTS_FILE
from speechlab.storage.templates import render_template

SIGNATURE = '<meta name="generator" content="speechlab">'
MAX_EMBEDDED_TABLE_BYTES = 200_000


def render_page(template_name: str, path: Path, **context: Any) -> None:
    """Render one of the runner's templates to `path`."""
    filters: dict[str, Any] = {
        "format_duration": format_duration,
        "is_embeddable": _is_embeddable,
        "list_data_sets": list_data_sets,
        "make_url": _make_url,
        "redact_private_values": redact_private_values,
    }
    render_template(__package__, template_name, path, filters, signature=SIGNATURE, **context)


def check_front_page_replaceable(output_directory: Path) -> None:
    """Raise InputError if `output_directory` is a file, or has somebody else's `index.html`."""
    if output_directory.is_file():
        raise InputError(f"{output_directory} is a file. Choose another output directory.")
    page_path = output_directory / PAGE_FILE
    if page_path.exists() and not _has_signature(page_path):
        raise InputError(f"{page_path} was not made by speechlab. Choose another output directory.")


def find_study_directories(output_directory: Path) -> list[Path]:
    """Return the subdirectories that runs have written, even if damaged, in the studies' order."""
    study_names = list(studies.find_studies())

    def is_study_directory(directory: Path) -> bool:
        if directory.name in study_names and (directory / RESULTS_FILE).exists():
            return True
        if directories.read_results(directory):
            return True
        return _has_signature(directory / PAGE_FILE) and (directory / "figures").is_dir()

    def get_sort_key(directory: Path) -> tuple[int, Path]:
        if directory.name in study_names:
            return study_names.index(directory.name), directory
        return len(study_names), directory

    return sorted(filter(is_study_directory, output_directory.glob("[!.]*/")), key=get_sort_key)


def write_front_page(output_directory: Path) -> Path | None:
    """Write `index.html` for the studies in `output_directory`. Return None if there are none."""
    study_directories = find_study_directories(output_directory)
    if not study_directories:
        return None
    check_front_page_replaceable(output_directory)

    study_results = {}
    damaged_studies = {}
    for directory in study_directories:
        if damage := describe_damage(directory):
            damaged_studies[directory.name] = damage
        else:
            study_results[directory.name] = load_results(directory)
    page_path = output_directory / PAGE_FILE
    render_page(
        "index.html.j2",
        page_path,
        output_directory=output_directory,
        studies=study_results,
        damaged_studies=damaged_studies,
        read_question=_read_question,
    )
    return page_path


def _has_signature(page_path: Path) -> bool:
    """Return whether `page_path` is a page that speechlab wrote."""
    return page_path.is_file() and SIGNATURE.encode() in page_path.read_bytes()


def _is_embeddable(relative_path: str, directory: Path) -> bool:
    """Return whether a table is small enough to be embedded in its page."""
    return (directory / relative_path).stat().st_size <= MAX_EMBEDDED_TABLE_BYTES


def _make_url(relative_path: str, directory: Path) -> str:
    """Return a data URL, so that a page can be sent alone."""
    content = (directory / relative_path).read_bytes()
    mime_type = mimetypes.types_map[Path(relative_path).suffix]
    return f"data:{mime_type};base64,{base64.b64encode(content).decode()}"


def _read_question(directory: Path) -> str:
    """Return the first paragraph of the notebook's first cell that ends in a question mark."""
    _, *paragraphs = read_cells(directory / NOTEBOOK_FILE)[0].source.split("\n\n")
    return next((paragraph for paragraph in paragraphs if paragraph.endswith("?")), "")
