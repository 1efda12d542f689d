"""Minibatches for the hash network's two training stages.

Each function takes the indices of the recordings to batch. Without `rng`, nothing is shuffled or
augmented. Padded batches come in few shapes, because XLA compiles once for each.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from speechlab.nn.backend import USES_JAX
from speechlab.nn.trainer import Batch, split_into_batches
from speechlab.retrieval.network import DOWNSAMPLING_FACTOR
from speechlab.retrieval.preprocessing import (
    TAIL_FRAME_COUNT,
    pad_sequences,
    round_up,
    stretch_mfccs,
)

BATCH_SIZE = 32
STRETCHED_CTC_BATCH_SIZE = 4

_MAX_LOG_STRETCH = 0.15
_MIN_FRAMES_PER_LABEL = 1.3  # leaves room for CTC's blanks between repeated labels
_SHORT_BUCKET_FRACTION = 1 / 3  # of the longest recording


def batch_padded_transcriptions(
    mfccs: Sequence[NDArray],
    labels: Sequence[NDArray],
    indices: NDArray,
    rng: np.random.Generator | None,
) -> Iterator[Batch]:
    """Yield (MFCCs, labels, frame counts) at the natural rate, in a short and a long bucket."""
    label_counts = np.array([len(sequence) for sequence in labels])
    frame_counts = np.array([len(sequence) for sequence in mfccs]) + TAIL_FRAME_COUNT
    frame_counts = np.maximum(frame_counts, _MIN_FRAMES_PER_LABEL * label_counts).astype(np.int32)
    is_short = frame_counts <= _SHORT_BUCKET_FRACTION * frame_counts.max()

    batches = []
    for in_bucket in (is_short, ~is_short):
        for rows in _split_into_full_batches(indices[in_bucket[indices]], rng):
            batches.append((rows, frame_counts[in_bucket].max(), label_counts[in_bucket].max()))
    for position in _get_order(len(batches), rng):
        rows, max_frame_count, max_label_count = batches[position]
        yield (
            pad_sequences([mfccs[row] for row in rows], round_up(max_frame_count, 32)),
            pad_sequences([labels[row] for row in rows], max(1, max_label_count)),
            frame_counts[rows],
        )


def batch_stretched_transcriptions(
    log_mels: Sequence[NDArray],
    labels: Sequence[NDArray],
    frame_step: int,
    indices: NDArray,
    rng: np.random.Generator | None,
) -> Iterator[Batch]:
    """Yield (MFCCs, labels, frame counts) of similar recordings, stretched to one length."""
    lengths = np.array([len(log_mels[row]) for row in indices])
    if rng:
        lengths = lengths * np.exp(rng.uniform(-_MAX_LOG_STRETCH, _MAX_LOG_STRETCH, len(indices)))
    order = lengths.argsort()
    groups = split_into_batches((indices[order], lengths[order]), STRETCHED_CTC_BATCH_SIZE)
    shape_multiple = 16 if USES_JAX else 1

    for position in _get_order(len(groups), rng):
        rows, group_lengths = groups[position]
        label_count = max(1, *(len(labels[row]) for row in rows))
        frame_count = int(
            max(group_lengths.mean() / frame_step, _MIN_FRAMES_PER_LABEL * label_count)
        )
        frame_count = round_up(frame_count + TAIL_FRAME_COUNT, shape_multiple)
        yield (
            np.stack([stretch_mfccs(log_mels[row], frame_count, rng) for row in rows]),
            pad_sequences([labels[row] for row in rows], round_up(label_count, shape_multiple)),
            np.full(len(rows), frame_count, np.int32),
        )


def batch_padded_sentences(
    mfccs: Sequence[NDArray], y: NDArray, indices: NDArray, rng: np.random.Generator | None
) -> Iterator[Batch]:
    """Yield (MFCCs, class indices) at the natural rate, padded to the longest recording."""
    frame_count = round_up(max(map(len, mfccs)), DOWNSAMPLING_FACTOR)
    for rows in _split_into_full_batches(indices, rng):
        yield pad_sequences([mfccs[row] for row in rows], frame_count), y[rows]


def batch_stretched_sentences(
    log_mels: Sequence[NDArray],
    y: NDArray,
    frame_count: int,
    indices: NDArray,
    rng: np.random.Generator | None,
) -> Iterator[Batch]:
    """Yield (MFCCs, class indices), with every recording stretched to `frame_count`."""
    for (rows,) in split_into_batches((indices,), BATCH_SIZE, rng):
        yield np.stack([stretch_mfccs(log_mels[row], frame_count, rng) for row in rows]), y[rows]


def _split_into_full_batches(indices: NDArray, rng: np.random.Generator | None) -> NDArray:
    """Return (n_batches, batch_size) indices. The last batch is filled with repeats."""
    batch_size = min(BATCH_SIZE, max(1, len(indices)))
    batch_count = math.ceil(len(indices) / batch_size)
    return np.resize(indices[_get_order(len(indices), rng)], (batch_count, batch_size))


def _get_order(count: int, rng: np.random.Generator | None) -> NDArray:
    return rng.permutation(count) if rng else np.arange(count)
