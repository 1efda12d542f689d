import numpy as np
import pytest

from speechlab import audio
from speechlab.audio import RATE, augmentation
from speechlab.phonetics import synthesis


@pytest.fixture(scope="module")
def turns(speech):
    """Two speakers' signals of equal length. The second starts when the first has finished."""
    voice = synthesis.Voice(pitch=210, tract=1.15)
    reply = synthesis.synthesize_text(
        "many green robots paint boats", voice, np.random.default_rng(1)
    )
    return np.pad(speech, (0, len(reply))), np.pad(reply, (len(speech), 0))


def reverberate(signal, rng):
    return 0.2 * augmentation.reverberate(signal, 0.5, rng, direct_db=-5)


SAME_SOURCE = {
    "identical": lambda signal, rng: signal,
    "panned": lambda signal, rng: 0.1 * signal,
    "delayed": lambda signal, rng: np.roll(signal, 400),
    "inverted": lambda signal, rng: -signal,
    "dead": lambda signal, rng: 0 * signal,
    "hiss": lambda signal, rng: rng.normal(0, 0.01, len(signal)),
    "distant microphone": lambda signal, rng: audio.add_noise(reverberate(signal, rng), 20, rng),
}


@pytest.mark.parametrize("kind", SAME_SOURCE)
def test_load_channels_mixes_one_source(tmp_path, write_audio, turns, rng, kind):
    signal = sum(turns)
    path = write_audio(tmp_path / "a.wav", [signal, SAME_SOURCE[kind](signal, rng)])
    (channel,) = audio.load_channels(path)
    assert channel.number is None
    np.testing.assert_array_equal(channel.signal, audio.load(path))


@pytest.mark.parametrize(
    "mixing_matrix",
    [[[1, 0], [0, 1]], [[1, 0], [0, 0.005]], [[1, 0.3], [0.3, 1]], [[1, 0.003], [0.1, 0.03]]],
    ids=["isolated", "quiet", "crosstalk", "quieter than the crosstalk"],
)
def test_load_channels_separates_speakers(tmp_path, write_audio, turns, mixing_matrix):
    expected = np.array(mixing_matrix) @ turns
    channels = audio.load_channels(write_audio(tmp_path / "a.wav", expected))
    assert [channel.number for channel in channels] == [1, 2]
    np.testing.assert_allclose([channel.signal for channel in channels], expected, atol=1e-4)


def test_load_channels_separates_simultaneous_speakers(tmp_path, write_audio, speech, turns):
    reply = audio.fit_length(turns[1][len(speech) :], len(speech))
    stereo = [audio.resample(signal, RATE, 44_100) for signal in (speech, reply)]
    path = write_audio(tmp_path / "a.mp3", stereo, 44_100, "libmp3lame", "mp3")
    channels = audio.load_channels(path)
    assert np.corrcoef(channels[1].signal[:30_000], reply[:30_000])[0, 1] > 0.95


@pytest.mark.parametrize("sample_count", [10, 1000])
def test_load_channels_mixes_very_short_stereo(tmp_path, write_audio, rng, sample_count):
    path = write_audio(tmp_path / "a.wav", rng.normal(0, 0.1, (2, sample_count)))
    assert [channel.number for channel in audio.load_channels(path)] == [None]


@pytest.mark.parametrize("gain", [1, 0.03])
def test_detect_crosstalk_flags_only_leaked_speech(turns, gain):
    first, second = turns
    channels = [
        audio.Channel(first + 0.2 * np.roll(second, 50), 1),
        audio.Channel(gain * (second + 0.2 * np.roll(first, 50)), 2),
    ]
    intervals_s = [(0.5, 1.0), (3.2, 3.7)]
    assert audio.detect_crosstalk(channels, 1, intervals_s).tolist() == [False, True]
    assert audio.detect_crosstalk(channels, 2, intervals_s).tolist() == [True, False]


def test_detect_crosstalk_ignores_overlapping_speech_and_mono(speech):
    channels = [audio.Channel(speech, 1), audio.Channel(0.03 * speech[::-1], 2)]
    assert not audio.detect_crosstalk(channels, 2, [(0.5, 1.0), (1.5, 2.0)]).any()
    assert not audio.detect_crosstalk([audio.Channel(speech, None)], None, [(0, 1)]).any()
