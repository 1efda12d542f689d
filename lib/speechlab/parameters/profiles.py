"""Read a study's profiles, and resolve the parameters whose value is "auto".

A parameter whose best value depends on the data has the default "auto". Its value comes from one
of three profiles, which `data` selects. `speechlab run` and the notebook itself both use this
module, so they agree.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import BaseConstructor

from speechlab.errors import InputError
from speechlab.parameters import FileValue

AUTO = "auto"

DEMO_PROFILE = "demo"
SAMPLE_PROFILE = "sample"
OWN_PROFILE = "own"
OPEN_PROFILE = "open"
AUTOMATIC_PROFILES = (DEMO_PROFILE, SAMPLE_PROFILE, OWN_PROFILE)


def unwrap_value(value: Any) -> Any:
    """Return `value` without the file location, if it has one."""
    return value.value if isinstance(value, FileValue) else value


def is_text(value: Any, text: str) -> bool:
    """Return whether `value`, which may be an array or a `FileValue`, is the string `text`."""
    value = unwrap_value(value)
    return isinstance(value, str) and value == text


def select_profile(data: Any, is_sample_source: Callable[[Any], bool]) -> str:
    """Return the profile that suits `data`. `is_sample_source` recognizes a part of the sample."""
    if is_text(data, DEMO_PROFILE):
        return DEMO_PROFILE
    if is_text(data, SAMPLE_PROFILE) or is_sample_source(unwrap_value(data)):
        return SAMPLE_PROFILE
    return OWN_PROFILE


def get_profile_directory(notebook_path: Path) -> Path:
    """Return `ROOT/params/STUDY` for the notebook `ROOT/notebooks/N_STUDY.ipynb`."""
    study_name = notebook_path.stem.split("_", 1)[1]
    return notebook_path.parent.parent / "params" / study_name


def read_profile(directory: Path, name: str) -> dict[str, FileValue]:
    """Read one profile from a study's `directory`. A study need not have its own `own.yaml`."""
    profile_names = sorted(path.stem for path in directory.glob("*.yaml"))
    if name in profile_names:
        return read_parameter_file(directory / f"{name}.yaml")
    if name == OWN_PROFILE:
        return {}
    raise InputError(
        f"{directory.name} has no profile {name!r}. It has: {', '.join(profile_names)}."
    )


def list_automatic_names(directory: Path) -> set[str]:
    """Return the parameters that `demo.yaml` sets and another automatic profile changes."""
    paths = [directory / f"{name}.yaml" for name in (SAMPLE_PROFILE, OWN_PROFILE)]
    changed_names = {name for path in paths if path.is_file() for name in read_parameter_file(path)}
    return changed_names & set(read_profile(directory, DEMO_PROFILE))


def resolve_automatic_values(
    directory: Path, profile: str, values: Mapping[str, Any]
) -> dict[str, FileValue]:
    """Look up the value of each parameter that is "auto".

    Parameters
    ----------
    directory : Path
        The study's directory of profiles.
    profile : {"demo", "sample", "own"}
        The profile to read. A parameter that it omits takes the value in `demo.yaml`.
    values : mapping of str to object
        The value of every parameter.

    Returns
    -------
    resolved : dict of str to FileValue
        The replacements. If `data` is "sample", they include the study's part of the sample.
    """
    profile_values = read_profile(directory, DEMO_PROFILE) | read_profile(directory, profile)
    resolved = {
        name: profile_values[name]
        for name, value in values.items()
        if is_text(value, AUTO) and name in profile_values
    }
    if is_text(values.get("data"), SAMPLE_PROFILE):
        sample_values = read_profile(directory, SAMPLE_PROFILE)
        if "data" in sample_values:
            resolved["data"] = sample_values["data"]
    return resolved


def read_parameter_file(path: Path) -> dict[str, FileValue]:
    """Read a YAML mapping, leaving every scalar as text.

    The parameter's declared type converts it later, so `1e-4`, `007` and `no` keep their meaning.
    """
    try:
        root_node = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        cause = str(error).replace('in "<byte string>", ', "").replace("\xa0", "[no-break space]")
        raise InputError(f"{path} cannot be read: {cause}") from error
    if root_node is None:
        return {}
    if not isinstance(root_node, yaml.MappingNode):
        raise InputError(f"{path} must hold lines of the form `name: value`.")

    values: dict[str, FileValue] = {}
    for key_node, value_node in root_node.value:
        name = str(key_node.value)
        location = f"{path}, line {key_node.start_mark.line + 1}"
        if name in values:
            raise InputError(f"{location}: {name} is set twice.")
        # An unquoted ~ is YAML's null, and a quoted one is the home directory.
        is_null = value_node.value in ("~", "null") and not value_node.style
        value = "" if is_null else BaseConstructor().construct_document(value_node)
        values[name] = FileValue(value, location)
    return values
