import struct
import tracemalloc
import wave

import av
import numpy as np
import pytest
from scipy.signal import correlate

from speechlab import audio
from speechlab.audio import augmentation, demuxing
from speechlab.errors import InputError

FORMATS = [
    ("a.wav", "pcm_u8", "wav", 8000),
    ("a.wav", "pcm_s16le", "wav", 44_100),
    ("a.wav", "pcm_s24le", "wav", 96_000),
    ("a.wav", "pcm_s32le", "wav", 22_050),
    ("a.wav", "pcm_f32le", "wav", 48_000),
    ("a.wav", "pcm_f64le", "wav", 16_000),
    ("a.wav", "pcm_mulaw", "wav", 8000),
    ("a.flac", "flac", "flac", 44_100),
    ("a.mp3", "libmp3lame", "mp3", 44_100),
    ("a.ogg", "libopus", "ogg", 48_000),
    ("a.aiff", "pcm_s16be", "aiff", 44_100),
    ("a.m4a", "aac", "ipod", 44_100),
    ("browser.wav", "libopus", "webm", 48_000),
    ("video.mp4", "aac", "mp4", 44_100),
    ("a.mpg", "mp2", "mpeg", 44_100),
    ("a.mts", "mp2", "mpegts", 48_000),
    ("a.ac3", "ac3", "ac3", 48_000),
    ("a.wv", "wavpack", "wv", 16_000),
    ("a.dat", "pcm_s16le", "wav", 16_000),
    ("http:кашель é 1.wav", "pcm_s16le", "wav", 16_000),
]


@pytest.fixture
def narrowband_speech(speech):
    return augmentation.limit_bandwidth(speech, 3000)


@pytest.mark.parametrize(("name", "codec", "container", "rate"), FORMATS)
def test_load_returns_same_signal_for_every_format(
    tmp_path, write_audio, narrowband_speech, name, codec, container, rate
):
    signal = audio.resample(narrowband_speech, 16_000, rate)
    loaded = audio.load(
        write_audio(tmp_path / name, signal, rate, codec, container, video="video" in name)
    )
    assert loaded.dtype == np.float32
    assert abs(len(loaded) - len(narrowband_speech)) < 1000
    assert correlate(loaded, narrowband_speech).max() / np.sum(
        narrowband_speech**2
    ) == pytest.approx(1, abs=0.07)
    assert loaded.std() == pytest.approx(narrowband_speech.std(), rel=0.07)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1)])
def test_load_preserves_level_of_stereo(tmp_path, write_audio, speech, gains):
    loaded = audio.load(write_audio(tmp_path / "a.wav", np.outer(gains, speech)))
    np.testing.assert_allclose(loaded, speech, atol=1e-4)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (1, -1)])
def test_load_bounds_memory_for_long_stereo(tmp_path, write_audio, speech, monkeypatch, gains):
    monkeypatch.setattr(demuxing, "BLOCK_SAMPLES", 20_000)
    long_signal = np.r_[np.zeros(50_000), np.tile(speech, 30)]  # a start that hides the wiring
    path = write_audio(tmp_path / "a.wav", np.outer(gains, long_signal), codec="pcm_s24le")
    tracemalloc.start()
    loaded = audio.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(loaded, long_signal, atol=1e-5)
    assert peak < 1.5 * loaded.nbytes


def test_load_reads_sphere_with_wav_suffix(tmp_path, speech):
    fields = f"sample_count -i {len(speech)}\nsample_rate -i 16000\nchannel_count -i 1\n"
    header = f"NIST_1A\n   1024\n{fields}sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    (tmp_path / "SA1.WAV").write_bytes(
        header.encode().ljust(1024) + (speech * 32768).astype("<i2").tobytes()
    )
    np.testing.assert_allclose(audio.load(tmp_path / "SA1.WAV"), speech, atol=1e-4)


def test_load_applies_wfdb_gain_and_baseline(tmp_path):
    (tmp_path / "v.hea").write_text("v 1 8000 3\nv.dat 32 200.0(-50)/NU 0 0")
    np.array([-50, 50, -150], "<i4").tofile(tmp_path / "v.dat")
    np.testing.assert_allclose(audio.load(tmp_path / "v.dat", rate=8000), [0, 0.5, -0.5])


