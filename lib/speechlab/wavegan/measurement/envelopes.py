"""Band levels and periodicity of a clip, with one value per millisecond."""

from functools import cached_property

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import binary_opening, grey_closing, grey_opening, uniform_filter1d

from speechlab import audio
from speechlab.audio import RATE

SAMPLES_PER_MS = RATE // 1000
MIN_CUTOFF_HZ = 60

# A mobile phone near the microphone clicks every 4.6 ms, with silence in between.
BUZZ_PERIOD_MS = 5
MIN_BUZZ_DEPTH_DB = 18
MIN_BUZZ_DURATION_MS = 11

# Periodicity is computed at 4 kHz, where these lags span pitches of 400 to 65 Hz.
_DECIMATION = 4
_DECIMATED_SAMPLES_PER_MS = SAMPLES_PER_MS // _DECIMATION
_PITCH_LAGS = np.arange(10, 62)
_PERIODICITY_WINDOW_MS = 10


class Envelopes:
    """Lazily computed envelopes of a 16 kHz clip, each of shape (duration_ms,).

    The filters have zero phase, so no boundary is delayed. Levels are in dB relative to the peak.
    """

    def __init__(self, clip: NDArray) -> None:
        self.clip = clip
        self.duration_ms = len(clip) // SAMPLES_PER_MS

        # The padding keeps the filters' tails from wrapping around.
        padded_length = len(clip) // _DECIMATION + 100
        self._fft_length = _DECIMATION * scipy.fft.next_fast_len(padded_length, real=True)
        peak = np.abs(clip).max() or 1
        self._spectrum = scipy.fft.rfft(clip / peak, self._fft_length)
        self._frequencies_hz = scipy.fft.rfftfreq(self._fft_length, 1 / RATE).astype(np.float32)

    def _filter_spectrum(self, low_hz: float, high_hz: float) -> NDArray:
        """Apply the squared response of a second-order Butterworth band-pass filter."""
        high_pass = np.square(np.square(self._frequencies_hz / max(low_hz, MIN_CUTOFF_HZ)))
        response = high_pass / (1 + high_pass)
        if high_hz < RATE / 2:
            response /= 1 + np.square(np.square(self._frequencies_hz / high_hz))
        return self._spectrum * response

    def compute_band_level(self, low_hz: float, high_hz: float, *, smooth_ms: int) -> NDArray:
        """Compute the level in dB between `low_hz` and `high_hz`, averaged over `smooth_ms`."""
        filtered = scipy.fft.irfft(self._filter_spectrum(low_hz, high_hz), self._fft_length)
        filtered = filtered[: self.duration_ms * SAMPLES_PER_MS]
        power = np.square(filtered).reshape(-1, SAMPLES_PER_MS).mean(axis=1)
        return audio.power_to_db(uniform_filter1d(power.astype(float), smooth_ms), floor=1e-8)

    @cached_property
    def low(self) -> NDArray:
        """The level of the voicing band."""
        return self.compute_band_level(100, 1000, smooth_ms=9)

    @cached_property
    def oral(self) -> NDArray:
        """The level above 500 Hz, which is low while the mouth is closed."""
        return self.compute_band_level(500, 8000, smooth_ms=9)

    @cached_property
    def high(self) -> NDArray:
        """The level of the sibilant band."""
        return self.compute_band_level(3000, 8000, smooth_ms=9)

    @cached_property
    def sharp(self) -> NDArray:
        """The unsmoothed level of bursts and aspiration, with electrical buzz removed."""
        level_db = self.compute_band_level(1200, 8000, smooth_ms=1)
        floor_db = grey_opening(level_db, BUZZ_PERIOD_MS)
        has_clicks = grey_closing(level_db, BUZZ_PERIOD_MS) - floor_db > MIN_BUZZ_DEPTH_DB
        is_buzz = binary_opening(has_clicks, np.ones(MIN_BUZZ_DURATION_MS))
        return np.where(is_buzz, floor_db, level_db)

    @cached_property
    def noise(self) -> NDArray:
        """`sharp`, smoothed over a pitch period of 7 ms."""
        return audio.power_to_db(uniform_filter1d(10 ** (self.sharp / 10), 7))

    @cached_property
    def rises(self) -> NDArray:
        """The rise of `sharp` in dB, from the preceding 8 ms to the following 4 ms."""
        before_ms = 8
        after_ms = 4
        power = np.pad(10 ** (self.sharp / 10), (before_ms, after_ms), mode="edge")
        power_after = audio.frame_signal(power[before_ms:], after_ms, 1).mean(axis=1)
        power_before = audio.frame_signal(power, before_ms, 1).mean(axis=1)
        level_after_db = audio.power_to_db(power_after[: self.duration_ms])
        return level_after_db - audio.power_to_db(power_before[: self.duration_ms])

    @cached_property
    def periodicity(self) -> NDArray:
        """The peak normalized autocorrelation of the following 10 ms, from -1 to 1."""
        bin_count = self._fft_length // (2 * _DECIMATION) + 1
        decimated = scipy.fft.irfft(self._filter_spectrum(MIN_CUTOFF_HZ, 1200)[:bin_count])
        length = _DECIMATED_SAMPLES_PER_MS * (self.duration_ms + _PERIODICITY_WINDOW_MS)
        decimated = audio.fit_length(decimated, length + _PITCH_LAGS[-1])
        shifted = audio.frame_signal(decimated, length, 1)[np.r_[0, _PITCH_LAGS]]

        correlation = self._average_over_window(shifted * shifted[0])
        energy = self._average_over_window(shifted * shifted)
        normalizer = np.sqrt(np.maximum(energy[1:] * energy[0], 1e-14))
        return (correlation[1:] / normalizer).max(axis=0)

    def _average_over_window(self, products: NDArray) -> NDArray:
        """Average (lags, samples) over the window that starts at each millisecond."""
        blocks = products.reshape(len(products), -1, _DECIMATED_SAMPLES_PER_MS)
        sum_per_ms = blocks @ np.ones(_DECIMATED_SAMPLES_PER_MS)  # faster than sum(axis=-1)
        centered = uniform_filter1d(sum_per_ms, _PERIODICITY_WINDOW_MS, axis=1)
        offset_ms = _PERIODICITY_WINDOW_MS // 2
        return centered[:, offset_ms : offset_ms + self.duration_ms]
