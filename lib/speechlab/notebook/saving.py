"""The directory that a notebook fills, and its transfer to `output_dir`."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from speechlab import corpora
from speechlab.notebook.settings import Settings
from speechlab.parameters.environment import STAGING_VARIABLE
from speechlab.storage import directories


class Destination:
    """Where a run's files are staged and saved. An unusable `output_dir` is rejected at once.

    Attributes
    ----------
    staging_directory : Path
        Receives the figures, tables and models while the notebook runs.
    directory : Path or None
        `output_dir/STUDY`. None under `speechlab run`, which moves the staged files itself.
    """

    def __init__(self, study_name: str, settings: Settings) -> None:
        self.directory: Path | None = None
        if staging_directory := os.environ.get(STAGING_VARIABLE):
            self.staging_directory = Path(staging_directory)
            return
        self.directory = Path(settings.values["output_dir"]).expanduser() / study_name
        directories.check_replaceable(self.directory)
        directories.check_disjoint(
            self.directory, map(corpora.resolve_data_path, settings.data_sources)
        )
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="speechlab-")
        self.staging_directory = Path(self._temporary_directory.name)

    def list_lost_metrics(self, results: dict[str, Any]) -> list[str]:
        """Return the metrics that `results` lacks, and saved results of the same inputs have."""
        saved_results = directories.read_results(self.directory) if self.directory else None
        if not saved_results:
            return []
        if any(saved_results.get(key) != results[key] for key in ("parameters", "data")):
            return []
        return sorted(set(saved_results["metrics"]) - set(results["metrics"]))

    def save(self, results: dict[str, Any]) -> None:
        """Write `results` beside the staged files, and replace `directory` with them."""
        directories.write_results(self.staging_directory, results)
        if self.directory:
            with directories.replace_directory(self.directory) as new_directory:
                shutil.copytree(self.staging_directory, new_directory, dirs_exist_ok=True)
