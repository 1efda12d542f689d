"""Detection of the channel in which each word was spoken, in recordings of any duration."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechlab import audio
from speechlab.audio import RATE, Channel
from speechlab.corpora.spooling import SignalsByChannel, SliceableSignal

MIN_WORD_LEVEL_DB = -35  # relative to the loudest word of its channel

_BLOCK_LENGTH = 240 * RATE


@dataclass(frozen=True)
class SpeakerChannels:
    """The signal of each speaker's channel, and the `AudioStream.balances_db` between them."""

    signals: SignalsByChannel
    balances_db: NDArray

    def detect_speech(self, number: int | None, spans_s: NDArray) -> NDArray:
        """Return whether channel `number` holds its own speaker in each (start, end) span."""
        power = measure_energies(self.signals[number], spans_s) / (np.ptp(spans_s, axis=1) * RATE)
        min_level_db = audio.power_to_db(power.max(initial=0)) + MIN_WORD_LEVEL_DB
        is_audible = audio.power_to_db(power) > min_level_db
        return is_audible & ~self.detect_crosstalk(number, spans_s)

    def detect_crosstalk(self, number: int | None, spans_s: NDArray) -> NDArray:
        """Apply `audio.detect_crosstalk` to (start, end) spans, one block at a time."""
        block_indices = spans_s[:, 0] * RATE // _BLOCK_LENGTH
        is_crosstalk = np.zeros(len(spans_s), bool)
        for block_index in np.unique(block_indices):
            is_in_block = block_indices == block_index
            start = max(0, round(spans_s[is_in_block].min() * RATE))
            end = round(spans_s[is_in_block].max() * RATE)
            block = [Channel(signal[start:end], key) for key, signal in self.signals.items()]
            is_crosstalk[is_in_block] = audio.detect_crosstalk(
                block, number, spans_s[is_in_block] - start / RATE, balances_db=self.balances_db
            )
        return is_crosstalk


def measure_energies(signal: SliceableSignal, spans_s: NDArray) -> NDArray:
    """Sum the squared samples within each (start, end) span."""
    spans = np.round(spans_s * RATE).astype(int)
    return np.array([np.sum(signal[start:end] ** 2) for start, end in spans])


def measure_total_energy(signal: SliceableSignal) -> float:
    """Sum the squared samples."""
    starts = range(0, len(signal), _BLOCK_LENGTH)
    return sum(float(np.sum(signal[start : start + _BLOCK_LENGTH] ** 2)) for start in starts)
