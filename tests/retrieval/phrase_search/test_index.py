import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from speechlab import audio, retrieval
from speechlab.audio import streaming
from speechlab.errors import InputError
from speechlab.phonetics import synthesis
from speechlab.phonetics.sentences import simulate_readings
from speechlab.retrieval.phrase_search import excerpts, hasher

RATE = 16_000


def create_index(data):
    index = retrieval.Index(hasher="compact")
    index.add(data)
    return index


def test_query_finds_phrase_in_long_recording_by_voice_and_by_text(tmp_path, write_audio, rng):
    other_signals = list(simulate_readings(voice_count=2, sentence_count=4, seed=0).signals())
    prefix = np.concatenate([*other_signals[:5], np.zeros(30 * RATE, np.float32)])
    text = "the weather in london"
    quiet_phrase = synthesis.synthesize_text(text, synthesis.Voice.random(rng), rng) / 10
    write_audio(tmp_path / "long.wav", np.concatenate([prefix, quiet_phrase, *other_signals[5:]]))
    spoken_query = synthesis.synthesize_text(text, synthesis.Voice(), rng)
    expected_times_s = np.array([len(prefix), len(prefix) + len(quiet_phrase)]) / RATE

    index = create_index(tmp_path)

    for matches in (index.query(spoken_query), index.query(text="The weather, in Lóndon!")):
        assert list(matches)[:5] == ["path", "start_s", "end_s", "bit_error_rate", "found"]
        assert matches.found.tolist() == [True] + [False] * 9
        assert matches.channel.isna().all()
        times_s = [matches.start_s[1], matches.end_s[1]]
        np.testing.assert_allclose(times_s, expected_times_s, atol=0.4)
    assert not index.query(text="photograph of a mountain").found.any()


@pytest.mark.parametrize(
    ("text", "spoken_readings"),
    [
        ("worth $40,000.", ["worth forty thousand dollars"]),
        ("in 1851", ["in eighteen fifty one", "in one thousand eight hundred fifty one"]),
    ],
)
def test_typed_query_matches_each_reading(tmp_path, write_audio, rng, text, spoken_readings):
    for number, reading in enumerate(spoken_readings):
        write_audio(
            tmp_path / f"{number}.wav", synthesis.synthesize_text(reading, synthesis.Voice(), rng)
        )

    matches = create_index(tmp_path).query(text=text)

    assert matches.path[matches.found].nunique() == len(spoken_readings)


@pytest.mark.parametrize("crosstalk_gain", [0, 0.1])
def test_query_names_channel_of_each_speaker(tmp_path, write_audio, rng, crosstalk_gain):
    question = synthesis.synthesize_text("where did the sailors hide", synthesis.Voice(), rng)
    answer = synthesis.synthesize_text("under the yellow bridge", synthesis.Voice(200, 1.15), rng)
    left = np.pad(question, (0, len(answer)))
    right = np.pad(answer, (len(question), 0))
    channels = np.stack([left + crosstalk_gain * right, right + crosstalk_gain * left])
    path = write_audio(tmp_path / "interview.wav", channels)
    index = create_index(path)

    def find_channels(text):
        matches = index.query(text=text)
        return matches.channel[matches.found].tolist()

    assert find_channels("the sailors hide") == [1]
    assert find_channels("the yellow bridge") == [2]

    matches = index.query(path, start_s=len(question) / RATE, channel=2)
    assert matches.channel[matches.found].tolist() == [2]
    with pytest.raises(InputError, match=r"channel=3 .* \[1, 2\]"):
        index.query(path, channel=3)

    # Swapping the channels leaves their mix unchanged.
    write_audio(path, channels[::-1])
    index.add(path)
    assert find_channels("the yellow bridge") == [1]


def test_add_in_blocks_keeps_phrases_whole_and_on_their_channel(
    tmp_path, write_audio, rng, monkeypatch
):
    monkeypatch.setattr(streaming, "MAX_IN_MEMORY_DURATION_S", 5)
    monkeypatch.setattr(hasher, "_BLOCK_S", 12)
    monkeypatch.setattr(excerpts, "_BLOCK_S", 12)
    question = synthesis.synthesize_text("where did the sailors hide", synthesis.Voice(), rng)
    answer = synthesis.synthesize_text("under the yellow bridge", synthesis.Voice(200, 1.15), rng)
    # The question spans the end of the first block, and the third block is digital silence.
    left, right = np.zeros((2, 50 * RATE))
    left[11 * RATE :][: len(question)] = question
    right[40 * RATE :][: len(answer)] = answer
    path = write_audio(tmp_path / "long.wav", np.stack([left + right / 10, right + left / 10]))

    index = create_index(path)

    for matches, channel, start_s in [
        (index.query(text="where did the sailors hide"), 1, 11),
        (index.query(path, start_s=11, end_s=14, channel=1), 1, 11),
        (index.query(text="under the yellow bridge"), 2, 40),
    ]:
        assert matches.channel[matches.found].tolist() == [channel]
        assert matches.start_s[1] == pytest.approx(start_s, abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either"),
        ({"recording": np.arange(9.0), "text": "no"}, "either"),
        ({"text": " ?"}, "no word"),
        ({"text": "مرحبا"}, "Only English"),
        ({"text": "no", "k": 0}, "at least 1"),
        ({"text": "no " * 1000}, "at most 120 s"),
        ({"recording": np.zeros(121 * RATE)}, "at most 120 s"),
        ({"recording": np.zeros(RATE)}, "silent"),
        ({"text": "no", "start_s": 0}, "apply to a recording"),
        ({"recording": np.zeros(RATE), "start_s": 0.5, "end_s": 0.2}, "start_s=0.5"),
        ({"recording": np.zeros(RATE), "end_s": 500}, "recording's 1.00 s"),
        ({"recording": np.zeros(RATE), "channel": 1}, "applies to a file"),
    ],
)
def test_query_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        retrieval.Index(hasher="compact").query(**arguments)


