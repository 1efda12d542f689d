"""Caliper matching of subjects, so that the classes are balanced on age, date or other columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

# The largest difference within a matched pair, in within-class standard deviations.
MAX_CALIPER = 0.25
# The largest standardized mean difference that may remain between two classes.
MAX_IMBALANCE = 0.1

_CALIPER_FRACTIONS = (1, 0.8, 0.6, 0.4, 0.25, 0.12, 0.06, 0)
# Subjects are matched within random blocks of this size, so that time and memory grow linearly.
_BLOCK_SIZE = 2000
_INFEASIBLE_COST = 1e6
_UNMATCHED = -1
_EPSILON = 1e-9


def match_subjects(subjects: pd.DataFrame, covariates: Sequence[str], *, seed: int = 0) -> NDArray:
    """Match each subject of the rarest class with one similar subject of every other class.

    Text must agree exactly. The caliper on numbers narrows until the classes are balanced.
    Only the column ``label`` and `covariates` are used, never a prediction.

    Returns
    -------
    is_matched : ndarray of bool, shape (n_subjects,)
    """
    order = np.random.default_rng(seed).permutation(len(subjects))
    blocks = np.array_split(order, 1 + len(order) // _BLOCK_SIZE)
    numeric_covariates = subjects[list(covariates)].select_dtypes("number")
    within_class_std = np.sqrt(numeric_covariates.groupby(subjects.label).var().mean()).fillna(0)
    classes = subjects.label.value_counts(ascending=True).index

    is_matched = np.zeros(len(subjects), bool)
    for fraction in _CALIPER_FRACTIONS:
        calipers = fraction * MAX_CALIPER * within_class_std + _EPSILON
        for block in blocks:
            is_matched[block] = _match_block(subjects.iloc[block], classes, covariates, calipers)
        if not is_matched.any():
            break
        if (compute_imbalance(subjects[is_matched], covariates) <= MAX_IMBALANCE).all():
            break
    return is_matched


def compute_imbalance(subjects: pd.DataFrame, covariates: Sequence[str]) -> pd.Series:
    """Compute each covariate's largest standardized difference between two class means.

    Numbers are compared by value and by rank, so that a few outliers cannot hide a difference.
    """
    differences = {}
    for name, values in subjects[list(covariates)].items():
        if pd.api.types.is_numeric_dtype(values):
            columns = pd.DataFrame({"value": values.astype(float), "rank": values.rank()})
        else:
            columns = pd.get_dummies(values, dtype=float)
        class_means = columns.groupby(subjects.label).mean()
        mean_ranges = class_means.max() - class_means.min()
        differences[name] = (mean_ranges / (columns.std() + _EPSILON)).max()
    return pd.Series(differences, dtype=float, name="standardised difference")


def _match_block(
    subjects: pd.DataFrame, classes: pd.Index, covariates: Sequence[str], calipers: pd.Series
) -> NDArray:
    """Find as many matches as the calipers allow, with the smallest total difference."""
    anchors, *other_classes = (np.flatnonzero(subjects.label == label) for label in classes)
    partners = np.full((len(anchors), len(other_classes)), _UNMATCHED)
    for class_index, candidates in enumerate(other_classes):
        costs = np.zeros((len(anchors), len(candidates)))
        for name in covariates:
            values = subjects[name].to_numpy()
            anchor_values = values[anchors, np.newaxis]
            if name in calipers:
                distances = np.abs(anchor_values - values[candidates]) / calipers[name]
                costs += np.where(distances <= 1, distances, _INFEASIBLE_COST)
            else:
                costs += np.where(anchor_values == values[candidates], 0, _INFEASIBLE_COST)

        rows, columns = linear_sum_assignment(costs)
        is_feasible = costs[rows, columns] < _INFEASIBLE_COST
        partners[rows[is_feasible], class_index] = candidates[columns[is_feasible]]

    is_complete = (partners != _UNMATCHED).all(axis=1)
    is_matched = np.zeros(len(subjects), bool)
    is_matched[anchors[is_complete]] = True
    is_matched[partners[is_complete].ravel()] = True
    return is_matched
