"""Training of the rating regressor on experts' ratings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from speechlab.defects.assessment import regressor
from speechlab.defects.assessment.features import PHONE_COUNT
from speechlab.defects.assessment.regressor import Contexts, RatingRegressor, Weights
from speechlab.nn.backend import Tensor, set_seed
from speechlab.nn.trainer import Batch, Trainer

BATCH_SIZE = 32

_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.1
_DROPOUT_RATE = 0.05
_INITIAL_KERNEL_STD = 0.07
_MIN_FEATURE_STD = 1e-3
# The one-hot phones and the phones' probabilities get one scale, or rare ones would be magnified.
_PHONE_FEATURES = slice(0, 2 * PHONE_COUNT)
_PHONE_FEATURE_STD = 0.5
_MEAN_PHONES_PER_SENTENCE = 19
_MEAN_WORDS_PER_SENTENCE = 6
_MIN_SENTENCE_PHONES = 10  # a shorter example, which is a single word, counts for less
_LENGTH_JITTER = 3  # phones; mixes sentences of similar lengths between batches
_LENGTH_BUCKET = 8  # batches are padded to a multiple, so that few shapes are compiled


class Example(NamedTuple):
    """One sentence.

    Attributes
    ----------
    features : ndarray of shape (n_phones, n_features)
    word_indices : ndarray of shape (n_phones,)
    ratings : ndarray of shape (n_phones, len(SCALES))
        NaN where there is no rating.
    """

    features: NDArray
    word_indices: NDArray
    ratings: NDArray


class RegressorLayer(keras.Layer):
    """The weights of `regressor.forward` as Keras variables, with dropout on the input."""

    def __init__(self, feature_count: int, width: int, member_count: int) -> None:
        super().__init__()
        output_count = len(regressor.SCALES)

        def add_kernel(input_count: int, unit_count: int) -> keras.Variable:
            initializer = keras.initializers.RandomNormal(stddev=_INITIAL_KERNEL_STD)
            return self.add_weight((member_count, 1, input_count, unit_count), initializer)

        def add_bias(unit_count: int) -> keras.Variable:
            return self.add_weight((member_count, 1, 1, unit_count), "zeros")

        self.dropout = keras.layers.Dropout(_DROPOUT_RATE)
        self.regressor_weights = Weights(
            input_kernel=add_kernel(feature_count, width),
            input_bias=add_bias(width),
            phone_kernel=add_kernel(width, width),
            previous_phone_kernel=add_kernel(width, width),
            next_phone_kernel=add_kernel(width, width),
            word_kernel=add_kernel(width, width),
            sentence_kernel=add_kernel(width, width),
            hidden_bias=add_bias(width),
            output_kernel=add_kernel(width, output_count),
            output_bias=add_bias(output_count),
        )

    def call(self, features: Tensor, contexts: Tensor, training: bool = False) -> Tensor:
        outputs = regressor.forward(
            self.dropout(features, training=training),
            Contexts(*ops.unstack(contexts, axis=1)),
            Weights(*(variable.value for variable in self.regressor_weights)),
        )
        return ops.concatenate(outputs, axis=-1)


def compute_feature_statistics(features: NDArray) -> tuple[NDArray, NDArray]:
    """Return the means and scales that standardize (n_phones, n_features) `features`."""
    stds = features.std(axis=0) + _MIN_FEATURE_STD
    stds[_PHONE_FEATURES] = _PHONE_FEATURE_STD
    return features.mean(axis=0), stds


def train_regressor(
    examples: Sequence[Example],
    *,
    member_count: int = 4,
    width: int = 48,
    epochs: int = 30,
    seed: int = 0,
) -> RatingRegressor:
    """Minimize the squared error of the phones', words' and sentences' ratings together."""
    all_features = np.vstack([example.features for example in examples])
    feature_means, feature_stds = compute_feature_statistics(all_features)

    rng = np.random.default_rng(seed)
    sorted_examples = sorted(
        examples, key=lambda example: len(example.features) + _LENGTH_JITTER * rng.random()
    )
    batches = [
        _build_batch(sorted_examples[start : start + BATCH_SIZE], feature_means, feature_stds)
        for start in range(0, len(examples), BATCH_SIZE)
    ]

    set_seed(seed)
    layer = RegressorLayer(len(feature_means), width, member_count)

    def compute_loss(
        features: Tensor, contexts: Tensor, targets: Tensor, loss_weights: Tensor, training: bool
    ) -> Tensor:
        errors = layer(features, contexts, training=training) - targets
        return ops.sum(loss_weights * errors**2) / BATCH_SIZE

    learning_rate = keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, epochs * len(batches))
    optimizer = keras.optimizers.AdamW(learning_rate, weight_decay=_WEIGHT_DECAY)
    Trainer(layer, optimizer, compute_loss, static_shapes=True).fit(
        lambda rng: [batches[index] for index in rng.permutation(len(batches))],
        data_key=batches,
        epochs=epochs,
        seed=seed,
        description="Training the rating regressor",
    )
    weights = Weights(*(variable.numpy() for variable in layer.regressor_weights))
    return RatingRegressor(feature_means, feature_stds, weights)


def _build_batch(examples: Sequence[Example], means: NDArray, stds: NDArray) -> Batch:
    """Return the zero-padded features, contexts, targets and loss weights of `examples`."""
    max_phone_count = max(len(example.features) for example in examples)
    padded_length = _LENGTH_BUCKET * math.ceil(max_phone_count / _LENGTH_BUCKET)
    rows = []
    for features, word_indices, ratings in examples:
        padding = (0, padded_length - len(features))
        targets = (ratings - regressor.RATING_MEANS) / regressor.RATING_STDS
        loss_weights = _compute_loss_weights(word_indices) * np.isfinite(targets)
        rows.append(
            [
                np.pad(regressor.standardize(features, means, stds), [padding, (0, 0)]),
                np.pad(regressor.build_contexts(word_indices), [(0, 0), padding, padding]),
                np.pad(np.nan_to_num(targets), [padding, (0, 0)]),
                np.pad(loss_weights, [padding, (0, 0)]),
            ]
        )
    return tuple(np.array(arrays, np.float32) for arrays in zip(*rows, strict=True))


def _compute_loss_weights(word_indices: NDArray) -> NDArray:
    """Return weights under which each scale of an average sentence sums to 1 over its phones."""
    phone_count = len(word_indices)
    word_lengths = np.bincount(word_indices)[word_indices]
    weights = np.empty((phone_count, len(regressor.SCALES)))
    weights[:, regressor.PHONE_COLUMN] = 1 / _MEAN_PHONES_PER_SENTENCE
    weights[:, regressor.WORD_COLUMN] = 1 / (_MEAN_WORDS_PER_SENTENCE * word_lengths)
    weights[:, regressor.SENTENCE_COLUMNS] = 1 / max(phone_count, _MIN_SENTENCE_PHONES)
    return weights
