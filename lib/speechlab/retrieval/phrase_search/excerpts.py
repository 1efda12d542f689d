"""Time ranges of recordings: the audio of a query, or of a match."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab import audio
from speechlab.errors import InputError, RecordingError

MAX_QUERY_DURATION_S = 120

_BLOCK_S = 60
_DEFAULT_END_S = 30  # for entries of release 0.2.0, which have no end time
_END_TOLERANCE_S = 0.1  # covers rounded times, and the padding that lossy codecs add


def load_excerpt(
    recording: str | Path | NDArray, start_s: float | None, end_s: float | None, channel: int | None
) -> NDArray:
    """Return a time range of a file or a 16 kHz signal. None selects its start, end or mix."""
    if not isinstance(recording, str | Path):
        if channel is not None:
            raise InputError(f"channel={channel} applies to a file, but recording is a signal.")
        signal = np.atleast_1d(recording)
        return signal[_select_samples(start_s, end_s, len(signal) / audio.RATE)]

    stream = audio.open_stream(recording, split_speakers=channel is not None)
    if channel not in stream.channel_numbers:
        numbers = [number for number in stream.channel_numbers if number is not None]
        raise InputError(
            f"channel={channel} is invalid: the recording's channels with different speakers are "
            f"{numbers}. Leave channel out to use the mix."
        )
    (signal,) = _read_ranges(
        stream, [(channel, _select_samples(start_s, end_s, stream.duration_s))]
    )
    return signal


def check_query_duration(duration_s: float) -> None:
    """Raise InputError if `duration_s` exceeds `MAX_QUERY_DURATION_S`."""
    if duration_s > MAX_QUERY_DURATION_S:
        raise InputError(
            f"The query lasts about {duration_s:.0f} s, but can last at most "
            f"{MAX_QUERY_DURATION_S} s. Give the phrase's start_s and end_s (--start and --end)."
        )


def read_matches(matches: pd.DataFrame, margin_s: float) -> list[NDArray | InputError]:
    """Read each match's 16 kHz signal with `margin_s` on each side, or the error that prevents it.

    A file is read once for all its matches.
    """
    results: dict[int, NDArray | InputError] = {}
    for path, rows in matches.reset_index(drop=True).groupby("path", sort=False):
        try:
            results |= zip(rows.index, _read_file_matches(str(path), rows, margin_s), strict=True)
        except InputError as error:
            results |= dict.fromkeys(rows.index, error)
    return [results[position] for position in range(len(matches))]


def _read_file_matches(path: str, matches: pd.DataFrame, margin_s: float) -> Iterator[NDArray]:
    """Yield the signal of each of the `matches` in the file at `path`."""
    ranges = []
    for _, match in matches.iterrows():
        start = max(0, round((match.start_s - margin_s) * audio.RATE))
        stop = round((get_end_s(match) + margin_s) * audio.RATE)
        ranges.append((get_channel(match), slice(start, stop)))
    stream = audio.open_stream(path, split_speakers=any(channel for channel, _ in ranges))
    for signal in _read_ranges(stream, ranges):
        if not signal.any() or (matches.file_status == "changed").any():
            raise RecordingError("the file has changed since it was indexed")
        yield signal


def _select_samples(start_s: float | None, end_s: float | None, duration_s: float) -> slice:
    """Validate a query's time range in a recording of `duration_s`, and convert it to samples."""
    is_whole = start_s is None and end_s is None
    start_s = 0 if start_s is None else start_s
    end_s = duration_s if end_s is None else end_s
    if not is_whole and not 0 <= start_s < end_s <= duration_s + _END_TOLERANCE_S:
        raise InputError(
            f"start_s={start_s:g} and end_s={end_s:g} must be in order, and within the "
            f"recording's {duration_s:.2f} s."
        )
    check_query_duration(end_s - start_s)
    return slice(round(start_s * audio.RATE), round(end_s * audio.RATE))


def _read_ranges(
    stream: audio.AudioStream, ranges: Sequence[tuple[int | None, slice]]
) -> list[NDArray]:
    """Read (channel, samples) ranges in one pass. A range outside the stream is empty."""
    parts = [[np.empty(0, np.float32)] for _ in ranges]
    last_stop = max(samples.stop for _, samples in ranges)
    offset = 0
    for block in stream.iter_blocks(_BLOCK_S):
        signals = {number: signal for signal, number in block}
        for range_parts, (channel, samples) in zip(parts, ranges, strict=True):
            if channel in signals and samples.stop > offset:
                part = signals[channel][max(0, samples.start - offset) : samples.stop - offset]
                range_parts.append(part.copy())  # a view would keep the block in memory
        offset += len(block[0].signal)
        if offset >= last_stop:
            break
    return list(map(np.concatenate, parts))


def get_channel(match: pd.Series) -> int | None:
    """Return the channel of a match, or None if it lies in a mono file or a mix."""
    return None if pd.isna(match.get("channel")) else int(match.channel)


def get_end_s(match: pd.Series) -> float:
    """Return the end time of a match, or a default if it has none."""
    return _DEFAULT_END_S if math.isnan(match.end_s) else match.end_s


def shorten_paths(paths: Iterable[str]) -> dict[str, str]:
    """Map each of the absolute `paths` to its path below their deepest common directory."""
    directories = {path: Path(path).parent for path in paths}
    is_one_drive = len({directory.anchor for directory in directories.values()}) == 1
    common_directory = os.path.commonpath(list(directories.values())) if is_one_drive else ""
    return {path: path.removeprefix(common_directory).lstrip(os.sep) for path in directories}
