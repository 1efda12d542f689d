"""Encoding of a DataFrame, with text and missing values, as the numbers that a network takes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.errors import InputError

CODE_COUNT = 64  # per text column. Code 0 is for a value that is missing, rare or unseen
MAX_Z_SCORE = 10

# By column name: {"categories": [...]} for text, or {"centre": ..., "scale": ...} for numbers.
Schema = dict[str, dict[str, Any]]


def learn(table: pd.DataFrame) -> Schema:
    """Learn how to encode each column from the training rows.

    Parameters
    ----------
    table : DataFrame of shape (n_samples, n_columns)
        Training rows, with numeric and text columns. Values may be missing.

    Returns
    -------
    schema : dict
        By column name: a numeric column's mean and standard deviation, as "centre" and "scale",
        or a text column's 63 most frequent "categories".
    """
    schema: Schema = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            mean, deviation = np.nan_to_num(column.astype(float).agg(["mean", "std"]).to_numpy())
            schema[str(name)] = {"centre": float(mean), "scale": float(deviation) or 1.0}
        else:
            categories = column.dropna().astype(str).value_counts().index
            schema[str(name)] = {"categories": sorted(categories[: CODE_COUNT - 1])}
    return schema


def encode(table: pd.DataFrame, schema: Schema) -> NDArray[np.float32]:
    """Encode the columns that a schema names, in its order.

    Parameters
    ----------
    table : DataFrame of shape (n_samples, n_table_columns)
        Rows to encode. Columns that `schema` does not name are ignored.
    schema : dict
        From `learn`.

    Returns
    -------
    X : ndarray of shape (n_samples, n_columns)
        Standardized numbers, with NaN where one is missing, and category codes.
    """
    table = table.rename(columns=str)
    missing_names = [name for name in schema if name not in table]
    if missing_names:
        raise InputError(
            f"The model needs these columns, which may be blank: {', '.join(missing_names)}."
        )

    X = np.empty((len(table), len(schema)), np.float32)
    for index, (name, encoding) in enumerate(schema.items()):
        if "categories" in encoding:
            categories = pd.Index(encoding["categories"], dtype=str)
            X[:, index] = categories.get_indexer(table[name].astype(str)) + 1
        else:
            X[:, index] = _standardize(table[name], encoding["centre"], encoding["scale"])
    return X


def normalize_rows(weights: NDArray) -> NDArray:
    """Scale each row of non-negative weights to a sum of 1, unless it is all zeros."""
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)


def _standardize(column: pd.Series, mean: float, deviation: float) -> NDArray:
    """Convert a numeric column to clipped z-scores."""
    try:
        values = column.astype(float).to_numpy()
    except ValueError as error:
        raise InputError(f"The column {column.name!r} held numbers in training: {error}") from None
    return np.clip((values - mean) / deviation, -MAX_Z_SCORE, MAX_Z_SCORE)
