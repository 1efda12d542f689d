"""Bring the studies' output directories up to date."""

import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import psutil

from speechlab import corpora, progress
from speechlab.errors import InputError, StudyError
from speechlab.parameters import profiles, redact_path
from speechlab.parameters.environment import (
    PROFILE_VARIABLE,
    STAGING_VARIABLE,
    make_thread_environment,
)
from speechlab.runner import kernel, studies
from speechlab.runner.results import list_data_sets, load_results
from speechlab.runner.studies import Study
from speechlab.storage import directories

MEMORY_PER_STUDY_BYTES = 4_000_000_000
MAX_LISTED_RECORDINGS = 20
_POLL_INTERVAL_S = 0.05


@dataclass(frozen=True)
class Job:
    """One execution of a study.

    Attributes
    ----------
    study : Study
    profile : str
        The profile that was named, or that the data selected.
    values : dict
        The validated parameters to inject.
    override_names : tuple of str
        The parameters among `values` that the user set.
    """

    study: Study
    profile: str
    values: dict[str, Any]
    override_names: tuple[str, ...]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the profile, the code, the parameters and the data."""
        return studies.hash_json([self.profile, self.study.compute_fingerprint(self.values)])

    def format_command(self, thread_count: int = 1) -> str:
        """Return the command that repeats this job."""
        arguments = ["speechlab", "run", self.study.name, "--profile", self.profile]
        for name in self.override_names:
            arguments += ["-p", name, str(redact_path(self.values[name]))]
        if thread_count > 1:
            arguments += ["--threads", str(thread_count)]
        return shlex.join(arguments)

    def is_current(self, directory: Path, *, thread_count: int | None = None) -> bool:
        """Return whether `directory`, which must not overlap the data, has this job's results."""
        input_paths = map(corpora.resolve_data_path, self.study.list_data_sources(self.values))
        directories.check_disjoint(directory, input_paths)
        results = directories.read_results(directory) or {}
        return (
            results.get("run", {}).get("fingerprint") == self.fingerprint
            and thread_count in (None, results["run"]["threads"])
            and not directories.list_missing_files(directory, results)
        )

    def execute(
        self,
        directory: Path,
        *,
        notebook_path: Path,
        thread_count: int,
        failure_path: Path | None = None,
    ) -> None:
        """Fill the empty `directory` with the executed notebook, its page and its results."""
        from speechlab.runner import execution, pages  # A skipped job needs neither slow import.

        start_time = time.monotonic()
        method_hash = self.study.method_hash
        environment = make_thread_environment(thread_count) | {
            progress.BATCH_VARIABLE: self.study.name,
            PROFILE_VARIABLE: self.profile,
            STAGING_VARIABLE: str(directory.resolve()),
            "PYTHONWARNINGS": "ignore::FutureWarning",  # A newer library would flood the page.
        }
        notebook = execution.execute_notebook(
            notebook_path,
            directory / directories.NOTEBOOK_FILE,
            self.values,
            environment,
            failure_path=failure_path,
        )
        results = directories.read_results(directory)
        if results is None:
            raise StudyError("the notebook ended without calling run.finish()")
        results["run"] = {
            "command": self.format_command(thread_count),
            "private": results["execution"]["private"],
            "threads": thread_count,
            "seconds": round(time.monotonic() - start_time),
            "fingerprint": self.fingerprint,
            "method": method_hash,
        }
        pages.save_notebook_and_page(directory, notebook, results)
        directories.write_results(directory, results)

    def update_results(self, output_directory: Path, *, force: bool, thread_count: int) -> bool:
        """Run into `output_directory/STUDY` unless it is current. Return whether that succeeded."""
        name = self.study.name
        directory = output_directory / name
        try:
            if self.is_current(directory, thread_count=thread_count) and not force:
                progress.log_message(f"{name}: unchanged, so skipped", use_stdout=True)
                return True
            with directories.replace_directory(directory) as staging_directory:
                progress.log_message(f"{name}: started", use_stdout=True)
                self.execute(
                    staging_directory,
                    notebook_path=self.study.notebook_path,
                    thread_count=thread_count,
                    failure_path=output_directory / f"{name}.failed.ipynb",
                )
        except (InputError, StudyError, OSError) as error:
            progress.log_message(f"{name}: FAILED {error}")
            return False
        for notice in _format_owner_notices(directory):
            progress.log_message(f"{name}: {notice}")
        progress.log_message(f"{name}: done", use_stdout=True)
        return True


