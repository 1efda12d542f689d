"""Adaptation of the acoustic model to learners' speech, and to how experts rate their phones."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from assessor import teacher
from assessor.crops import CropSampler
from assessor.data import RatedReading
from speechlab.defects.assessment import features
from speechlab.defects.assessment.confusions import CONFUSION_MASK
from speechlab.defects.assessment.features import (
    ACCURACY_OUTPUT,
    PHONE_COUNT,
    PHONE_OUTPUTS,
    RATING_OUTPUTS,
)
from speechlab.nn.backend import Tensor, set_seed
from speechlab.nn.checkpoints import CheckpointPolicy
from speechlab.nn.trainer import Batch, Trainer
from speechlab.phonetics import acoustic_model, acoustic_model_training
from speechlab.phonetics.acoustic_model import Weights
from speechlab.phonetics.alignment import Alignment
from speechlab.phonetics.features import compute_log_mel
from speechlab.phonetics.lexicon import SILENCE_ID

_INITIAL_RATING_GAIN = 0.3  # a rating logit starts as this multiple of its phone's logit, plus 1

_MIN_PHONE_WEIGHT = 0.05
_RATING_LOSS_WEIGHT = 2
_NON_TARGET_LOSS_WEIGHT = 0.5
_CONFUSION_LOSS_WEIGHT = 0.1
_ACCURACY_LOSS_WEIGHT = 0.3
_TEACHER_LOSS_WEIGHT = 2

_PEAK_LEARNING_RATE = 1.5e-3
_FINAL_RATE_FRACTION = 0.01
_WARMUP_FRACTION = 1 / 30
_WEIGHT_DECAY = 0.05
_REALIGNMENT_FRACTIONS = (1 / 8, 1 / 3)  # of the steps


def align_reading(reading: RatedReading, weights: Weights) -> Alignment:
    """Force-align a reading with the acoustic model that has these `weights`."""
    outputs = acoustic_model.compute_logits(compute_log_mel(reading.signal), weights)
    log_probabilities = features.compute_log_probabilities(outputs)
    return features.align_pronunciations(log_probabilities, reading.pronunciations)


def build_network() -> keras.Model:
    """Build the pretrained acoustic model, with the further outputs that `features` describes.

    A second output predicts the teacher's targets. Its layer is last, and is not shipped.
    """
    base_model = acoustic_model_training.build_network()
    activations = base_model.layers[-1].input
    outputs = layers.Dense(2 * PHONE_COUNT + 1)(activations)
    teacher_layer = layers.Dense(teacher.TARGET_COUNT, kernel_initializer="zeros")
    model = keras.Model(base_model.input, [outputs, teacher_layer(activations)])

    *body_weights, phone_kernel, phone_bias = acoustic_model.load_pretrained_weights()
    accuracy_kernel = np.zeros((len(phone_kernel), 1))
    kernel = np.hstack([phone_kernel, _INITIAL_RATING_GAIN * phone_kernel, accuracy_kernel])
    bias = np.concatenate([phone_bias, np.ones(PHONE_COUNT), [0]])
    model.set_weights([*body_weights, kernel, bias, *teacher_layer.get_weights()])
    return model


def get_shipped_weights(model: keras.Model) -> Weights:
    """Return the weights of `build_network`'s model without those of the teacher's layer."""
    return model.get_weights()[:-2]


def compute_loss(outputs: Tensor, phone_ids: Tensor, ratings: Tensor, accuracies: Tensor) -> Tensor:
    """Return the loss of a batch.

    Parameters
    ----------
    outputs : tensor of shape (n_crops, n_frames, 2 * PHONE_COUNT + 1)
    phone_ids : tensor of shape (n_crops, n_frames)
    ratings : tensor of shape (n_crops, n_frames)
        Rating of each frame's phone, scaled to the range from 0 to 1.
    accuracies : tensor of shape (n_crops,)
        Standardized rating of each crop's sentence, or NaN.
    """
    rating_logits = outputs[..., RATING_OUTPUTS]
    speech_mask = ops.cast(ops.not_equal(phone_ids, SILENCE_ID), "float32")
    target_one_hot = ops.one_hot(phone_ids, PHONE_COUNT)

    # Down-weight mispronounced frames, so that they are not learned as examples of their phone.
    phone_weights = _MIN_PHONE_WEIGHT + (1 - _MIN_PHONE_WEIGHT) * ratings**2
    phone_losses = ops.sparse_categorical_crossentropy(
        phone_ids, outputs[..., PHONE_OUTPUTS], from_logits=True
    )

    target_rating_logits = ops.sum(rating_logits * target_one_hot, axis=-1)
    rating_losses = ops.binary_crossentropy(ratings, target_rating_logits, from_logits=True)

    # A well pronounced frame must not be acceptable as any other phone.
    non_target_sums = ops.sum(ops.softplus(rating_logits) * (1 - target_one_hot), axis=-1)
    non_target_losses = ratings * non_target_sums / (PHONE_COUNT - 1)
    confusable_mask = ops.matmul(target_one_hot, CONFUSION_MASK.astype(np.float32))
    confusion_losses = ratings**2 * ops.sum(ops.softplus(rating_logits) * confusable_mask, axis=-1)

    accuracy_sums = ops.sum(outputs[..., ACCURACY_OUTPUT] * speech_mask, axis=1)
    predicted_accuracies = accuracy_sums / (ops.sum(speech_mask, axis=1) + 1)
    is_rated = ops.cast(ops.isfinite(accuracies), "float32")
    accuracy_loss = ops.mean(is_rated * (predicted_accuracies - ops.nan_to_num(accuracies)) ** 2)

    speech_losses = (
        _RATING_LOSS_WEIGHT * rating_losses
        + _NON_TARGET_LOSS_WEIGHT * non_target_losses
        + _CONFUSION_LOSS_WEIGHT * confusion_losses
    )
    frame_loss = ops.mean(phone_losses * phone_weights + speech_mask * speech_losses)
    return frame_loss + _ACCURACY_LOSS_WEIGHT * accuracy_loss


def compute_teacher_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean squared error, in which frames whose targets are all zero count as 0."""
    has_targets = ops.any(ops.not_equal(targets, 0), axis=-1, keepdims=True)
    return ops.mean(ops.cast(has_targets, "float32") * (predictions - targets) ** 2)


