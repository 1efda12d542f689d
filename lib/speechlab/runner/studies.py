"""The studies, as their notebooks and parameter files declare them."""

import difflib
import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from speechlab import corpora
from speechlab.corpora.catalog import CORPORA
from speechlab.errors import InputError
from speechlab.parameters import (
    Data,
    FileValue,
    declarations,
    make_unknown_parameter_error,
    profiles,
    validate_parameters,
)
from speechlab.parameters.declarations import PACKAGE_DIRECTORY, Cell, Declaration
from speechlab.progress import log_message
from speechlab.storage.cache import compute_sha256

FINDINGS_TAG = "findings"

_NUMERICAL_LIBRARIES = ("numpy", "scikit-learn", "keras", "av")
# These packages start notebooks and render pages. They compute no result.
_PRESENTATION_PACKAGES = ("cli", "runner")


@dataclass(frozen=True)
class Study:
    """A notebook `notebooks/N_NAME.ipynb`, and its profiles in `params/NAME/`."""

    name: str
    notebook_path: Path

    @cached_property
    def parameters(self) -> dict[str, Declaration]:
        """The declarations in the cell tagged `parameters`."""
        return declarations.read_declarations(self.notebook_path)

    @property
    def types(self) -> dict[str, Any]:
        """The declared type of each parameter."""
        return {name: declaration.type for name, declaration in self.parameters.items()}

    @property
    def defaults(self) -> dict[str, Any]:
        """The default of each parameter, which may be "auto"."""
        return {name: declaration.default for name, declaration in self.parameters.items()}

    @property
    def profile_directory(self) -> Path:
        """The directory `params/NAME/`."""
        return profiles.get_profile_directory(self.notebook_path)

    @cached_property
    def code_hash(self) -> str:
        """A hash of the notebook's cells, the library and the numerical libraries' versions."""
        sources = [cell.source for cell in self._cells if FINDINGS_TAG not in cell.tags]
        versions = [metadata.version(library) for library in _NUMERICAL_LIBRARIES]
        return hash_json([sources, self._hash_library_files(), versions])

    @cached_property
    def method_hash(self) -> str:
        """A hash of what computes the results, which is the same on every machine."""
        sources = [cell.source for cell in self._cells if cell.cell_type == "code"]
        return hash_json([sources, self._hash_library_files(_PRESENTATION_PACKAGES)])

    def read_profile(self, profile: str) -> dict[str, FileValue]:
        """Read `params/NAME/PROFILE.yaml`."""
        return profiles.read_profile(self.profile_directory, profile)

    def select_profile(self, overrides: Mapping[str, Any]) -> str:
        """Return the profile that suits the data, for a run that names none."""
        data = overrides.get("data", self.defaults.get("data", corpora.DEMO))
        return profiles.select_profile(data, corpora.is_sample_source)

    def resolve_parameters(
        self, profile: str | None, overrides: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Return the validated values to inject into the notebook.

        Parameters
        ----------
        profile : str or None
            A named profile overrides the notebook's parameters cell. With None, the data selects
            the profile, and a value that has replaced "auto" in that cell is kept.
        overrides : mapping of str to object
            The values from `--params` and `-p`, which override both.
        """
        if profile is None:
            profile = self.select_profile(overrides)
            automatic_names = profiles.list_automatic_names(self.profile_directory) | {"data"}
            values = self.read_profile(profile)
            values = {name: values[name] for name in values if name not in automatic_names}
        else:
            values = self._drop_missing_corpora(self.read_profile(profile), overrides)
        values |= overrides

        if profile not in profiles.AUTOMATIC_PROFILES:
            profile = self.select_profile(values)
        all_values = self.defaults | values
        values |= profiles.resolve_automatic_values(self.profile_directory, profile, all_values)
        return validate_parameters(self.types, values)

    def list_data_sources(self, values: Mapping[str, Any]) -> list[str]:
        """Return the corpora, directories and files that a run with `values` reads."""
        return corpora.get_data_sources(self.types, self.defaults | dict(values))

    def compute_fingerprint(self, values: Mapping[str, Any]) -> str:
        """Return a hash of the code, the parameters and the content of the data."""
        data_hashes = [
            corpora.compute_fingerprint(source) for source in self.list_data_sources(values)
        ]
        return hash_json([self.code_hash, self.defaults | dict(values), data_hashes])

    @cached_property
    def _cells(self) -> list[Cell]:
        return declarations.read_cells(self.notebook_path)

    def _hash_library_files(self, excluded_packages: Collection[str] = ()) -> list[str]:
        """Hash every source, text and weights file of the library, except the other studies'."""
        other_studies = set(find_studies()) - {self.name}
        excluded_packages = {"bundled", *other_studies, *excluded_packages}
        hashes = []
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.*"), key=Path.as_posix):
            parts = path.relative_to(PACKAGE_DIRECTORY).parts
            is_generated = any(part.startswith((".", "__pycache__")) for part in parts)
            if path.is_file() and not is_generated and parts[0] not in excluded_packages:
                hashes.append(compute_sha256(path))
        return hashes

    def _drop_missing_corpora(
        self, values: dict[str, FileValue], overrides: Mapping[str, Any]
    ) -> dict[str, FileValue]:
        """Drop a profile's additional corpora if the user gives `data` and they are absent."""
        if "data" not in overrides:
            return values
        available_values = {}
        for name, entry in values.items():
            is_used = self.types.get(name) == Data and name not in overrides
            if is_used and entry.value in CORPORA and CORPORA[entry.value].count_missing_files():
                log_message(
                    f"{self.name}: {entry.value} is not installed, so {name} keeps its default."
                )
            else:
                available_values[name] = entry
        return available_values


def hash_json(value: object) -> str:
    """Return the SHA-256 digest of a JSON-serializable value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def find_studies() -> dict[str, Study]:
    """Return the studies in order. Copies in the working directory replace the bundled ones."""
    notebooks = declarations.find_notebooks(Path.cwd())
    return {name: Study(name, path) for name, path in notebooks.items()}


def select_studies(names: Sequence[str]) -> list[Study]:
    """Return the named studies, or all of them if `names` is empty."""
    studies = find_studies()
    for name in names:
        if name not in studies:
            (closest_name,) = difflib.get_close_matches(name, list(studies), n=1, cutoff=0)
            raise InputError(f"There is no study {name!r}. Did you mean {closest_name!r}?")
    return [studies[name] for name in dict.fromkeys(names or studies)]


def check_overrides(studies: Sequence[Study], overrides: Mapping[str, Any]) -> None:
    """Raise InputError for a parameter that none of `studies` accepts."""
    if "output_dir" in overrides:
        raise InputError("Use --out, not output_dir, to choose the output directory.")
    known_names = {name for study in studies for name in study.parameters}
    for name, value in overrides.items():
        if name not in known_names:
            prefix = f"{value.location}: " if isinstance(value, FileValue) else ""
            raise make_unknown_parameter_error(name, sorted(known_names), prefix)
