"""Short-time spectra and cepstra, vectorized over any leading axes.

The pretrained models and stored indexes depend on this framing: frames start at sample 0, are not
centered, and are padded at their end to the FFT length.
"""

from functools import cache

import librosa
import numpy as np
import scipy.fft
from numpy.typing import NDArray

from speechlab.audio.signals import HOP_LENGTH, RATE, fit_length, frame_signal

_MAX_BLOCK_SAMPLES = 4_000_000  # of windowed frames in memory at a time


def make_hann_window(length: int) -> NDArray[np.float32]:
    """Return a periodic Hann window of ``length`` samples."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def compute_stft(
    signal: NDArray, window: NDArray, hop_length: int, *, fft_length: int | None = None
) -> NDArray:
    """Compute the short-time Fourier transform of whole frames, without centering.

    Parameters
    ----------
    signal : ndarray of shape (..., n_samples)
    window : ndarray of shape (frame_length,)
    hop_length : int
        Step between frames in samples.
    fft_length : int, optional
        Frames are padded with zeros to this length. By default, the window's length.

    Returns
    -------
    stft : complex ndarray of shape (..., n_frames, fft_length // 2 + 1)
    """
    return scipy.fft.rfft(frame_signal(signal, len(window), hop_length) * window, fft_length)


@cache
def get_mel_filters(fft_length: int, band_count: int, max_hz: float = RATE / 2) -> NDArray:
    """Return librosa's mel filter bank for 16 kHz signals. Callers must not modify it.

    Parameters
    ----------
    fft_length : int
    band_count : int
    max_hz : float, default=8000
        Upper edge of the highest band.

    Returns
    -------
    filters : ndarray of shape (fft_length // 2 + 1, band_count)
    """
    return librosa.filters.mel(sr=RATE, n_fft=fft_length, n_mels=band_count, fmax=max_hz).T.copy()


def compute_mel_power(
    signal: NDArray,
    *,
    frame_length: int = 400,
    hop_length: int = HOP_LENGTH,
    band_count: int = 40,
    max_hz: float = RATE / 2,
) -> NDArray:
    """Compute a mel power spectrogram with a Hann window.

    Parameters
    ----------
    signal : ndarray of shape (..., n_samples)
        At 16 kHz. A signal shorter than one frame is padded with zeros.
    frame_length : int, default=400
        In samples. The FFT length is the next power of two.
    hop_length : int, default=160
        In samples.
    band_count : int, default=40
    max_hz : float, default=8000
        Upper edge of the highest band.

    Returns
    -------
    power : ndarray of shape (..., n_frames, band_count)
    """
    if signal.shape[-1] < frame_length:
        signal = fit_length(signal, frame_length)
    fft_length = 1 << (frame_length - 1).bit_length()
    window = make_hann_window(frame_length)
    filters = get_mel_filters(fft_length, band_count, max_hz)

    frames = frame_signal(signal, frame_length, hop_length)
    power_blocks = []
    for block in np.array_split(frames, 1 + frames.size // _MAX_BLOCK_SAMPLES):
        spectrum = scipy.fft.rfft(block * window, fft_length)
        power_blocks.append((spectrum.real**2 + spectrum.imag**2) @ filters)
    return np.concatenate(power_blocks)


def compute_cepstra(log_bands: NDArray, coefficient_count: int) -> NDArray:
    """Compute cepstral coefficients with an orthonormal discrete cosine transform.

    Parameters
    ----------
    log_bands : ndarray of shape (..., n_bands)
        Logarithms of band powers.
    coefficient_count : int
        Number of coefficients, including c0.

    Returns
    -------
    cepstra : ndarray of shape (..., coefficient_count)
    """
    return scipy.fft.dct(log_bands, norm="ortho")[..., :coefficient_count]
