import pytest

from speechlab.phonetics.sentences import simulate_readings
from speechlab.retrieval.phrase_search.whisper_hasher import ModelError, load_whisper_hasher


@pytest.fixture(scope="session")
def sentence_readings():
    """Three synthesized sentences in two voices."""
    return simulate_readings(voice_count=2, sentence_count=3, seed=0)


@pytest.fixture
def project(tmp_path, write_audio, sentence_readings):
    """A directory with voice01/sentence01.wav to voice02/sentence03.wav."""
    directory = tmp_path / "project"
    for name, row in sentence_readings.table.iterrows():
        write_audio(directory / row.speaker / f"{row.label}.wav", sentence_readings.signal(name))
    return directory


@pytest.fixture(scope="session")
def whisper_hasher():
    """The default hasher. A test is skipped if Whisper tiny cannot be fetched."""
    hasher = load_whisper_hasher()
    try:
        assert hasher.encoder.depth == 4
    except ModelError as error:
        pytest.skip(str(error))
    return hasher
