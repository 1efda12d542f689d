"""The choice of how to mix a file's channels, from statistics gathered block by block."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechlab.audio import channels

_DEAD_CHANNEL_RATIO = 0.01  # of the peak-to-peak amplitude of the loudest channel
_INVERTED_CHANNEL_RATIO = -0.9  # of covariance with the loudest channel to variance


class ChannelStatistics:
    """Running statistics of a section: a part of a file with one rate and number of channels.

    Band levels, which tell speakers apart, are gathered only if `measure_levels` is true.
    """

    def __init__(self, rate: int, channel_count: int, *, measure_levels: bool) -> None:
        self.rate = rate
        self.channel_count = channel_count
        self.band_levels_db: list[NDArray] = []  # per block, (n_channels, n_frames, n_bands)
        self._measure_levels = measure_levels
        self._peak_to_peak = np.zeros(channel_count)
        self._covariance = np.zeros((channel_count, channel_count))

    def update(self, samples: NDArray) -> None:
        """Add a block of shape (n_channels, n_samples)."""
        if self.channel_count == 1:
            return
        self._peak_to_peak = np.maximum(self._peak_to_peak, np.ptp(samples, axis=1))
        centered = samples - samples.mean(axis=1, keepdims=True)  # an offset hides the polarity
        self._covariance += centered @ centered.T
        if self._measure_levels:
            self.band_levels_db.append(channels.compute_band_levels(centered, self.rate))

    def compute_mix_weights(self) -> NDArray[np.float32]:
        """Return weights with which neither a dead nor an inverted channel lowers the level."""
        is_live = self._peak_to_peak >= _DEAD_CHANNEL_RATIO * self._peak_to_peak.max()
        loudest_covariance = self._covariance[self._peak_to_peak.argmax()]
        is_inverted = loudest_covariance < _INVERTED_CHANNEL_RATIO * self._covariance.diagonal()
        signs = is_live * np.where(is_inverted, -1, 1)
        return (signs / np.abs(signs).sum()).astype(np.float32)


def find_speaker_channels(sections: Sequence[ChannelStatistics]) -> list[int]:
    """Return one channel index per speaker, if every section has the same several speakers."""
    channel_counts = {section.channel_count for section in sections}
    block_levels_db = [levels_db for section in sections for levels_db in section.band_levels_db]
    if len(channel_counts) > 1 or not block_levels_db:
        return []
    indices = channels.find_speaker_channels(np.concatenate(block_levels_db, axis=1))
    return indices if len(indices) > 1 else []
