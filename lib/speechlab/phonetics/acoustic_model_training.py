"""Training of the acoustic model on force-aligned speech, with data augmentation."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from speechlab.audio import HOP_LENGTH, Signal, augmentation
from speechlab.corpora import Recordings
from speechlab.nn.backend import Tensor, set_seed
from speechlab.nn.trainer import Batch, Trainer
from speechlab.phonetics import alignment, features
from speechlab.phonetics.acoustic_model import INPUT_STRIDE, Weights
from speechlab.phonetics.lexicon import PHONES, SILENCE_ID

Example = tuple[Signal, NDArray]  # a 16 kHz signal, and the phone index of each 10 ms

CROP_FRAMES = 224
BATCH_SIZE = 16
PEAK_LEARNING_RATE = 2e-3
FINAL_LEARNING_RATE_RATIO = 0.01
STEPS_PER_WARMUP_STEP = 30
WEIGHT_DECAY = 0.05

MAX_LOG_SPEED = 0.17
MAX_LOG_TEMPO = 0.2
NARROWBAND_PROBABILITY = 0.1
NOISE_PROBABILITY = 0.6
NOISE_SNR_RANGE_DB = (3, 35)
NOISE_COLORATIONS = (0, 0, 0.7, 1)
MAX_MASKED_BANDS = 6
MAX_MASKED_FRAMES = 7
_CROP_MARGIN_FRAMES = 4  # covers the analysis window of the last frame


def build_network(width: int = 176, block_count: int = 7) -> keras.Model:
    """Build the acoustic model. With the defaults, its receptive field is 0.6 s.

    Parameters
    ----------
    width : int, default=176
        Number of channels in each hidden layer.
    block_count : int, default=7
        Number of residual blocks.

    Returns
    -------
    network : keras.Model
        Maps log-mel features of shape (batch, n_frames, 40) to phone logits of shape
        (batch, n_frames / 2, n_phones).
    """
    log_mel = keras.Input((None, features.BAND_COUNT))
    residual = layers.Conv1D(width, 6, strides=INPUT_STRIDE, padding="same")(log_mel)
    for _ in range(block_count):
        activations = layers.ReLU()(layers.BatchNormalization()(residual))
        residual = residual + layers.Conv1D(width, 5, padding="same")(activations)
    activations = layers.ReLU()(layers.BatchNormalization()(residual))
    logits = layers.Dense(len(PHONES))(activations)
    return keras.Model(log_mel, logits, name="acoustic_model")


def align_recordings(recordings: Recordings) -> list[Example]:
    """Label the frames of each recording by forced alignment of its English transcript.

    Parameters
    ----------
    recordings : Recordings
        With a ``text`` column. Recordings that cannot be aligned are skipped.

    Returns
    -------
    examples : list of (signal, labels)
        Each 16 kHz signal, and the index in ``lexicon.PHONES`` of each 10 ms of it.
    """
    recordings.require_column("text", "The acoustic model is trained on transcripts.")

    def align_recording(name: str) -> Example:
        signal = recordings.signal(name)
        result = alignment.align_text(signal, recordings.table.text[name])
        return signal, result.get_frame_phone_ids(len(signal) // HOP_LENGTH + 1).astype(np.int32)

    return list(recordings.map(align_recording, "Aligning").values())


def sample_augmented_crop(
    signal: Signal,
    labels: NDArray,
    rng: np.random.Generator,
    *,
    channel: Callable[[Signal], Signal] | None = None,
) -> tuple[NDArray, NDArray]:
    """Cut a random crop with a perturbed speed and tempo, noise, band-limiting and SpecAugment.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.
    labels : ndarray of shape (n_frames,)
        A label for each 10 ms. Frames after its end get the label 0.
    rng : numpy.random.Generator
    channel : callable, optional
        Filters the crop after the noise is added, as a telephone line does.

    Returns
    -------
    log_mel : ndarray of shape (CROP_FRAMES, 40)
    crop_labels : ndarray of shape (CROP_FRAMES / 2,)
    """
    speed = np.exp(rng.uniform(-MAX_LOG_SPEED, MAX_LOG_SPEED))
    tempo = np.exp(rng.uniform(-MAX_LOG_TEMPO, MAX_LOG_TEMPO))
    length = int((CROP_FRAMES * tempo + _CROP_MARGIN_FRAMES) * HOP_LENGTH * speed)
    crop, start = augmentation.crop_at_speed(signal, length, speed, rng)
    if rng.random() < NARROWBAND_PROBABILITY:
        crop = augmentation.limit_bandwidth(crop)
    if rng.random() < NOISE_PROBABILITY:
        crop = augmentation.add_random_noise(
            crop, rng, snr_range_db=NOISE_SNR_RANGE_DB, colorations=NOISE_COLORATIONS
        )
    if channel:
        crop = channel(crop)

    # Repeating or dropping frames changes the tempo, and leaves pitch and formants as they are.
    frame_indices = (np.arange(CROP_FRAMES) * tempo).astype(int)
    log_mel = features.compute_log_mel(crop)[frame_indices]

    first_band = rng.integers(features.BAND_COUNT)
    first_frame = rng.integers(CROP_FRAMES)
    log_mel[:, first_band : first_band + rng.integers(MAX_MASKED_BANDS + 1)] = 0
    log_mel[first_frame : first_frame + rng.integers(MAX_MASKED_FRAMES + 1)] = 0

    output_centers = frame_indices[::INPUT_STRIDE] + 0.5
    label_indices = (start / HOP_LENGTH + output_centers * speed).round().astype(int)
    return log_mel, np.append(labels, SILENCE_ID)[np.minimum(label_indices, len(labels))]


def train_network(examples: Sequence[Example], *, steps: int, seed: int) -> Weights:
    """Train the acoustic model with a frame-level cross-entropy. Resumes from a checkpoint.

    Parameters
    ----------
    examples : sequence of (signal, labels)
        The result of `align_recordings`.
    steps : int
        Number of batches.
    seed : int
        Seed of the initial weights and the batches.

    Returns
    -------
    weights : list of ndarray
        For ``acoustic_model.compute_logits``.
    """
    lengths = np.array([len(signal) for signal, _ in examples], float)
    sampling_weights = lengths / lengths.sum()

    def make_batches(rng: np.random.Generator) -> list[Batch]:
        indices = rng.choice(len(examples), BATCH_SIZE, p=sampling_weights)
        selected = [examples[index] for index in indices]
        crops = [sample_augmented_crop(signal, labels, rng) for signal, labels in selected]
        log_mel, labels = zip(*crops, strict=True)
        return [(np.stack(log_mel), np.stack(labels).astype(np.int32))]

    set_seed(seed)
    network = build_network()

    def compute_loss(log_mel: Tensor, labels: Tensor, *, training: bool) -> Tensor:
        logits = network(log_mel, training=training)
        return ops.mean(ops.sparse_categorical_crossentropy(labels, logits, from_logits=True))

    schedule = keras.optimizers.schedules.CosineDecay(
        initial_learning_rate=0.0,
        decay_steps=steps,
        alpha=FINAL_LEARNING_RATE_RATIO,
        warmup_target=PEAK_LEARNING_RATE,
        warmup_steps=steps // STEPS_PER_WARMUP_STEP,
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY)
    Trainer(network, optimizer, compute_loss, static_shapes=True).fit(
        make_batches,
        data_key=list(examples),
        epochs=steps,
        seed=seed,
        description="Training the acoustic model",
    )
    return network.get_weights()
