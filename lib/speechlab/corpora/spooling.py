"""Random access to the channels of a long recording, which are held in temporary files."""

import tempfile
import weakref

import numpy as np

from speechlab.audio import AudioStream, Signal
from speechlab.errors import RecordingError

MAX_IN_MEMORY_DURATION_S = 300

_BLOCK_S = 60
_BYTES_PER_SAMPLE = np.dtype(np.float32).itemsize


class SpooledSignal:
    """A float32 signal in an anonymous temporary file. It supports `len` and slices of step 1.

    The pages of a memory map would count towards the process's memory, so slices are copies.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (closed by the finalizer)
        self._length = 0
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, indices: slice) -> Signal:
        start, stop, _ = indices.indices(self._length)
        samples = np.empty(max(0, stop - start), np.float32)
        self._file.seek(start * _BYTES_PER_SAMPLE)
        self._file.readinto(samples.data)
        return samples

    def append(self, samples: Signal) -> None:
        """Write float32 `samples` after the present ones."""
        self._file.seek(self._length * _BYTES_PER_SAMPLE)
        self._file.write(samples.tobytes())
        self._file.flush()
        self._length += len(samples)


SliceableSignal = Signal | SpooledSignal
SignalsByChannel = dict[int | None, SliceableSignal]  # keyed by `Channel.number`


def read_channels(stream: AudioStream) -> SignalsByChannel:
    """Read each channel, as an array up to `MAX_IN_MEMORY_DURATION_S` and otherwise spooled."""
    if stream.duration_s <= MAX_IN_MEMORY_DURATION_S:
        (channels,) = stream.iter_blocks(2 * MAX_IN_MEMORY_DURATION_S)
        return {number: signal for signal, number in channels}

    try:
        signals = {number: SpooledSignal() for number in stream.channel_numbers}
        for channels in stream.iter_blocks(_BLOCK_S):
            for block, number in channels:
                signals[number].append(block)
    except OSError as error:
        sample_count = len(stream.channel_numbers) * stream.duration_s * stream.rate
        size_gb = sample_count * _BYTES_PER_SAMPLE / 1e9
        raise RecordingError(
            f"its {size_gb:.1f} GB of samples cannot be written to a temporary file "
            f"({error.strerror}). Set TMPDIR to a directory with enough free space"
        ) from error
    return dict(signals)
