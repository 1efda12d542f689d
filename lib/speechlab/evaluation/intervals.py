"""Estimates with 95% intervals from a cluster bootstrap of speakers. See docs/audit.md.

Where values or scores have a row for each training run, the interval also covers their spread.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

MIN_GROUP_COUNT = 5
RESAMPLE_COUNT = 1000
INTERVAL_PERCENTILES = (2.5, 97.5)

# By default, a value of this magnitude or more is formatted with one decimal instead of three.
_LARGE_VALUE = 5
# Independent random streams for one seed.
_PRIOR_STREAM = 1
_RUN_STREAM = 2


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. A format specification applies to all three numbers.

    Attributes
    ----------
    value : float
        The statistic of the sample itself.
    low, high : float
        The bounds of the interval, or NaN if there is none.
    """

    value: float
    low: float = math.nan
    high: float = math.nan

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "not measurable"
        if not spec:
            spec = ".1f" if abs(self.value) >= _LARGE_VALUE else ".3f"
        if math.isnan(self.low):
            return f"{self.value:{spec}}"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def __repr__(self) -> str:
        return format(self)

    def clip(self, minimum: float, maximum: float) -> Self:
        """Limit the value and both bounds to the range from `minimum` to `maximum`.

        Parameters
        ----------
        minimum, maximum : float
            In the unit of the value.

        Returns
        -------
        Estimate
        """
        return type(self)(*np.clip([self.value, self.low, self.high], minimum, maximum).tolist())


def resample(
    groups: ArrayLike,
    *,
    subsets: Iterable[NDArray] = (),
    count: int = RESAMPLE_COUNT,
    seed: int = 0,
) -> NDArray[np.float32]:
    """Draw bootstrap resamples of whole groups, as sample weights.

    Compute a statistic under each row of weights, and pass the results to `estimate`. Two
    statistics under the same weights subtract to a paired difference.

    Parameters
    ----------
    groups : array-like of shape (n_samples,)
        The speaker or sentence of each sample.
    subsets : iterable of boolean masks, default=()
        Sets of samples that the statistic depends on separately, such as each class.
    count : int, default=1000
        Number of resamples.
    seed : int, default=0
        Seed for the resamples.

    Returns
    -------
    weights : ndarray of shape (1 + count, n_samples)
        Row 0 is the sample itself. With fewer than five groups, overall or in any of `subsets`,
        an interval would be too narrow, and only row 0 is returned.
    """
    group_indices, unique_groups = pd.factorize(np.asarray(groups), sort=True)
    group_count = len(unique_groups)
    subset_group_counts = [len(set(group_indices[mask])) for mask in subsets]
    if min(subset_group_counts, default=group_count) < MIN_GROUP_COUNT:
        return np.ones((1, len(group_indices)), np.float32)

    # Resample sizes with a chi-square distribution give a mean the tails of Student's t.
    rng = np.random.default_rng(seed)
    resample_sizes = rng.chisquare(group_count - 1, count).astype(int).clip(1)
    drawn_groups = rng.integers(group_count, size=resample_sizes.sum())
    resample_indices = np.repeat(np.arange(count), resample_sizes)

    shape = (count, group_count)
    flat_indices = np.ravel_multi_index((resample_indices, drawn_groups), shape)
    draw_counts = np.bincount(flat_indices, minlength=math.prod(shape)).reshape(shape)
    group_weights = draw_counts * (group_count / resample_sizes[:, np.newaxis])
    return np.vstack([np.ones(group_count), group_weights], dtype=np.float32)[:, group_indices]


def estimate(scores: ArrayLike) -> Estimate:
    """Compute the percentile interval of a resampled statistic.

    Parameters
    ----------
    scores : array-like of shape (1 + n_resamples,) or (n_runs, 1 + n_resamples)
        The statistic under each row of `resample`'s weights, for each training run.

    Returns
    -------
    estimate : Estimate
        Its interval contains its value. Resamples with a non-finite statistic are ignored.
    """
    combined_scores = combine_runs(np.asarray(scores, float))
    value = float(combined_scores[0])
    resampled_scores = combined_scores[1:]
    resampled_scores = resampled_scores[np.isfinite(resampled_scores)]
    if len(resampled_scores) == 0:
        return Estimate(value)
    low, high = np.percentile(resampled_scores, INTERVAL_PERCENTILES).tolist()
    return Estimate(value, min(low, value), max(high, value))


def mean(values: ArrayLike, groups: ArrayLike) -> Estimate:
    """Estimate a mean by resampling groups.

    Parameters
    ----------
    values : array-like of shape (n_samples,) or (n_runs, n_samples)
        NaN is ignored.
    groups : array-like of shape (n_samples,)
        The speaker or sentence of each sample.

    Returns
    -------
    estimate : Estimate
    """
    weights = resample(groups, subsets=_find_valid(values))
    return estimate(compute_weighted_mean(values, weights))


