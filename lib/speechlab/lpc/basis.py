"""The inputs of a predictor: past samples, or the fuzzy basis (equation 5 of the paper)."""

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechlab.errors import InputError
from speechlab.lpc.adaptive_filter import MAX_INPUT_COUNT


def lag_matrix(signal: ArrayLike, order: int) -> NDArray:
    """Arrange the past samples of a signal as rows, without copying them for each row.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
    order : int
        Number of past samples.

    Returns
    -------
    lags : ndarray of shape (n_samples, order)
        A read-only view. Row t is ``signal[t - 1], ..., signal[t - order]``, and samples before
        the start are zero.
    """
    signal = np.asarray(signal, float)
    if signal.ndim != 1:
        raise InputError(f"signal.shape={signal.shape} must be (n_samples,).")
    if order < 0:
        raise InputError(f"order={order} must not be negative.")
    padded = np.concatenate([np.zeros(order), signal])
    windows = np.lib.stride_tricks.sliding_window_view(padded, order)
    return windows[:-1, ::-1]


def fit_batch_lpc(signal: ArrayLike, order: int) -> NDArray:
    """Fit one set of linear prediction coefficients to a whole signal, by the covariance method.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
    order : int
        Number of past samples.

    Returns
    -------
    weights : ndarray of shape (order,)
        The prediction is ``lag_matrix(signal, order) @ weights``.
    """
    signal = np.asarray(signal, float)
    lags = lag_matrix(signal, order)
    weights, *_ = np.linalg.lstsq(lags[order:], signal[order:])
    return weights


def fuzzy_basis(
    lags: ArrayLike, memberships: int = 3, *, span: tuple[float, float] | None = None
) -> NDArray:
    """Compute the firing strength of each fuzzy rule: a product of one membership per lag.

    The membership functions are evenly spaced triangles that sum to 1 (a Ruspini partition).

    Parameters
    ----------
    lags : array-like of shape (n_samples, order)
        Past samples, as from `lag_matrix`.
    memberships : int, default=3
        Number of membership functions per lag.
    span : tuple of (float, float), optional
        The centers of the first and last triangle. Values outside it are clipped. The default is
        the range of `lags`, so pass it when processing a signal in blocks.

    Returns
    -------
    firing_strengths : ndarray of shape (n_samples, memberships**order)
        Each row sums to 1.
    """
    lags = np.array(lags, float, order="C")
    if lags.ndim != 2:
        raise InputError(f"lags.shape={lags.shape} must be (n_samples, order).")
    if not np.isfinite(lags).all():
        raise InputError("lags contains values that are not finite.")
    validate_rule_count(lags.shape[1], memberships)

    if span is None:
        span = (lags.min(), lags.max()) if lags.size else (0, 1)
    low, high = span
    return compute_firing_strengths(lags, memberships, float(low), float(high))


def validate_rule_count(order: int, memberships: int) -> None:
    """Raise InputError unless RLS can fit the ``memberships**order`` rules."""
    if order < 1:
        raise InputError(f"order={order} must be at least 1.")
    if memberships < 2:
        raise InputError(f"memberships={memberships} must be at least 2.")
    # Python integers cannot overflow, as NumPy's would.
    if int(memberships) ** int(order) > MAX_INPUT_COUNT:
        raise InputError(
            f"memberships={memberships} and order={order} give {memberships}^{order} rules, "
            f"but the limit is {MAX_INPUT_COUNT}."
        )


@numba.njit(cache=True, nogil=True)
def compute_firing_strengths(lags: NDArray, memberships: int, low: float, high: float) -> NDArray:
    """Compute `fuzzy_basis` without validation.

    Each lag lies under two adjacent triangles, so only 2**order rules fire. They are the corners
    of a cell in the grid of centers, and bit k of `corner` selects the upper triangle of lag k.
    """
    sample_count, order = lags.shape
    firing_strengths = np.zeros((sample_count, memberships**order))
    span_width = high - low if high > low else 1.0
    inverse_spacing = (memberships - 1) / span_width
    last_cell = memberships - 2

    for row in range(sample_count):
        for corner in range(2**order):
            rule_index = 0
            strength = 1.0
            for k in range(order):
                clipped = min(max(lags[row, k], low), high)
                position = (clipped - low) * inverse_spacing
                triangle_index = min(int(position), last_cell) + ((corner >> k) & 1)
                rule_index = rule_index * memberships + triangle_index
                strength *= max(0.0, 1 - abs(position - triangle_index))
            firing_strengths[row, rule_index] = strength
    return firing_strengths
