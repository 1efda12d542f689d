from pathlib import Path

import numpy as np
import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from speechlab.errors import RecordingError
from speechlab.phonetics.textgrids import map_textgrid_paths, read_textgrid, write_textgrid


def test_write_textgrid_preserves_labels_and_base_tiers(tmp_path):
    tier = [(0.1, 0.25, 'pʰ "x"'), (0.25, 0.3, "two\nlines"), (0.5, 2, "7")]
    grid = call("Create TextGrid", 0, 1, "notes vot", "notes")
    call(grid, "Insert point", 1, 0.5, "mine")
    grid.save_as_binary_file(str(tmp_path / "base"))

    write_textgrid(tmp_path / "merged", {"vot": tier}, 1, base_path=tmp_path / "base")

    assert read_textgrid(tmp_path / "merged") == {"vot": [], "vot 2": [*tier[:2], (0.5, 1, "7")]}
    assert call(parselmouth.read(str(tmp_path / "merged")), "Get label of point", 1, 1) == "mine"


@pytest.fixture
def recording(tmp_path, write_audio):
    return write_audio(tmp_path / "a.wav", np.zeros(3 * 16_000))


def write_grid(path, start_s, end_s):
    """Write a TextGrid whose first 0.5 s are labelled "x"."""
    grid = call("Create TextGrid", start_s, end_s, "words", "")
    call(grid, "Insert boundary", 1, start_s + 0.5)
    call(grid, "Set interval text", 1, 1, "x")
    grid.save(str(path))
    return path


@pytest.mark.parametrize(
    ("start_s", "end_s", "expected_start_s"),
    [(1.5, 4.5, 0), (-1, 2, 0), (1.5, 3, 1.5), (1, 2, 1), (0.02, 3, 0.02)],
)
def test_read_textgrid_shifts_only_preserved_times(
    tmp_path, recording, start_s, end_s, expected_start_s
):
    tiers = read_textgrid(write_grid(tmp_path / "grid", start_s, end_s), recording=recording)
    assert tiers == {"words": [(expected_start_s, expected_start_s + 0.5, "x")]}


def test_read_textgrid_names_unexplained_offset(tmp_path, recording):
    with pytest.raises(RecordingError, match=r"starts at 1\.5 s"):
        read_textgrid(write_grid(tmp_path / "grid", 1.5, 9), recording=recording)


def test_write_textgrid_shifts_base_with_preserved_times(tmp_path):
    base_path = write_grid(tmp_path / "base", 1.5, 4.5)
    write_textgrid(tmp_path / "merged", {"vot": [(0.1, 0.2, "p")]}, 3, base_path=base_path)
    assert read_textgrid(tmp_path / "merged") == {
        "words": [(0, 0.5, "x")],
        "vot": [(0.1, 0.2, "p")],
    }


def test_map_textgrid_paths_returns_distinct_relative_paths():
    expected = {
        "ann/a.wav": "ann/a.TextGrid",
        "b.wav": "b.wav.TextGrid",
        "B.mp3": "B.mp3.TextGrid",
        "../c.wav": "up/c.TextGrid",
        "up/c.wav": "up/c (2).TextGrid",
        "/data/d.wav": "data/d.TextGrid",
    }
    assert map_textgrid_paths(expected) == {name: Path(path) for name, path in expected.items()}


@given(st.lists(st.text('a?" \t\n!ɡ😀1', max_size=6), min_size=1, max_size=5))
def test_read_textgrid_returns_written_labels(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.TextGrid"
    intervals = [(index, index + 1, label) for index, label in enumerate(labels)]
    write_textgrid(path, {"empty": [], "words": intervals}, len(labels))

    expected = [(start, end, label.strip()) for start, end, label in intervals if label.strip()]
    assert read_textgrid(path) == {"empty": [], "words": expected}
