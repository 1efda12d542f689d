"""Noise, reverberation, band-limiting and speed perturbation of 16 kHz signals."""

from collections.abc import Sequence

import numpy as np
import soxr
from numpy.typing import NDArray

from speechlab.audio.decoding import Signal
from speechlab.audio.signals import RATE, fit_length, resample

TELEPHONE_BANDWIDTH_HZ = 4000


def add_noise(signal: NDArray, snr_db: float, rng: np.random.Generator) -> NDArray:
    """Add white Gaussian noise at an exact signal-to-noise ratio.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    snr_db : float
        Ratio of the signal's power to the noise's, in dB.
    rng : numpy.random.Generator

    Returns
    -------
    noisy_signal : ndarray of shape (n_samples,), with the dtype of ``signal``
    """
    noise = rng.standard_normal(len(signal))
    noise *= np.sqrt(np.mean(signal**2) / np.mean(noise**2) / 10 ** (snr_db / 10))
    return (signal + noise).astype(signal.dtype)


def add_random_noise(
    signal: Signal,
    rng: np.random.Generator,
    *,
    snr_range_db: tuple[float, float],
    colorations: Sequence[float],
) -> Signal:
    """Add Gaussian noise of a random color at a random signal-to-noise ratio.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    rng : numpy.random.Generator
    snr_range_db : tuple of float
        Bounds of the uniformly drawn signal-to-noise ratio in dB.
    colorations : sequence of float
        Candidates for ``c`` in the noise filter ``1 + c / z``: 0 is white, and 1 is low-pass.

    Returns
    -------
    noisy_signal : ndarray of shape (n_samples,)
    """
    white_noise = rng.standard_normal(len(signal) + 1, np.float32)
    noise = white_noise[1:] + rng.choice(colorations) * white_noise[:-1]
    snr_db = rng.uniform(*snr_range_db)
    return signal + noise * np.float32(signal.std() / noise.std() / 10 ** (snr_db / 20))


def reverberate(
    signal: NDArray, reverberation_time_s: float, rng: np.random.Generator, *, direct_db: float = 0
) -> NDArray:
    """Convolve a signal with a simulated room response of exponentially decaying noise.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    reverberation_time_s : float
        Time in which the response decays by 60 dB (RT60).
    rng : numpy.random.Generator
    direct_db : float, default=0
        Direct-to-reverberant energy ratio in dB.

    Returns
    -------
    reverberant_signal : ndarray of shape (n_samples,)
    """
    from scipy.signal import fftconvolve  # slow to import, and no command needs it

    tap_count = round(reverberation_time_s * RATE)
    response = rng.standard_normal(tap_count) * np.logspace(0, -3, tap_count)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return fftconvolve(signal, response.astype(np.float32))[: len(signal)]


def limit_bandwidth(signal: Signal, bandwidth_hz: float = TELEPHONE_BANDWIDTH_HZ) -> Signal:
    """Remove the upper frequencies by resampling down and up again.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    bandwidth_hz : float, default=4000
        Highest frequency that remains.

    Returns
    -------
    narrowband_signal : ndarray of about n_samples samples
    """
    narrow_rate = 2 * bandwidth_hz
    return resample(resample(signal, RATE, narrow_rate), narrow_rate, RATE)


def crop_at_speed(
    signal: Signal, length: int, speed: float, rng: np.random.Generator
) -> tuple[Signal, int]:
    """Cut a random crop and resample it, which moves tempo, pitch and formants together.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    length : int
        Number of input samples in the crop. A shorter signal is padded with zeros.
    speed : float
        Playback speed; 1 leaves the crop unchanged.
    rng : numpy.random.Generator

    Returns
    -------
    crop : ndarray of about ``length / speed`` samples
    start : int
        Index of the crop's first sample in ``signal``.
    """
    start = int(rng.integers(max(1, len(signal) - length)))
    return soxr.resample(fit_length(signal[start:], length), RATE * speed, RATE, "LQ"), start
