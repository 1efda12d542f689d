"""Targets for knowledge distillation from Whisper's encoder, which is too slow for `assess`."""

from collections.abc import Sequence

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from speechlab.audio import Signal
from speechlab.nn import whisper
from speechlab.phonetics.alignment import PAUSE_INDEX, Alignment
from speechlab.storage.cache import get_cache_directory

TARGET_COUNT = 48

_LAYER_COUNT = 4  # the later layers describe speech poorly without Whisper's 30 s of padding
_SHRINKAGE = 0.01


def compute_states(signals: Sequence[Signal]) -> list[NDArray]:
    """Return Whisper's (n_frames, width) states of each signal, with a disk cache."""
    encoder = whisper.Encoder()
    memory = joblib.Memory(get_cache_directory() / "teacher", verbose=0)
    encode = memory.cache(_encode_signal, ignore=["encoder"])
    return [encode(encoder, encoder.fingerprint, signal) for signal in signals]


def project_states(states: Sequence[NDArray], alignments: Sequence[Alignment]) -> list[NDArray]:
    """Project each recording's states on the directions that separate halves of phones.

    The linear discriminant analysis sees no ratings. It removes the speaker and the position, which
    dominate the states. The results have the shape (n_frames, TARGET_COUNT) and unit mean variance.
    """
    X = np.vstack([values[::4] for values in states]).astype(np.float32)
    labels = [
        _label_phone_halves(aligned, len(values))[::4]
        for values, aligned in zip(states, alignments, strict=True)
    ]
    analysis = LinearDiscriminantAnalysis(
        solver="eigen", shrinkage=_SHRINKAGE, n_components=TARGET_COUNT
    )
    projected = analysis.fit_transform(X, np.concatenate(labels))
    mean = projected.mean(axis=0)
    std = (projected - mean).std()
    return [((analysis.transform(values) - mean) / std).astype(np.float32) for values in states]


def _encode_signal(encoder: whisper.Encoder, fingerprint: str, signal: Signal) -> NDArray:
    """Return the last computed layer. `fingerprint` keys the cache for `encoder`."""
    return encoder.states(whisper.normalize_level(signal), _LAYER_COUNT)[-1].astype(np.float16)


def _label_phone_halves(aligned: Alignment, frame_count: int) -> NDArray:
    """Label each frame with 2 * phone_id, plus 1 in the second half of a phone."""
    phone_indices = aligned.get_frame_phone_indices(frame_count)
    centers = (aligned.start_frames + aligned.end_frames) / 2
    is_second_half = (np.arange(frame_count) >= centers[phone_indices]) & (
        phone_indices != PAUSE_INDEX
    )
    return 2 * aligned.get_frame_phone_ids(frame_count) + is_second_half
