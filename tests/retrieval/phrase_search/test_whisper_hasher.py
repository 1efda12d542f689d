import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from speechlab import audio, corpora, retrieval
from speechlab.errors import InputError
from speechlab.nn import whisper
from speechlab.retrieval.phrase_search import pretrained
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.whisper_hasher import MODEL_VARIABLE, load_whisper_hasher


def test_padded_states_approximate_those_of_whole_window(whisper_hasher, speech):
    signal = whisper.normalize_level(speech[:16_000])
    encoder = whisper_hasher.encoder
    expected = encoder.states(audio.fit_length(signal, whisper.MAX_SEGMENT_SAMPLES))[-1, :50]

    def correlate(states):
        return np.corrcoef([(x - x.mean(axis=0)).ravel() for x in (states[-1], expected)])[0, 1]

    (states,) = encoder.compute_padded_states([signal], whisper_hasher.padding_memory)
    assert correlate(states) > 0.9
    assert correlate(encoder.states(signal)) < 0.85


def test_padded_states_do_not_depend_on_batch(whisper_hasher, speech):
    signals = [speech[4000:9000], speech[:16_000], speech[8000:8100]]

    def encode(batch):
        return whisper_hasher.encoder.compute_padded_states(batch, whisper_hasher.padding_memory)

    for signal, states in zip(signals, encode(signals), strict=True):
        np.testing.assert_allclose(states, encode([signal])[0], atol=1e-3)


def test_probabilities_separate_present_from_absent_words_at_any_size(whisper_hasher, sample):
    recordings = corpora.listing(sample / "librispeech")
    names = recordings.table.index[:4]
    codes = [whisper_hasher.encode_recording(recordings.signal(name)) for name in names]
    word = max(recordings.table.text[names[2]].split(), key=len)

    def search(text, recording_codes):
        database = CodeDatabase(recording_codes, whisper_hasher)
        return database.search(whisper_hasher.encode_text(text), 3)

    matches = search(word, codes)
    assert matches.recording[0] == 2
    assert matches.found[0]
    assert matches.probability.is_monotonic_decreasing
    assert search(word, codes * 50).probability[0] == pytest.approx(
        matches.probability[0], abs=0.01
    )
    assert search("refrigerator", codes).probability.max() < 0.1


def test_add_upgrades_format_2_and_keeps_entries_without_audio(whisper_hasher, root, tmp_path):
    directory = shutil.copytree(root / "tests/stored/0.3.0/retrieval", tmp_path / "release")
    index = retrieval.Index.open(directory / "speech.index")
    (directory / "speech/farmers.flac").unlink()
    index.add(directory / "query.flac")
    index.save(directory / "speech.index")

    index = retrieval.Index.open(directory / "speech.index")
    outdated_match = index.query(text="green farmers wash").iloc[0]
    assert Path(outdated_match.path).name == "farmers.flac"
    assert np.isnan(outdated_match.probability)
    match = index.query(directory / "speech/rabbits.flac").iloc[0]
    assert Path(match.path).name == "rabbits.flac"
    assert match.bit_error_rate == 0
    assert match.probability > 0.99
    with pytest.raises(InputError, match="Make a new index"):
        retrieval.Index.open(directory / "speech.index", hasher="compact")


def test_add_without_whisper_raises_and_keeps_entries(root, tmp_path, monkeypatch):
    monkeypatch.setenv(MODEL_VARIABLE, str(tmp_path))
    unloaded_hasher = replace(load_whisper_hasher())
    monkeypatch.setattr(pretrained, "load_hasher", lambda name: unloaded_hasher)
    directory = shutil.copytree(root / "tests/stored/0.3.0/retrieval", tmp_path / "release")
    index = retrieval.Index.open(directory / "speech.index")

    with pytest.raises(InputError, match="--hasher compact"):
        index.add(directory / "speech")
    assert len(index) == 4
