"""Random access to long recordings."""

import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import audio
from speechlab.corpora import spooling
from speechlab.errors import RecordingError

SAMPLE_INDICES = st.none() | st.integers(-120, 120)


@pytest.fixture
def long_stream(tmp_path, write_audio, speech, monkeypatch):
    monkeypatch.setattr(spooling, "MAX_IN_MEMORY_DURATION_S", 1)
    monkeypatch.setattr(spooling, "_BLOCK_S", 0.3)
    return audio.open_stream(write_audio(tmp_path / "talk.wav", speech))


@given(SAMPLE_INDICES, SAMPLE_INDICES)
def test_spooled_signal_slices_like_array(start, stop):
    expected = np.arange(100, dtype=np.float32)
    signal = spooling.SpooledSignal()
    for block in np.array_split(expected, 3):
        signal.append(block)

    assert len(signal) == len(expected)
    np.testing.assert_array_equal(signal[start:stop], expected[start:stop])


def test_read_channels_spools_long_recording(long_stream):
    ((expected,),) = long_stream.iter_blocks(1000)

    signal = spooling.read_channels(long_stream)[None]

    assert isinstance(signal, spooling.SpooledSignal)
    np.testing.assert_array_equal(signal[:], expected.signal)


def test_read_channels_names_tmpdir_if_it_is_unusable(long_stream, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))

    with pytest.raises(RecordingError, match="Set TMPDIR"):
        spooling.read_channels(long_stream)
