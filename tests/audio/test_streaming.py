import tracemalloc

import numpy as np
import pytest
import soundfile

from speechlab import audio
from speechlab.audio import RATE, demuxing, streaming
from speechlab.errors import InputError

LAYOUTS = {
    "mono": lambda first, second: [first + 0.1],
    "inverted": lambda first, second: [first, -first],
    "dead channel": lambda first, second: [0 * first, first],
    "two speakers": lambda first, second: [first + 0.1, second],
}


@pytest.fixture(autouse=True)
def use_small_limits(monkeypatch):
    monkeypatch.setattr(streaming, "MAX_IN_MEMORY_DURATION_S", 1)
    monkeypatch.setattr(demuxing, "BLOCK_SAMPLES", 1 << 14)


@pytest.mark.parametrize("in_memory_s", [1, 300])
@pytest.mark.parametrize("native_rate", [8000, RATE, 44_100])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_iter_blocks_matches_load_channels(
    tmp_path, speech, monkeypatch, layout, native_rate, in_memory_s
):
    monkeypatch.setattr(streaming, "MAX_IN_MEMORY_DURATION_S", in_memory_s)
    signal = audio.resample(0.5 * speech, RATE, native_rate)
    samples = LAYOUTS[layout](np.pad(signal, (0, len(signal))), np.pad(signal, (len(signal), 0)))
    path = tmp_path / "a.wav"
    soundfile.write(path, np.transpose(samples), native_rate)
    expected_channels = audio.load_channels(path)

    stream = audio.open_stream(path)
    blocks = list(stream.iter_blocks(0.9))

    assert stream.channel_numbers == ([1, 2] if layout == "two speakers" else [None])
    assert {len(block[0].signal) for block in blocks[:-1]} == {14_400}
    for index, expected in enumerate(expected_channels):
        actual = np.concatenate([block[index].signal for block in blocks])
        difference = actual - (expected.signal - expected.signal.mean())
        assert np.abs(difference[400:-400]).max() < 1e-4  # resampling an offset rings at the ends


def test_iter_blocks_holds_little_of_long_file(tmp_path, speech):
    signal = np.resize(speech, 200 * RATE)
    soundfile.write(tmp_path / "a.wav", signal, RATE)

    tracemalloc.start()
    stream = audio.open_stream(tmp_path / "a.wav")
    sample_count = sum(len(block[0].signal) for block in stream.iter_blocks(1))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert sample_count == len(signal)
    assert peak_bytes < signal.nbytes / 5


def test_open_stream_rejects_truncated_file_before_any_block(tmp_path, speech):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.tile(speech, 3), RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.wav: cut off"):
        audio.open_stream(path)
