"""Train the pretrained phrase hasher on librispeech and arctic. No transcripts are needed.

usage: python training/train_phrase_hasher.py STEPS [--seed N]

The hasher is distilled from a hidden layer of the acoustic model: the teacher gets a whole clean
recording, and the student a short augmented crop of it. That layer is not yet specific to English
phones, so it serves other languages better than the output layer. A second loss classifies
demiphones: halves of phones, each in the context of its neighbor.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
import typer
from keras import layers, ops
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from speechlab import audio, corpora
from speechlab.audio import Signal, augmentation
from speechlab.nn.backend import Tensor, set_seed
from speechlab.nn.checkpoints import CheckpointPolicy
from speechlab.nn.trainer import Batch, Trainer
from speechlab.phonetics import acoustic_model, acoustic_model_training, features
from speechlab.phonetics.acoustic_model import Affine, Layers
from speechlab.phonetics.lexicon import PHONES
from speechlab.progress import show_progress
from speechlab.retrieval.phrase_search import hasher
from speechlab.retrieval.phrase_search.hasher import CONTEXT_SIZE, STATES_PER_PHONE, PhraseHasher

BLOCK_COUNT = 5  # of the acoustic model's seven
EMBEDDING_SIZE = 64  # principal components of the hidden layer
PCA_RECORDING_STEP = 40
QUANTIZATION_RECORDING_STEP = 8
QUANTIZATION_FRAME_STEP = 4
QUANTIZATION_ITERATIONS = 20
BACKGROUND_FRAME_COUNT = 12_000
DEFAULT_PHONE_DURATION = 4  # frames

# Augmentation. Crops and batches are measured in log-mel frames of 10 ms.
BATCH_FRAME_COUNT = 3200
CROP_FRAME_COUNTS = (64, 100, 200, 320)
MAX_LOG_SPEED = 0.2
MAX_LOG_TEMPO = 0.2
PREFIX_LENGTH = 3200  # samples before the crop, whose reverberation reaches into it
CODE_CENTER_OFFSET = 280  # samples from the start of a code's two analysis windows to their center
REVERBERATION_PROBABILITY = 0.45
NARROWBAND_PROBABILITY = 0.1
NOISE_PROBABILITY = 0.4

# Loss
INITIAL_PAUSE_LOGIT = -2
MIN_DEMIPHONE_FRAMES = 30
PAUSE_DISCOUNT = 0.8  # of the embedding loss, in frames that the teacher takes for a pause
PAUSE_LOSS_WEIGHT = 0.2
DEMIPHONE_LOSS_WEIGHT = 0.25
COSINE_SCALE = 12
PEAK_LEARNING_RATE = 2e-3


class Targets(NamedTuple):
    """The teacher's outputs for each 20 ms frame. Demiphone 0 is a pause, and has no loss."""

    embeddings: NDArray
    pause_probabilities: NDArray
    demiphones: NDArray


class Student(keras.Layer):
    """The network that is trained, with the trainable center of each demiphone's embeddings."""

    def __init__(self, network: keras.Model, centers: NDArray) -> None:
        super().__init__()
        self.network = network
        self.centers = keras.Variable(centers, dtype="float32")
        self.built = True


def train_hasher(signals: Sequence[Signal], *, steps: int, seed: int) -> PhraseHasher:
    """Fine-tune the acoustic model's first blocks on 16 kHz `signals`, and quantize its outputs."""
    hidden_states = [compute_teacher_outputs(signal)[0] for signal in signals[::PCA_RECORDING_STEP]]
    pca = PCA(EMBEDDING_SIZE, random_state=seed).fit(np.concatenate(hidden_states))
    projection = pca.components_.T / pca.explained_variance_**0.25  # halfway to whitening
    targets = [
        compute_targets(signal, pca.mean_, projection)
        for signal in show_progress(signals, "Computing targets")
    ]
    targets, centers, frame_counts = index_demiphones(targets)

    set_seed(seed)
    student = Student(build_network(pca.mean_, projection), centers)
    lengths = np.array([len(signal) for signal in signals], float)

    def make_batches(rng: np.random.Generator) -> list[Batch]:
        frame_count = rng.choice(CROP_FRAME_COUNTS)
        batch_size = BATCH_FRAME_COUNT // frame_count
        indices = rng.choice(len(signals), batch_size, p=lengths / lengths.sum())
        crops = [sample_crop(signals[index], targets[index], frame_count, rng) for index in indices]
        return [tuple(map(np.stack, zip(*crops, strict=True)))]

    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=PEAK_LEARNING_RATE, warmup_steps=steps // 30
    )
    trainer = Trainer(student, keras.optimizers.Adam(schedule), make_loss(student, frame_counts))
    trainer.fit(
        make_batches,
        data_key=(list(signals), targets),
        epochs=steps,
        seed=seed,
        policy=CheckpointPolicy(use_cache=True),
        description="Training the phrase hasher",
    )
    rng = np.random.default_rng(seed)
    return quantize(student.network.get_weights(), signals[::QUANTIZATION_RECORDING_STEP], rng)


