"""One execution of a study per point of a parameter grid, on Dask."""

import itertools
import logging
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_origin

import pandas as pd

from speechlab.errors import InputError, StudyError
from speechlab.parameters import FileValue, redact_path
from speechlab.progress import show_progress
from speechlab.runner import batch, report, studies
from speechlab.runner.batch import Job
from speechlab.runner.studies import Study
from speechlab.storage import directories, files
from speechlab.storage.arrays import write_atomically

MAX_POINT_COUNT = 10_000
TABLE_FILE = "sweep.csv"
FIGURE_FILE = "sweep.png"

_POINT_ID_LENGTH = 10
_MAX_PLOTTED_METRICS = 24
_PANEL_COLUMN_COUNT = 3


def expand_grid(study: Study, profile: str | None, grid: dict[str, FileValue]) -> dict[str, Job]:
    """Return a job for every combination of the values in `grid`, by its directory's name.

    A list in `grid` is a set of alternatives. A parameter whose type is a list varies as a list
    of lists.
    """
    axes = {}
    for name, entry in grid.items():
        is_axis = isinstance(entry.value, list)
        if is_axis and get_origin(study.types.get(name)) is list:
            is_axis = any(isinstance(item, list) for item in entry.value)
        alternatives = entry.value if is_axis else [entry.value]
        axes[name] = [FileValue(value, entry.location) for value in alternatives]
    point_count = math.prod(map(len, axes.values()))
    if not 0 < point_count <= MAX_POINT_COUNT:
        raise InputError(f"The grid has {point_count} points; it needs 1 to {MAX_POINT_COUNT}.")

    jobs = {}
    for point in itertools.product(*axes.values()):
        (job,) = batch.make_jobs([study], profile, dict(zip(axes, point, strict=True)))
        jobs[f"{study.name}-{studies.hash_json(job.values)[:_POINT_ID_LENGTH]}"] = job
    return jobs


def run_sweep(
    jobs: dict[str, Job], output_directory: Path, *, scheduler: str | None, worker_count: int | None
) -> pd.DataFrame:
    """Run the points that `output_directory` lacks. Return a row per point, as in `sweep.csv`."""
    report.check_front_page_replaceable(output_directory)
    if not (output_directory / directories.PAGE_FILE).exists():  # Then no sweep wrote these.
        files.raise_if_exists(output_directory / TABLE_FILE)
        files.raise_if_exists(output_directory / FIGURE_FILE)
    batch.fetch_sample_if_needed(list(jobs.values()))

    pending_jobs = {}
    errors = {}
    for name, job in jobs.items():
        try:
            _ = job.fingerprint
        except InputError as error:  # Unreadable data fails only its own point.
            errors[name] = str(error)
            continue
        if not job.is_current(output_directory / name):  # An overlap with the data stops them all.
            pending_jobs[name] = job

    for name, outcome in _execute_points(pending_jobs, scheduler, worker_count):
        if isinstance(outcome, InputError | StudyError):
            errors[name] = str(outcome)
        elif isinstance(outcome, BaseException):
            errors[name] = repr(outcome)
        else:
            _write_point(output_directory / name, outcome)

    table = _tabulate_points(jobs, errors, output_directory)
    if report.write_front_page(output_directory):
        files.write_table(table, output_directory / TABLE_FILE)
        _plot_sweep(table[table.error == ""], output_directory / FIGURE_FILE)
    return table


