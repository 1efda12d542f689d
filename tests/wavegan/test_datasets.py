"""Collecting word onsets from recordings."""

import numpy as np
import pytest
from parselmouth.praat import call

from speechlab import audio, corpora, wavegan
from speechlab.audio import RATE
from speechlab.phonetics.lexicon import VOWELS
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan import datasets, validation

# "miss pea, spa": an [s] ends the word before the #TV onset.
PHRASE = [
    Segment("M", 80),
    Segment("IH", 100),
    Segment("S", 100),
    Segment("P", 60, 60),
    Segment("IY", 120),
    Segment("S", 100),
    Segment("P", 60, 20),
    Segment("AA", 150),
]
BOUNDARIES_S = np.cumsum([0] + [segment.ms + segment.vot_ms for segment in PHRASE]) / 1000
WORD_PHONE_RANGES = {"miss": (0, 3), "pea": (3, 5), "spa": (5, 8)}


def write_textgrid(directory, boundaries_s):
    words = {boundaries_s[first]: word for word, (first, _) in WORD_PHONE_RANGES.items()}
    labels = [f"{phone}1" if phone in VOWELS else phone for phone, _, _ in PHRASE]
    phones = dict(zip(boundaries_s, labels, strict=False))

    textgrid = call("Create TextGrid", 0, boundaries_s[-1], "words phones", "")
    for tier_number, tier in enumerate([words, phones], start=1):
        for interval_number, (start_s, label) in enumerate(tier.items(), start=1):
            if start_s > 0:
                call(textgrid, "Insert boundary", tier_number, start_s)
            call(textgrid, "Set interval text", tier_number, interval_number, label)
    textgrid.save(str(directory / "A.TextGrid"))


def write_timit_files(directory, boundaries_s):
    boundaries = (boundaries_s * RATE).astype(int)
    phone_lines = []
    for segment, start, end in zip(PHRASE, boundaries, boundaries[1:], strict=False):
        if segment.vot_ms:
            release = end - segment.vot_ms * RATE // 1000
            phone_lines += [f"{start} {release} pcl", f"{release} {end} p"]
        else:
            phone_lines.append(f"{start} {end} {segment.phone.lower()}")
    word_lines = [
        f"{boundaries[first]} {boundaries[last]} {word}"
        for word, (first, last) in WORD_PHONE_RANGES.items()
    ]
    (directory / "A.PHN").write_text("\n".join(phone_lines))
    (directory / "A.WRD").write_text("\n".join(word_lines))


@pytest.mark.parametrize("write_phones", [write_textgrid, write_timit_files])
def test_collect_onsets_reads_sidecar_phones(tmp_path, write_audio, rng, write_phones):
    write_audio(tmp_path / "A.WAV", synthesize_segments(PHRASE, Voice(), rng))
    pea_index, _ = WORD_PHONE_RANGES["pea"]
    boundaries_s = BOUNDARIES_S.copy()
    boundaries_s[pea_index] -= 0.03  # an aligner's error: the end of "miss" goes to the stop
    write_phones(tmp_path, boundaries_s)

    clips, metadata = datasets.collect_onsets(corpora.load(str(tmp_path)))

    table = wavegan.measure(clips)
    assert metadata.transcribed.tolist() == table["shape"].tolist() == ["#TV", "#sTV"]
    assert metadata.start_s[0] >= BOUNDARIES_S[pea_index] - 0.005
    np.testing.assert_allclose(table.vot_ms, [60, 20], atol=5)


def test_collect_onsets_accepts_single_words_of_any_length_and_rate(tmp_path, write_audio, rng):
    word = synthesize_segments(
        [Segment("SIL", 700), Segment("T", 50, 55), Segment("AA", 900)], Voice(), rng
    )
    write_audio(tmp_path / "long.wav", audio.resample(word, RATE, 44_100), 44_100)
    write_audio(tmp_path / "short.wav", audio.resample(word[11_200:14_400], RATE, 8000), 8000)

    clips, _ = datasets.collect_onsets(corpora.load(str(tmp_path)))

    np.testing.assert_allclose(wavegan.measure(clips).vot_ms, [55, 55], atol=5)


def test_collect_onsets_finds_shorter_vot_after_s_in_real_speech(sample):
    clips, metadata = datasets.collect_onsets(corpora.load(str(sample / "librispeech")))

    table = wavegan.measure(clips)
    f1 = validation.compute_f1(metadata.transcribed == "#sTV", table.has_s, metadata.speaker)
    mean_vot_ms = table.vot_ms.groupby(metadata.transcribed).mean()
    assert f1.value > 0.9
    assert mean_vot_ms["#TV"] - mean_vot_ms["#sTV"] > 25


def test_collect_onsets_recognizes_words_without_transcript(sample, tmp_path, write_audio):
    transcribed = corpora.load(str(sample / "librispeech")).sample(5, seed=0)
    write_audio(tmp_path / "talk.wav", np.concatenate(list(transcribed.signals())))
    offsets_s = transcribed.table.duration.cumsum() - transcribed.table.duration
    _, aligned = datasets.collect_onsets(transcribed)
    expected_s = (aligned.start_s + aligned.recording.map(offsets_s)).to_numpy()

    _, recognized = datasets.collect_onsets(corpora.load(str(tmp_path)))

    assert recognized.recognised.all()
    assert not recognized.transcribed.any()  # so the annotator is never scored against guesses
    is_match = np.abs(expected_s[:, np.newaxis] - recognized.start_s.to_numpy()) < 0.05
    assert is_match.any(axis=0).mean() > 0.6
    assert is_match.any(axis=1).mean() > 0.6


def test_collect_onsets_ignores_short_answer_among_sentences(tmp_path, write_audio, rng):
    write_audio(
        tmp_path / "no.wav",
        synthesize_segments([Segment("N", 90), Segment("OW", 250)], Voice(), rng),
    )
    _, metadata = datasets.collect_onsets(corpora.load(str(tmp_path)))
    assert metadata.recording.tolist() == ["no.wav"]

    lines = ["path,text", "no.wav,"]
    for name in ("a.wav", "b.wav"):
        write_audio(tmp_path / name, synthesize_segments(PHRASE * 2, Voice(), rng))
        lines.append(f"{name},miss pea spa miss pea spa")
    (tmp_path / "all.csv").write_text("\n".join(lines))

    _, metadata = datasets.collect_onsets(corpora.load(str(tmp_path / "all.csv")))
    assert set(metadata.recording) == {"a.wav", "b.wav"}
