"""The types of notebook parameters, and the validation that every way of running applies."""

import difflib
import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

import numpy as np
import pandas as pd
import pydantic
from pydantic import AfterValidator, Field

from speechlab.errors import InputError

_PYDANTIC_CONFIG = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


def normalize_column_name(header: str) -> str:
    """Convert a table's header to the lower-case, underscored name that parameters use."""
    return "_".join(unicodedata.normalize("NFC", header).lower().split())


def _validate_iso_date(date: str) -> str:
    """Return `date` if it is in ISO 8601 format."""
    if pd.isna(pd.to_datetime(date, format="ISO8601", errors="coerce")):
        raise ValueError("Write dates as 2024-01-31")
    return date


Count = Annotated[int, Field(gt=0)]
Width = Annotated[int, Field(gt=0, le=512)]
Stacks = Annotated[int, Field(gt=0, le=12)]
Clips = Annotated[int, Field(gt=0, le=50_000)]
Rate = Annotated[int, Field(ge=1000, le=96_000)]
Folds = Annotated[int, Field(ge=2)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Column = Annotated[str, AfterValidator(normalize_column_name)]
Day = Annotated[str, AfterValidator(_validate_iso_date)]
# A corpus, directory or file. A study is rerun when its content changes.
Data = Annotated[str, "reads files"]


@dataclass(frozen=True)
class FileValue:
    """An unconverted value from a parameter file, with the location to name in an error."""

    value: Any
    location: str


def make_unknown_parameter_error(
    name: str, known_names: Iterable[str], prefix: str = ""
) -> InputError:
    """Return the error for an undeclared parameter, with the closest of `known_names`."""
    message = f"{prefix}There is no parameter {name!r}."
    for closest_name in difflib.get_close_matches(name, list(known_names), n=1, cutoff=0):
        message += f" Did you mean {closest_name!r}?"
    return InputError(message)


def redact_path(value: Any) -> Any:
    """Shorten an absolute path, which would disclose the user's name.

    Parameters
    ----------
    value : object
        Any parameter value. Only absolute paths and paths that start with ``..`` are changed.

    Returns
    -------
    redacted : object
        The path relative to the working directory or to ``~``, or else its last component.
    """
    if not isinstance(value, str) or not (os.path.isabs(value) or value.startswith("..")):
        return value
    path = Path(os.path.abspath(value))
    for directory, prefix in ((Path.cwd(), "."), (Path.home(), "~")):
        if path.is_relative_to(directory) and directory not in Path.home().parents:
            return (prefix / path.relative_to(directory)).as_posix()
    return path.name


def validate_parameters(types: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert parameter values to their declared types.

    Parameters
    ----------
    types : mapping of str to type
        The declared type of each parameter.
    values : mapping of str to object
        Python values, `FileValue` instances or text. The text ``"false"`` becomes False, and
        ``"1,2"`` becomes a list.

    Returns
    -------
    converted : dict

    Raises
    ------
    InputError
        If a name is undeclared or a value is invalid.
    """
    converted = {}
    for name, value in values.items():
        prefix = ""
        if isinstance(value, FileValue):
            prefix = f"{value.location}: "
            value = value.value
        if name not in types:
            raise make_unknown_parameter_error(name, types, prefix)
        value = _convert_to_builtin(value, types[name])
        adapter = pydantic.TypeAdapter(types[name], config=_PYDANTIC_CONFIG)
        try:
            converted[name] = adapter.validate_python(value)
        except pydantic.ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            message = f"{prefix}The parameter {name} cannot be {value!r}. {cause}."
            raise InputError(message) from None
    return converted


def _convert_to_builtin(value: Any, declared_type: Any) -> Any:
    """Convert paths and arrays to built-in types, and split comma-separated text for a list."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, np.ndarray | np.generic | pd.Series):
        value = value.tolist()
    if get_origin(declared_type) is list and not isinstance(value, list | tuple | range):
        items = [item.strip(" '\"") for item in str(value).strip().strip("[]").split(",")]
        return [item for item in items if item]
    return value