def _execute_points(
    jobs: dict[str, Job], scheduler: str | None, worker_count: int | None
) -> Iterator[tuple[str, dict[str, bytes] | BaseException]]:
    """Yield each point's name with its files or its exception, in order of completion."""
    if not jobs:
        return
    try:
        import distributed
        from dask.system import CPU_COUNT
    except ImportError:
        raise InputError('Sweeps need Dask: pip install "dask[distributed]"') from None

    cluster_options: dict[str, Any] = {}
    if not scheduler:
        cluster_options = {
            "n_workers": min(worker_count or CPU_COUNT, len(jobs)),
            "threads_per_worker": 1,
            "dashboard_address": None,
            "silence_logs": logging.CRITICAL,
        }
    with distributed.Client(scheduler, **cluster_options) as client:
        client.wait_for_workers(1)
        workers = pd.DataFrame(client.scheduler_info(n_workers=-1)["workers"].values())
        jobs_per_host = int(workers.groupby("host").nthreads.sum().max())
        point_names = {}
        for name, job in jobs.items():
            notebook = job.study.notebook_path.read_bytes()
            future = client.submit(_execute_point, job, notebook, jobs_per_host, pure=False)
            point_names[future] = name
        for future in show_progress(
            distributed.as_completed(point_names), "Sweeping", total=len(jobs)
        ):
            yield point_names.pop(future), future.exception() or future.result()


def _execute_point(job: Job, notebook: bytes, jobs_per_host: int) -> dict[str, bytes]:
    """Run one point on a worker, and return its files, since no file system need be shared."""
    from dask.system import CPU_COUNT

    # Dask sets this for its workers. A kernel that inherits it page-faults on every new array.
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
    with tempfile.TemporaryDirectory(prefix="speechlab-") as temporary_directory:
        notebook_path = Path(temporary_directory, job.study.notebook_path.name)
        notebook_path.write_bytes(notebook)
        directory = Path(temporary_directory, "results")
        directory.mkdir()
        thread_count = max(1, CPU_COUNT // jobs_per_host)
        job.execute(directory, notebook_path=notebook_path, thread_count=thread_count)
        paths = filter(Path.is_file, directory.rglob("*"))
        return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _write_point(directory: Path, contents: dict[str, bytes]) -> None:
    """Replace `directory` with the files that a worker returned."""
    with directories.replace_directory(directory) as staging_directory:
        for relative_path, content in contents.items():
            path = staging_directory / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _tabulate_points(
    jobs: dict[str, Job], errors: dict[str, str], output_directory: Path
) -> pd.DataFrame:
    """Return a row per point: its parameters, its error, and each metric with its interval."""
    rows = {}
    for name, job in jobs.items():
        results = {} if name in errors else directories.read_results(output_directory / name) or {}
        row = {parameter: redact_path(job.values[parameter]) for parameter in job.override_names}
        row["error"] = errors.get(name, "")
        row["simulated"] = results.get("data", {}).get("simulated")
        for metric, estimate in results.get("metrics", {}).items():
            row[metric] = estimate["value"]
            row[f"{metric} low"] = estimate["low"]
            row[f"{metric} high"] = estimate["high"]
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("point")


def _plot_sweep(table: pd.DataFrame, path: Path) -> None:
    """Draw a panel per metric, with a row per setting and a dot and an interval per seed."""
    from matplotlib.figure import Figure

    from speechlab.evaluation.intervals import Estimate
    from speechlab.notebook import plots

    grid = table.loc[:, :"error"].drop(columns=["error", "seed"], errors="ignore").astype(str)
    grid = grid.loc[:, grid.nunique() > 1]
    labels = [
        ", ".join(f"{name}={value}" for name, value in row.items()) or "each seed"
        for _, row in grid.iterrows()
    ]
    metrics = [name for name in table if f"{name} low" in table][:_MAX_PLOTTED_METRICS]

    plots.use_style()
    row_count = max(1, math.ceil(len(metrics) / _PANEL_COLUMN_COUNT))
    row_height_inches = min(12, 1 + 0.25 * len(set(labels)))
    figure = Figure(figsize=(11, row_count * row_height_inches))
    axes = figure.subplots(row_count, _PANEL_COLUMN_COUNT, sharey=True, squeeze=False).ravel()
    for ax, metric in zip(axes, metrics, strict=False):
        values = table[[metric, f"{metric} low", f"{metric} high"]].to_numpy(float)
        estimates = pd.Series([Estimate(*row) for row in values], labels)
        plots.plot_intervals(ax, estimates, xlabel=metric)
    for ax in axes[len(metrics) :]:
        ax.set_visible(False)
    if table.simulated.any():
        figure.suptitle("Simulated data" if table.simulated.all() else "Partly simulated data")
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path)
