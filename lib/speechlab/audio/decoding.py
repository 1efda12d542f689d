"""Decoding of a file in any format to mono samples, or to one signal per speaker's channel."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from speechlab.audio import demuxing, headers, mixing, timeline
from speechlab.audio.channels import Channel
from speechlab.errors import RecordingError

Signal = NDArray[np.float32]

MAX_DURATION_S = 2 * 3600  # of a recording that is decoded whole

_WFDB_HEADER = re.compile(
    r"\S+ 1 (?P<rate>[1-9]\d*) (?P<length>[1-9]\d*)\s+"
    r"\S+ 32 (?P<gain>[\d.]+)\((?P<baseline>-?\d+)\)"
)

_decoded_paths: set[Path] = set()


class _Section(NamedTuple):
    """The mono mix of a part of a file with one sample rate and one number of channels."""

    signal: Signal
    statistics: mixing.ChannelStatistics


def decode(
    path: str | Path, *, fill_gaps: bool = True, max_duration_s: float = MAX_DURATION_S
) -> tuple[Signal, int]:
    """Decode a recording to mono at its native sample rate.

    The content, and not the suffix, determines the format.

    Parameters
    ----------
    path : str or Path
        An audio or video file.
    fill_gaps : bool, default=True
        Whether to insert silence where the audio starts late or drops out, so that
        ``index / rate`` is the time that a player shows. Pass False for recording-level
        features, which the silence would change.
    max_duration_s : float, default=7200
        A longer file is refused, from its header if that gives the duration.

    Returns
    -------
    signal : ndarray of shape (n_samples,), dtype float32
        The mix of the channels. Full scale is 1.
    rate : int
        Sample rate in Hz. For concatenated recordings of several rates, the highest.

    Raises
    ------
    RecordingError
        If the file is unreadable, damaged, truncated or too long.
    """
    decoded_channels, rate = decode_channels(
        path, split_speakers=False, fill_gaps=fill_gaps, max_duration_s=max_duration_s
    )
    return next(decoded_channels).signal, rate


def decode_channels(
    path: str | Path,
    *,
    split_speakers: bool = True,
    fill_gaps: bool = True,
    max_duration_s: float = MAX_DURATION_S,
) -> tuple[Iterator[Channel], int]:
    """Decode each speaker's channel in turn, or else the mix. Also return the native rate in Hz."""
    path = Path(path)
    _decoded_paths.add(path.absolute())
    with translate_errors(path):
        if path.suffix == ".dat" and path.with_suffix(".hea").exists():
            signal, rate = _decode_wfdb(path)
            return iter([Channel(signal, None)]), rate

        sections, gaps = _read_sections(
            path, repeat(None), max_duration_s, measure_levels=split_speakers
        )
        statistics = [section.statistics for section in sections]
        rate = max(section.rate for section in statistics)

        if speaker_indices := mixing.find_speaker_channels(statistics):
            channel_count = statistics[0].channel_count
            channels = (
                _decode_channel(path, index, channel_count, max_duration_s)
                for index in speaker_indices
            )
            return channels, rate

        weights = [section.compute_mix_weights() for section in statistics]
        if any(np.ptp(section_weights) for section_weights in weights):
            del sections  # release the plain mean before the second pass
            sections, gaps = _read_sections(path, weights, max_duration_s)
        signal = _join_sections(sections, gaps if fill_gaps else [])
        return iter([Channel(signal, None)]), rate


def get_decoded_paths() -> frozenset[Path]:
    """Return every file that this process has decoded, to tell real recordings from synthesis."""
    return frozenset(_decoded_paths)


@cache
def get_decoder_version() -> str:
    """Return a hash of PyAV's version and the decoding code, for keys of cached results."""
    digest = hashlib.sha256(av.__version__.encode())
    for source in (
        __file__,
        demuxing.__file__,
        headers.__file__,
        mixing.__file__,
        timeline.__file__,
    ):
        digest.update(Path(source).read_bytes())
    return digest.hexdigest()


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Convert errors to a RecordingError that names the file, but never its directory."""
    try:
        yield
    except RecordingError as error:
        raise type(error)(f"{path.name}: {error}") from None
    except (OSError, ValueError, MemoryError, av.FFmpegError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise RecordingError(f"{path.name}: cannot be read as audio ({cause})") from error


def _decode_channel(path: Path, index: int, channel_count: int, max_duration_s: float) -> Channel:
    """Decode the channel at the zero-based ``index``."""
    weights = np.eye(channel_count, dtype=np.float32)[index]
    with translate_errors(path):
        sections, gaps = _read_sections(path, repeat(weights), max_duration_s)
        return Channel(_join_sections(sections, gaps), index + 1)


def _read_sections(
    path: Path,
    weights: Iterable[NDArray | None],
    max_duration_s: float,
    *,
    measure_levels: bool = False,
) -> tuple[list[_Section], list[timeline.Gap]]:
    """Mix each section of the file with its channel ``weights``, or average it for None."""
    reader = demuxing.StreamReader(path, max_duration_s)
    sections = []
    for (layout, blocks), section_weights in zip(reader.read_sections(), weights, strict=False):
        statistics = mixing.ChannelStatistics(*layout, measure_levels=measure_levels)
        mix_buffer = bytearray()
        for samples, _ in blocks:
            statistics.update(samples)
            mix_buffer += _mix_block(samples, section_weights).data
        sections.append(_Section(np.frombuffer(mix_buffer, np.float32), statistics))
    return sections, reader.gaps


def _mix_block(samples: NDArray, weights: NDArray | None) -> Signal:
    """Sum (n_channels, n_samples) ``samples`` with ``weights``, or average them if it is None."""
    if len(samples) == 1:
        return samples[0]
    return samples.mean(axis=0) if weights is None else weights @ samples


def _join_sections(sections: list[_Section], gaps: list[timeline.Gap]) -> Signal:
    """Concatenate the sections at their highest sample rate, with silence in the gaps."""
    rate = max(section.statistics.rate for section in sections)
    signals = [
        signal if statistics.rate == rate else soxr.resample(signal, statistics.rate, rate)
        for signal, statistics in sections
    ]
    signal = signals[0] if len(signals) == 1 else np.concatenate(signals)
    return timeline.insert_gaps(signal, rate, gaps)


def _decode_wfdb(path: Path) -> tuple[Signal, int]:
    """Decode one channel of PhysioNet's format 32, scaled by its header's gain and baseline."""
    header = _WFDB_HEADER.match(path.with_suffix(".hea").read_text(encoding="latin-1"))
    if not header or not float(header["gain"]):
        raise RecordingError("only one-channel WFDB records in format 32 are read")
    samples = np.fromfile(path, "<i4")
    if len(samples) < int(header["length"]):
        raise RecordingError(demuxing.TRUNCATED_MESSAGE)
    signal = (samples - float(header["baseline"])) / float(header["gain"])
    return signal.astype(np.float32), int(header["rate"])
