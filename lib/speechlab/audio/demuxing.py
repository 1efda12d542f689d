"""Reading the first audio stream of a media file with FFmpeg, and checking that it is complete."""

from array import array
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from speechlab.audio import headers, timeline
from speechlab.errors import RecordingError

BLOCK_SAMPLES = 1 << 20  # per channel; an hour of stereo at once would exhaust memory
TRUNCATED_MESSAGE = "cut off before its end"

_CONTAINER_OPTIONS = {
    # Containers only. FFmpeg would otherwise follow a playlist to other files and addresses.
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,ircam,matroska,mov,"
    "mp3,mpeg,mpegts,nistsphere,ogg,rm,sox,tta,voc,w64,wav,wv",
    "probesize": "4096",
}
# Before version 19, PyAV raises on a tag that is not UTF-8 unless it is told to ignore the error.
_PYAV_MAJOR_VERSION = int(av.__version__.split(".")[0])
_TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV_MAJOR_VERSION < 19 else {}

# Like a player, the reader skips a few packets that cannot be decoded.
_TOLERATED_BAD_PACKETS = 2
_TOLERATED_BAD_PACKET_FRACTION = 0.05
_LOSS_PER_BAD_PACKET_S = 0.2  # the demuxer also loses neighboring packets
_MIN_DURATION_FRACTION = 0.98
_DURATION_TOLERANCE_S = 0.1

# The clock of a broadcast stream may jump. FFmpeg treats a jump of over 10 s as a discontinuity.
_BROADCAST_FORMATS = ("mpeg", "mpegts")
_MAX_BROADCAST_GAP_S = 10.0
# Consecutive packets of an intact, audio-only Matroska file are closer together than this.
_MAX_PACKET_SPACING_BYTES = 1024


class DurationLimitError(RecordingError):
    """A recording is longer than its reader's limit."""


class Block(NamedTuple):
    """Consecutive float32 ``samples`` of shape (n_channels, n_samples), at ``rate`` Hz."""

    samples: NDArray[np.float32]
    rate: int


