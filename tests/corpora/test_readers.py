import io
import json
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

from speechlab import corpora
from speechlab.corpora import SkipReason, readers, speechocean
from speechlab.errors import InputError


@pytest.mark.parametrize(
    ("name", "usable_count", "columns"),
    [
        ("voiced", 40, {"speaker", "label", "age", "sex"}),
        ("svd", 20, {"speaker", "label", "age"}),
        (
            "coswara",
            32,
            {"speaker", "label", "date", "age", "sex", *readers.COSWARA_SYMPTOMS.values()},
        ),
        ("covid19-cough", 79, {"label", "channel"}),
        ("vcc2016", 100, {"speaker", "label", "split"}),
        ("librispeech", 32, {"speaker", "text"}),
        (
            "speechocean",
            60,
            {"speaker", "age", "sex", "text", "split", *speechocean.SENTENCE_RATINGS},
        ),
    ],
)
def test_readers_return_no_column_that_leaks_label(sample, name, usable_count, columns):
    recordings = corpora.load(sample / name)
    assert (recordings.name, len(recordings), recordings.simulated) == (name, usable_count, False)
    assert set(recordings.table) - {"path", "duration", "sample_rate", "audio_id"} == columns
    assert recordings.public
    assert not recordings.table.isna().any(axis=None)


def test_voiced_reader_scales_signal_and_drops_subtypes(sample):
    recordings = corpora.load(sample / "voiced")
    assert set(recordings.table.label) == {"healthy", "hyperkinetic", "hypokinetic", "reflux"}
    signal = recordings.signal("voice001.dat", 8000)
    assert len(signal) == 38_080
    assert abs(signal.mean()) < 0.01 < np.abs(signal).max() <= 1


def test_covid19_cough_reader_drops_conflicting_duplicates(sample):
    recordings = corpora.load(sample / "covid19-cough")
    assert recordings.table.audio_id.is_unique
    assert recordings.count_skipped(SkipReason.CONFLICTING_LABELS) > 0


def test_svd_reader_skips_singers_men_and_speakers_in_both_groups(tmp_path, write_audio, speech):
    rows = [(1, "n", 50, "w", ""), (2, "p", 51, "w", "Gesangsstimme"), (3, "p", 52, "m", "Cyste")]
    rows += [(4, "n", 53, "w", ""), (5, "p", 53, "w", "Cyste"), (6, "p", 54, "w", "Cyste")]
    summary = pd.DataFrame(
        rows, columns=["AufnahmeID", "AufnahmeTyp", "SprecherID", "Geschlecht", "Pathologien"]
    )
    summary.assign(AufnahmeDatum="2000-01-01", Geburtsdatum="1970-01-01").to_csv(
        tmp_path / "summary.csv"
    )
    for session in range(1, 8):
        write_audio(tmp_path / f"{session}-phrase.wav", speech)
    recordings = corpora.load(tmp_path)
    assert recordings.table[["speaker", "label", "age"]].to_numpy().tolist() == [
        ["50", "healthy", 30],
        ["54", "pathological", 30],
    ]
    assert len(recordings.skipped) == 5


def test_vcc2016_reader_splits_by_sentence(tmp_path, write_audio, speech):
    for sentence in (100100, 100101):
        write_audio(tmp_path / "vcc2016_training" / "SF1" / f"{sentence}.wav", speech)
    recordings = corpora.load(tmp_path)
    assert recordings.select_split("test").table.label.tolist() == ["100100"]
    assert recordings.select_split("validation").table.label.tolist() == ["100101"]


def test_emodb_reader_splits_by_speaker(tmp_path, write_audio, speech):
    (tmp_path / "lablaut").mkdir()
    for stem in ("03a01Fa", "09b02Wc", "16a01Nb"):
        write_audio(tmp_path / "wav" / f"{stem}.wav", speech)
        (tmp_path / "lablaut" / f"{stem}.lablaut").write_text("#")

    table = corpora.listing(tmp_path).table

    assert table.speaker.tolist() == ["03", "09", "16"]
    assert table.label.tolist() == ["a01", "b02", "a01"]
    assert table.split.tolist() == ["train", "validation", "test"]


