"""Validation of new table values against the values that a saved model was trained on.

The *domain* of a column is a JSON-serializable dictionary with one of three keys:

- ``{"categories": [...]}`` for text;
- ``{"values": [low, high]}`` for yes/no (0 and 1) and other two-valued codes;
- ``{"bounds": [low, high]}`` for any other number.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from speechlab.corpora import column_parsers
from speechlab.errors import InputError

Domain = dict[str, list[Any]]

# A number is out of range beyond this many standard deviations from the training mean.
MAX_Z_SCORE = 6.0
# The bounds of a heavy-tailed column extend to this multiple of its largest training deviation.
TAIL_MARGIN = 1.5

_YES_NO = [0.0, 1.0]
_MIN_BINARY_ROW_COUNT = 4


def infer_domains(table: pd.DataFrame) -> dict[str, Domain]:
    """Infer the valid values of each column from the training rows.

    Parameters
    ----------
    table : DataFrame of shape (n_rows, n_columns)
        The columns that the model is trained on.

    Returns
    -------
    domains : dict
        The domain of each column, to be stored in the model's metadata.
    """
    return {str(name): _infer_domain(column.dropna()) for name, column in table.items()}


def recover_domains(schema: Mapping[str, Mapping[str, Any]]) -> dict[str, Domain]:
    """Recover the valid values of each column for a model that stored no domains.

    Parameters
    ----------
    schema : mapping
        For each column, ``{"categories": [...]}``, or the training mean and sample standard
        deviation as ``{"centre": ..., "scale": ...}``.

    Returns
    -------
    domains : dict
        As returned by `infer_domains`.
    """
    domains = {}
    for name, statistics in schema.items():
        if "categories" in statistics:
            domains[name] = {"categories": list(statistics["categories"])}
        else:
            domains[name] = _recover_numeric_domain(statistics["centre"], statistics["scale"])
    return domains


def validate_columns(
    table: pd.DataFrame, domains: Mapping[str, Domain]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Convert new rows to the training columns' types, and find the rows that cannot be scored.

    Each value is judged on its own, so an invalid row does not affect the others. A blank is
    always valid.

    Parameters
    ----------
    table : DataFrame of shape (n_rows, n_table_columns)
        New rows, indexed by recording name.
    domains : mapping
        From `infer_domains` or `recover_domains`.

    Returns
    -------
    inputs : DataFrame of shape (n_rows, n_columns)
        The columns of `domains`, with NaN for each blank or invalid value.
    problems : dict
        For each row with an invalid value, a message that names the column and the value.

    Raises
    ------
    InputError
        If `table` lacks a column of `domains`.
    """
    table = table.rename(columns=str)
    missing_columns = [name for name in domains if name not in table]
    if missing_columns:
        raise InputError(
            f"The model needs these columns, which may be blank: {', '.join(missing_columns)}."
        )

    columns = {}
    messages: dict[str, list[str]] = {}
    for name, domain in domains.items():
        column = table[name].astype(object)
        converted = {}
        for value in column.dropna().unique():
            try:
                converted[value] = _convert_value(value, domain)
            except InputError as error:
                for row in table.index[column == value]:
                    messages.setdefault(row, []).append(f"column {name!r} {error}")
        columns[name] = column.map(converted).astype(object if "categories" in domain else float)

    problems = {row: "; ".join(row_messages) for row, row_messages in messages.items()}
    return pd.DataFrame(columns, table.index), problems


def _infer_domain(values: pd.Series) -> Domain:
    """Infer one column's domain from its non-missing training values."""
    if not pd.api.types.is_numeric_dtype(values):
        return {"categories": sorted(set(values.astype(str)))}

    values = values.astype(float)
    distinct_values = sorted(set(values))
    if set(distinct_values) <= set(_YES_NO):
        return {"values": list(_YES_NO)}
    if len(distinct_values) == 2 and all(value.is_integer() for value in distinct_values):
        return {"values": distinct_values}

    mean = float(values.mean())
    standard_deviation = float(values.std()) if len(distinct_values) > 1 else 1.0
    largest_deviation = float((values - mean).abs().max())
    radius = max(MAX_Z_SCORE * standard_deviation, TAIL_MARGIN * largest_deviation)
    low = mean - radius
    if distinct_values[0] >= 0:
        # In a non-negative column, a number such as -1 or -99 is a code for a missing value.
        low = max(low, 0.0)
    return {"bounds": [low, mean + radius]}


def _recover_numeric_domain(mean: float, standard_deviation: float) -> Domain:
    """Recover a numeric column's domain from its mean and sample standard deviation."""
    # A constant column was stored with a scale of exactly 1.
    if standard_deviation == 1 and mean in _YES_NO:
        return {"values": list(_YES_NO)}

    # If k of n values are c + 1 and the others are c, the mean is c + p with p = k / n, and the
    # sample variance is p (1 - p) n / (n - 1). Solve for n, and test that n and k are integers.
    lower_code = float(math.floor(mean))
    fraction = mean - lower_code
    excess_variance = standard_deviation**2 - fraction * (1 - fraction)
    if excess_variance > 0:
        row_count = standard_deviation**2 / excess_variance
        counts = np.array([row_count, fraction * row_count])
        are_integers = np.allclose(counts, counts.round(), rtol=1e-6, atol=0)
        if are_integers and round(row_count) >= _MIN_BINARY_ROW_COUNT:
            return {"values": [lower_code, lower_code + 1]}

    radius = MAX_Z_SCORE * standard_deviation
    return {"bounds": [mean - radius, mean + radius]}


def _parse_number(value: object) -> float | None:
    """Parse a value as a table's cell: NaN if it means "unknown", and None if it is other text."""
    if not isinstance(value, str):
        return float(value)  # type: ignore[arg-type]
    try:
        parsed = column_parsers.parse_values(column_parsers.normalize_text(pd.Series([value])))
    except InputError:
        return None
    return float(parsed.iloc[0]) if pd.api.types.is_numeric_dtype(parsed) else None


def _convert_value(value: object, domain: Domain) -> object:
    """Convert a non-missing value to the domain's type, or raise InputError."""
    if value in domain.get("categories", ()):
        return value
    number = _parse_number(value)
    if number is not None and math.isnan(number):
        return math.nan
    description = repr(value) if number is None or isinstance(value, str) else f"{number:g}"

    if "categories" in domain:
        # A new table that holds only "yes" and "no" of the categories is read as numbers.
        for category in domain["categories"]:
            if number is not None and _parse_number(category) == number:
                return category
        expected = f"one of {', '.join(map(repr, domain['categories']))}"
    elif "values" in domain:
        if number in domain["values"]:
            return number
        low, high = domain["values"]
        expected = "yes or no" if domain["values"] == _YES_NO else f"{low:g} or {high:g}"
    else:
        low, high = domain["bounds"]
        if number is not None and low <= number <= high:
            return number
        expected = f"a number from {low:.4g} to {high:.4g}"
    raise InputError(f"is {description}, but the model accepts only {expected}, or a blank")
