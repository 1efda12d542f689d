"""The results that a run has recorded, and their stored form."""

import math
import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.nn.checkpoints import reuse_state
from speechlab.parameters import redact_path

RESULTS_FORMAT = 1
_LIBRARIES = ("speechlab", "numpy", "scipy", "scikit-learn", "keras", "numba", "librosa", "av")
# Several distributions provide each of these, so the imported module gives the version.
_KERAS_BACKENDS = ("tensorflow", "jax")


@dataclass
class Record:
    """The content of `results.json`. A result replaces an earlier one of the same name."""

    study: str
    parameters: dict[str, Any]
    data_sets: dict[str, Recordings] = field(default_factory=dict)  # The main data is the first.
    metrics: dict[str, Estimate] = field(default_factory=dict)
    claims: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)

    @property
    def main_data(self) -> Recordings | None:
        """The first data set, if one has been added."""
        return next(iter(self.data_sets.values()), None)

    def add_data(self, recordings: Recordings, *, replace: bool) -> None:
        """Add a data set. If another has its name, rename the new one, unless `replace` is set."""
        while not replace and recordings.name in self.data_sets:
            other = self.data_sets[recordings.name]
            if other.source == recordings.source and other.digest == recordings.digest:
                break
            recordings.name = f"second {recordings.name}"
        self.data_sets[recordings.name] = recordings

    def get_title(self, recordings: Recordings) -> str:
        """Return what a page calls a data set. A user's file may be named after a patient."""
        if recordings.public:
            return recordings.title
        private_names = [name for name, data in self.data_sets.items() if not data.public]
        if recordings.name not in private_names[1:]:
            return "your recordings"
        return f"your recordings, set {private_names.index(recordings.name) + 1}"

    def describe_data(self, recordings: Recordings) -> str:
        """Return a sentence with the kind, size and credit of a data set."""
        table = recordings.table
        size = f"{len(table)} recordings, {table.duration.sum() / 60:.1f} min"
        if "speaker" in table and table.speaker.isin(table.index).all() and recordings.source:
            size += ", each taken to be another person"
        elif "speaker" in table:
            size += f", {table.speaker.nunique()} speakers"
        if recordings.simulated:
            return (
                f"SIMULATED data ({size}). It checks the methods, and says nothing of real speech."
            )
        credit = f" Credit: {recordings.credit}." if recordings.credit else ""
        return f"Real data: {self.get_title(recordings)} ({size}).{credit}"

    def has_identifiers(self, table: pd.DataFrame) -> bool:
        """Return whether `table` holds a file name or a speaker of the user's own data."""
        parts = (table.index.to_frame(), table.columns.to_frame(), table)
        values = (value for part in parts for value in part.to_numpy(object).flat)
        texts = {value for value in values if isinstance(value, str)}
        for recordings in self.data_sets.values():
            if not recordings.public:
                identifiers = {*recordings.table.index, *recordings.table.get("speaker", ())}
                labels = set(recordings.table.get("label", ()))
                if texts & (identifiers - labels):
                    return True
        return False

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `results.json`. At least one data set must have been added."""
        main_data, *other_data = map(self._serialize_data, self.data_sets.values())
        parameters = {name: redact_path(value) for name, value in self.parameters.items()}
        parameters.pop("output_dir", None)
        return {
            "format": RESULTS_FORMAT,
            "study": self.study,
            "parameters": parameters,
            "environment": _get_environment(),
            "data": main_data,
            "other_data": other_data,
            "metrics": {name: _serialize_estimate(value) for name, value in self.metrics.items()},
            "findings": self.findings,
            "warnings": [warning for group in self.warnings.values() for warning in group],
            "claims": [self.claims[claim_id] for claim_id in sorted(self.claims)],
            "reused_training_s": round(sum(reuse_state.reused_seconds.values())),
        }

    def _serialize_data(self, recordings: Recordings) -> dict[str, Any]:
        """Return the entry of one data set."""
        return {
            "name": recordings.name,
            "title": self.get_title(recordings),
            "public": recordings.public,
            "simulated": recordings.simulated,
            "recordings": len(recordings),
            "digest": recordings.digest,
            "skipped": recordings.skipped,
            "duplicate_pairs": recordings.duplicate_pairs,
        }


def _serialize_estimate(estimate: Estimate) -> dict[str, float | None]:
    """Return the value and the bounds, with None for those that JSON cannot represent."""
    numbers = {"value": estimate.value, "low": estimate.low, "high": estimate.high}
    return {
        key: float(number) if math.isfinite(number) else None for key, number in numbers.items()
    }


def select_metrics(
    table: pd.DataFrame, names: Mapping[str, Mapping[str, Any]] | None
) -> dict[str, Estimate]:
    """Convert rows of a tidy table to named estimates. See `Run.record_metrics`."""
    if names is None:
        rows = dict((table.set_index("name") if "name" in table else table).iterrows())
    else:
        rows = {}
        flat_table = table.reset_index()
        for name, conditions in names.items():
            is_match = flat_table[list(conditions)].eq(pd.Series(conditions)).all(axis="columns")
            if is_match.sum() > 1:
                raise InputError(
                    f"names[{name!r}]={dict(conditions)} matches {is_match.sum()} rows, not one."
                )
            if is_match.any():
                rows[name] = flat_table[is_match].iloc[0]
    return {
        str(name): Estimate(*(float(row.get(key, np.nan)) for key in ("value", "low", "high")))
        for name, row in rows.items()
    }


def expand_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Replace each column of estimates with three numeric columns, for a CSV file."""
    columns = {}
    for name, values in table.items():
        if not any(isinstance(value, Estimate) for value in values):
            columns[str(name)] = values
            continue
        columns[str(name)] = values.map(lambda value: getattr(value, "value", value))
        columns[f"{name} low"] = values.map(lambda value: getattr(value, "low", np.nan))
        columns[f"{name} high"] = values.map(lambda value: getattr(value, "high", np.nan))
    return pd.DataFrame(columns, index=table.index)


def _get_environment() -> dict[str, str]:
    """Return the processor type, and the versions of Python and of the numerical libraries."""
    environment = {"python": platform.python_version(), "machine": platform.machine()}
    environment |= {library: metadata.version(library) for library in _LIBRARIES}
    imported_backends = [name for name in _KERAS_BACKENDS if name in sys.modules]
    return environment | {name: sys.modules[name].__version__ for name in imported_backends}