def compute_teacher_targets(
    readings: Sequence[RatedReading], alignments: Sequence[Alignment], *, use_teacher: bool
) -> list[NDArray]:
    """Return the teacher's targets for each learner's reading, and no rows for other readings."""
    targets = [np.empty((0, teacher.TARGET_COUNT), np.float32)] * len(readings)
    if use_teacher:
        indices = [index for index, reading in enumerate(readings) if not reading.is_native]
        states = teacher.compute_states([readings[index].signal for index in indices])
        projected = teacher.project_states(states, [alignments[index] for index in indices])
        for index, values in zip(indices, projected, strict=True):
            targets[index] = values
    return targets


def adapt_acoustic_model(
    readings: Sequence[RatedReading],
    *,
    step_count: int,
    use_teacher: bool,
    steps_per_epoch: int = 20,
    batch_size: int = 12,
    seed: int = 0,
) -> Weights:
    """Fine-tune the acoustic model, and return its weights. A finished training is cached.

    The learners' readings are aligned again twice, as the model adapts to their voices. A
    checkpoint can be saved after each epoch.
    """
    set_seed(seed)
    model = build_network()
    learning_rate = keras.optimizers.schedules.CosineDecay(
        0.0,
        step_count,
        alpha=_FINAL_RATE_FRACTION,
        warmup_target=_PEAK_LEARNING_RATE,
        warmup_steps=int(_WARMUP_FRACTION * step_count),
    )
    optimizer = keras.optimizers.AdamW(learning_rate, weight_decay=_WEIGHT_DECAY)

    def compute_batch_loss(*batch: Tensor, training: bool) -> Tensor:
        log_mels, phone_ids, ratings, teacher_targets, accuracies = batch
        outputs, teacher_predictions = model(log_mels, training=training)
        teacher_loss = compute_teacher_loss(teacher_predictions, teacher_targets)
        loss = compute_loss(outputs, phone_ids, ratings, accuracies)
        return loss + _TEACHER_LOSS_WEIGHT * teacher_loss

    initial_weights = acoustic_model.load_pretrained_weights()
    alignments = [align_reading(reading, initial_weights) for reading in readings]
    teacher_targets = compute_teacher_targets(readings, alignments, use_teacher=use_teacher)
    sampler = CropSampler(readings, alignments, teacher_targets)
    pending_epochs = [
        int(fraction * step_count) // steps_per_epoch for fraction in _REALIGNMENT_FRACTIONS
    ]

    def make_batches(rng: np.random.Generator) -> Iterator[Batch]:
        nonlocal sampler
        # A resumed training may have passed a realignment, and then makes up for it.
        epoch = int(optimizer.iterations) // steps_per_epoch
        if pending_epochs and epoch >= pending_epochs[0]:
            pending_epochs[:] = [pending for pending in pending_epochs if pending > epoch]
            weights = get_shipped_weights(model)
            for index, reading in enumerate(readings):
                if not reading.is_native:
                    alignments[index] = align_reading(reading, weights)
            sampler = CropSampler(readings, alignments, teacher_targets)

        for _ in range(steps_per_epoch):
            crops = [sampler.draw_crop(rng) for _ in range(batch_size)]
            yield tuple(np.stack(arrays) for arrays in zip(*crops, strict=True))

    Trainer(model, optimizer, compute_batch_loss).fit(
        make_batches,
        data_key=(list(readings), step_count, steps_per_epoch, batch_size, use_teacher),
        epochs=step_count // steps_per_epoch,
        seed=seed,
        policy=CheckpointPolicy(use_cache=True),
        description="Adapting the acoustic model",
    )
    return get_shipped_weights(model)