def test_harper_valley_reader_keeps_only_words_of_caller(tmp_path, write_audio, speech):
    caller = {"speaker_id": 7, "metadata": {"first and last name": "Mary Jones"}}
    caller_segment = {
        "speaker_role": "caller",
        "channel_index": 1,
        "human_transcript": "[noise] mary jones",
        "transcript": "merry jones",
        "offset_ms": 1000,
        "word_offsets_ms": [0, 250],
        "word_durations_ms": [250, 500],
    }
    segments = [caller_segment | {"speaker_role": "agent"}, caller_segment]
    path = write_audio(tmp_path / "test/audio/0123456789abcdef.wav", speech)
    agent_path = write_audio(tmp_path / "test/audio/fedcba9876543210.wav", speech)
    transcripts = {path.stem: segments, agent_path.stem: [caller_segment | {"channel_index": 2}]}
    for name, transcript in transcripts.items():
        for kind, content in {"metadata": {"caller": caller}, "transcript": transcript}.items():
            (tmp_path / "test" / kind).mkdir(exist_ok=True)
            (tmp_path / "test" / kind / f"{name}.json").write_text(json.dumps(content))

    recordings = corpora.listing(tmp_path)

    assert [entry["reason"] for entry in recordings.skipped] == ["it holds the agent's channel"]
    (row,) = recordings.table.itertuples()
    assert (row.speaker, row.text, row.split) == ("7", "mary jones", "test")
    assert readers.read_harper_valley_words(path) == [(1.25, 1.75, "jones")]


def test_readers_parse_arctic_autovot_and_thchs30_layouts(tmp_path, write_audio, speech):
    write_audio(tmp_path / "a/cmu_us_slt_arctic/wav/arctic_a0001.wav", speech)
    (tmp_path / "a/cmuarctic.data").write_text('( arctic_a0001 "Hello, there." )\n')
    write_audio(tmp_path / "b/voiceless/cas7D_1054_1_1.wav", speech)
    (tmp_path / "b/voiceless/cas7D_1054_1_1.TextGrid").touch()
    write_audio(tmp_path / "c/data/D11_750.wav", speech)
    (tmp_path / "c/data/D11_750.wav.trn").write_text("你 好\nni3 hao3\nn i3 h ao3\n", "utf-8")
    arctic, autovot, thchs = (corpora.load(tmp_path / name).table.iloc[0] for name in "abc")
    assert (arctic.speaker, arctic.label, arctic.text) == ("slt", "arctic_a0001", "Hello, there.")
    assert (autovot.speaker, autovot.label) == ("1054", "voiceless")
    assert (thchs.speaker, thchs.label, thchs.phones, thchs.split) == (
        "11",
        "你好",
        "n i3 h ao3",
        "test",
    )


@pytest.mark.parametrize(
    ("directory", "expected_speakers"), [(".", ["bdl", "slt"]), ("cmu_us_slt_arctic", ["slt"])]
)
def test_arctic_reader_accepts_publisher_layout(tmp_path, directory, expected_speakers):
    for speaker in ("bdl", "slt"):
        speaker_directory = tmp_path / f"cmu_us_{speaker}_arctic"
        (speaker_directory / "wav").mkdir(parents=True)
        (speaker_directory / "wav" / "arctic_a0001.wav").touch()
        (speaker_directory / "etc").mkdir()
        prompt = f'( arctic_a0001 "Hello, {speaker}." )\n'
        (speaker_directory / "etc" / "txt.done.data").write_text(prompt)
    recordings = corpora.listing(tmp_path / directory, directory_columns=["label", "speaker"])
    assert recordings.table[["speaker", "label", "text"]].to_numpy().tolist() == [
        [speaker, "arctic_a0001", f"Hello, {speaker}."] for speaker in expected_speakers
    ]
    assert (recordings.name, recordings.skipped) == ("arctic", [])


