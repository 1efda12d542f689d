"""The paper's preprocessing: from a recording to phrases, to words, to 64 x 64 spectrograms."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speechlab import audio
from speechlab.audio import RATE, Signal, spectra
from speechlab.errors import RecordingError

IMAGE_SIZE = 64  # mel bands, and frames
WINDOW_LENGTH = 512  # samples
HOP_LENGTH = 192  # samples, or 12 ms
MAX_WORD_LENGTH = IMAGE_SIZE * HOP_LENGTH  # samples, or 0.77 s, that fill an image
DYNAMIC_RANGE_DB = 60

_SILENCE_THRESHOLD_DB = 35  # below the loudest frame
_MIN_PHRASE_PAUSE_S = 0.35
_MIN_WORD_PAUSE_S = 0.12
_MIN_SOUND_DURATION_S = 0.1


def split_phrases(signal: Signal) -> NDArray:
    """Find the phrases of a recording, which are separated by pauses of at least 0.35 s.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Audio at 16 kHz.

    Returns
    -------
    spans : ndarray of shape (n_phrases, 2)
        Start and end of each phrase, in samples.
    """
    return _split_at_pauses(signal, _MIN_PHRASE_PAUSE_S)


def split_words(signal: Signal) -> NDArray:
    """Find the words of a recording, by splitting its phrases at pauses of at least 0.12 s.

    Fluent speech and sustained vowels have no such pauses, so a sound that is longer than an image
    is divided into equal segments.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Audio at 16 kHz.

    Returns
    -------
    spans : ndarray of shape (n_words, 2)
        Start and end of each word, in samples.
    """
    spans: list[tuple[int, int]] = []
    for phrase_start, phrase_end in split_phrases(signal):
        sound_spans = _split_at_pauses(signal[phrase_start:phrase_end], _MIN_WORD_PAUSE_S)
        for start, end in phrase_start + sound_spans:
            segment_count = math.ceil((end - start) / MAX_WORD_LENGTH)
            boundaries = np.linspace(start, end, segment_count + 1).astype(int)
            spans += pairwise(boundaries)
    if not spans:
        raise RecordingError(f"holds no sound as long as {_MIN_SOUND_DURATION_S} s")
    return np.array(spans)


def convert_to_spans(words: pd.DataFrame) -> NDArray:
    """Convert force-aligned words to spans. Each span includes the pause after its word.

    Parameters
    ----------
    words : DataFrame
        One recording's words, with the columns ``start_s`` and ``end_s``, as `assess` gives them.

    Returns
    -------
    spans : ndarray of shape (n_words, 2)
        Start and end of each word, in samples.
    """
    boundaries_s = np.append(words.start_s, words.end_s.iloc[-1])
    boundaries = (RATE * boundaries_s).astype(int)
    return np.column_stack([boundaries[:-1], boundaries[1:]])


def compute_images(
    signal: Signal,
    bandwidth_hz: float = RATE / 2,
    *,
    spans: ArrayLike | None = None,
    max_count: int | None = None,
) -> NDArray[np.float32]:
    """Compute the network's input: a log-mel spectrogram of each word.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Audio at 16 kHz.
    bandwidth_hz : float, default=8000
        Upper edge of the highest mel band.
    spans : array-like of shape (n_words, 2), optional
        Start and end of each word, in samples. The default is ``split_words(signal)``.
    max_count : int, optional
        Maximum number of words. They are evenly spaced from the first to the last.

    Returns
    -------
    images : ndarray of shape (n_words, 64, 64, 1)
        Mel bands by frames, from 0 (60 dB below the word's peak) to 1. A longer word is truncated.
    """
    word_spans = split_words(signal) if spans is None else np.asarray(spans)
    if max_count and len(word_spans) > max_count:
        indices = np.linspace(0, len(word_spans) - 1, max_count).round().astype(int)
        word_spans = word_spans[indices]
    return np.stack([_compute_image(signal[start:end], bandwidth_hz) for start, end in word_spans])


def _split_at_pauses(signal: Signal, min_pause_s: float) -> NDArray:
    """Return the (start, end) samples of the sounds between pauses of at least `min_pause_s`."""
    return audio.split_on_silence(
        signal,
        below_db=_SILENCE_THRESHOLD_DB,
        gap_s=min_pause_s,
        min_duration_s=_MIN_SOUND_DURATION_S,
    )


def _compute_image(word: Signal, bandwidth_hz: float) -> NDArray[np.float32]:
    """Return one word's image, of shape (64, 64, 1)."""
    padded_word = audio.fit_length(word, MAX_WORD_LENGTH + WINDOW_LENGTH - HOP_LENGTH)
    power = spectra.compute_mel_power(
        padded_word,
        frame_length=WINDOW_LENGTH,
        hop_length=HOP_LENGTH,
        band_count=IMAGE_SIZE,
        max_hz=bandwidth_hz,
    )
    log_mel = audio.power_to_db(power / power.max(), floor=10 ** (-DYNAMIC_RANGE_DB / 10))
    image = 1 + log_mel.T / DYNAMIC_RANGE_DB
    return image[..., np.newaxis].astype(np.float32)
