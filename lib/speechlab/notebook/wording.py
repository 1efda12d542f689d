"""Estimates and comparisons as sentences."""

import numpy as np
from numpy.typing import ArrayLike

from speechlab.evaluation.intervals import Estimate


def format_difference(
    difference: Estimate, unit: str = "", *, digits: int = 1, words: str = "better/worse"
) -> str:
    """Describe a paired difference by its direction and its positive magnitude.

    Parameters
    ----------
    difference : Estimate
        The difference, with its interval.
    unit : str, default=""
        The unit to write after the magnitude.
    digits : int, default=1
        The number of decimals.
    words : str, default="better/worse"
        The words for a positive and for a negative difference, separated by a slash.

    Returns
    -------
    phrase : str
        For example, "worse by 2.9 dB (2.5 to 3.2)".
    """
    if np.isnan(difference.value):
        return "not measurable"
    positive_word, _, negative_word = words.partition("/")
    direction = positive_word
    if difference.value < 0:
        direction = negative_word
        difference = Estimate(-difference.value, -difference.high, -difference.low)

    magnitude, _, interval = format(difference, f"z.{digits}f").partition(" ")
    if round(difference.value, digits) == 0:
        magnitude = f"less than {10**-digits:.{digits}f}"
    return " ".join(filter(None, [direction, "by", magnitude, unit, interval]))


def describe_mismatch(actual: ArrayLike, expected: ArrayLike, *, rtol: float, atol: float) -> str:
    """Return a clause that says how two arrays differ, or "" if they are equal within tolerance.

    Axes of length 1 are ignored, and NaN equals NaN.
    """
    actual = np.squeeze(np.asarray(actual))
    expected = np.squeeze(np.asarray(expected))
    if actual.shape != expected.shape:
        return f"its shape is {actual.shape}, and the library's is {expected.shape}"

    try:
        dtype = complex if np.iscomplexobj(actual) or np.iscomplexobj(expected) else float
        actual, expected = np.array([actual, expected], dtype)
    except (TypeError, ValueError):
        return "" if np.array_equal(actual, expected) else "the values are not the same"

    is_different = ~np.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    if not is_different.any():
        return ""
    if actual.ndim == 0:
        return f"it is {actual:.4g}, and the library's is {expected:.4g}"
    clause = f"{is_different.sum()} of {actual.size} values differ"
    errors = np.abs(actual - expected)[is_different]
    if np.isfinite(errors).any():
        clause += f", by up to {errors[np.isfinite(errors)].max():.3g}"
    return clause