class StreamReader:
    """A single pass over the first audio stream of the file at ``path``.

    A file longer than ``max_duration_s`` is refused, from its header if that gives the duration.

    Attributes
    ----------
    gaps : list of timeline.Gap
        Where the stream starts late or drops out. Set once ``read_sections`` is exhausted.
    """

    def __init__(self, path: Path, max_duration_s: float) -> None:
        self.path = path
        self.max_duration_s = max_duration_s
        self.gaps: list[timeline.Gap] = []
        self._declared_s = 0.0
        self._decoded_s = 0.0
        self._timestamps_s = array("d")
        self._positions_s = array("d")
        self._packet_count = 0
        self._bad_packet_count = 0
        self._inner_bad_packet_count = 0  # bad packets that a good one follows
        self._has_skipped_bytes = False

    def read_sections(self) -> Iterator[tuple[tuple[int, int], Iterator[Block]]]:
        """Yield each run of blocks with one sample rate and channel count, after those two."""
        return groupby(self._read_blocks(), lambda block: (block.rate, len(block.samples)))

    def _read_blocks(self) -> Iterator[Block]:
        """Yield the samples in blocks. Raise RecordingError for a damaged or truncated file."""
        for (rate, *_), frames in groupby(self._read_frames(), _get_frame_format):
            arrays = []
            sample_count = 0
            for frame in frames:
                samples = frame.to_ndarray()
                if not frame.format.is_planar:
                    samples = samples.reshape(frame.samples, -1).T
                arrays.append(samples)
                sample_count += frame.samples
                if sample_count >= BLOCK_SAMPLES:
                    yield Block(_concatenate_as_float(arrays), rate)
                    arrays = []
                    sample_count = 0
            if arrays:
                yield Block(_concatenate_as_float(arrays), rate)

    def _read_frames(self) -> Iterator[av.AudioFrame]:
        """Open the file, yield its decoded frames, and check the result."""
        if self.path.stat().st_size == 0:
            raise RecordingError("the file is empty")
        with self.path.open("rb") as file, self.path.open("rb") as header_file:
            wav_size = headers.read_wav_data_size(header_file)
            options = dict(_CONTAINER_OPTIONS)
            if wav_size.actual > wav_size.declared:
                options["ignore_length"] = "1"

            with av.open(file, "r", container_options=options, **_TAG_OPTIONS) as container:
                yield from self._decode_packets(container, header_file)
                if wav_size.declared > wav_size.actual > 0:
                    # FFmpeg reports the duration of the bytes that are present.
                    self._declared_s = self._decoded_s * wav_size.declared / wav_size.actual
                self.gaps = self._find_gaps(container)
                self._check_completeness(headers.get_format_name(container), header_file)

    def _decode_packets(
        self, container: InputContainer, header_file: BinaryIO
    ) -> Iterator[av.AudioFrame]:
        """Yield the frames of every decodable packet, and record their timestamps."""
        if not container.streams.audio:
            raise RecordingError("has no sound track")
        stream = container.streams.audio[0]
        if stream.codec_context is None:
            raise RecordingError("its sound is in a codec that cannot be read")
        stream.codec_context.thread_count = 1  # starting threads takes longer than decoding
        is_only_stream = len(container.streams) == 1

        previous_end = None
        for packet in container.demux(stream):
            offset = packet.pos or 0
            if self._packet_count == 0:
                self._declared_s = headers.read_declared_duration(header_file, container, offset)
            if is_only_stream and previous_end is not None:
                self._has_skipped_bytes |= offset - previous_end > _MAX_PACKET_SPACING_BYTES
            previous_end = offset + packet.size
            self._packet_count += 1

            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                self._bad_packet_count += 1
                continue
            for frame in frames:
                self._inner_bad_packet_count = self._bad_packet_count
                if (timestamp_s := frame.time) is not None:
                    self._timestamps_s.append(timestamp_s)
                    self._positions_s.append(self._decoded_s)
                self._decoded_s += frame.samples / frame.sample_rate
            self._check_duration(max(self._declared_s, self._decoded_s))
            yield from frames

    def _find_gaps(self, container: InputContainer) -> list[timeline.Gap]:
        """Find the gaps, with time counted from the start of the earliest stream."""
        if not self._timestamps_s:
            return []
        if container.start_time is None or len(container.streams) == 1:
            origin_s = self._timestamps_s[0]
        else:
            origin_s = min(container.start_time / av.time_base, self._timestamps_s[0])
        is_broadcast = headers.get_format_name(container) in _BROADCAST_FORMATS
        return timeline.find_gaps(
            np.asarray(self._timestamps_s) - origin_s,
            self._positions_s,
            max_gap_s=_MAX_BROADCAST_GAP_S if is_broadcast else np.inf,
        )

    def _check_completeness(self, format_name: str, header_file: BinaryIO) -> None:
        """Raise RecordingError if too much of the declared duration could not be decoded."""
        max_bad_packets = _TOLERATED_BAD_PACKET_FRACTION * (self._packet_count - 1)
        if self._bad_packet_count > max(_TOLERATED_BAD_PACKETS, max_bad_packets):
            raise RecordingError(
                f"damaged: {self._bad_packet_count} of its {self._packet_count - 1} packets "
                "cannot be decoded"
            )
        if not self._decoded_s:
            raise RecordingError("holds no samples")
        self._check_duration(self._decoded_s + sum(gap.duration_s for gap in self.gaps))

        # These containers record dropouts. In the others, a gap is data that the demuxer lost.
        present_s = self._decoded_s
        if format_name == "mov" or (format_name == "matroska" and not self._has_skipped_bytes):
            present_s += sum(gap.duration_s for gap in self.gaps if gap.position_s > 0)

        tolerated_packets = min(self._inner_bad_packet_count, _TOLERATED_BAD_PACKETS)
        tolerance_s = _DURATION_TOLERANCE_S + _LOSS_PER_BAD_PACKET_S * tolerated_packets
        if present_s < _MIN_DURATION_FRACTION * self._declared_s - tolerance_s:
            if self._inner_bad_packet_count:
                raise RecordingError(f"damaged, or {TRUNCATED_MESSAGE}")
            raise RecordingError(TRUNCATED_MESSAGE)
        if format_name == "ogg" and headers.is_ogg_truncated(header_file):
            raise RecordingError(TRUNCATED_MESSAGE)

    def _check_duration(self, duration_s: float) -> None:
        """Raise DurationLimitError if ``duration_s`` exceeds ``max_duration_s``."""
        if duration_s > self.max_duration_s:
            raise DurationLimitError(f"longer than the limit of {self.max_duration_s:g} s")


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, str, str]:
    """Return the sample rate, the channel layout and the sample format."""
    return frame.sample_rate, frame.layout.name, frame.format.name


def _concatenate_as_float(arrays: list[NDArray]) -> NDArray[np.float32]:
    """Concatenate (n_channels, n_samples) arrays, and scale integer samples to [-1, 1)."""
    samples = np.concatenate(arrays, axis=1, dtype=np.float32, casting="unsafe")
    dtype = arrays[0].dtype
    if dtype.kind != "f":
        samples /= 2 ** (8 * dtype.itemsize - 1)
    if dtype.kind == "u":
        samples -= 1
    if not np.isfinite(samples).all():
        raise RecordingError("holds samples that are not numbers")
    return np.ascontiguousarray(samples)