@pytest.mark.parametrize(
    ("codec", "container"),
    [
        ("pcm_s16le", "wav"),
        ("pcm_s16be", "aiff"),
        ("flac", "flac"),
        ("libmp3lame", "mp3"),
        ("aac", "ipod"),
        ("libopus", "ogg"),
        ("libopus", "webm"),
    ],
)
@pytest.mark.parametrize("retained_fraction", [0.5, 0.95])
def test_load_rejects_truncated_file(
    tmp_path, write_audio, speech, codec, container, retained_fraction
):
    path = write_audio(tmp_path / "a", np.tile(speech, 6), codec=codec, container=container)
    assert len(audio.load(path)) >= 6 * len(speech)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * retained_fraction) // 2 * 2])
    with pytest.raises(InputError, match=r"cut off|cannot be read"):
        audio.load(path)


def test_load_reads_streamed_wav_without_length(tmp_path, write_audio, speech):
    content = bytearray(write_audio(tmp_path / "a.wav", speech).read_bytes())
    size_offset = content.index(b"data") + 4
    content[4:8] = content[size_offset : size_offset + 4] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(content)
    assert len(audio.load(tmp_path / "a.wav")) == len(speech)


def replace_size(content, offset, size):
    return content[:offset] + struct.pack("<I", size) + content[offset + 4 :]


TAG = (
    b"LIST" + struct.pack("<I", 620) + b"INFOIART" + struct.pack("<I", 608) + b"M\xfcller\0\0" * 76
)
WAV_QUIRKS = {
    "a tag in Windows-1252": lambda wav: wav[:36] + TAG + wav[36:],
    "a tag after the samples": lambda wav: wav + TAG,
    "an ID3 tag after the samples": lambda wav: wav + b"ID3\3" + b"\1" * 999,
    "padding": lambda wav: wav + bytes(99_999),
    "an outer size too large": lambda wav: replace_size(wav, 4, len(wav) + 0x6000_0000),
    "an outer size too small": lambda wav: replace_size(wav, 4, 100),
    "sizes from early in the recording": lambda wav: replace_size(
        replace_size(wav, 4, 8036), 40, 8000
    ),
    "sizes never filled in": lambda wav: replace_size(replace_size(wav, 4, 36), 40, 0),
    "sizes of zero": lambda wav: replace_size(replace_size(wav, 4, 0), 40, 0),
}


