"""Detection of a replaced phone, which experts who rate learners often accept as an accent."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speechlab.defects.assessment import regressor
from speechlab.phonetics.alignment import Alignment
from speechlab.phonetics.lexicon import PHONES

# These fricatives differ from each other mainly above 4 kHz.
WIDEBAND_PHONES = ("S", "Z", "F", "TH")

# The highest scores that each logit allows, with linear interpolation. At 0 a phone is missed.
_PHONE_LIMITS = ((-0.01, 0, 3, 8), (2, 1.49, 1.4, 0.8))
_WORD_LIMITS = ((0, 3, 8), (10, 7, 5))
# Fluent speakers shorten these vowels until they have no quality of their own.
_IS_REDUCIBLE = np.isin(PHONES, ("AH", "IH"))
_MAX_REDUCED_FRAMES = 2
_NEEDS_WIDEBAND = np.isin(PHONES, WIDEBAND_PHONES)


class SubstitutionDetector(NamedTuple):
    """A perceptron with one hidden layer, on the pronunciation features of one phone."""

    feature_means: NDArray
    feature_stds: NDArray
    hidden_kernel: NDArray
    hidden_bias: NDArray
    output_kernel: NDArray
    output_bias: NDArray

    def predict(self, features: NDArray) -> NDArray:
        """Map (n_acoustic_models, n_phones, n_features) to a logit that is positive if replaced."""
        standardized = regressor.standardize(features, self.feature_means, self.feature_stds)
        hidden = np.maximum(standardized @ self.hidden_kernel + self.hidden_bias, 0)
        return (hidden @ self.output_kernel + self.output_bias).mean(axis=(0, 2))


def limit_ratings(
    ratings: NDArray, logits: NDArray, aligned: Alignment, *, narrowband: bool
) -> NDArray:
    """Lower the phone and word ratings at replaced phones, and remove those that are guesses.

    Parameters
    ----------
    ratings : ndarray of shape (n_phones, len(SCALES))
    logits : ndarray of shape (n_phones,)
        From `SubstitutionDetector.predict`.
    aligned : Alignment
    narrowband : bool
        Whether the recording lacks the frequencies above 4 kHz.

    Returns
    -------
    limited : ndarray of shape (n_phones, len(SCALES))
        A word's rating is the lowest among its rows. A phone's is NaN if the bandwidth hides it.
    """
    durations = aligned.end_frames - aligned.start_frames
    is_reduced = _IS_REDUCIBLE[aligned.phone_ids] & (durations <= _MAX_REDUCED_FRAMES)
    logits = np.where(is_reduced, -np.inf, logits)
    is_hidden = narrowband & _NEEDS_WIDEBAND[aligned.phone_ids]
    limits = np.full(ratings.shape, np.inf)
    limits[:, regressor.PHONE_COLUMN] = np.interp(logits, *_PHONE_LIMITS)
    limits[:, regressor.WORD_COLUMN] = np.interp(logits, *_WORD_LIMITS)
    limits[is_hidden, regressor.PHONE_COLUMN] = np.nan
    limits[is_hidden, regressor.WORD_COLUMN] = np.inf
    return np.minimum(ratings, limits)
