import numpy as np
import pytest

import train_phrase_hasher
from speechlab.phonetics.sentences import simulate_readings
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.hasher import PhraseHasher


@pytest.fixture(scope="module")
def signals():
    return list(simulate_readings(voice_count=2, sentence_count=3, seed=0).signals())


@pytest.fixture(autouse=True)
def use_small_sizes(monkeypatch):
    monkeypatch.setattr(train_phrase_hasher, "BATCH_FRAME_COUNT", 128)
    monkeypatch.setattr(train_phrase_hasher, "CROP_FRAME_COUNTS", (64,))
    monkeypatch.setattr(train_phrase_hasher, "MIN_DEMIPHONE_FRAMES", 3)
    monkeypatch.setattr(train_phrase_hasher, "PEAK_LEARNING_RATE", 1e-4)
    monkeypatch.setattr(train_phrase_hasher, "QUANTIZATION_RECORDING_STEP", 1)


@pytest.mark.training
def test_train_hasher_takes_two_steps_and_finds_sentence(signals, tmp_path):
    train_phrase_hasher.train_hasher(signals, steps=2, seed=0).save(tmp_path / "hasher.npz", {})

    hasher = PhraseHasher.load(tmp_path / "hasher.npz")
    database = CodeDatabase([hasher.encode_recording(signal) for signal in signals[:3]])
    assert database.search(hasher.encode_query(signals[4]), 1).recording[0] == 1


def test_train_hasher_reuses_no_weights_after_change_of_loss(signals, monkeypatch):
    def train_output_kernel():
        *_, kernel, _ = train_phrase_hasher.train_hasher(signals, steps=2, seed=0).network
        return kernel

    original_kernel = train_output_kernel()
    monkeypatch.setattr(train_phrase_hasher, "PAUSE_LOSS_WEIGHT", -5.0)

    assert not np.array_equal(train_output_kernel(), original_kernel)
