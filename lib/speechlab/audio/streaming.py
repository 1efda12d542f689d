"""Decoding of a long recording in blocks, within a memory use that does not grow with it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from speechlab.audio import decoding, demuxing, mixing, timeline
from speechlab.audio.channels import Channel, compute_band_levels, measure_balances
from speechlab.audio.demuxing import DurationLimitError
from speechlab.audio.signals import RATE, resample
from speechlab.errors import InputError

MAX_STREAM_DURATION_S = 48 * 3600
# A recording up to this long is decoded once and held in memory. A longer one is decoded twice.
MAX_IN_MEMORY_DURATION_S = 300


@dataclass(frozen=True)
class AudioStream:
    """A checked recording, as one signal for each speaker's channel, without DC offset.

    Attributes
    ----------
    rate : int
        Sample rate of the blocks in Hz.
    native_rate : int
        The file's highest sample rate in Hz.
    duration_s : float
        The duration that a player shows, gaps included.
    channel_numbers : list of int or None
        As `Channel.number`. It is ``[None]`` for a mono file and for a mix.
    peak_to_peak : float
        The largest range of a channel's samples, where full scale is 2.
    balances_db : ndarray of shape (n_channels, n_channels)
        For `detect_crosstalk` on a block. It is measured on the whole recording.
    read_chunks : callable
        Returns an iterable of float32 arrays of shape (n_channels, n_samples), of any lengths.
    """

    rate: int
    native_rate: int
    duration_s: float
    channel_numbers: list[int | None]
    peak_to_peak: float
    balances_db: NDArray
    read_chunks: Callable[[], Iterable[NDArray]]

    def iter_blocks(self, block_s: float) -> Iterator[list[Channel]]:
        """Yield the recording from its start. It can be called again.

        Parameters
        ----------
        block_s : float
            Every block but the last has ``round(block_s * rate)`` samples.

        Returns
        -------
        iterator of list of Channel
        """
        block_length = round(block_s * self.rate)
        if block_length < 1:
            raise InputError(f"block_s={block_s} must span at least one sample.")
        for block in _split_into_blocks(self.read_chunks(), block_length):
            yield list(map(Channel, block, self.channel_numbers))


class _Section(NamedTuple):
    """How to turn one section of a file into the stream's channels."""

    weights: NDArray  # (n_stream_channels, n_file_channels)
    offsets: NDArray  # (n_stream_channels, 1)


def open_stream(path: str | Path, rate: int = RATE, *, split_speakers: bool = True) -> AudioStream:
    """Check a recording of up to 48 hours, and prepare to read it in blocks.

    Parameters
    ----------
    path : str or Path
        An audio or video file.
    rate : int, default=16000
        Sample rate of the blocks in Hz.
    split_speakers : bool, default=True
        Whether channels that hold different speakers stay apart, as in `load_channels`.

    Returns
    -------
    stream : AudioStream

    Raises
    ------
    RecordingError
        If the file is unreadable, damaged, truncated or too long.
    """
    path = Path(path)
    try:
        channels, native_rate = decoding.decode_channels(
            path, split_speakers=split_speakers, max_duration_s=MAX_IN_MEMORY_DURATION_S
        )
    except DurationLimitError:
        with decoding.translate_errors(path):
            return _scan_file(path, rate, split_speakers=split_speakers)
    return create_stream(channels, native_rate, rate)


def create_stream(channels: Iterable[Channel], native_rate: int, rate: int) -> AudioStream:
    """Wrap decoded `channels` at `native_rate` Hz in a stream at `rate` Hz."""
    signals, numbers = zip(*channels, strict=True)
    samples = np.stack([resample(signal - signal.mean(), native_rate, rate) for signal in signals])
    balances_db = np.zeros((1, 1))
    if len(samples) > 1:
        balances_db = measure_balances(compute_band_levels(samples, rate))
    return AudioStream(
        rate=rate,
        native_rate=native_rate,
        duration_s=len(signals[0]) / native_rate,
        channel_numbers=list(numbers),
        peak_to_peak=float(max(np.ptp(signal) for signal in signals)),
        balances_db=balances_db,
        read_chunks=lambda: [samples],
    )


