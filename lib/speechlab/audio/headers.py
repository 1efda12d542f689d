"""The lengths that file headers declare, where FFmpeg does not report them."""

import os
import re
from typing import BinaryIO, NamedTuple

import av
from av.container import InputContainer

from speechlab.errors import RecordingError

_RIFF_HEADER = re.compile(b"RIFF....WAVE", re.DOTALL)
_RIFF_HEADER_BYTES = 12
_CHUNK_HEADER_BYTES = 8
# Programs that write a WAV file to a pipe declare this data size or more.
_STREAMED_WAV_BYTES = 0x7FFF0000
# Fewer unrecognized bytes than this after the data chunk are not taken for samples.
_MIN_UNDECLARED_BYTES = 256
_READ_BYTES = 1 << 16

_MAX_MP3_FRAME_BYTES = 1441
_XING_FRAME_COUNT = re.compile(b"(?:Xing|Info)\0\0\0[\x07\x0f](....)", re.DOTALL)
_MPEG1_MIN_RATE = 32_000
_MPEG1_FRAME_SAMPLES = 1152
_MPEG2_FRAME_SAMPLES = 576

_MAX_OGG_PAGE_BYTES = 65_307
_OGG_PAGE_HEADER_BYTES = 27  # the last of them is the number of segments

_FORMATS_WITH_DURATION = "aiff au caf flac mov nistsphere ogg w64 wav wv".split()


class WavDataSize(NamedTuple):
    """Bytes of samples that a WAV header declares, and that the file contains."""

    declared: int = 0
    actual: int = 0


def read_wav_data_size(file: BinaryIO) -> WavDataSize:
    """Read the declared and the actual size of the samples. Both are 0 for other formats.

    A recorder that crashes declares too few bytes, and a truncated copy too many.
    """
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if not _RIFF_HEADER.fullmatch(file.read(_RIFF_HEADER_BYTES)):
        return WavDataSize()

    while True:
        chunk_header = file.read(_CHUNK_HEADER_BYTES)
        chunk_size = _parse_chunk_size(chunk_header)
        if len(chunk_header) < _CHUNK_HEADER_BYTES or chunk_header.startswith(b"data"):
            break
        if not any(chunk_header):
            return WavDataSize()
        file.seek(chunk_size + chunk_size % 2, os.SEEK_CUR)

    remaining_size = file_size - file.tell()
    if chunk_size >= _STREAMED_WAV_BYTES:
        return WavDataSize(remaining_size, remaining_size)
    if remaining_size <= chunk_size:
        return WavDataSize(chunk_size, remaining_size)

    file.seek(chunk_size, os.SEEK_CUR)
    trailer = _read_after_padding(file)
    if _RIFF_HEADER.match(trailer):
        raise RecordingError("several WAV files joined, of which players play only the first")
    is_chunk = re.match(rb"[\w ]{4}", trailer) and _parse_chunk_size(trailer) < remaining_size
    is_tag = trailer.startswith((b"ID3", b"TAG", b"APETAGEX"))
    if not trailer or is_chunk or is_tag or remaining_size - chunk_size < _MIN_UNDECLARED_BYTES:
        return WavDataSize(chunk_size, chunk_size)
    return WavDataSize(chunk_size, remaining_size)


def get_format_name(container: InputContainer) -> str:
    """Return the first name of the container's demuxer, such as "mov" or "matroska"."""
    return container.format.name.split(",")[0]


def read_declared_duration(
    file: BinaryIO, container: InputContainer, first_packet_offset: int
) -> float:
    """Read the first audio stream's duration in seconds, or 0 if FFmpeg only estimates it."""
    stream = container.streams.audio[0]
    format_name = get_format_name(container)
    duration_s = float((stream.duration or 0) * (stream.time_base or 0))
    rate = stream.codec_context.sample_rate

    if format_name == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    if format_name == "mp3" and rate:
        # FFmpeg estimates the duration of concatenated files, and of files without a frame count.
        frame_samples = _MPEG1_FRAME_SAMPLES if rate >= _MPEG1_MIN_RATE else _MPEG2_FRAME_SAMPLES
        frame_count = _read_mp3_frame_count(file, first_packet_offset)
        return min(duration_s, frame_count * frame_samples / rate)
    return duration_s if format_name in _FORMATS_WITH_DURATION else 0.0


def is_ogg_truncated(file: BinaryIO) -> bool:
    """Test whether the last Ogg page is shorter than its segment table declares."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(max(0, file_size - _MAX_OGG_PAGE_BYTES))
    tail = file.read()
    page = tail[max(0, tail.rfind(b"OggS")) :]
    if len(page) < _OGG_PAGE_HEADER_BYTES:
        return True
    segment_count = page[_OGG_PAGE_HEADER_BYTES - 1]
    body_offset = _OGG_PAGE_HEADER_BYTES + segment_count
    return len(page) < body_offset + sum(page[_OGG_PAGE_HEADER_BYTES:body_offset])


def _parse_chunk_size(chunk: bytes) -> int:
    """Parse the size that follows the four-letter identifier of a RIFF chunk."""
    return int.from_bytes(chunk[4:_CHUNK_HEADER_BYTES], "little")


def _read_after_padding(file: BinaryIO) -> bytes:
    """Skip zero bytes, and read some of the bytes that follow them."""
    while block := file.read(_READ_BYTES):
        if content := block.lstrip(b"\0"):
            return content
    return b""


def _read_mp3_frame_count(file: BinaryIO, first_packet_offset: int) -> int:
    """Read the frame count from the Xing header before the first packet, or 0 without one."""
    file.seek(max(0, first_packet_offset - _MAX_MP3_FRAME_BYTES))
    match = _XING_FRAME_COUNT.search(file.read(min(first_packet_offset, _MAX_MP3_FRAME_BYTES)))
    return int.from_bytes(match[1], "big") if match else 0
