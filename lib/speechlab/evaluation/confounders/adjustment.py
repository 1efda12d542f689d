"""Adjustment for confounders by regression and by weighting, which use every subject."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate

_MAX_KNOT_COUNT = 10
_SAMPLES_PER_KNOT = 50
_PROPENSITY_INVERSE_PENALTY = 10


def expand_covariates(covariates: pd.DataFrame) -> NDArray:
    """Expand numbers into linear splines, and text and missing values into indicators.

    Returns an array of shape (n_samples, n_terms), whose first term is the intercept.
    """
    knot_count = np.clip(len(covariates) // _SAMPLES_PER_KNOT, 2, _MAX_KNOT_COUNT)
    terms = [np.ones((len(covariates), 1))]
    for _, values in covariates.items():
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > 2:
            values = values.astype(float)
            knots = np.unique(values.quantile(np.linspace(0, 1, knot_count)))
            spline = SplineTransformer(degree=1, knots=knots[:, np.newaxis])
            terms.append(spline.fit_transform(values.fillna(values.median()).to_numpy()[:, None]))
            terms.append(values.isna().to_numpy(float)[:, np.newaxis])
        else:
            terms.append(pd.get_dummies(values, dummy_na=True).to_numpy(float))
    return np.hstack(terms)


def compute_overlap_weights(covariates: pd.DataFrame, y: NDArray) -> NDArray:
    """Weight each sample by the probability of the other class, given its covariates.

    Under these weights, of shape (n_samples,), two classes have nearly the same covariates.
    """
    terms = expand_covariates(covariates)
    propensity_model = LogisticRegression(C=_PROPENSITY_INVERSE_PENALTY, solver="newton-cholesky")
    propensities = propensity_model.fit(terms, y).predict_proba(terms)
    return 1 - propensities[np.arange(len(y)), y]


def estimate_adjusted_difference(
    values: ArrayLike, mask: ArrayLike, groups: ArrayLike, covariates: pd.DataFrame
) -> Estimate:
    """Estimate the coefficient of `mask` in a least-squares regression that has the covariates.

    Samples whose value is NaN are ignored, and the interval resamples `groups`.
    """
    values = np.asarray(values, float)
    is_valid = ~np.isnan(values)
    values = values[is_valid]
    mask = np.asarray(mask, bool)[is_valid]
    design = np.column_stack([mask, expand_covariates(covariates[is_valid])])
    if np.linalg.matrix_rank(design) == np.linalg.matrix_rank(design[:, 1:]):
        return Estimate(np.nan)  # The covariates determine the mask.

    weights = intervals.resample(np.asarray(groups)[is_valid], subsets=[mask, ~mask])
    gram_matrices = np.tensordot(weights, design[:, :, None] * design[:, None, :], axes=1)
    moments = weights @ (design * values[:, np.newaxis])
    inverses = np.linalg.pinv(gram_matrices, rcond=1e-10, hermitian=True)
    return intervals.estimate(np.vecdot(inverses[:, 0], moments))