def _scan_file(path: Path, rate: int, *, split_speakers: bool) -> AudioStream:
    """Decode the file once, to check it and to find its speakers, offsets and gaps."""
    reader = demuxing.StreamReader(path, MAX_STREAM_DURATION_S)
    statistics = []
    channel_means = []
    decoded_s = peak_to_peak = 0.0
    for (native_rate, channel_count), blocks in reader.read_sections():
        section = mixing.ChannelStatistics(
            native_rate, channel_count, measure_levels=split_speakers
        )
        channel_sums = np.zeros(channel_count)
        sample_count = 0
        for samples, _ in blocks:
            section.update(samples)
            channel_sums += samples.sum(axis=1)
            sample_count += samples.shape[1]
            peak_to_peak = max(peak_to_peak, float(np.ptp(samples, axis=1).max()))
        statistics.append(section)
        channel_means.append((channel_sums[:, None] / sample_count).astype(np.float32))
        decoded_s += sample_count / native_rate

    speaker_indices = mixing.find_speaker_channels(statistics)
    balances_db = np.zeros((1, 1))
    if speaker_indices:
        levels_db = [
            block[speaker_indices] for section in statistics for block in section.band_levels_db
        ]
        balances_db = measure_balances(np.concatenate(levels_db, axis=1))

    sections = []
    for section, means in zip(statistics, channel_means, strict=True):
        if speaker_indices:
            weights = np.eye(section.channel_count, dtype=np.float32)[speaker_indices]
        else:
            weights = section.compute_mix_weights()[None]
        sections.append(_Section(weights, weights @ means))

    return AudioStream(
        rate=rate,
        native_rate=max(section.rate for section in statistics),
        duration_s=decoded_s + sum(gap.duration_s for gap in reader.gaps),
        channel_numbers=[index + 1 for index in speaker_indices] or [None],
        peak_to_peak=peak_to_peak,
        balances_db=balances_db,
        read_chunks=partial(_read_with_gaps, path, rate, sections, reader.gaps),
    )


def _read_with_gaps(
    path: Path, rate: int, sections: list[_Section], gaps: list[timeline.Gap]
) -> Iterator[NDArray]:
    """Yield chunks of shape (n_channels, n_samples) on the timeline that a player shows."""
    with decoding.translate_errors(path):
        yield from timeline.insert_gaps_in_chunks(_read_resampled(path, rate, sections), rate, gaps)


def _read_resampled(path: Path, rate: int, sections: list[_Section]) -> Iterator[NDArray]:
    """Yield the mixed and centered samples at `rate` Hz, with shape (n_channels, n_samples)."""
    file_sections = demuxing.StreamReader(path, MAX_STREAM_DURATION_S).read_sections()
    for ((native_rate, _), blocks), section in zip(file_sections, sections, strict=True):
        chunks = (section.weights @ samples - section.offsets for samples, _ in blocks)
        if native_rate == rate:
            yield from chunks
            continue
        channel_count = len(section.weights)
        resampler = soxr.ResampleStream(native_rate, rate, channel_count)
        for chunk in chunks:
            yield resampler.resample_chunk(np.ascontiguousarray(chunk.T)).T
        yield resampler.resample_chunk(np.empty((0, channel_count), np.float32), last=True).T


def _split_into_blocks(chunks: Iterable[NDArray], block_length: int) -> Iterator[NDArray]:
    """Regroup (n_channels, n_samples) chunks into new arrays of `block_length` samples."""
    parts: list[NDArray] = []
    free_length = block_length
    for chunk in chunks:
        while chunk.shape[1] >= free_length:
            yield np.concatenate([*parts, chunk[:, :free_length]], axis=1).copy(order="C")
            chunk = chunk[:, free_length:]
            parts = []
            free_length = block_length
        parts.append(chunk)
        free_length -= chunk.shape[1]
    if free_length < block_length:
        yield np.concatenate(parts, axis=1).copy(order="C")