def make_jobs(
    selected_studies: Sequence[Study], profile: str | None, overrides: Mapping[str, Any]
) -> list[Job]:
    """Return one job per study. An override applies to the studies that declare it."""
    studies.check_overrides(selected_studies, overrides)
    jobs = []
    for study in selected_studies:
        study_overrides = {name: overrides[name] for name in overrides if name in study.parameters}
        values = study.resolve_parameters(profile, study_overrides)
        study_profile = profile or study.select_profile(study_overrides)
        jobs.append(Job(study, study_profile, values, tuple(study_overrides)))
    return jobs


def fetch_sample_if_needed(jobs: Sequence[Job]) -> None:
    """Download the sample, unless it is installed or no job reads it."""
    data_sources = [source for job in jobs for source in job.study.list_data_sources(job.values)]
    if any(map(corpora.is_sample_source, data_sources)):
        corpora.fetch_sample()


def select_directory_name(jobs: Sequence[Job]) -> str:
    """Return the name of the default output directory, which is normally the profile's.

    Results of the user's own data never go to the directory of the committed results.
    """
    job_profiles = [job.profile for job in jobs]  # Edited notebooks may select different ones.
    if profiles.OWN_PROFILE in job_profiles:
        return profiles.OWN_PROFILE
    sources = [source for job in jobs for source in job.study.list_data_sources(job.values)]
    has_private_source = not all(map(corpora.is_public_source, sources))
    if has_private_source and job_profiles[0] == profiles.OPEN_PROFILE:
        return profiles.OWN_PROFILE
    return job_profiles[0]


def run_jobs(
    jobs: Sequence[Job],
    output_directory: Path,
    *,
    force: bool,
    thread_count: int,
    worker_count: int | None,
) -> list[str]:
    """Run `jobs` in parallel, as far as cores and memory allow. Return the failed studies."""
    fetch_sample_if_needed(jobs)
    if worker_count is None:
        core_limit = joblib.cpu_count() // thread_count
        memory_limit = psutil.virtual_memory().total // MEMORY_PER_STUDY_BYTES
        worker_count = max(1, min(core_limit, memory_limit))
    with ThreadPoolExecutor(worker_count) as pool:
        futures = {
            job.study.name: pool.submit(
                job.update_results, output_directory, force=force, thread_count=thread_count
            )
            for job in jobs
        }
        try:
            # On Windows, Ctrl-C interrupts a sleep but not a wait on a lock.
            while not all(future.done() for future in futures.values()):
                time.sleep(_POLL_INTERVAL_S)
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            kernel.kill_kernels()
            progress.log_message("Interrupted. Earlier results and finished trainings are kept.")
            raise
    return [name for name, future in futures.items() if not future.result()]


def _format_owner_notices(directory: Path) -> Iterator[str]:
    """Yield the audit's warnings, and the names of the user's files that the page omits."""
    results = load_results(directory)
    for warning in results["warnings"]:
        yield f"Warning: {warning['text']}"
    for data in list_data_sets(results):
        if data["public"]:
            continue
        duplicate_lines = []
        if data["duplicate_pairs"]:
            from speechlab.evaluation import duplicates  # It imports scikit-learn, which is slow.

            duplicate_lines = duplicates.format_pairs(data["duplicate_pairs"])
        for lines in (corpora.format_skipped(data["skipped"]), duplicate_lines):
            yield from lines[:MAX_LISTED_RECORDINGS]
            if len(lines) > MAX_LISTED_RECORDINGS:
                omitted_count = len(lines) - MAX_LISTED_RECORDINGS
                yield f"And {omitted_count} more, which {directory / 'tables'} lists."
