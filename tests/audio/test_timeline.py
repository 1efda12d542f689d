import av
import numpy as np
import pytest
from scipy.signal import correlate

from speechlab import audio
from speechlab.audio import RATE, streaming, timeline
from speechlab.errors import InputError


def write_delayed(path, signal, codec, get_delay_s, *, video_start_s=None):
    """Encode a signal, and delay each packet by a function of its original time."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        if video_start_s is not None:
            video_stream = container.add_stream("mpeg4", rate=10, width=32, height=32)
            for index in range(10):
                video_frame = av.VideoFrame(32, 32, "yuv420p")
                video_frame.pts = 10 * video_start_s + index
                container.mux(video_stream.encode(video_frame))
            container.mux(video_stream.encode())
        frame = av.AudioFrame.from_ndarray(signal[None], "fltp", "mono")
        frame.sample_rate = RATE
        frame.pts = 0
        for packet in [*stream.encode(frame), *stream.encode()]:
            delay = round(get_delay_s(float(packet.pts * packet.time_base)) / packet.time_base)
            packet.pts += delay
            packet.dts += delay
            container.mux(packet)
    return path


def locate(excerpt, signal):
    return correlate(signal, excerpt, "valid").argmax() / RATE


CONTAINERS = [("a.mp4", "aac"), ("a.mkv", "libopus"), ("a.ts", "mp2")]


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_load_delays_audio_that_starts_after_video(tmp_path, speech, name, codec):
    path = write_delayed(tmp_path / name, speech, codec, lambda _: 4, video_start_s=0)
    assert locate(speech[:RATE], audio.load(path)) == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize(("name", "codec"), [*CONTAINERS, ("a.webm", "libopus")])
def test_load_fills_dropout(tmp_path, speech, name, codec):
    path = write_delayed(tmp_path / name, speech, codec, lambda time_s: 5 * (time_s > 1.2))
    signal = audio.load(path)
    start_s = locate(speech[:RATE], signal)
    assert start_s < 0.1
    assert locate(speech[24_000:40_000], signal) - start_s == pytest.approx(6.5, abs=0.01)
    assert np.ptp(signal[2 * RATE : 6 * RATE]) == 0


def test_load_omits_gaps_on_request(tmp_path, speech):
    expected = audio.load(write_delayed(tmp_path / "a.mkv", speech, "flac", lambda _: 0))
    path = write_delayed(
        tmp_path / "a.mkv", speech, "flac", lambda time_s: 4 + 5 * (time_s > 1), video_start_s=0
    )
    np.testing.assert_array_equal(audio.load(path, fill_gaps=False), expected)


def test_load_rejects_truncated_file_with_dropout(tmp_path, speech):
    signal = np.tile(speech, 6)
    path = write_delayed(tmp_path / "a.webm", signal, "libopus", lambda time_s: 5 * (time_s > 1))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(InputError, match="cut off"):
        audio.load(path)


@pytest.mark.parametrize(
    ("name", "codec", "get_delay_s"),
    [
        ("a.webm", "libopus", lambda time_s: 0.04 * np.sin(7 * time_s)),
        ("a.webm", "libopus", lambda time_s: max(0, 0.9 - 0.6 * time_s) * (time_s > 1)),
        ("a.ts", "mp2", lambda _: 3600),
        ("a.ts", "mp2", lambda time_s: 600 * (time_s > 1)),
    ],
    ids=["jitter", "stall and recovery", "clock offset", "clock discontinuity"],
)
def test_load_ignores_timestamps_that_are_not_gaps(tmp_path, speech, name, codec, get_delay_s):
    expected = audio.load(write_delayed(tmp_path / name, speech, codec, lambda _: 0))
    signal = audio.load(write_delayed(tmp_path / name, speech, codec, get_delay_s))
    np.testing.assert_array_equal(signal, expected)


def test_load_counts_time_from_start_of_broadcast_video(tmp_path, speech):
    path = write_delayed(tmp_path / "a.ts", speech, "mp2", lambda _: 102, video_start_s=100)
    assert locate(speech[:RATE], audio.load(path)) == pytest.approx(2, abs=0.02)


def test_load_counts_gaps_towards_max_duration(tmp_path, speech):
    path = write_delayed(tmp_path / "a.mp4", speech, "aac", lambda _: 4, video_start_s=0)
    with pytest.raises(InputError, match="limit"):
        audio.load(path, max_duration_s=5)


def test_open_stream_fills_gaps_as_load_does(tmp_path, speech, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_IN_MEMORY_DURATION_S", 1)
    path = write_delayed(
        tmp_path / "a.mkv", speech, "flac", lambda time_s: 4 + 5 * (time_s > 1), video_start_s=0
    )
    expected = audio.load(path)

    stream = audio.open_stream(path)

    signal = np.concatenate([block[0].signal for block in stream.iter_blocks(0.7)])
    np.testing.assert_allclose(signal, expected - expected.mean(), atol=1e-6)
    assert stream.duration_s == pytest.approx(len(expected) / RATE, abs=1e-3)


def test_find_gaps_handles_restarted_timestamps():
    positions_s = np.arange(300) / 10
    timestamps_s = positions_s % 15
    timestamps_s[50:150] += 2
    timestamps_s[200:] += 3
    np.testing.assert_allclose(timeline.find_gaps(timestamps_s, positions_s), [(5, 2), (20, 3)])