@pytest.fixture
def plain_wav(tmp_path, speech):
    with wave.open(str(tmp_path / "plain.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((speech * 32768).astype("<i2").tobytes())
    return tmp_path / "plain.wav"


@pytest.mark.parametrize("quirk", WAV_QUIRKS)
def test_load_tolerates_wav_quirks(tmp_path, plain_wav, quirk):
    (tmp_path / "a.wav").write_bytes(WAV_QUIRKS[quirk](plain_wav.read_bytes()))
    np.testing.assert_array_equal(audio.load(tmp_path / "a.wav"), audio.load(plain_wav))


def test_load_rejects_concatenated_wavs(plain_wav):
    plain_wav.write_bytes(plain_wav.read_bytes() * 2)
    with pytest.raises(InputError, match=r"plain\.wav: several WAV files joined"):
        audio.load(plain_wav)


@pytest.mark.parametrize(
    ("modify", "repeat_count"),
    [
        (lambda mp3: mp3 + bytes(2000), 1),
        (lambda mp3: bytes(2000) + mp3, 1),
        (lambda mp3: mp3 + b"TAG" + b"M\xfcller".ljust(125), 1),
        (lambda mp3: mp3[:3000] + bytes(40) + mp3[3040:], 1),
        (lambda mp3: mp3 * 2, 2),
        (lambda mp3: mp3 * 6, 6),
    ],
)
def test_load_tolerates_mp3_quirks(tmp_path, write_audio, speech, modify, repeat_count):
    path = write_audio(tmp_path / "a.mp3", speech, codec="libmp3lame", container="mp3")
    ending = audio.load(path)[-20_000:]  # a bad packet may click, so only this is compared
    path.write_bytes(modify(path.read_bytes()))
    loaded = audio.load(path)
    assert len(loaded) == pytest.approx(repeat_count * len(speech), rel=0.08)
    assert correlate(loaded[-24_000:], ending).max() / np.sum(ending**2) == pytest.approx(
        1, abs=0.01
    )


@pytest.mark.parametrize("rates", [(16_000, 44_100), (44_100, 16_000)])
def test_decode_joins_mp3s_of_different_rates_and_channel_counts(tmp_path, write_audio, rates):
    parts = []
    for channel_count, rate in enumerate(rates, start=1):
        tone = np.tile(
            0.3 * np.sin(2 * np.pi * 440 * np.arange(2 * rate) / rate), (channel_count, 1)
        )
        parts.append(write_audio(tmp_path / "a", tone, rate, "libmp3lame", "mp3").read_bytes())
    (tmp_path / "a").write_bytes(b"".join(parts))
    signal, rate = audio.decode(tmp_path / "a")
    assert (rate, len(signal) / rate) == (44_100, pytest.approx(4, abs=0.2))
    for second in (signal[:rate], signal[-rate:]):
        assert np.abs(np.fft.rfft(second)).argmax() == 440


def test_load_detects_truncated_mp3_with_large_id3_tag(tmp_path, write_audio, speech):
    path = write_audio(tmp_path / "a.mp3", speech, codec="libmp3lame", container="mp3")
    expected = audio.load(path)
    path.write_bytes(b"ID3\3\0\0\0\1\0\0" + bytes(1 << 14) + path.read_bytes())
    np.testing.assert_array_equal(audio.load(path), expected)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="cut off"):
        audio.load(path)


@pytest.mark.parametrize(
    ("codec", "container"),
    [
        ("libmp3lame", "mp3"),
        ("flac", "flac"),
        ("libopus", "ogg"),
        ("aac", "ipod"),
        ("libopus", "webm"),
    ],
)
def test_load_rejects_damaged_file(tmp_path, write_audio, speech, rng, codec, container):
    repeat_count = 8 if container == "webm" else 4  # Matroska resumes at a later cluster
    path = write_audio(
        tmp_path / "a", np.tile(speech, repeat_count), codec=codec, container=container
    )
    content = path.read_bytes()
    third = len(content) // 3
    path.write_bytes(content[:third] + rng.bytes(third) + content[2 * third :])
    with pytest.raises(InputError, match=r"damaged|cut off"):
        audio.load(path)


@pytest.mark.parametrize(("name", "codec", "container", "rate"), FORMATS[::2])
def test_decode_raises_only_input_error_for_corrupt_bytes(
    tmp_path, write_audio, speech, rng, name, codec, container, rate
):
    path = write_audio(tmp_path / name, speech[:8000], rate, codec, container)
    content = np.fromfile(path, np.uint8)
    outcomes = []
    for _ in range(12):
        corrupted = content.copy()
        corrupted[rng.integers(0, rng.choice([60, len(content)]), 4)] = rng.integers(0, 256, 4)
        corrupted.tofile(path)
        try:
            outcomes.append(np.isfinite(audio.decode(path)[0]).all())
        except InputError as error:
            outcomes.append(str(error).startswith(name) and str(tmp_path) not in str(error))
    assert all(outcomes)


@pytest.mark.parametrize(("codec", "container"), [("pcm_s24le", "wav"), ("aac", "ipod")])
def test_load_mixes_eight_channels(tmp_path, narrowband_speech, codec, container):
    with av.open(tmp_path / "a", "w", container) as output:
        stream = output.add_stream(codec, rate=16_000, layout="7.1")
        frame = av.AudioFrame.from_ndarray(np.repeat(narrowband_speech, 8)[None], "flt", "7.1")
        frame.rate = 16_000
        frame.pts = 0
        output.mux([*stream.encode(frame), *stream.encode()])
    assert audio.load(tmp_path / "a").std() == pytest.approx(narrowband_speech.std(), rel=0.2)


def test_load_corrects_inverted_channel_with_dc_offset(tmp_path, write_audio, speech):
    loaded = audio.load(write_audio(tmp_path / "a.wav", np.outer([1, -1], speech) + 0.2))
    assert abs(np.corrcoef(loaded, speech)[0, 1]) > 0.999


def test_load_does_not_follow_playlist(tmp_path, write_audio, speech, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "other.wav", speech)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="cannot be read"):
        audio.load("list.wav")


def test_load_rejects_file_over_max_duration(tmp_path, write_audio, speech):
    path = write_audio(tmp_path / "a.wav", speech)
    with pytest.raises(InputError, match="limit of 1 s"):
        audio.load(path, max_duration_s=1)


def test_get_decoded_paths_lists_loaded_file(plain_wav):
    assert plain_wav not in audio.get_decoded_paths()
    audio.load(plain_wav)
    assert plain_wav in audio.get_decoded_paths()