def load_teacher() -> Layers:
    return Layers.from_weights(acoustic_model.load_pretrained_weights())


def compute_teacher_outputs(signal: Signal) -> tuple[NDArray, NDArray]:
    """Return the hidden state after `BLOCK_COUNT` blocks, and the phone posteriors."""
    log_mel = features.compute_log_mel(signal)
    teacher = load_teacher()
    width = len(teacher.input_convolution.bias)
    identity = Affine(np.eye(width, dtype=np.float32), np.zeros(width, np.float32))
    hidden_weights = teacher.truncate(BLOCK_COUNT, identity).to_weights()
    hidden_state = acoustic_model.compute_logits(log_mel, hidden_weights)
    return hidden_state, softmax(acoustic_model.compute_logits(log_mel), axis=1)


def decode_phones(posteriors: NDArray) -> tuple[NDArray, NDArray]:
    """Return the sequence of most probable phone ids, and the duration of each in frames."""
    frame_ids = uniform_filter1d(posteriors, 3, axis=0).argmax(axis=1)
    boundaries = np.flatnonzero(np.diff(frame_ids, prepend=-1, append=-1))
    return frame_ids[boundaries[:-1]], np.diff(boundaries)


def compute_targets(signal: Signal, mean: NDArray, projection: NDArray) -> Targets:
    """Run the teacher on a clean recording."""
    hidden_state, posteriors = compute_teacher_outputs(signal)
    phone_ids, durations = decode_phones(posteriors)
    (previous_ids, current_ids, next_ids), _ = hasher.expand_phone_contexts(phone_ids, durations)
    is_second_half = np.concatenate([np.arange(duration) >= duration / 2 for duration in durations])
    neighbor_ids = np.maximum(np.where(is_second_half, next_ids, previous_ids), 0)
    demiphones = np.ravel_multi_index(
        (current_ids, neighbor_ids, is_second_half), (len(PHONES), len(PHONES), 2)
    )
    return Targets(
        embeddings=((hidden_state - mean) @ projection).astype(np.float32),
        pause_probabilities=posteriors[:, 0],
        demiphones=np.where(current_ids > 0, demiphones, 0),
    )


def index_demiphones(targets: list[Targets]) -> tuple[list[Targets], NDArray, NDArray]:
    """Renumber the frequent demiphones from 0, and treat the rare ones as pauses.

    Returns the new targets, the (EMBEDDING_SIZE, n_demiphones) mean embeddings, and frame counts.
    """
    embeddings, _, demiphones = map(np.concatenate, zip(*targets, strict=True))
    groups = pd.DataFrame(embeddings).groupby(demiphones)
    frame_counts = groups.size()
    frame_counts = frame_counts[(frame_counts >= MIN_DEMIPHONE_FRAMES) | (frame_counts.index == 0)]
    centers = groups.mean().loc[frame_counts.index].to_numpy().T
    renumbered_targets = []
    for target in targets:
        indices = frame_counts.index.get_indexer(target.demiphones).clip(min=0)
        renumbered_targets.append(target._replace(demiphones=indices.astype(np.int32)))
    return renumbered_targets, centers, frame_counts.to_numpy(np.float32)