def test_thchs30_reader_reports_extra_files_but_not_links(tmp_path):
    for name in ("data", "train"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/A2_0.wav").touch()
    (tmp_path / "data/A2_0.wav.trn").write_text("你 好\nni3 hao3\nn i3 h ao3\n", "utf-8")
    (tmp_path / "train/A2_0.wav").symlink_to("../data/A2_0.wav")
    (tmp_path / "train/A2_0.wav.trn").write_text("../data/A2_0.wav.trn\n")
    (tmp_path / "train/A2_1.wav").touch()
    recordings = corpora.listing(tmp_path)
    assert list(recordings.table.index) == ["data/A2_0.wav"]
    assert [entry["recording"] for entry in recordings.skipped] == ["train/A2_1.wav"]


def test_coswara_reader_extracts_split_archives(sample, tmp_path):
    speakers = sorted(path.parent.name for path in (sample / "coswara").glob("*/*.wav"))[:2]
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for speaker in speakers:
            for name in (
                f"20200413/{speaker}/cough-heavy.wav",
                f"20200413/{speaker}/vowel-a.wav",
                "../cough-heavy.wav",
            ):
                archive.add(sample / "coswara" / speaker / "cough-heavy.wav", name)
    (tmp_path / "20200413").mkdir()
    shutil.copy(sample / "coswara" / "combined_data.csv", tmp_path)
    (tmp_path / "20200413/20200413.tar.gz.aa").write_bytes(buffer.getvalue()[:50_000])
    with pytest.raises(InputError, match="lacks one of its parts"):
        corpora.load(tmp_path)
    (tmp_path / "20200413/20200413.tar.gz.ab").write_bytes(buffer.getvalue()[50_000:])
    actual = corpora.load(tmp_path).table
    expected = corpora.load(sample / "coswara").table[:2]
    pd.testing.assert_frame_equal(actual.drop(columns="path"), expected.drop(columns="path"))
    assert not list(tmp_path.rglob("*.wav"))


def test_listing_is_public_only_for_published_files(sample, tmp_path, write_audio, speech):
    for word, speaker in (("backward", "00000017"), ("one", "00000018")):
        (tmp_path / word).mkdir()
        write_audio(tmp_path / word / f"{speaker}_NO_01.wav", speech)
    recordings = corpora.listing(tmp_path)
    assert recordings.table[["label", "split"]].to_numpy().tolist() == [
        ["backward", "validation"],
        ["one", "test"],
    ]
    assert (recordings.title, recordings.public) == ("Arabic Speech Commands", False)

    copy = shutil.copytree(sample / "voiced", tmp_path / "copy", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    assert corpora.listing(copy).public
    write_audio(copy / "my patient.wav", speech)
    recordings = corpora.listing(copy)
    assert (recordings.public, recordings.skipped[0]["recording"]) == (False, "my patient.wav")
    (copy / "voice001-info.txt").write_text("")
    with pytest.raises(InputError, match="metadata is missing or differs"):
        corpora.listing(copy)


@pytest.mark.parametrize("convert_case", [str.upper, str.lower])
def test_timit_reader_accepts_either_case(tmp_path, convert_case):
    for stem in ("TRAIN/DR1/FCJF0/SA1", "TEST/DR2/MABW0/SX134"):
        (tmp_path / convert_case(stem)).parent.mkdir(parents=True)
        for suffix in (".WAV", ".PHN", ".TXT"):
            (tmp_path / convert_case(stem + suffix)).write_text("0 46797 She had your suit.")
        (tmp_path / f"{convert_case(stem + '.WAV')}.wav").touch()
    recordings = corpora.listing(tmp_path, directory_columns=["speaker"])
    assert recordings.table.drop(columns="path").to_numpy().tolist() == [
        ["mabw0", "sx134", "male", "She had your suit.", "test"],
        ["fcjf0", "sa1", "female", "She had your suit.", "train"],
    ]
    skipped_suffixes = [entry["recording"][-8:] for entry in recordings.skipped]
    assert skipped_suffixes == [convert_case(".WAV") + ".wav"] * 2
    assert not recordings.public
    (tmp_path / convert_case("TRAIN/DR1/FCJF0/SA1.WAV")).unlink()
    assert corpora.listing(tmp_path / convert_case("TRAIN")).table.speaker.tolist() == ["fcjf0"]


@pytest.mark.parametrize("edition", ["per rater", "published"])
def test_speechocean_ratings_agree_between_editions(tmp_path, edition):
    sentence = dict.fromkeys(speechocean.SENTENCE_RATINGS, (6, 7, 8, 9))
    word = {"text": "bears", "total": [4, 6], "accuracy": [2, 4], "stress": [10, 10]}
    word["phones"] = ["B {AR1} Z", "(B EH1) R [ IH0 ] Z", "B EH1 R {Z}", "B EH1 (Z)"]
    if edition == "published":
        sentence = dict.fromkeys(sentence, 7.5)
        word = {"text": "BEARS", "total": 5, "accuracy": 3, "stress": 10}
        word |= {"phones": ["B", "EH1", "R", "Z"], "phones-accuracy": [1.5, 1.25, 5 / 3, 1.25]}
    scores = sentence | {"words": [word]}
    files = {"WAVE/SPEAKER0001/01.WAV": "", "WAVE/SPEAKER0002/02.WAV": ""}
    for split, number in (("train", 1), ("test", 2)):
        tables = {
            "utt2spk": f"0{number} 000{number}",
            "text": f"0{number}\tBEARS",
            "spk2age": f"000{number}\t6",
        }
        tables["spk2gender"] = f"000{number}\tf"
        if edition == "per rater":
            tables["utt2score"] = f"0{number}\t{json.dumps(scores)}"
        files |= {f"{split}/{name}": line for name, line in tables.items()}
    if edition == "published":
        files["resource/scores.json"] = json.dumps({"01": scores, "02": scores})
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    recordings = corpora.listing(tmp_path).select_split("test")
    assert recordings.table.drop(columns="path").to_numpy().tolist() == [
        ["0002", 6, "female", "BEARS", "test", *[7.5] * 4]
    ]
    words, phones = speechocean.ratings(recordings)
    assert words.to_numpy().tolist() == [["WAVE/SPEAKER0002/02.WAV", 0, "bears", 5, 3, 10]]
    assert phones.phone.tolist() == ["B", "EH", "R", "Z"]
    np.testing.assert_allclose(phones.accuracy, [1.5, 1.25, 5 / 3, 1.25])
