"""The command `speechlab wavegan vot`."""

# ruff: noqa: RUF001  (IPA letters look like Latin ones)
import shutil
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import parselmouth
import pytest

from speechlab import audio, corpora
from speechlab.audio import RATE
from speechlab.corpora import spooling
from speechlab.errors import InputError
from speechlab.phonetics import synthesis, textgrids
from speechlab.wavegan import datasets, validation
from speechlab.wavegan.measurement import migration, speaker_channels, vot
from speechlab.wavegan.measurement.tokens import format_interval
from speechlab.wavegan.measurement.transcription import Transcriber

# (speaker, word, IPA stop, ARPAbet stop, VOT in ms)
DIALOGUE = [("A", "=pea", "pʰ", "P", 70), ("B", "bee", "b", "B", -90), ("A", "gee", "ɡ", "G", 20)]
DIALOGUE_DURATION_S = 4
LEFT_UTTERANCE = "2416-152139-0072"
RIGHT_UTTERANCE = "118-47824-0065"
RIGHT_DELAY_S = 1


def measure_path(path, textgrid_directory=None):
    return vot.measure_recordings(corpora.listing(str(path)), textgrid_directory)


@pytest.fixture
def dialogue(rng):
    """Each speaker's simulated signal, and tiers in the Montreal Forced Aligner's format."""
    signals = {speaker: np.zeros(DIALOGUE_DURATION_S * RATE) for speaker in "AB"}
    noise = 2e-4 * rng.standard_normal(DIALOGUE_DURATION_S * RATE)
    tiers = {f"{speaker} - {tier}": [] for speaker in "AB" for tier in ("words", "phones")}
    for start_s, (speaker, word, ipa, stop, vot_ms) in enumerate(DIALOGUE, start=1):
        clip = datasets.simulate_syllable(stop, rng, vot_ms=vot_ms)
        signals[speaker][start_s * RATE : start_s * RATE + len(clip)] = clip
        vowel_s = start_s + np.argmax(np.abs(clip) > 0.3) / RATE
        stop_s = vowel_s - 0.09
        end_s = start_s + len(clip) / RATE
        tiers[f"{speaker} - words"] += [(stop_s, end_s, word)]
        tiers[f"{speaker} - phones"] += [(stop_s, vowel_s, ipa), (vowel_s, end_s, "iː")]
    return np.array([signals["A"], signals["B"]]) + noise / 2, tiers


@pytest.fixture
def dialogue_directory(dialogue, tmp_path, write_audio):
    signals, tiers = dialogue
    write_audio(tmp_path / "data" / "talk.wav", signals.sum(axis=0))
    textgrids.write_textgrid(tmp_path / "data" / "talk.TextGrid", tiers, DIALOGUE_DURATION_S)
    return tmp_path / "data"


@pytest.fixture
def overlapping_channels(sample):
    """Two real speakers who talk at once, as (2, samples)."""
    left, right = (
        audio.load(next(sample.glob(f"librispeech/**/{utterance}.*")))
        for utterance in (LEFT_UTTERANCE, RIGHT_UTTERANCE)
    )
    return np.array([left, audio.fit_length(np.pad(right, (RIGHT_DELAY_S * RATE, 0)), len(left))])


def test_vot_command_measures_every_speaker_without_tensorflow(
    dialogue_directory, command, tmp_path
):
    (dialogue_directory / "broken.wav").write_text("not audio")

    result = command("wavegan", "vot", dialogue_directory, "out.csv", PYTHONPROFILEIMPORTTIME="1")

    assert result.returncode == 0, result.stderr
    assert "tensorflow" not in result.stderr
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table)[:7] == "recording speaker word stop release_s vot_ms reason".split()
    tokens = table[:3]
    assert tokens.speaker.tolist() == ["A", "B", "A"]
    assert tokens.word.tolist() == ["'=pea", "bee", "gee"]
    assert tokens.stop.tolist() == ["p", "b", "g"]
    np.testing.assert_allclose(tokens.vot_ms, [70, -90, 20], atol=10)
    np.testing.assert_allclose(tokens.release_s, [1.115, 2.205, 3.115], atol=0.02)
    assert table.recording[3] == "broken.wav"
    assert table.reason.notna().tolist() == [False, False, False, True]
    assert table.channel.isna().all()