def test_query_by_time_range_equals_query_by_excerpt(project):
    index = create_index(project)
    path = project / "voice01/sentence02.wav"

    matches = index.query(path, start_s=0.5, end_s=1.5)

    assert matches.equals(index.query(audio.load(path)[8000:24_000]))
    assert matches.start_s[1] == pytest.approx(0.5, abs=0.1)


def test_query_terms_equals_one_query_for_each_term(project, sentence_readings):
    index = create_index(project)
    terms = list(sentence_readings.table.text)  # each occurs twice

    matches = index.query_terms(terms, k=3)

    assert matches.term.tolist() == np.repeat(terms[:3], 3).tolist()
    for term, rows in matches.groupby("term"):
        assert rows.drop(columns="term").equals(index.query(text=term, k=3))
    with pytest.raises(InputError, match="terms is empty"):
        index.query_terms([])


def test_add_reports_unusable_files(project, write_audio):
    (project / "empty.wav").touch()
    write_audio(project / "silent.wav", np.zeros(RATE))

    assert retrieval.Index(hasher="compact").add(project) == [
        {"recording": "empty.wav", "reason": "the file is empty"},
        {"recording": "silent.wav", "reason": "silent"},
    ]
    with pytest.raises(InputError, match="the file is empty"):
        retrieval.Index(hasher="compact").add(project / "empty.wav")


def test_index_is_saved_moved_extended_and_queried(project, tmp_path):
    shutil.copy(project / "voice01/sentence02.wav", project / "voice01/copy.wav")
    create_index(project / "voice01").save(project / "my.index")
    project = project.rename(tmp_path / "moved")

    index = retrieval.Index.open(project / "my.index")
    matches = index.query(project / "voice02/sentence02.wav", k=3)
    assert matches.index.tolist() == [1, 1, 3]
    expected_paths = [project / "voice01/copy.wav", project / "voice01/sentence02.wav"]
    assert list(map(Path, matches.path[1])) == expected_paths

    shutil.copy(project / "voice01/sentence03.wav", project / "voice01/copy.wav")
    index.add(project)
    assert len(index) == 7
    assert (index.query(project / "voice01/sentence03.wav").bit_error_rate == 0).sum() == 2


def test_save_keeps_recordings_that_another_process_added(project, tmp_path):
    path = tmp_path / "my.index"
    retrieval.Index(hasher="compact").save(path)
    first_index = retrieval.Index.open(path)
    second_index = retrieval.Index.open(path)

    first_index.add(project / "voice01")
    second_index.add(project / "voice02")
    first_index.save(path)
    second_index.save(path)

    matches = retrieval.Index.open(path).query(project / "voice01/sentence01.wav", k=2)
    assert [Path(path).parent.name for path in matches.path] == ["voice01", "voice02"]


def test_play_names_files_and_continues_after_missing_one(project, monkeypatch, capsys):
    matches = create_index(project).query(
        audio.load(project / "voice01/sentence02.wav")[8000:24_000], k=2
    )
    (project / "voice02/sentence02.wav").unlink()
    players = []
    monkeypatch.setattr(
        "speechlab.notebook.display.play_audio",
        lambda title, signal, rate: players.append((title, len(signal) / rate)),
    )

    retrieval.play(matches)

    ((title, duration_s),) = players
    assert title.replace("\\", "/").startswith("1. voice01/sentence02.wav at 0.5 s")
    assert duration_s == pytest.approx(1.4, rel=0.1)
    output = capsys.readouterr().out.replace("\\", "/")
    assert "2. voice02/sentence02.wav" in output
    assert "cannot be played" in output


def test_search_imports_no_neural_network_library(project):
    program = (
        "import sys; from speechlab import retrieval;"
        "index = retrieval.Index(hasher='compact');"
        "index.add(sys.argv[1]); index.query(text='yellow boats');"
        "print(sorted({'keras', 'tensorflow', 'jax'} & sys.modules.keys()))"
    )

    assert subprocess.check_output([sys.executable, "-c", program, project], text=True) == "[]\n"
