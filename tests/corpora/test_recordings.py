import av
import numpy as np
import pandas as pd
import pytest

from speechlab import audio, corpora
from speechlab.corpora import Recordings, SkipReason
from speechlab.errors import InputError, RecordingError


def create_recordings(**columns):
    table = pd.DataFrame(columns, index=["a.wav", "b.wav", "c.wav", "d.wav"])
    return Recordings("table.csv", table.assign(speaker=list("wxyz")))


def test_map_skips_and_reports_recording_error(capsys):
    def get_length(name):
        if name == "b.wav":
            raise RecordingError("b.wav: silent")
        return len(name)

    recordings = create_recordings()
    assert list(recordings.map(get_length, "Measuring")) == ["a.wav", "c.wav", "d.wav"]
    assert list(recordings.table.index) == ["a.wav", "c.wav", "d.wav"]
    corpora.report_skipped(recordings.skipped)
    assert capsys.readouterr().err == "Left out b.wav: silent\n"


@pytest.mark.parametrize("error", [InputError("layers=99 is too many"), RecordingError("silent")])
def test_map_leaves_recordings_unchanged_when_it_raises(error):
    def raise_error(name):
        raise error

    recordings = create_recordings()
    with pytest.raises(InputError, match=str(error)):
        recordings.map(raise_error, "Encoding")
    assert len(recordings) == 4
    assert recordings.skipped == []


def test_map_propagates_parameter_error_instead_of_skipping():
    def check_layers(name):
        if name == "b.wav":
            raise InputError("layers=99 is too many")

    recordings = create_recordings()
    with pytest.raises(InputError, match=r"^layers=99"):
        recordings.map(check_layers, "Encoding")
    assert recordings.skipped == []


def test_select_split_returns_everything_only_without_split_column():
    assert len(create_recordings().select_split("test")) == 4
    recordings = create_recordings(split=["train", "train", "train", "validation"])
    assert len(recordings.select_split("train")) == 3
    with pytest.raises(InputError, match="split='test', only 'train', 'validation'"):
        recordings.select_split("test")


def test_select_held_out_never_returns_training_rows():
    with_test = create_recordings(split=["train", "test", "test", "validation"])
    assert list(with_test.select_held_out().table.index) == ["b.wav", "c.wav"]
    assert with_test.select_held_out().notes == []

    without_test = create_recordings(split=["train", "train", "train", "validation"])
    assert list(without_test.select_held_out().table.index) == ["d.wav"]
    assert "validation split is used" in without_test.select_held_out().notes[0]

    assert len(create_recordings().select_held_out()) == 4
    with pytest.raises(InputError, match="only 'train'"):
        create_recordings(split="train").select_held_out()


def test_drop_duplicates_counts_each_reason():
    recordings = create_recordings(audio_id=list("1122"), label=["ill", "ill", "ill", "well"])
    recordings.drop_duplicates()
    assert list(recordings.table.index) == ["a.wav"]
    assert recordings.count_skipped(SkipReason.DUPLICATE_AUDIO) == 1
    assert recordings.count_skipped(SkipReason.CONFLICTING_LABELS) == 2


def test_signal_removes_dc_offset_unless_kept(tmp_path, write_audio, speech):
    for name, offset in (("a.wav", 0), ("b.wav", 0.1)):
        write_audio(tmp_path / name, speech + offset, 48_000, "pcm_f32le")
    recordings = corpora.load(tmp_path)
    np.testing.assert_allclose(*recordings.signals(), atol=1e-6)
    with_offset = recordings.signal("b.wav", keep_offset=True)
    np.testing.assert_array_equal(with_offset, audio.load(tmp_path / "b.wav"))


def test_open_stream_separates_speakers_and_validates_signal(tmp_path, write_audio, speech):
    silence = np.zeros_like(speech)
    turns = np.block([[speech, silence], [silence, speech[::-1]]])
    write_audio(tmp_path / "dialogue.wav", turns)
    write_audio(tmp_path / "mono.wav", speech + 0.1)
    write_audio(tmp_path / "silent.wav", silence)
    recordings = corpora.listing(tmp_path)
    streams = recordings.map(lambda name: recordings.open_stream(name, 8000), "Loading")
    assert streams["dialogue.wav"].channel_numbers == [1, 2]
    ((mono,),) = streams["mono.wav"].iter_blocks(60)
    np.testing.assert_array_equal(mono.signal, recordings.signal("mono.wav", 8000))
    assert recordings.skipped == [{"recording": "silent.wav", "reason": "silent"}]


def test_signal_fills_dropout_only_on_request(tmp_path, speech):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", rate=audio.RATE, layout="mono")
        for start_s in (0, 3):
            for offset in range(0, audio.RATE, 320):
                samples = speech[None, offset : offset + 320]
                frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
                frame.sample_rate = audio.RATE
                frame.pts = start_s * audio.RATE + offset
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    recordings = corpora.load(tmp_path)
    assert len(recordings.signal("a.mkv")) == 2 * audio.RATE
    assert len(recordings.signal("a.mkv", fill_gaps=True)) == 4 * audio.RATE