def test_vot_command_writes_workbook_summary_and_plot(dialogue_directory, command, tmp_path):
    result = command("wavegan", "vot", dialogue_directory, "out.xlsx", "--summary", "summary.csv")

    assert result.returncode == 0, result.stderr
    table = pd.read_excel(tmp_path / "out.xlsx")
    assert table.word.tolist() == ["=pea", "bee", "gee"]
    np.testing.assert_allclose(table.release_s, [1.115, 2.205, 3.115], atol=0.02)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert (summary.speaker + summary.stop).tolist() == ["Ap", "Ag", "Bb"]
    np.testing.assert_allclose(summary.median_ms, [70, 20, -90], atol=10)
    assert (tmp_path / "summary.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("has_metadata", [True, False])
def test_measure_recordings_rejects_textgrid_of_other_recording(
    tmp_path, write_audio, rng, has_metadata
):
    # Without metadata, as release 0.3.0 wrote TextGrids, only the duration identifies a recording.
    for speaker, length in {"ann": 8000, "bob": 8000 if has_metadata else 8100}.items():
        clip = datasets.simulate_syllable("P", rng, vot_ms=60)
        write_audio(tmp_path / speaker / "s1.wav", audio.fit_length(clip, length))
    path = tmp_path / "marks" / "s1.TextGrid"
    measure_path(tmp_path / "ann", path.parent)
    if not has_metadata:
        textgrids.write_textgrid(path, {"vot": textgrids.read_textgrid(path)["vot"]}, 8000 / RATE)
    original_bytes = path.read_bytes()

    with pytest.raises(InputError, match="belongs to another recording"):
        measure_path(tmp_path / "bob", path.parent)

    assert path.read_bytes() == original_bytes
    assert measure_path(tmp_path / "ann", path.parent).vot_ms.notna().all()


def write_legacy_textgrid(audio_path, textgrid_path):
    """Write the TextGrid of a recording without a transcript as release 0.3.0 did."""
    measure_path(audio_path, textgrid_path.parent)
    tiers = textgrids.read_textgrid(textgrid_path)
    del tiers["speechlab"]
    (track,) = Transcriber(corpora.listing(audio_path)).load_tracks(audio_path.name)
    tokens = [token for token in migration.measure_track(track) if not np.isnan(token.vot_ms)]
    tiers["vot"] = list(map(format_interval, tokens))
    textgrids.write_textgrid(textgrid_path, tiers, len(track.signal) / RATE)
    return tokens


def test_measure_recordings_rejects_legacy_textgrid_of_equally_long_recording(
    tmp_path, write_audio, rng
):
    for speaker, latency in {"ann": 2000, "bob": 6000}.items():
        clip = np.pad(datasets.simulate_syllable("P", rng, vot_ms=60), (latency, 0))
        write_audio(tmp_path / speaker / "s1.wav", audio.fit_length(clip, RATE))
    path = tmp_path / "marks" / "s1.TextGrid"
    (token,) = write_legacy_textgrid(tmp_path / "ann" / "s1.wav", path)

    with pytest.raises(InputError, match="belongs to another recording"):
        measure_path(tmp_path / "bob", path.parent)

    assert measure_path(tmp_path / "ann", path.parent).vot_ms.tolist() == [token.vot_ms]
    shutil.copy(path, tmp_path / "bob")
    assert measure_path(tmp_path / "bob", tmp_path / "bob").corrected.all()


def test_measure_recordings_keeps_legacy_marks_if_transcript_is_added(
    tmp_path, write_audio, speech
):
    audio_path = write_audio(tmp_path / "talk.wav", speech)
    path = tmp_path / "marks" / "talk.TextGrid"
    first_token, *other_tokens = write_legacy_textgrid(audio_path, path)
    # Without the first stop's phones and interval, the file is that of a run that missed it.
    tiers = {
        name: [interval for interval in intervals if interval[0] > first_token.end_s]
        for name, intervals in textgrids.read_textgrid(path).items()
    }
    textgrids.write_textgrid(path, tiers, len(speech) / RATE)
    (tmp_path / "all.csv").write_text("path,text\ntalk.wav,seven yellow sailors carry baskets")

    table = measure_path(tmp_path / "all.csv", path.parent)

    assert table.word.tolist() == ["carry", "baskets", "baskets"]
    assert table.vot_ms.notna().all()
    assert not table.corrected.any()
    assert other_tokens
    assert {token.vot_ms for token in other_tokens} <= set(table.vot_ms)


def test_measure_recordings_reports_no_correction_if_metadata_tier_is_removed(
    tmp_path, write_audio, speech
):
    audio_path = write_audio(tmp_path / "talk.wav", speech)
    path = tmp_path / "marks" / "talk.TextGrid"
    expected = measure_path(audio_path, path.parent)
    tiers = textgrids.read_textgrid(path)
    del tiers["speechlab"]
    textgrids.write_textgrid(path, tiers, len(speech) / RATE)

    pd.testing.assert_frame_equal(measure_path(audio_path, path.parent), expected)


def test_measure_recordings_accepts_textgrid_after_conversion(tmp_path, write_audio, speech):
    expected = measure_path(write_audio(tmp_path / "a" / "s1.wav", speech), tmp_path / "marks")
    converted = 0.5 * audio.resample(speech, RATE, 44_100)

    table = measure_path(write_audio(tmp_path / "s1.wav", converted, 44_100), tmp_path / "marks")

    pd.testing.assert_series_equal(table.vot_ms, expected.vot_ms)
    assert not table.corrected.any()


def test_measure_recordings_round_trips_textgrid_beside_recording(tmp_path, write_audio, speech):
    write_audio(tmp_path / "talk.wav", speech)
    path = tmp_path / "talk.TextGrid"
    expected = measure_path(tmp_path, tmp_path)
    parselmouth.read(str(path)).save(str(path))

    pd.testing.assert_frame_equal(measure_path(tmp_path, tmp_path), expected)
    assert set(expected.phones_from) == {"recognised"}

    tiers = textgrids.read_textgrid(path)
    tiers["words"] = [(start_s, end_s, "edited") for start_s, end_s, _ in tiers["words"]]
    textgrids.write_textgrid(path, tiers, len(speech) / RATE)
    table = measure_path(tmp_path, tmp_path)
    assert set(zip(table.word, table.phones_from, strict=True)) == {("edited", "file beside it")}


def test_measure_recordings_reads_corrections_without_overwriting(dialogue_directory, tmp_path):
    marks_directory = tmp_path / "marks"
    path = marks_directory / "talk.TextGrid"
    original = measure_path(dialogue_directory, marks_directory)
    pd.testing.assert_frame_equal(measure_path(dialogue_directory, marks_directory), original)
    tiers = textgrids.read_textgrid(path)
    user_tiers = textgrids.read_textgrid(dialogue_directory / "talk.TextGrid")
    assert list(tiers) == [*user_tiers, "A - vot", "B - vot", "speechlab"]

    # Lengthen A's first interval, remove the second, and add one.
    start_s, end_s, label = tiers["A - vot"][0]
    tiers["A - vot"] = [(start_s, end_s + 0.007, label), (3.7, 3.75, "neg")]
    textgrids.write_textgrid(path, tiers, DIALOGUE_DURATION_S)
    edited_bytes = path.read_bytes()
    corrected = measure_path(dialogue_directory, marks_directory)

    first_ms, second_ms, _ = original.vot_ms
    np.testing.assert_allclose(corrected.vot_ms, [first_ms + 7, second_ms, np.nan, -50])
    assert corrected.corrected.tolist() == [True, False, True, True]
    assert path.read_bytes() == edited_bytes

    shutil.copy(dialogue_directory / "talk.wav", marks_directory)
    pairs = validation.compare_with_reference(corpora.load(str(marks_directory)))
    np.testing.assert_allclose(pairs.reference_ms - pairs.predicted_ms, [7, np.nan, 0], atol=0.01)


def test_measure_recordings_handles_single_words_and_text(tmp_path, write_audio, rng, speech):
    prevoiced = datasets.simulate_syllable("B", rng, vot_ms=-70)
    write_audio(tmp_path / "bee.wav", np.pad(prevoiced, 9000))
    write_audio(tmp_path / "fee.wav", datasets.simulate_syllable("F", rng))
    write_audio(tmp_path / "read.wav", speech)
    lines = ["path,text", "bee.wav,", "fee.wav,", "read.wav,seven yellow sailors carry baskets"]
    (tmp_path / "all.csv").write_text("\n".join(lines))

    table = measure_path(tmp_path / "all.csv", tmp_path / "marks")

    assert table.word.tolist() == ["", "", "carry", "baskets", "baskets"]
    assert table.position.tolist()[2:] == ["initial", "initial", "after s"]
    np.testing.assert_allclose(table.vot_ms, [-70, np.nan, 65, 10, 65], atol=10)
    assert list(textgrids.read_textgrid(tmp_path / "marks" / "read.TextGrid")) == [
        "words",
        "phones",
        "vot",
        "speechlab",
    ]


def test_measure_recordings_normalizes_text(tmp_path, write_audio, rng):
    write_audio(
        tmp_path / "a.wav",
        synthesis.synthesize_text("pay twenty two dollars", synthesis.Voice(), rng),
    )
    (tmp_path / "all.csv").write_text("path,text\na.wav,(coughs) Pay $22.")

    table = measure_path(tmp_path / "all.csv")

    assert table.stop.tolist() == ["p", "t", "t", "d"]


def test_measure_recordings_gives_player_times_if_audio_starts_late(tmp_path, write_audio, speech):
    delay_s = 2
    frame = av.AudioFrame.from_ndarray(speech[np.newaxis].astype(np.float32), "fltp", "mono")
    frame.rate = RATE
    frame.time_base = Fraction(1, RATE)
    frame.pts = delay_s * RATE
    with av.open(str(tmp_path / "late.mkv"), "w") as container:
        video_stream = container.add_stream("mpeg4", rate=10, width=32, height=32)
        audio_stream = container.add_stream("flac", rate=RATE, layout="mono")
        container.mux([*video_stream.encode(av.VideoFrame(32, 32)), *video_stream.encode()])
        container.mux([*audio_stream.encode(frame), *audio_stream.encode()])
    write_audio(tmp_path / "plain.wav", speech)
    text = "seven yellow sailors carry baskets"
    (tmp_path / "all.csv").write_text(f"path,text\nlate.mkv,{text}\nplain.wav,{text}")

    releases_s = measure_path(tmp_path / "all.csv").release_s

    assert releases_s["plain.wav"].count() == 3
    np.testing.assert_allclose(
        releases_s["late.mkv"], releases_s["plain.wav"] + delay_s, atol=0.005
    )


def test_measure_recordings_measures_each_channel_alone(
    overlapping_channels, tmp_path, write_audio
):
    stereo_path = write_audio(tmp_path / "stereo.wav", overlapping_channels)

    table = measure_path(stereo_path)

    for channel, signal in enumerate(overlapping_channels, start=1):
        expected = measure_path(write_audio(tmp_path / f"{channel}.wav", signal))
        columns = ["word", "release_s", "vot_ms"]
        assert expected.vot_ms.count() > 0
        assert table[table.channel == channel][columns].equals(
            expected[columns].set_axis(["stereo.wav"] * len(expected))
        )
    assert set(table.speaker) == {"channel 1", "channel 2"}


def test_measure_recordings_ignores_crosstalk(overlapping_channels, tmp_path, write_audio):
    leaked = 0.1 * np.roll(overlapping_channels[::-1], 60, axis=1)
    _, right_signal = overlapping_channels
    right_end_s = len(np.trim_zeros(right_signal, "b")) / RATE

    table = measure_path(write_audio(tmp_path / "leaky.wav", overlapping_channels + leaked))

    is_left_speaker_alone = ~table.end_s.between(RIGHT_DELAY_S, right_end_s)
    assert set(table.channel[is_left_speaker_alone]) == {1}
    assert set(table.channel) == {1, 2}


def test_measure_recordings_gives_same_table_if_channels_are_spooled(
    overlapping_channels, tmp_path, write_audio, monkeypatch
):
    leaked = 0.1 * np.roll(overlapping_channels[::-1], 60, axis=1)
    path = write_audio(tmp_path / "leaky.wav", overlapping_channels + leaked)
    expected = measure_path(path, tmp_path / "marks")
    monkeypatch.setattr(spooling, "MAX_IN_MEMORY_DURATION_S", 1)
    monkeypatch.setattr(speaker_channels, "_BLOCK_LENGTH", 3 * RATE)

    pd.testing.assert_frame_equal(measure_path(path), expected)
    pd.testing.assert_frame_equal(measure_path(path, tmp_path / "marks"), expected)


@pytest.mark.parametrize("marks_name", ["marks", "data"])
def test_measure_recordings_round_trips_channel_tiers(
    overlapping_channels, tmp_path, write_audio, marks_name
):
    write_audio(tmp_path / "data" / "talk.wav", overlapping_channels)
    path = tmp_path / marks_name / "talk.TextGrid"
    original = measure_path(tmp_path / "data", path.parent)
    tiers = textgrids.read_textgrid(path)
    start_s, end_s, label = tiers["channel 2 - vot"].pop()
    tiers["channel 2 - vot"].append((start_s, end_s + 0.007, label))
    textgrids.write_textgrid(path, tiers, overlapping_channels.shape[1] / RATE)

    table = measure_path(tmp_path / "data", path.parent)

    assert table.channel[table.corrected].tolist() == [2]
    assert table.speaker.tolist() == original.speaker.tolist()
    np.testing.assert_allclose(table.vot_ms, original.vot_ms + 7 * table.corrected)


def test_measure_recordings_applies_single_vot_tier_to_mix(
    overlapping_channels, tmp_path, write_audio
):
    """Release 0.3.0 annotated the mix of the channels, and wrote one tier."""
    audio_path = write_audio(tmp_path / "talk.wav", overlapping_channels.mean(axis=0))
    expected = measure_path(audio_path, tmp_path / "marks")
    write_audio(audio_path, overlapping_channels)

    table = measure_path(audio_path, tmp_path / "marks")

    pd.testing.assert_frame_equal(table, expected)


@pytest.mark.parametrize("has_speaker_tiers", [True, False])
def test_measure_recordings_assigns_tiers_to_channels(
    dialogue, tmp_path, write_audio, has_speaker_tiers
):
    signals, tiers = dialogue
    if not has_speaker_tiers:
        tiers = {tier: tiers[f"A - {tier}"] + tiers[f"B - {tier}"] for tier in ("words", "phones")}
    write_audio(tmp_path / "data" / "talk.wav", signals[::-1])
    textgrids.write_textgrid(tmp_path / "data" / "talk.TextGrid", tiers, DIALOGUE_DURATION_S)

    table = measure_path(tmp_path / "data", tmp_path / "marks")

    assert table.channel.tolist() == [2, 1, 2]
    np.testing.assert_allclose(table.vot_ms, [70, -90, 20], atol=10)
    pd.testing.assert_frame_equal(measure_path(tmp_path / "data", tmp_path / "marks"), table)


def test_measure_recordings_aligns_text_with_its_channel(
    overlapping_channels, sample, tmp_path, write_audio
):
    texts = corpora.load(str(sample / "librispeech")).table.text
    text = texts[texts.index.str.contains(RIGHT_UTTERANCE)].item()
    write_audio(tmp_path / "talk.wav", overlapping_channels)
    (tmp_path / "all.csv").write_text(f"path,speaker,text\ntalk.wav,s01,{text}")

    table = measure_path(tmp_path / "all.csv")

    assert set(zip(table.speaker, table.phones_from, strict=True)) == {
        ("s01 channel 1", "recognised"),
        ("s01 channel 2", "aligned text"),
    }
