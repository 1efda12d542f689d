import errno
import re
import wave

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from speechlab import audio, defects
from speechlab.audio import demuxing
from speechlab.cli import app
from speechlab.defects.assessment import MAX_DURATION_S, pages
from speechlab.errors import InputError
from speechlab.phonetics import textgrids

OTHER_TEXT = "purple monkeys juggle fresh cheese"


@pytest.fixture
def run_assess(tmp_path, monkeypatch):
    """A function that runs the command in this process, and returns what it prints."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        result = CliRunner().invoke(app, ["defects", "assess", *arguments], catch_exceptions=False)
        return result.output

    return run_command


@pytest.fixture
def write_class(reading, write_audio, tmp_path):
    """A function that writes class.csv with these columns, and the same reading at each path."""

    def write_files(**columns):
        table = pd.DataFrame({"path": ["a.wav", "b.wav"], "text": reading[1]} | columns)
        for path in table.path:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            write_audio(tmp_path / path, reading[0])
        table.to_csv(tmp_path / "class.csv", index=False)

    return write_files


def read_table(path):
    return pd.read_csv(path, index_col=0)


def test_assess_command_writes_tables_textgrids_and_anonymous_pages(
    reading, non_speech_signals, tmp_path, write_audio, command
):
    signal, text = reading
    write_audio(tmp_path / "zed.wav", signal)
    write_audio(tmp_path / "yan.wav", signal / 2)
    write_audio(tmp_path / "hiss.wav", non_speech_signals["noise"])
    columns = {
        "path": [str(tmp_path / "zed.wav"), "yan.wav", "hiss.wav"],
        "speaker": ["Zedekiah", "=Yanna", "=Yanna"],
        "text": f"<script>{text}</script>",
        "date": "2026-03-04",
    }
    pd.DataFrame(columns).to_csv(tmp_path / "mine.csv", index=False)

    process = command("defects", "assess", "mine.csv", "out")

    assert "hiss.wav: does not sound like speech" in process.stderr
    assert "correlation with experts" in process.stdout
    assert re.search(r"Open out.private.index\.html", process.stdout)
    output_directory = tmp_path / "out"
    children = read_table(output_directory / "children.csv")
    words = read_table(output_directory / "words.csv")
    assert children.total.zedekiah == pytest.approx(defects.assess(signal, text).total, abs=0.1)
    assert list(children.recordings.items()) == [("'=yanna", 1), ("zedekiah", 1)]

    tiers = textgrids.read_textgrid(output_directory / "textgrids" / "yan.TextGrid")
    assert [start_s for start_s, _, _ in tiers["words"]] == list(words.start_s["yan.wav"])
    page = (output_directory / children.page.zedekiah).read_text("utf-8")
    assert f"<b>{words.word.iloc[0]}</b>" in page
    for path in output_directory.rglob("*.*"):
        content = path.read_text("utf-8", errors="replace")
        assert tmp_path.name not in content + str(path.relative_to(output_directory))
        if path.suffix != ".html":
            continue
        assert "not patients" in content
        assert f"<script>{text}" not in content
        is_private = path.parent.name == "private"
        assert ("<b>Private.</b>" in content) == is_private
        identifiers = ("zed", "yan", ".wav", "2026", "<audio", "private/")
        assert any(name in content.lower() for name in identifiers) == is_private
    assert "exists already" in command("defects", "assess", "mine.csv", "out").stderr


def test_assess_command_reports_every_child_and_recording(
    write_class, run_assess, reading, tmp_path
):
    write_class(
        path=["a.wav", "b.wav", "c.wav"],
        pupil=["McKay", "McKay", "Zoë"],
        text=[reading[1], OTHER_TEXT, "We call it a bear"],
    )
    (tmp_path / "c.wav").write_bytes(b"not audio")

    assert "2 recordings, of which 1 may be of another text" in run_assess("class.csv", "out")

    sentences = read_table("out/sentences.csv")
    children = read_table("out/children.csv")
    assert list(sentences.matches_text.dropna()) == [True, False]
    assert list(sentences.loc["c.wav", ["speaker", "text"]]) == ["zoë", "We call it a bear"]
    assert children.total.mckay == pytest.approx(sentences.total.mean(), abs=1e-4)
    assert list(children.unscored_recordings) == [0, 1]
    for path in (children.page["zoë"], "private/child-zoë.html"):
        page = (tmp_path / "out" / path).read_text("utf-8")
        assert "No score" in page
        assert "We call it a bear" in page
    assert ">McKay</a>" in (tmp_path / "out/private/index.html").read_text("utf-8")
    page = (tmp_path / "out/private/child-mckay.html").read_text("utf-8")
    assert page.count("This may be another text") == 1
    assert "/dʒ/" in page
    assert "as in “jam”" in page


def test_private_page_plays_each_word_and_orders_progress_by_date(
    write_class, run_assess, reading, tmp_path
):
    write_class(speaker="Ann", date=["25/03/2026", "04/02/2026"])

    run_assess("class.csv", "out")

    page = (tmp_path / "out/private/child-ann.html").read_text("utf-8")
    assert re.findall(r"<th>(2026[-\d]+)", page) == ["2026-02-04", "2026-03-25"]
    start_times_s = [float(value) for value in re.findall(r'data-start="([\d.]+)"', page)]
    assert start_times_s == list(read_table("out/words.csv").start_s)
    source, _ = re.findall(r'<audio [^>]*src="([^"]+)"', page)
    played_signal = audio.load(tmp_path / "out/private" / source)
    assert np.corrcoef(played_signal, reading[0])[0, 1] > 0.999


@pytest.mark.parametrize(
    ("columns", "speakers"),
    [
        ({"Name": ["Ann", "Bo"]}, ["ann", "bo"]),
        ({"path": ["ann/1.wav", "bo/1.wav"]}, ["ann", "bo"]),
        ({"duration": [1.5, 2.5], "checked": ["yes", "no"]}, ["all"]),
    ],
)
def test_assess_command_infers_children_without_speaker_column(
    write_class, run_assess, columns, speakers
):
    write_class(**columns)

    run_assess("class.csv", "out")

    assert list(read_table("out/children.csv").index) == speakers


def test_assess_command_refuses_column_that_might_name_children(write_class, run_assess):
    write_class(Kind=["Ann", "Bo"])

    with pytest.raises(InputError, match="'kind' names the child"):
        run_assess("class.csv", "out")


def test_assess_command_keeps_children_apart_beside_stray_file_and_report(
    write_class, run_assess, reading
):
    write_class(path=["class/ann/1.wav", "class/bo/1.wav", "class/stray.wav"])

    run_assess("class", "class/first", "--text", reading[1])
    run_assess("class", "second", "--text", reading[1])

    assert list(read_table("second/children.csv").index) == ["ann", "bo", "stray.wav"]


def test_text_option_fills_gaps_and_replaces_no_text(write_class, run_assess, reading):
    write_class()
    with pytest.raises(InputError, match="--text would replace"):
        run_assess("class.csv", "out", "--text", OTHER_TEXT)

    write_class(text=[reading[1], ""])
    run_assess("class.csv", "out", "--text", OTHER_TEXT)

    assert list(read_table("out/sentences.csv").text) == [reading[1], OTHER_TEXT]


def test_assess_command_can_be_rerun_after_full_disk(
    write_class, run_assess, tmp_path, monkeypatch
):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_class()
    with monkeypatch.context() as patch:
        patch.setattr(pages, "render_template", raise_disk_full)
        with pytest.raises(OSError, match="No space"):
            run_assess("class.csv", "out")

    assert not list(tmp_path.rglob("sentences.csv"))
    assert "Assessed 2 recordings" in run_assess("class.csv", "out")


def test_assess_command_refuses_long_file_from_header(
    write_class, run_assess, tmp_path, monkeypatch
):
    write_class(path=["a.wav"])
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes(8000 * (MAX_DURATION_S + 1)))
    readers = []
    create_reader = demuxing.StreamReader
    monkeypatch.setattr(
        demuxing, "StreamReader", lambda *args: readers.append(create_reader(*args)) or readers[-1]
    )

    with pytest.raises(InputError, match=f"longer than the limit of {MAX_DURATION_S} s"):
        run_assess("class.csv", "out")

    assert [reader._packet_count for reader in readers] == [1]
