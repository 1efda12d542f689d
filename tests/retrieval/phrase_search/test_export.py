import base64
import re

import numpy as np
import pandas as pd
import pytest

from speechlab import audio, retrieval
from speechlab.errors import InputError
from speechlab.phonetics.textgrids import read_textgrid

RATE = 16_000
TERM = '=<b>"x"'


@pytest.fixture
def matches(tmp_path, write_audio):
    """Matches in a file with a 500 Hz tone from 5 to 6 s, and in a missing file."""
    times_s = np.arange(10 * RATE) / RATE
    frequencies = np.where((times_s >= 5) & (times_s < 6), 500, 2000)
    path = write_audio(tmp_path / "calls/a/tone.wav", np.sin(2 * np.pi * frequencies * times_s) / 9)
    columns = {
        "term": [TERM, TERM, "other"],
        "path": [str(path), str(path), str(tmp_path / "calls/gone.wav")],
        "start_s": [5, 1, 12345.68],
        "end_s": [6, 1.5, 12346],
        "bit_error_rate": [0.1, 0.3, 0.1],
        "found": [True, False, True],
        "channel": pd.array([None, None, 2], "Int64"),
        "file_status": ["ok", "ok", "missing"],
    }
    return pd.DataFrame(columns, pd.Index([1, 2, 1], name="rank"))


def test_write_csv_keeps_times_and_escapes_formulas(matches, tmp_path):
    retrieval.write_csv(matches, tmp_path / "matches.csv")

    table = pd.read_csv(tmp_path / "matches.csv")
    assert list(table) == ["rank", *matches]
    assert table.start_s.tolist() == [5, 1, 12345.68]
    assert table.term[0] == f"'{TERM}"


def test_write_textgrids_gives_praat_one_tier_per_term(matches, tmp_path):
    retrieval.write_textgrids(matches, tmp_path / "grids")

    (path,) = (tmp_path / "grids").rglob("*.TextGrid")
    assert path == tmp_path / "grids/a/tone.TextGrid"
    assert read_textgrid(path) == {TERM: [(1, 1.5, f"{TERM}?"), (5, 6, TERM)]}


def test_write_page_embeds_match_and_context(matches, tmp_path):
    retrieval.write_page(matches, tmp_path / "matches.html")

    page = (tmp_path / "matches.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert str(tmp_path) not in page
    assert "cannot be played" in page
    clips = re.findall(r'src="data:audio/mpeg;base64,(.*?)"', page)
    assert len(clips) == 4
    for clip, duration_s, frequency in zip(clips, (1.2, 6), (500, 2000), strict=False):
        (tmp_path / "clip.mp3").write_bytes(base64.b64decode(clip))
        signal = audio.load(tmp_path / "clip.mp3")
        assert len(signal) / RATE == pytest.approx(duration_s, abs=0.15)
        assert np.abs(np.fft.rfft(signal, 8 * RATE)).argmax() / 8 == pytest.approx(frequency, abs=5)


@pytest.mark.parametrize("name", ["write_csv", "write_textgrids", "write_page"])
def test_writers_accept_no_matches_and_never_overwrite(matches, tmp_path, name):
    getattr(retrieval, name)(matches[:0], tmp_path / "output")

    with pytest.raises(InputError, match="exists already"):
        getattr(retrieval, name)(matches, tmp_path / "output")
