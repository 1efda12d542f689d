"""The 44 cough features in vectorized librosa and SciPy: a test oracle, and a benchmark peer.

The constants repeat the library's on purpose, so that a change there fails the comparison.
"""

import warnings

import librosa
import numpy as np
import scipy.fft
import scipy.linalg
import scipy.signal
import scipy.stats
from numpy.typing import NDArray

RATE = 16_000
FRAME_LENGTH = 400
FRAMES_PER_CHUNK = 10
FFT_LENGTH = 512
LPC_ORDER = 14
FORMANT_COUNT = 4
MIN_PITCH_LAG = 32
MAX_PITCH_LAG = 267
POWER_FLOOR = 1e-10
WINDOW = scipy.signal.windows.hamming(FRAME_LENGTH)


def compute_features(signal: NDArray) -> NDArray:
    """Return each chunk's means and standard deviations: (n_chunks, 44)."""
    measures = compute_frame_measures(signal)
    chunk_count = max(1, (len(measures) + FRAMES_PER_CHUNK // 2) // FRAMES_PER_CHUNK)
    padded = np.pad(measures, [(0, FRAMES_PER_CHUNK), (0, 0)], constant_values=np.nan)
    chunks = padded[: chunk_count * FRAMES_PER_CHUNK].reshape(chunk_count, FRAMES_PER_CHUNK, -1)
    with warnings.catch_warnings(action="ignore"):  # A chunk may have no voiced frame.
        return np.nan_to_num(np.hstack([np.nanmean(chunks, axis=1), np.nanstd(chunks, axis=1)]))


def compute_frame_measures(signal: NDArray) -> NDArray:
    """Return each frame's measures: (n_frames, 22)."""
    framing = {"frame_length": FRAME_LENGTH, "hop_length": FRAME_LENGTH}
    frames = librosa.util.frame(signal, axis=0, **framing)
    power = np.abs(scipy.fft.rfft(frames * WINDOW.astype(np.float32), FFT_LENGTH)) ** 2
    mel_power = librosa.feature.melspectrogram(S=power.T, sr=RATE, n_mels=26)
    mfccs = librosa.feature.mfcc(S=librosa.power_to_db(mel_power, top_db=None), n_mfcc=13)[1:]
    return np.column_stack(
        [
            mfccs.T,
            scipy.stats.entropy(power + POWER_FLOOR, base=2, axis=1),
            np.log(np.sum((frames * WINDOW) ** 2, axis=1) + POWER_FLOOR),
            librosa.feature.zero_crossing_rate(signal, center=False, threshold=0, **framing).T,
            scipy.stats.skew(frames, axis=1),
            scipy.stats.kurtosis(frames, axis=1),
            find_formants(frames),
            estimate_pitch(frames),
        ]
    )


def find_formants(frames: NDArray) -> NDArray:
    """Return the first peaks of each frame's LPC spectrum in Hz, or NaN: (n_frames, 4)."""
    emphasized = scipy.signal.lfilter([1, -0.97], [1], frames) * WINDOW
    power = np.abs(scipy.fft.rfft(emphasized, FFT_LENGTH)) ** 2
    autocorrelation = scipy.fft.irfft(power)[:, : LPC_ORDER + 1]
    toeplitz_matrices = autocorrelation[:, scipy.linalg.toeplitz(np.arange(LPC_ORDER))]
    coefficients = np.linalg.solve(toeplitz_matrices, autocorrelation[:, 1:, None])[..., 0]
    polynomials = np.column_stack([np.ones(len(frames)), -coefficients])
    inverse_spectra = np.abs(scipy.fft.rfft(polynomials, FFT_LENGTH)) ** 2

    frame_indices, bins = scipy.signal.argrelmin(inverse_spectra, axis=1)
    left = inverse_spectra[frame_indices, bins - 1]
    center = inverse_spectra[frame_indices, bins]
    right = inverse_spectra[frame_indices, bins + 1]
    parabola_offsets = 0.5 * (left - right) / (left - 2 * center + right)
    peak_ranks = np.arange(len(bins)) - np.searchsorted(frame_indices, frame_indices)

    peaks_hz = np.full((len(frames), LPC_ORDER), np.nan)
    peaks_hz[frame_indices, peak_ranks] = (bins + parabola_offsets) * RATE / FFT_LENGTH
    return peaks_hz[:, :FORMANT_COUNT]


def estimate_pitch(frames: NDArray) -> NDArray:
    """Return each frame's pitch in Hz by center-clipped autocorrelation, or NaN: (n_frames,)."""
    centered = frames - frames.mean(axis=1, keepdims=True)
    clipping_level = 0.5 * np.abs(centered).max(axis=1, keepdims=True)
    clipped = centered - np.clip(centered, -clipping_level, clipping_level)
    autocorrelation = librosa.autocorrelate(clipped, max_size=MAX_PITCH_LAG)
    candidates = autocorrelation[:, MIN_PITCH_LAG:]
    is_voiced = candidates.max(axis=1) > 0.3 * autocorrelation[:, 0]
    return np.where(is_voiced, RATE / (MIN_PITCH_LAG + candidates.argmax(axis=1)), np.nan)