def build_network(mean: NDArray, projection: NDArray) -> keras.Model:
    """Build the student from the teacher's weights. Its last output is a pause logit."""
    body = acoustic_model_training.build_network(block_count=BLOCK_COUNT)
    network = keras.Model(body.input, layers.Dense(EMBEDDING_SIZE + 1)(body.layers[-2].output))
    output_kernel = np.pad(projection, [(0, 0), (0, 1)])
    output_bias = np.append(-mean @ projection, INITIAL_PAUSE_LOGIT)
    output_layer = Affine(output_kernel, output_bias)
    network.set_weights(load_teacher().truncate(BLOCK_COUNT, output_layer).to_weights())
    return network


def make_loss(student: Student, frame_counts: NDArray) -> Callable[..., Tensor]:
    """Return the loss function of a batch from `sample_crop`."""
    log_priors = np.log(frame_counts)

    def compute_loss(
        log_mels: Tensor,
        target_embeddings: Tensor,
        pause_probabilities: Tensor,
        demiphones: Tensor,
        training: bool,
    ) -> Tensor:
        outputs = student.network(log_mels, training=training)
        embeddings = ops.normalize(outputs[..., :EMBEDDING_SIZE])
        pause_logits = outputs[..., EMBEDDING_SIZE]

        cosine = ops.sum(ops.normalize(target_embeddings) * embeddings, axis=-1)
        embedding_loss = (1 - PAUSE_DISCOUNT * pause_probabilities) * (1 - cosine)
        pause_loss = ops.binary_crossentropy(pause_probabilities, pause_logits, from_logits=True)

        logits = COSINE_SCALE * embeddings @ ops.normalize(student.centers, axis=0) + log_priors
        demiphone_loss = ops.sparse_categorical_crossentropy(demiphones, logits, from_logits=True)
        demiphone_loss *= ops.cast(demiphones > 0, "float32")
        return ops.mean(
            embedding_loss + PAUSE_LOSS_WEIGHT * pause_loss + DEMIPHONE_LOSS_WEIGHT * demiphone_loss
        )

    return compute_loss


def sample_crop(
    signal: Signal, targets: Targets, frame_count: int, rng: np.random.Generator
) -> Batch:
    """Return `frame_count` log-mel frames in another voice, room and noise, and their targets."""
    speed = np.exp(rng.uniform(-MAX_LOG_SPEED, MAX_LOG_SPEED))
    tempo = np.exp(rng.uniform(-MAX_LOG_TEMPO, MAX_LOG_TEMPO))
    # The extra frames and samples cover the analysis window and the resampler's rounding.
    crop_length = int((frame_count * tempo + 3) * audio.HOP_LENGTH)
    source_length = int((PREFIX_LENGTH + crop_length) * speed) + 2
    crop, start = augmentation.crop_at_speed(signal, source_length, speed, rng)

    if rng.random() < REVERBERATION_PROBABILITY:
        reverberation_s = rng.uniform(0.15, 0.9)
        crop = augmentation.reverberate(crop, reverberation_s, rng, direct_db=rng.uniform(-9, 9))
    crop = crop[PREFIX_LENGTH : PREFIX_LENGTH + crop_length]
    if rng.random() < NARROWBAND_PROBABILITY:
        crop = augmentation.limit_bandwidth(crop)
    if rng.random() < NOISE_PROBABILITY:
        crop = augmentation.add_random_noise(
            crop, rng, snr_range_db=(6, 36), colorations=[0, 0.7, 1]
        )

    # Change the tempo by resampling frames. Each pair of frames gives one code.
    frames = (np.arange(frame_count) * tempo).astype(int)
    centers = start + (PREFIX_LENGTH + audio.HOP_LENGTH * frames[::2] + CODE_CENTER_OFFSET) * speed
    target_frames = ((centers - CODE_CENTER_OFFSET) / hasher.HOP_LENGTH).round().astype(int)
    target_frames = target_frames.clip(0, len(targets.embeddings) - 1)
    return features.compute_log_mel(crop)[frames], *(target[target_frames] for target in targets)


