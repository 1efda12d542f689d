"""Set-up that notebooks/ and tests/ share: a temporary cache, and nbval with tolerances."""

import atexit
import copy
import importlib
import math
import os
import re
import shutil
import tempfile
from collections.abc import Generator, Iterator
from typing import Any

import pytest

import stepping
from speechlab.parameters.environment import (
    STAGING_VARIABLE,
    STRICT_VARIABLE,
    make_thread_environment,
)
from speechlab.progress import BATCH_VARIABLE

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?%?")

_cache_directory = tempfile.mkdtemp(prefix="speechlab-tests-")
atexit.register(shutil.rmtree, _cache_directory, ignore_errors=True)
os.environ["SPEECHLAB_CACHE"] = _cache_directory
os.environ["SPEECHLAB_DATA"] = f"{_cache_directory}/corpora"
os.environ["MPLBACKEND"] = "agg"
os.environ[STRICT_VARIABLE] = "1"
os.environ.update(make_thread_environment(1))  # `speechlab run` made the stored outputs so.
importlib.import_module("speechlab.notebook")  # Compile librosa before any worker starts.


def is_text_close(actual: str, expected: str, absolute: float = 0, relative: float = 0) -> bool:
    """Return whether two outputs have the same words, and numbers that are within a tolerance.

    A decimal may always differ by one in its last digit. `absolute` applies to a percentage as a
    fraction of 1.
    """
    if NUMBER.sub("#", actual).split() != NUMBER.sub("#", expected).split():
        return False
    number_pairs = zip(NUMBER.findall(actual), NUMBER.findall(expected), strict=True)
    for actual_number, expected_number in number_pairs:
        tolerance = 100 * absolute if expected_number.endswith("%") else absolute
        if decimals := expected_number.rstrip("%").partition(".")[2]:
            tolerance = max(tolerance, 1.01 * 10.0 ** -len(decimals))
        actual_value = float(actual_number.rstrip("%"))
        expected_value = float(expected_number.rstrip("%"))
        if not math.isclose(actual_value, expected_value, rel_tol=relative, abs_tol=tolerance):
            return False
    return True


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, Any]:
    """Append the tests of tests/stepping.py to each study's cells."""
    report = yield
    if re.fullmatch(r"notebooks/\d_\w+\.ipynb", collector.nodeid):
        report.result += stepping.collect_tests(collector, list(report.result))
    return report


def pytest_runtest_makereport(item: Any, call: Any) -> None:
    """Record each cell's duration, by which tests/stepping.py selects the cells to rerun."""
    if call.when == "call":
        item.duration_s = call.duration


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    """Apply the `tolerance` in a cell's metadata, since training differs between processors."""
    if not hasattr(item, "compare_outputs"):
        return (yield)
    compare_exactly = item.compare_outputs
    tolerance = item.cell.metadata.get("tolerance", {})

    def compare_outputs(actual_outputs: list[Any], expected_outputs: list[Any]) -> bool:
        actual_outputs = copy.deepcopy(actual_outputs)  # tests/stepping.py needs the originals.
        for actual, expected in zip(actual_outputs, expected_outputs, strict=False):
            actual_text = actual.get("data", {}).get("text/plain", "")
            expected_text = expected.get("data", {}).get("text/plain", "")
            if actual_text and is_text_close(actual_text, expected_text, **tolerance):
                actual["data"]["text/plain"] = expected_text
        # The HTML repeats the plain text, or holds a player.
        skipped_fields = (*item.parent.skip_compare, "text/html")
        return compare_exactly(actual_outputs, expected_outputs, skipped_fields)

    item.compare_outputs = compare_outputs
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(BATCH_VARIABLE, "1")
        patch.setenv(STAGING_VARIABLE, tempfile.mkdtemp(dir=_cache_directory))
        return (yield)
