"""A classifier of whether a rise in level is a stop's release, or the start of another sound.

Rules on band levels cannot separate a breathy [h] from a weak [p], so a small network does.
It rejects more such sounds than `network` does alone. training/train_stop_detector.py trains it.
"""

import numpy as np
from numpy.typing import NDArray

from speechlab.nn.inference import predict_mlp
from speechlab.phonetics import alignment
from speechlab.phonetics.lexicon import PHONES
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS, Envelopes
from speechlab.weights import load_pretrained

WEIGHTS_NAME = "stop_detector"
WEIGHTS_KIND = "stop detector"

_RELEASE_OFFSETS_MS = np.array([-60, -40, -25, -15, -8, -3, 2, 6, 12, 20, 32])
_VOWEL_OFFSETS_MS = np.array([-30, -18, -10, -4, 4, 12, 30])
_BURST_OFFSETS_MS = np.arange(-4, 28, 2)
_VOWEL_REFERENCE_MS = 50  # band levels are relative to the peak of this much of the vowel
_BAND_FLOOR_DB = -55
_BURST_FLOOR_DB = -40

_FRAME_MS = 10  # of the acoustic model
_CONTEXT_MS = 150
_PADDING_MS = 60
_FRAMES_BEFORE_RELEASE = 3
_MANNERS = ("P T K B D G", "F TH V DH", "HH", "M N NG", "S Z SH ZH CH JH", "L R W Y")
_PHONE_TO_MANNER = np.array(
    [[phone in manner.split() for manner in _MANNERS] for phone in PHONES], float
)


def is_stop(envelopes: Envelopes, release_ms: int, vowel_start_ms: int) -> bool:
    """Return whether the rise at `release_ms` is the release of a stop."""
    weights, _ = load_pretrained(WEIGHTS_NAME, kind=WEIGHTS_KIND)
    hidden_kernel, output_kernel, hidden_bias, output_bias = weights
    layers = [(hidden_kernel, hidden_bias), (output_kernel, output_bias)]
    features = extract_features(envelopes, release_ms, vowel_start_ms)
    return bool(predict_mlp(features, layers).item() > 0)


def extract_features(envelopes: Envelopes, release_ms: int, vowel_start_ms: int) -> NDArray:
    """Extract the classifier's input from around the release and the start of the vowel."""
    last_ms = envelopes.duration_ms - 1
    times_ms = np.r_[release_ms + _RELEASE_OFFSETS_MS, vowel_start_ms + _VOWEL_OFFSETS_MS]
    times_ms = times_ms.clip(0, last_ms)

    bands = [envelopes.low, envelopes.oral, envelopes.high, envelopes.noise]
    band_levels_db = np.stack([band[times_ms] for band in bands])
    vowel_level_db = envelopes.low[vowel_start_ms : vowel_start_ms + _VOWEL_REFERENCE_MS].max()
    band_levels_db = np.maximum(band_levels_db - vowel_level_db, _BAND_FLOOR_DB)

    burst_db = envelopes.sharp[(release_ms + _BURST_OFFSETS_MS).clip(0, last_ms)]
    burst_db = np.maximum(burst_db - burst_db.max(), _BURST_FLOOR_DB)

    manner_scores = _score_manners(envelopes.clip, release_ms, vowel_start_ms)

    # Scale each group to about [-1, 1]. The pretrained weights depend on these scales.
    return np.r_[
        band_levels_db.ravel() / 20 + 1,
        envelopes.periodicity[times_ms],
        burst_db / 10 + 1,
        manner_scores / 2 + 1,
        envelopes.rises[release_ms] / 10 - 2,
        (vowel_start_ms - release_ms) / 50,
    ]


def _score_manners(clip: NDArray, release_ms: int, vowel_start_ms: int) -> NDArray:
    """Return the peak log posterior of each manner of articulation before the vowel."""
    start_ms = max(0, release_ms - _CONTEXT_MS)
    end_ms = vowel_start_ms + _CONTEXT_MS
    context = np.trim_zeros(clip[start_ms * SAMPLES_PER_MS : end_ms * SAMPLES_PER_MS], "b")
    padded = np.pad(context - context.mean(), _PADDING_MS * SAMPLES_PER_MS)
    posteriors = np.exp(alignment.compute_log_probabilities(padded))[_PADDING_MS // _FRAME_MS :]

    first_frame = max(0, (release_ms - start_ms) // _FRAME_MS - _FRAMES_BEFORE_RELEASE)
    last_frame = (vowel_start_ms - start_ms) // _FRAME_MS
    manner_posteriors = posteriors[first_frame : last_frame + 1] @ _PHONE_TO_MANNER
    return np.log(manner_posteriors.max(axis=0, initial=0) + 1e-3)
