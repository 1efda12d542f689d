"""Loading a directory of the user's recordings."""

import os
import sys
from pathlib import Path

import pytest

from speechlab import corpora
from speechlab.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def test_load_skips_only_unusable_files(tmp_path, write_audio, speech):
    write_audio(tmp_path / "Ann" / "good.WAV", speech)
    write_audio(tmp_path / "bob" / "silent.wav", speech * 0)
    write_audio(tmp_path / "bob" / "short.wav", speech[4000:4100])
    for name in ("bob/empty.wav", ".DS_Store", "Ann/._good.WAV", "notes.docx"):
        (tmp_path / name).touch()
    (tmp_path / "bob" / "text.mp3").write_text("not a sound")
    recordings = corpora.load(str(tmp_path), directory_columns=["speaker"])
    assert recordings.table.speaker.to_dict() == {"Ann/good.WAV": "ann"}
    assert {entry["recording"]: entry["reason"][:14] for entry in recordings.skipped} == {
        "bob/empty.wav": "the file is em",
        "bob/short.wav": "shorter than 0",
        "bob/silent.wav": "silent",
        "bob/text.mp3": "cannot be read",
    }


def test_load_raises_if_no_recording_is_usable(tmp_path):
    (tmp_path / "a.wav").touch()
    with pytest.raises(InputError, match=r"No recording .* a\.wav: the file is empty"):
        corpora.load(tmp_path)


@pytest.mark.parametrize("name", ["recordings", "demo", "voiced", "sample/voiced"])
def test_load_treats_path_object_as_local_path(tmp_path, write_audio, speech, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = write_audio(Path(name, "a.wav"), speech)
    assert list(corpora.load(path.parent).table.index) == ["a.wav"]
    assert list(corpora.load(path).table.index) == ["a.wav"]


def test_load_skips_misplaced_files_and_labels_others(tmp_path, write_audio, speech):
    for name in ("Ill/ann/a.wav", "ill/bob/a.wav", "well/cy/a.wav", "well/b.wav", "c.wav"):
        write_audio(tmp_path / name, speech)
    recordings = corpora.load(tmp_path, directory_columns=["label", "speaker"])
    assert recordings.table[["label", "speaker"]].to_numpy().tolist() == [
        ["ill", "ann"],
        ["ill", "bob"],
        ["well", "cy"],
    ]
    assert [entry["recording"] for entry in recordings.skipped] == ["c.wav", "well/b.wav"]
    assert "LABEL/SPEAKER/" in recordings.skipped[0]["reason"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject such names")
def test_load_escapes_names_that_are_not_utf8(tmp_path, write_audio, speech):
    write_audio(tmp_path / os.fsdecode(b"caf\xe9/a.wav"), speech)
    (tmp_path / os.fsdecode(b"caf\xe9/\xe0.wav")).touch()
    recordings = corpora.load(tmp_path, directory_columns=["speaker"])
    assert recordings.table.speaker.to_dict() == {r"caf\xe9/a.wav": r"caf\xe9"}
    assert recordings.skipped == [{"recording": r"caf\xe9/\xe0.wav", "reason": "the file is empty"}]
    assert len(recordings.digest) == 64


def test_load_uses_or_reports_every_audio_candidate(tmp_path, write_audio, speech):
    directory = tmp_path / "data"
    regular_files = ["a.wav", "b.wave", "c.bwf", "d", "e.txt", "f.2024"]
    for name in [*regular_files, ".h.wav", ".old/i.wav", "../elsewhere/g.wav"]:
        write_audio(directory / name, speech)
    for link, target in {"linked": "../elsewhere", "loop": ".", "up": "..", "j.wav": "no"}.items():
        (directory / link).symlink_to(target)
    (directory / "README").write_text("Recorded in März", "cp1252")
    (directory / "a.TextGrid").write_text("File type", "utf-16")
    (directory / "more.zip").write_bytes(b"PK\3\4\0\0")

    recordings = corpora.load(directory)
    assert list(recordings.table.index) == [*regular_files, "linked/g.wav"]
    skipped_names = {entry["recording"] for entry in recordings.skipped}
    assert skipped_names == {".h.wav", ".old/i.wav", "j.wav", "loop/", "up/", "more.zip"}
    assert str(tmp_path) not in str(recordings.skipped)
    assert len(corpora.compute_fingerprint(directory)) == 64


def test_listing_reads_split_directories_and_skips_unknown_label(tmp_path):
    for name in ("Train/ill/ann", "Train/unknown/bob", "Testing/well/cy"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.wav").touch()
    recordings = corpora.listing(tmp_path, directory_columns=["label", "speaker"])
    assert recordings.table[["split", "label", "speaker"]].to_numpy().tolist() == [
        ["test", "well", "cy"],
        ["train", "ill", "ann"],
    ]
    assert "SPLIT/LABEL/SPEAKER/" in recordings.notes[0]


def test_compute_fingerprint_tracks_directory_of_models(tmp_path):
    (tmp_path / "generator.npz").write_bytes(b"first weights")
    fingerprint = corpora.compute_fingerprint(tmp_path)
    (tmp_path / "generator.npz").write_bytes(b"other weights")
    assert corpora.compute_fingerprint(tmp_path) != fingerprint