def proportion(hits: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """Estimate the mean of scores between 0 and 1, with Jeffreys' prior.

    Parameters
    ----------
    hits : array-like of shape (n_samples,) or (n_runs, n_samples)
        Booleans, or scores from 0 to 1. NaN is ignored.
    groups : array-like of shape (n_samples,), optional
        The speaker or sentence of each sample. By default, each sample is its own group.

    Returns
    -------
    estimate : Estimate
    """
    hits = np.asarray(hits, float)
    if groups is None:
        # Numbering the samples by rank makes the interval independent of their order.
        groups = np.atleast_2d(hits).mean(axis=0).argsort(kind="stable").argsort()
    valid_masks = _find_valid(hits)
    group_count = len(set(np.asarray(groups)[valid_masks.any(axis=0)]))
    if group_count == 0:
        return Estimate(math.nan)
    scores = compute_weighted_mean(hits, resample(groups, subsets=valid_masks))
    return estimate(apply_jeffreys_prior(scores, group_count)).clip(0, 1)


def estimate_difference(values: ArrayLike, mask: ArrayLike, groups: ArrayLike) -> Estimate:
    """Estimate the mean of `values` where `mask` is True, minus their mean elsewhere.

    Parameters
    ----------
    values : array-like of shape (n_samples,) or (n_runs, n_samples)
        NaN is ignored.
    mask : array-like of bool, shape (n_samples,) or (n_runs, n_samples)
        The samples of the first mean.
    groups : array-like of shape (n_samples,)
        The speaker or sentence of each sample.

    Returns
    -------
    estimate : Estimate
    """
    values = np.asarray(values, float)
    mask = np.asarray(mask, bool)
    inside = np.where(mask, values, np.nan)
    outside = np.where(mask, np.nan, values)
    weights = resample(groups, subsets=_find_valid(np.vstack([inside, outside])))
    inside_means = compute_weighted_mean(inside, weights)
    outside_means = compute_weighted_mean(outside, weights)
    return estimate(inside_means - outside_means)


def estimate_across_runs(values: ArrayLike) -> Estimate:
    """Estimate the mean of one value per training run, with Student's t interval.

    Parameters
    ----------
    values : array-like of shape (n_runs,)

    Returns
    -------
    estimate : Estimate
        It has no interval if there is only one run.
    """
    values = np.asarray(values, float)
    resample_count = RESAMPLE_COUNT if len(values) > 1 else 0
    return estimate(np.repeat(values[:, np.newaxis], 1 + resample_count, axis=1))


def compute_weighted_mean(values: ArrayLike, weights: NDArray) -> NDArray:
    """Compute the mean of the non-NaN `values` (..., n_samples) under each row of `weights`."""
    values = np.asarray(values, float)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (np.nan_to_num(values) @ weights.T) / (~np.isnan(values) @ weights.T)


def apply_jeffreys_prior(scores: NDArray, group_count: float, *, seed: int = 0) -> NDArray:
    """Add half a success and half a failure to resampled proportions (..., 1 + n_resamples).

    Without the prior, every resample of a perfect score would be perfect.
    """
    rng = np.random.default_rng([seed, _PRIOR_STREAM])
    gamma_quantiles = special.gammaincinv(0.5, _make_quantile_levels(scores))
    successes = np.r_[0, rng.permutation(gamma_quantiles)]
    failures = np.r_[0, rng.permutation(gamma_quantiles)]
    return (group_count * scores + successes) / (group_count + successes + failures)


def combine_runs(scores: NDArray, *, seed: int = 0) -> NDArray:
    """Average scores (n_runs, 1 + n_resamples), adding the variation between runs to resamples."""
    scores = np.atleast_2d(scores)
    run_count = len(scores)
    if run_count == 1:
        return scores[0]
    rng = np.random.default_rng([seed, _RUN_STREAM])
    t_quantiles = special.stdtrit(run_count - 1, _make_quantile_levels(scores))
    t_values = np.r_[0, rng.permutation(t_quantiles)]
    return scores.mean(axis=0) + t_values * scores[:, 0].std(ddof=1) / np.sqrt(run_count)


def _find_valid(values: ArrayLike) -> NDArray:
    """Mark the values that are not NaN, as an array (n_runs, n_samples)."""
    return ~np.isnan(np.atleast_2d(np.asarray(values, float)))


def _make_quantile_levels(scores: NDArray) -> NDArray:
    """Make one evenly spaced probability per resample, which varies less than random draws."""
    resample_count = scores.shape[-1] - 1
    return (np.arange(resample_count) + 0.5) / max(resample_count, 1)
