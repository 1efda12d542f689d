"""A notebook's parameters, as its `parameters` cell and papermill have set them in the kernel."""

import ast
import difflib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from speechlab import corpora
from speechlab.errors import InputError
from speechlab.parameters import declarations, profiles, validate_parameters
from speechlab.parameters.declarations import Assignment, Declaration
from speechlab.parameters.environment import PROFILE_VARIABLE

_INJECTED_CELL_HEADER = "# Parameters\n"


class Settings:
    """Validate the parameters in a kernel's namespace, and convert them in place.

    Plain papermill and a live kernel then get the same values as `speechlab run`.

    Parameters
    ----------
    study_name : str
        The study whose profiles resolve the value "auto".
    namespace : dict
        The notebook's global variables.
    previous : Settings, optional
        The settings of this kernel's previous run.

    Attributes
    ----------
    types, values : dict
        The type and the value of each parameter.
    profile : str
        The profile that `speechlab run` applied, or else the one that `data` selects.
    """

    _resolved_values: dict[str, Any]

    def __init__(
        self, study_name: str, namespace: dict[str, Any], previous: Self | None = None
    ) -> None:
        self._namespace = namespace
        # Jupyter starts a kernel in notebooks/, and papermill in the working directory.
        notebooks = declarations.find_notebooks(Path.cwd().parent, Path.cwd())
        self._notebook_path = notebooks.get(study_name)
        self._stored_declarations = self._read_stored_declarations()

        assignments, injected_names = _find_parameter_cells(namespace.get("In", []))
        self.types = self._get_types(assignments)
        names = [*self.types, *injected_names]
        values = {name: namespace[name] for name in names if name in namespace}
        declared_automatic_names = self._list_automatic_names(assignments)
        if previous:
            # A variable that still holds the value that a profile gave it is resolved again.
            for name in declared_automatic_names & set(previous._resolved_values):
                if values.get(name) is previous._resolved_values[name]:
                    values[name] = profiles.AUTO

        self.profile = os.environ.get(PROFILE_VARIABLE) or _select_profile(values)
        self._resolved_values = self._resolve_automatic_values(values)
        self.values = validate_parameters(self.types, values | self._resolved_values)
        namespace.update(self.values | self._resolved_values)

        self._uses_profile = bool(set(self._resolved_values) - {"data"})
        automatic_names = (set(self._resolved_values) - {"data"}) | declared_automatic_names
        self._automatic_names = [name for name in self.values if name in automatic_names]

    def refresh_automatic_values(self) -> None:
        """Resolve the variables that are "auto" again, because the parameters cell was rerun."""
        values = {name: self._namespace.get(name) for name in self.types}
        has_auto = any(profiles.is_text(value, profiles.AUTO) for value in values.values())
        if has_auto or profiles.is_text(values.get("data"), profiles.SAMPLE_PROFILE):
            with suppress(InputError):  # The next `Run` reports it.
                resolved_values = self._resolve_automatic_values(values)
                self._resolved_values |= resolved_values
                self._namespace.update(resolved_values)

    @property
    def data_sources(self) -> list[str]:
        """The values of the parameters that name files to read."""
        return corpora.get_data_sources(self.types, self.values)

    def list_private_names(self) -> list[str]:
        """Return the parameters whose value is the path of one of the user's files."""
        return [
            name
            for name, value in self.values.items()
            if name != "output_dir"
            and isinstance(value, str)
            and not corpora.is_public_source(value)
            and os.path.exists(os.path.expanduser(value))
        ]

    def list_reassigned_names(self) -> list[str]:
        """Return the parameters whose variables no longer hold the validated values."""
        reassigned_names = []
        for name, value in self.values.items():
            try:
                current = validate_parameters(self.types, {name: self._namespace.get(name)})[name]
            except InputError:
                current = None
            if current != value:
                reassigned_names.append(name)
        return reassigned_names

    def describe(self) -> str:
        """Return a sentence with the values of the parameters that depend on the profile."""
        private_names = self.list_private_names()
        settings = [
            f"{name} = {'YOUR_DATA' if name in private_names else repr(self.values[name])}"
            for name in self._automatic_names
        ]
        if not settings:
            return ""
        if self._uses_profile or os.environ.get(PROFILE_VARIABLE):
            origin = f'from the profile "{self.profile}", unless set explicitly'
        else:
            origin = "all set explicitly"
        return f"Settings ({origin}): {', '.join(settings)}."

    def describe_misspellings(self) -> list[str]:
        """Return a sentence for each unused parameter that resembles one that the notebook uses."""
        if not (self._notebook_path and self._stored_declarations):
            return []
        sources = [
            cell.source
            for cell in declarations.read_cells(self._notebook_path)
            if cell.cell_type == "code" and declarations.PARAMETERS_TAG not in cell.tags
        ]
        used_names = set(re.findall(r"\w+", "\n".join(sources))) | set(declarations.COMMON_TYPES)
        candidates = used_names & {*self._stored_declarations, *declarations.COMMON_TYPES}
        return [
            f"No cell uses the parameter {name!r}. Did you mean {closest_name!r}?"
            for name in self.values
            if name not in used_names
            for closest_name in difflib.get_close_matches(name, candidates, n=1, cutoff=0.7)
        ]

    def _resolve_automatic_values(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the validated replacement of each of `values` that the profile supplies."""
        if not self._notebook_path:
            return {}
        directory = profiles.get_profile_directory(self._notebook_path)
        replacements = profiles.resolve_automatic_values(directory, _select_profile(values), values)
        return validate_parameters(self.types, replacements)

    def _read_stored_declarations(self) -> dict[str, Declaration]:
        """Read the notebook's file, which may have been saved in the middle of an edit."""
        with suppress(InputError):
            if self._notebook_path:
                return declarations.read_declarations(self._notebook_path)
        return {}

    def _get_types(self, assignments: dict[str, Assignment]) -> dict[str, Any]:
        """Return each parameter's annotation, or else its type in the file, or else infer one."""
        annotations = self._namespace.get("__annotations__", {})
        stored_types = {name: stored.type for name, stored in self._stored_declarations.items()}
        known_types = stored_types | declarations.COMMON_TYPES | annotations
        if not assignments:
            # There is no history outside IPython, and a cell magic hides its cell's source.
            return {name: known_types[name] for name in known_types if name in self._namespace}

        types = {}
        for name, assignment in assignments.items():
            if name not in self._namespace:
                continue
            if name in known_types:
                types[name] = known_types[name]
            elif assignment.is_literal:
                types[name] = declarations.infer_type(name, self._namespace[name])
        return types

    def _list_automatic_names(self, assignments: dict[str, Assignment]) -> set[str]:
        """Return the parameters that are "auto" in the executed cell, or else in the file."""
        defaults = {name: stored.default for name, stored in self._stored_declarations.items()}
        if assignments:
            defaults = {
                name: ast.literal_eval(assignment.value)
                for name, assignment in assignments.items()
                if assignment.is_literal
            }
        return {name for name in defaults if profiles.is_text(defaults[name], profiles.AUTO)}


def _select_profile(values: dict[str, Any]) -> str:
    """Return the profile that suits the parameter `data`."""
    return profiles.select_profile(values.get("data", corpora.DEMO), corpora.is_sample_source)


def _find_parameter_cells(history: list[str]) -> tuple[dict[str, Assignment], list[str]]:
    """Return the latest parameters cell's assignments, and the names that papermill injected."""
    injected_names: list[str] = []
    unannotated_assignments: dict[str, Assignment] = {}
    for source in reversed(history):
        try:
            assignments = declarations.parse_assignments(source)
        except SyntaxError:  # The history also holds the cells that failed.
            continue
        has_annotations = any(assignment.annotation for assignment in assignments.values())
        if source.startswith(_INJECTED_CELL_HEADER) and not has_annotations:
            injected_names += assignments
        elif {"data", "output_dir"} <= set(assignments):
            if has_annotations:
                return assignments, injected_names
            # This may be a cell that the user inserted after the parameters cell.
            unannotated_assignments = assignments | unannotated_assignments
    return unannotated_assignments, injected_names
