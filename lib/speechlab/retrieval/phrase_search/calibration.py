"""The probability that a match is the phrase: a logistic regression, after query expansion.

The search compares the same number of bits in every frame, which is fast. Here its candidates are
compared again, with each bit weighted by its reliability. The likeliest of them are then added to
the query (pseudo-relevance feedback), so that it stands for the phrase as the collection says it.

The size of the index is no input. Right and chance matches both grow in proportion to it, so the
fraction of the matches with the same features that are right stays the same.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_FOUND_PROBABILITY = 0.5
EXPANSION_MATCH_COUNT = 5

# The regression is fitted on random phrases of books, not on the terms that people search for.
# These offsets to its log-odds were chosen on harper-valley's validation calls, as the
# largest multiples of 0.5 at which nine in ten found calls were right.
_SPOKEN_LOG_ODDS_OFFSET = 1.0
_TYPED_LOG_ODDS_OFFSET = 1.5

_EXPANSION_WEIGHT = 0.5  # of a certain match, against the query
_WINDOW_FRAMES = 7  # about two phones


class AlignedMatches(NamedTuple):
    """Matches of one query, warped to its frames.

    Attributes
    ----------
    activations : ndarray of shape (n_frames, 128)
        The query's.
    bits : ndarray of shape (n_matches, n_frames, 128), dtype uint8
        The bits of the frame that each match pairs with each of the query's.
    penalties : ndarray of shape (n_matches,)
        The part of each bit error rate that is due to repeated frames and crossed pauses.
    chance_error_rate : float
        The bit error rate of the query's near matches in unrelated speech. It is low for a short
        query and for common sounds.
    """

    activations: NDArray
    bits: NDArray[np.uint8]
    penalties: NDArray
    chance_error_rate: float


class Calibration(NamedTuple):
    """Coefficients of `compute_match_features`, for spoken and for typed queries."""

    spoken_coefficients: list[float]
    typed_coefficients: list[float]

    def predict_probabilities(self, matches: AlignedMatches, *, is_typed: bool) -> NDArray:
        """Return the (n_matches,) probabilities that the `matches` are their query's phrase."""
        coefficients = self.typed_coefficients if is_typed else self.spoken_coefficients
        offset = _TYPED_LOG_ODDS_OFFSET if is_typed else _SPOKEN_LOG_ODDS_OFFSET

        def predict(expansion_weights: NDArray | None) -> NDArray:
            log_odds = compute_match_features(matches, expansion_weights) @ coefficients + offset
            return 1 / (1 + np.exp(-log_odds))

        return predict(_EXPANSION_WEIGHT * predict(None))


def compute_match_features(
    matches: AlignedMatches, expansion_weights: NDArray | None = None
) -> NDArray:
    """Compute the regression's inputs.

    Parameters
    ----------
    matches : AlignedMatches
    expansion_weights : ndarray of shape (n_matches,), optional
        The `EXPANSION_MATCH_COUNT` distinct matches with the largest weights are added to the
        query. No match is compared with a query that contains it, or a copy of it.

    Returns
    -------
    features : ndarray of shape (n_matches, 4)
        1 for the intercept, the weighted bit error rate, that of the worst window, and
        `chance_error_rate`. The window rejects a word that differs in one phone.
    """
    template = matches.activations / np.abs(matches.activations).mean()
    expansions = [] if expansion_weights is None else _select_expansions(matches, expansion_weights)
    template = template + sum(addend for addend, _ in expansions)
    frame_error_rates = _compute_weighted_error_rates(template, matches.bits)
    for addend, is_copy in expansions:
        frame_error_rates[is_copy] = _compute_weighted_error_rates(
            template - addend, matches.bits[is_copy]
        )

    padded = np.pad(frame_error_rates, [(0, 0), (_WINDOW_FRAMES // 2,) * 2], "symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW_FRAMES, axis=1)
    mean_rates = frame_error_rates.mean(axis=1) + matches.penalties
    worst_rates = windows.mean(axis=2).max(axis=1) + matches.penalties
    columns = np.broadcast_arrays(1, mean_rates, worst_rates, matches.chance_error_rate)
    return np.column_stack(columns)


def _select_expansions(matches: AlignedMatches, weights: NDArray) -> list[tuple[NDArray, NDArray]]:
    """List the weighted (n_frames, 128) signs of the best matches, each with its copies' mask."""
    expansions: list[tuple[NDArray, NDArray]] = []
    is_available = np.ones(len(weights), bool)
    while len(expansions) < EXPANSION_MATCH_COUNT and is_available.any():
        best = np.where(is_available, weights, -1).argmax()
        is_copy = (matches.bits == matches.bits[best]).all(axis=(1, 2))
        expansions.append((weights[best] * (2.0 * matches.bits[best] - 1), is_copy))
        is_available &= ~is_copy
    return expansions


def _compute_weighted_error_rates(template: NDArray, bits: NDArray) -> NDArray:
    """Return the (n_matches, n_frames) fractions of the template's magnitude in differing bits."""
    weights = (template / np.abs(template).sum(axis=1, keepdims=True)).astype(np.float32)
    return weights.clip(min=0).sum(axis=1) - np.einsum("fb,mfb->mf", weights, bits)