def quantize(
    network: list[NDArray], signals: Sequence[Signal], rng: np.random.Generator
) -> PhraseHasher:
    """Rotate the embeddings into two words of bits, and fit the tables for typed queries."""
    outputs = np.concatenate(
        [
            acoustic_model.compute_logits(features.compute_log_mel(signal), network)
            for signal in signals
        ]
    )
    is_speech = outputs[:, EMBEDDING_SIZE] < 0
    embeddings = outputs[is_speech, :EMBEDDING_SIZE]
    mean = embeddings.mean(axis=0)
    embeddings = embeddings - mean
    rotation = np.hstack(
        [fit_rotation(embeddings[::QUANTIZATION_FRAME_STEP], rng) for _ in range(hasher.WORD_COUNT)]
    )

    # Fold the centering and the rotation into the output layer. The pause logit is unchanged.
    *body_weights, kernel, bias = network
    transform = scipy.linalg.block_diag(rotation, 1)
    weights = [*body_weights, kernel @ transform, (bias - np.append(mean, 0)) @ transform]

    transcriptions = [decode_phones(compute_teacher_outputs(signal)[1]) for signal in signals]
    return PhraseHasher(
        network=[array.astype(np.float32) for array in weights],
        phone_embeddings=fit_phone_embeddings(transcriptions, is_speech, embeddings) @ rotation,
        phone_durations=estimate_phone_durations(transcriptions),
        background_codes=shuffle_seconds(hasher.pack_bits(embeddings @ rotation), rng),
    )


def fit_rotation(embeddings: NDArray, rng: np.random.Generator) -> NDArray:
    """Fit a rotation by iterative quantization (Gong and Lazebnik, 2011)."""
    rotation, _ = np.linalg.qr(rng.standard_normal((EMBEDDING_SIZE, EMBEDDING_SIZE)))
    for _ in range(QUANTIZATION_ITERATIONS):
        rotation, _ = scipy.linalg.orthogonal_procrustes(embeddings, np.sign(embeddings @ rotation))
    return rotation


def fit_phone_embeddings(
    transcriptions: Sequence[tuple[NDArray, NDArray]], is_speech: NDArray, embeddings: NDArray
) -> NDArray:
    """Regress the speech frames' embeddings on their phones, neighbors and states."""
    table_shape = (CONTEXT_SIZE, len(PHONES), STATES_PER_PHONE)
    context_positions = np.arange(CONTEXT_SIZE)[:, None]
    feature_indices = []
    for phone_ids, durations in transcriptions:
        context_ids, states = hasher.expand_phone_contexts(phone_ids, durations)
        coordinates = (context_positions, context_ids.clip(min=0), states)
        feature_indices.append(np.ravel_multi_index(coordinates, table_shape).T)

    # Each frame has CONTEXT_SIZE active indicator features.
    columns = np.concatenate(feature_indices)[is_speech].ravel()
    row_starts = np.arange(0, len(columns) + 1, CONTEXT_SIZE)
    X = scipy.sparse.csr_array(
        (np.ones(len(columns)), columns, row_starts), shape=(len(embeddings), np.prod(table_shape))
    )
    regression = Ridge(alpha=10, fit_intercept=False, solver="cholesky").fit(X, embeddings)
    return regression.coef_.T.reshape(*table_shape, EMBEDDING_SIZE)


def estimate_phone_durations(transcriptions: Sequence[tuple[NDArray, NDArray]]) -> NDArray:
    """Return each phone's mean duration in frames. Phones of one frame are decoding noise."""
    phone_ids, durations = map(np.concatenate, zip(*transcriptions, strict=True))
    means = []
    for phone_id in range(len(PHONES)):
        phone_durations = durations[(phone_ids == phone_id) & (durations > 1)]
        means.append(np.append(phone_durations, DEFAULT_PHONE_DURATION).mean())
    return np.array(means)


def shuffle_seconds(codes: NDArray, rng: np.random.Generator) -> NDArray:
    """Return up to `BACKGROUND_FRAME_COUNT` codes, in random segments of about one second."""
    segments = np.array_split(codes, len(codes) // int(hasher.FRAME_RATE))
    shuffled = np.concatenate([segments[index] for index in rng.permutation(len(segments))])
    return shuffled[:BACKGROUND_FRAME_COUNT]


def main(steps: int, seed: int = 0) -> None:
    """Train the phrase hasher for STEPS steps, and replace the package's weights."""
    signals = [
        signal for name in ("librispeech", "arctic") for signal in corpora.listing(name).signals()
    ]
    model_card = {"steps": steps, "seed": seed, "recordings": len(signals)}
    train_hasher(signals, steps=steps, seed=seed).save(hasher.WEIGHTS_PATH, model_card)


if __name__ == "__main__":
    typer.run(main)
