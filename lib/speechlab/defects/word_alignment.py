"""Word boundaries from forced alignment, for fluent speech that has no pauses to cut at.

The acoustic model is the pretrained one. It has never seen a rating or a label of this study.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speechlab.audio import RATE, Signal
from speechlab.errors import RecordingError
from speechlab.phonetics import alignment

# In nats per frame. Of children's readings in speechocean, nine in ten are below 2.1 with their own
# text, and above 2.7 with another.
_MAX_MISMATCH = 2.5


class AlignedWords(NamedTuple):
    """The words of one recording.

    Attributes
    ----------
    spans : ndarray of shape (n_words, 2)
        Start and end of each word, in samples. A span includes the pause after its word.
    words : tuple of str
    """

    spans: NDArray
    words: tuple[str, ...]


def align_words(signal: Signal, text: str) -> AlignedWords | None:
    """Locate the words of `text` in a 16 kHz `signal`, or return None if they cannot be aligned."""
    if len(signal) > alignment.MAX_DURATION_S * RATE:
        return None
    log_probabilities = alignment.compute_log_probabilities(signal)
    try:
        words = alignment.select_reading(log_probabilities, text)
        aligned = alignment.align_words(log_probabilities, words)
    except RecordingError:
        return None
    if not len(aligned.phone_ids):
        return None
    if alignment.compute_mismatch(log_probabilities, aligned) > _MAX_MISMATCH:
        return None

    word_indices, first_phone_indices = np.unique(aligned.word_indices, return_index=True)
    boundary_frames = np.append(aligned.start_frames[first_phone_indices], aligned.end_frames[-1])
    boundaries = boundary_frames * round(alignment.FRAME_S * RATE)
    spans = np.column_stack([boundaries[:-1], boundaries[1:]])
    return AlignedWords(spans, tuple(aligned.words[index] for index in word_indices))
