"""The input features of the speech models: a frame every 10 ms, independent of the level."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from speechlab import audio
from speechlab.audio import spectra
from speechlab.errors import RecordingError

BAND_COUNT = 40
MAX_FREQUENCY_HZ = 7400

_TRIM_RELATIVE_AMPLITUDE = 0.03  # about -30 dB
_TRIM_MARGIN_SAMPLES = 480

# Powers relative to that of a typical speech frame.
_RELATIVE_POWER_FLOOR = 1e-5
_HALF_WEIGHT_RELATIVE_POWER = 0.01

_LOUDNESS_SMOOTHING_FRAMES = 3
_NOISE_PERCENTILE = 3
_NOISE_MARGIN_DB = 4
_MIN_SPEECH_RANGE_DB = 15
_MAX_SPEECH_RANGE_DB = 27
_SPEECH_DILATION_FRAMES = 7


def check_signal(signal: ArrayLike) -> NDArray[np.float32]:
    """Convert a signal to float32, and raise RecordingError unless it can be encoded."""
    signal = np.asarray(signal, np.float32)
    if signal.ndim != 1:
        problem = f"has shape {signal.shape}"
    elif not np.isfinite(signal).all():
        problem = "contains NaN or infinity"
    elif not signal.size or not np.ptp(signal):
        problem = f"has {signal.size} equal samples"
    else:
        return signal
    raise RecordingError(f"signal must be mono, finite and not silent, but {problem}")


def trim_silence(signal: NDArray) -> NDArray:
    """Trim a signal to 30 ms around the first and last sample within 30 dB of the peak.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    trimmed : ndarray of shape (n_trimmed,)
    """
    amplitude = np.abs(signal - np.median(signal))
    loud_indices = np.flatnonzero(amplitude >= _TRIM_RELATIVE_AMPLITUDE * amplitude.max())
    padded = np.pad(signal, _TRIM_MARGIN_SAMPLES)
    return padded[loud_indices[0] : loud_indices[-1] + 2 * _TRIM_MARGIN_SAMPLES + 1]


def compute_log_mel(signal: NDArray) -> NDArray[np.float32]:
    """Compute a log-mel spectrogram, and subtract the mean spectrum of its speech frames.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    log_mel : ndarray of shape (n_frames, 40)
        In bels, with a frame every 10 ms.
    """
    return _normalize_power(_compute_mel_power(signal))


def compute_speech_log_mel(signal: NDArray) -> NDArray[np.float32]:
    """Compute `compute_log_mel` without the pauses, both at the ends and inside.

    Speech is within 27 dB of the loudest frame, and above the noise floor.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    log_mel : ndarray of shape (n_speech_frames, 40)
    """
    power = _compute_mel_power(signal)
    frame_power = uniform_filter1d(power.mean(axis=1), _LOUDNESS_SMOOTHING_FRAMES)
    loudness_db = audio.power_to_db(frame_power)
    peak_db = loudness_db.max()
    threshold_db = np.clip(
        np.percentile(loudness_db, _NOISE_PERCENTILE) + _NOISE_MARGIN_DB,
        peak_db - _MAX_SPEECH_RANGE_DB,
        peak_db - _MIN_SPEECH_RANGE_DB,
    )
    is_speech = maximum_filter1d(loudness_db >= threshold_db, _SPEECH_DILATION_FRAMES)
    return _normalize_power(power)[is_speech]


def _compute_mel_power(signal: NDArray) -> NDArray:
    """Compute the (frames, bands) mel power of a signal without its DC offset."""
    centered = signal - signal.mean()
    return spectra.compute_mel_power(centered, band_count=BAND_COUNT, max_hz=MAX_FREQUENCY_HZ)


def _normalize_power(power: NDArray) -> NDArray[np.float32]:
    """Convert (frames, bands) power to bels relative to the mean spectrum of the speech."""
    frame_power = power.mean(axis=1) + 1e-20
    # A power-weighted mean does not depend on how much silence surrounds the speech.
    typical_power = np.sum(frame_power**2) / np.sum(frame_power)
    log_mel = audio.power_to_db(power / typical_power + _RELATIVE_POWER_FLOOR) / 10
    speech_weights = frame_power / (frame_power + _HALF_WEIGHT_RELATIVE_POWER * typical_power)
    return (log_mel - np.average(log_mel, axis=0, weights=speech_weights)).astype(np.float32)
