"""A small network that predicts the experts' ratings from each phone's pronunciation features.

`forward` uses only Python operators, so it trains on tensors and runs on NumPy arrays. Every weight
has a leading axis of ensemble members, which are trained side by side and averaged.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Scale(NamedTuple):
    """A rating scale. Its mean and standard deviation standardize the network's targets."""

    mean: float
    std: float
    maximum: float


SENTENCE_SCALES = ["total", "fluency", "accuracy", "prosodic"]
# The network's outputs at each phone, in order.
SCALES = {
    "phone": Scale(1.8, 0.4, 2),
    "word": Scale(9, 1.6, 10),
    **dict.fromkeys(SENTENCE_SCALES, Scale(7.5, 1.5, 10)),
}
RATING_MEANS, RATING_STDS, MAX_RATINGS = np.array(list(SCALES.values()), np.float32).T
PHONE_COLUMN = 0
WORD_COLUMN = 1
SENTENCE_COLUMNS = slice(2, None)

_MAX_Z_SCORE = 5


class Contexts(NamedTuple):
    """Matrices of shape (n_phones, n_phones), each of which averages over a phone's context."""

    previous_phone: Any
    next_phone: Any
    word: Any
    sentence: Any


class Weights(NamedTuple):
    """The network's weights, in their stored order. Each has the shape (n_members, 1, ...)."""

    input_kernel: Any
    input_bias: Any
    phone_kernel: Any
    previous_phone_kernel: Any
    next_phone_kernel: Any
    word_kernel: Any
    sentence_kernel: Any
    hidden_bias: Any
    output_kernel: Any
    output_bias: Any


class RatingRegressor(NamedTuple):
    """The trained network, with the statistics that standardize its input."""

    feature_means: NDArray
    feature_stds: NDArray
    weights: Weights

    @classmethod
    def from_arrays(cls, arrays: Sequence[NDArray]) -> Self:
        """Rebuild the regressor from the result of `to_arrays`."""
        feature_means, feature_stds, *weights = arrays
        return cls(feature_means, feature_stds, Weights(*weights))

    def to_arrays(self) -> list[NDArray]:
        """Return the arrays in their stored order."""
        return [self.feature_means, self.feature_stds, *self.weights]

    def predict(self, features: NDArray, word_indices: NDArray) -> NDArray:
        """Predict one sentence's ratings, averaged over the members and the acoustic models.

        Parameters
        ----------
        features : ndarray of shape (n_acoustic_models, n_phones, n_features)
        word_indices : ndarray of shape (n_phones,)
            Index of each phone's word.

        Returns
        -------
        ratings : ndarray of shape (n_phones, len(SCALES))
            On the experts' scales.
        """
        standardized = standardize(features, self.feature_means, self.feature_stds)
        outputs = forward(standardized, build_contexts(word_indices), self.weights)
        mean_outputs = np.concatenate(outputs, axis=-1).mean(axis=(0, 1))
        return np.clip(mean_outputs * RATING_STDS + RATING_MEANS, 0, MAX_RATINGS)


def build_contexts(word_indices: NDArray) -> Contexts:
    """Build the averaging matrices of a sentence from the index of each phone's word."""
    phone_count = len(word_indices)
    is_same_word = word_indices[:, np.newaxis] == word_indices
    return Contexts(
        previous_phone=np.eye(phone_count, k=-1, dtype=np.float32),
        next_phone=np.eye(phone_count, k=1, dtype=np.float32),
        word=(is_same_word / is_same_word.sum(axis=1)).astype(np.float32),
        sentence=np.full((phone_count, phone_count), 1 / phone_count, np.float32),
    )


def standardize(features: NDArray, means: NDArray, stds: NDArray) -> NDArray:
    """Convert `features` to z-scores, and clip outliers."""
    return np.clip((features - means) / stds, -_MAX_Z_SCORE, _MAX_Z_SCORE)


def forward(features: Any, contexts: Contexts, weights: Weights) -> list[Any]:
    """Return the standardized ratings of each phone, of its word and of its sentence."""
    hidden = _relu(features @ weights.input_kernel + weights.input_bias)
    context = (
        contexts.previous_phone @ (hidden @ weights.previous_phone_kernel)
        + contexts.next_phone @ (hidden @ weights.next_phone_kernel)
        + contexts.word @ (hidden @ weights.word_kernel)
        + contexts.sentence @ (hidden @ weights.sentence_kernel)
    )
    hidden = hidden + _relu(hidden @ weights.phone_kernel + context + weights.hidden_bias)
    outputs = hidden @ weights.output_kernel + weights.output_bias
    return [
        outputs[..., PHONE_COLUMN, None],
        contexts.word @ outputs[..., WORD_COLUMN, None],
        contexts.sentence @ outputs[..., SENTENCE_COLUMNS],
    ]


def _relu(x: Any) -> Any:
    """Return max(x, 0), for an array or a tensor."""
    return (x + abs(x)) / 2
