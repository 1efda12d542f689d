"""Tests that continue in the kernel in which nbval has just executed a study's notebook.

The root conftest.py appends them to each notebook's cells.
"""

import json
import os
import re
from pathlib import Path

import pytest
import yaml

from speechlab.parameters.environment import STRICT_VARIABLE

BOUNDS_DIRECTORY = Path(__file__).parent / "bounds"
CELL_TIMEOUT_S = 1200
RERUN_TIME_FRACTION = 0.25


def extract_solutions(notebook):
    """Return the code in each exercise's folded solution."""
    markdown = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    solutions = re.findall(r"<details>.*?</details>", markdown, re.DOTALL)
    return ["\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)) for text in solutions]


def execute_cell(kernel, source):
    """Return the MIME bundles that a cell displays, and fail if it raises an exception."""
    bundles = []

    def collect_output(message):
        if "data" in message["content"] and not message["msg_type"].startswith("comm"):
            bundles.append(message["content"]["data"])

    reply = kernel.kc.execute_interactive(
        source, allow_stdin=False, output_hook=collect_output, timeout=CELL_TIMEOUT_S
    )["content"]
    assert reply["status"] == "ok", f"{reply.get('ename')}: {reply.get('evalue')}\n{source}"
    return bundles


def assert_same_outputs(actual, expected, source):
    for mime_type in ("text/plain", "image/png"):
        actual_values = [bundle.get(mime_type) for bundle in actual]
        assert actual_values == [bundle.get(mime_type) for bundle in expected], source


def select_quick_cells(cells):
    """Return the quickest cells, up to a quarter of the time, unless SPEECHLAB_RERUN_ALL is set."""
    if os.environ.get("SPEECHLAB_RERUN_ALL"):
        return cells
    remaining_s = RERUN_TIME_FRACTION * sum(cell.duration_s for cell in cells)
    quick_cells = []
    for cell in sorted(cells, key=lambda cell: cell.duration_s):
        remaining_s -= cell.duration_s
        if remaining_s > 0:
            quick_cells.append(cell)
    return quick_cells


def collect_tests(notebook_file, cells):
    """Return the tests of one notebook. `notebook_file` and `cells` are nbval's pytest nodes."""

    def test_metrics_are_within_bounds():
        study_name = notebook_file.path.stem.split("_", 1)[1]
        bounds = yaml.safe_load((BOUNDS_DIRECTORY / f"{study_name}.yaml").read_text())
        values = "{name: float(metric.value) for name, metric in run.metrics.items()}"
        source = f"display({{'text/plain': __import__('json').dumps({values})}}, raw=True)"
        (bundle,) = execute_cell(notebook_file.kernel, source)
        metrics = json.loads(bundle["text/plain"])
        assert set(metrics) == set(bounds)
        outliers = {
            name: metrics[name]
            for name, (low, high) in bounds.items()
            if not low <= metrics[name] <= high
        }
        assert not outliers, outliers

    def test_cells_repeat_their_outputs_in_reverse_order():
        for cell in sorted(select_quick_cells(cells), key=lambda cell: -cell.cell_num):
            expected = [output["data"] for output in cell.test_outputs if "data" in output]
            actual = execute_cell(notebook_file.kernel, cell.cell.source)
            assert_same_outputs(actual, expected, cell.cell.source)

    def test_solutions_run_twice():
        # A solution may change the method, and so differ from the library.
        execute_cell(notebook_file.kernel, f"%env {STRICT_VARIABLE}=")
        for source in extract_solutions(notebook_file.nb):
            expected = execute_cell(notebook_file.kernel, source)
            assert_same_outputs(execute_cell(notebook_file.kernel, source), expected, source)

    tests = (
        test_metrics_are_within_bounds,
        test_cells_repeat_their_outputs_in_reverse_order,
        test_solutions_run_twice,
    )
    return [
        pytest.Function.from_parent(notebook_file, name=test.__name__, callobj=test)
        for test in tests
    ]
