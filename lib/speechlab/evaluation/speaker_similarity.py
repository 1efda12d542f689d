"""Detection of one voice under several speaker ids.

Each id is represented by its mean cepstrum. Two ids match if their Mahalanobis distance, under the
within-speaker covariance of the same data set, is far below the distance to their other neighbors.
Nothing is pretrained, so the method applies to vowels and coughs as well as to speech.
"""

from collections.abc import Mapping, Sequence

import librosa
import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial import distance
from sklearn.covariance import ledoit_wolf

from speechlab import audio
from speechlab.audio import RATE

MIN_SPEAKER_COUNT = 15
# A pair matches if its margin exceeds the offset plus the factor times the median speaker's best
# margin. Both were selected on the tuning speakers of `benchmarks/bench_audit.py voices`.
THRESHOLD_OFFSET = 0.25
THRESHOLD_FACTOR = 3

_MAX_DURATION_S = 60
_FRAME_LENGTH = 1024
_HOP_LENGTH = 256
_MEL_COUNT = 64
_MIN_FREQUENCY_HZ = 50
_MAX_FREQUENCY_HZ = 7600
_LOUD_RANGE_DB = 30
_DYNAMIC_RANGE_DB = 100
_SEGMENT_COUNT = 4
_MIN_FRAMES_PER_SEGMENT = 3
# The reference distance skips the two nearest ids, which may have the same voice.
_REFERENCE_NEIGHBORS = slice(2, 6)
_EPSILON = 1e-6


def compute_segment_cepstra(signal: NDArray, sample_rate: int) -> NDArray:
    """Compute the mean cepstrum of each quarter of a signal's loud frames.

    The shape is (4, n_coefficients), or (0, n_coefficients) if the sound is too short.
    """
    signal = audio.resample(signal[: _MAX_DURATION_S * sample_rate], sample_rate, RATE)
    mel_power = librosa.feature.melspectrogram(
        y=audio.fit_length(signal, max(len(signal), _FRAME_LENGTH)),
        sr=RATE,
        n_fft=_FRAME_LENGTH,
        hop_length=_HOP_LENGTH,
        center=False,
        n_mels=_MEL_COUNT,
        fmin=_MIN_FREQUENCY_HZ,
        fmax=_MAX_FREQUENCY_HZ,
    )
    frame_db = audio.power_to_db(mel_power.sum(axis=0))
    is_loud = frame_db > frame_db.max() - _LOUD_RANGE_DB
    log_mel = librosa.power_to_db(mel_power[:, is_loud], ref=np.max, top_db=_DYNAMIC_RANGE_DB)
    # The first coefficient is only the level.
    cepstra = librosa.feature.mfcc(S=log_mel, n_mfcc=_MEL_COUNT)[1:].T
    if len(cepstra) < _SEGMENT_COUNT * _MIN_FRAMES_PER_SEGMENT:
        return cepstra[:0]
    return np.array([segment.mean(axis=0) for segment in np.array_split(cepstra, _SEGMENT_COUNT)])


def find_matching_speakers(cepstra_by_speaker: Mapping[str, NDArray]) -> list[tuple[str, str]]:
    """Find the pairs of speaker ids that have the same voice.

    Each value stacks `compute_segment_cepstra` over that speaker's recordings. With fewer than
    `MIN_SPEAKER_COUNT` speakers there is no reliable reference, and no pair is returned.
    """
    speakers = [speaker for speaker, cepstra in cepstra_by_speaker.items() if len(cepstra)]
    if len(speakers) < MIN_SPEAKER_COUNT:
        return []
    margins = _compute_margins([cepstra_by_speaker[speaker] for speaker in speakers])
    # Chance margins depend on the material: vowels have far larger ones than sentences.
    typical_margin = np.median(margins.max(axis=1))
    is_match = margins > THRESHOLD_OFFSET + THRESHOLD_FACTOR * typical_margin
    return [(speakers[first], speakers[second]) for first, second in np.argwhere(np.triu(is_match))]


def _compute_margins(speaker_cepstra: Sequence[NDArray]) -> NDArray:
    """Compute the log ratio of each pair's reference distance to its own distance."""
    means = np.array([cepstra.mean(axis=0) for cepstra in speaker_cepstra], float)
    residuals = np.vstack([cepstra - cepstra.mean(axis=0) for cepstra in speaker_cepstra])
    scale = residuals.std(axis=0, dtype=float) + _EPSILON
    within_covariance, _ = ledoit_wolf(residuals / scale)
    within_covariance += _EPSILON * np.eye(len(scale))
    cholesky_factor = linalg.cholesky(within_covariance, lower=True)
    embeddings = linalg.solve_triangular(cholesky_factor, (means / scale).T, lower=True).T

    distances = distance.squareform(distance.pdist(embeddings)) + _EPSILON
    np.fill_diagonal(distances, np.inf)
    log_references = np.log(np.sort(distances, axis=1)[:, _REFERENCE_NEIGHBORS].mean(axis=1))
    return np.add.outer(log_references, log_references) / 2 - np.log(distances)
