"""The Jinja environment from which every HTML page is rendered."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from speechlab.storage.arrays import write_atomically


def render_template(
    package: str,
    template_name: str,
    path: Path,
    filters: Mapping[str, Callable[..., Any]] | None = None,
    **context: Any,
) -> None:
    """Render a template with HTML escaping, and write the page atomically.

    Parameters
    ----------
    package : str
        The package whose `templates` directory holds the template.
    template_name : str
        The template's file name.
    path : Path
        The file to write.
    filters : mapping of str to callable, optional
        Additional Jinja filters.
    **context
        The template's variables.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters or {})
    page = environment.get_template(template_name).render(**context)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")
