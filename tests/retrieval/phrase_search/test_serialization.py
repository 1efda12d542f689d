"""Indexes written by releases 0.2.0 and 0.3.0 open, and give those releases' answers.

The recordings under tests/stored are synthesized speech.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from speechlab import audio, retrieval
from speechlab.errors import InputError
from speechlab.retrieval.sentence_encoder import load_pretrained_encoder
from speechlab.storage.arrays import load_arrays


@pytest.fixture
def release_020(root, tmp_path):
    return shutil.copytree(root / "tests/stored/0.2.0", tmp_path / "0.2.0")


@pytest.fixture
def release_030(root, tmp_path):
    return shutil.copytree(root / "tests/stored/0.3.0/retrieval", tmp_path / "0.3.0")


def get_file_names(matches):
    return [Path(path).name for path in matches.path]


def test_open_format_1_gives_release_answers(release_020):
    expected = json.loads((release_020 / "answers.json").read_text())["index"]

    index = retrieval.Index.open(release_020 / "speech.index")
    matches = index.query(release_020 / "question.flac")

    assert len(index) == len(expected)
    assert get_file_names(matches) == list(expected)
    np.testing.assert_allclose(matches.bit_error_rate, list(expected.values()), atol=0.004)


@pytest.mark.parametrize(
    "query", ["query.flac", "green farmers wash", "thirsty spiders paint", "lions borrow glasses"]
)
def test_open_format_2_gives_release_answers(release_030, query):
    expected = json.loads((release_030 / "answers.json").read_text())[query]

    index = retrieval.Index.open(release_030 / "speech.index")
    if query.endswith(".flac"):
        matches = index.query(release_030 / query, k=3)
    else:
        matches = index.query(text=query, k=3)

    assert len(index) == 4
    assert get_file_names(matches) == expected["path"]
    assert all(Path(path).is_file() for path in matches.path)
    assert matches.found.tolist() == expected["found"]
    np.testing.assert_allclose(matches.bit_error_rate, expected["bit_error_rate"], atol=0.002)
    np.testing.assert_allclose(matches.start_s, expected["start_s"], atol=0.021)
    np.testing.assert_allclose(matches.end_s, expected["end_s"], atol=0.021)


def test_open_format_1_finds_identical_recording(root, speech):
    matches = retrieval.Index.open(root / "tests/stored/format1.index").query(speech)

    assert get_file_names(matches) == ["speech.wav", "backwards.wav"]
    assert matches.bit_error_rate.iloc[0] < 0.01


def test_open_format_1_rejects_other_encoder(release_020):
    encoder = load_pretrained_encoder()

    with pytest.raises(InputError, match="cannot be compared"):
        retrieval.Index.open(
            release_020 / "speech.index", replace(encoder, projection=-encoder.projection)
        )


def test_save_writes_format_that_earlier_releases_refuse(release_020):
    path = release_020 / "again.index"
    retrieval.Index.open(release_020 / "speech.index").save(path)

    with pytest.raises(InputError, match="newer speechlab"):
        load_arrays(path, kind="search index", max_format_version=2)
    assert len(retrieval.Index.open(path)) == 3


def test_add_upgrades_format_1_and_keeps_entries_without_audio(release_020, project):
    index = retrieval.Index.open(release_020 / "speech.index", hasher="compact")
    (release_020 / "speech/rabbits.flac").unlink()
    index.add(project)
    index.save(release_020 / "speech.index")

    index = retrieval.Index.open(release_020 / "speech.index")
    assert len(index) == 9
    matches = index.query(release_020 / "question.flac")
    best = matches[matches.path.str.endswith("rabbits.flac")].iloc[0]
    assert best.found
    assert best.bit_error_rate == pytest.approx(0.156, abs=0.004)
    best = index.query(audio.load(release_020 / "speech/horses.flac")[8000:24_000]).iloc[0]
    assert Path(best.path).name == "horses.flac"
    assert best.start_s == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("change", ["none", "index moved", "directory renamed"])
def test_add_corrects_times_and_channels_of_format_2(release_030, tmp_path, change):
    index_path = release_030 / "speech.index"
    audio_directory = release_030 / "speech"
    if change == "index moved":
        index_path = index_path.rename(tmp_path / "speech.index")
    elif change == "directory renamed":
        audio_directory = audio_directory.rename(release_030 / "renamed")

    index = retrieval.Index.open(index_path, hasher="compact")
    index.add(audio_directory)

    assert sorted(index.paths) == sorted(map(str, audio_directory.iterdir()))
    late_match = index.query(text="thirsty spiders paint").iloc[0]
    assert late_match.start_s == pytest.approx(3.4, abs=0.1)  # the audio starts at 3 s
    quiet_match = index.query(text="lions borrow glasses").iloc[0]
    assert Path(quiet_match.path).name == "interview.flac"
    assert quiet_match.found
    assert quiet_match.channel == 2


def test_prune_keeps_format_2_index_that_was_moved_alone(release_030, tmp_path):
    index = retrieval.Index.open((release_030 / "speech.index").rename(tmp_path / "speech.index"))

    assert set(index.query(text="green farmers wash").file_status) == {"missing"}
    with pytest.raises(InputError, match="nothing was pruned"):
        index.prune()
    assert len(index) == 4


def test_empty_index_round_trips(tmp_path):
    retrieval.Index(hasher="compact").save(tmp_path / "empty.index")

    assert retrieval.Index.open(tmp_path / "empty.index").query(text="hello").empty


def test_save_refuses_to_replace_other_files(project):
    with pytest.raises(InputError, match="not a speechlab search index"):
        retrieval.Index(hasher="compact").save(project / "voice01/sentence01.wav")


def test_interrupted_save_leaves_previous_index(project, monkeypatch):
    index = retrieval.Index(hasher="compact")
    index.add(project / "voice01")
    index.save(project / "my.index")
    index.add(project / "voice02")

    def write_partially(file, *args, **kwargs):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", write_partially)
    with pytest.raises(KeyboardInterrupt):
        index.save(project / "my.index")

    assert len(retrieval.Index.open(project / "my.index")) == 3
