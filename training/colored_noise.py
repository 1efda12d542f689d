"""Colored noise, which both detectors' synthetic negative examples contain."""

import numpy as np
from numpy.typing import NDArray


def color_noise(white_noise: NDArray, exponent: float) -> NDArray:
    """Scale the amplitude spectrum by frequency ** -`exponent`: 0.5 is pink, and 1 is brown."""
    spectrum = np.fft.rfft(white_noise)
    gains = np.arange(1, len(spectrum) + 1) ** -exponent
    return np.fft.irfft(spectrum * gains, len(white_noise))
