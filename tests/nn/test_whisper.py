import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import whisper_reference as reference
from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.nn import whisper


@pytest.fixture(scope="module")
def whisper_base():
    try:
        return whisper.Encoder()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return reference.write_small_model(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def small_encoder(model_directory):
    return whisper.Encoder(model_directory)


@pytest.mark.parametrize("length", reference.SAMPLE_COUNTS)
def test_states_match_transformers_in_every_layer(whisper_base, length):
    states = whisper_base.states(reference.make_signal(reference.SAMPLE_COUNTS[length]))
    expected = np.load(reference.EXPECTED_PATH)[length]
    np.testing.assert_allclose(reference.subsample_states(states), expected, atol=2e-3)


def test_states_of_fewer_layers_are_prefix_of_all(small_encoder):
    signal = reference.make_signal(8000)
    np.testing.assert_array_equal(small_encoder.states(signal, 1), small_encoder.states(signal)[:2])
    with pytest.raises(InputError, match="has 2 layers"):
        small_encoder.states(signal, 3)


@pytest.mark.parametrize(
    ("sample_count", "frame_count"), [(1, 1), (16_000, 50), (62 * 16_000, 3099)]
)
def test_states_cover_signal_of_any_length(small_encoder, sample_count, frame_count):
    states = small_encoder.states(reference.make_signal(sample_count), 0)
    assert states.shape == (1, frame_count, 64)
    assert np.isfinite(states).all()


def test_summary_ignores_level_and_offset(small_encoder):
    signal = reference.make_signal(8000)
    np.testing.assert_allclose(
        small_encoder.summary(signal / 9 + 0.1), small_encoder.summary(signal), atol=1e-3
    )


def test_summary_is_cached_per_weights(small_encoder, model_directory, monkeypatch):
    signal = reference.make_signal(9000)
    expected = small_encoder.summary(signal)
    same_encoder = whisper.Encoder(model_directory)
    modified_encoder = whisper.Encoder(model_directory)
    modified_encoder._weights["conv2.bias"] = modified_encoder._weights["conv2.bias"] + 1
    assert not modified_encoder.summary(signal).equals(expected)
    monkeypatch.setattr(same_encoder, "states", None)
    assert same_encoder.summary(signal).equals(expected)


def test_table_has_a_row_for_each_recording(small_encoder):
    signals = {"b": reference.make_signal(4000), "a": reference.make_signal(6000)}
    recordings = Recordings.from_simulation(
        [{"name": name, "speaker": name, "signal": signal} for name, signal in signals.items()]
    )
    table = small_encoder.table(recordings, 1)
    assert table.shape == (2, 2 * 2 * 64)
    np.testing.assert_allclose(table.loc["a"], small_encoder.summary(signals["a"], 1), atol=1e-4)


def test_best_layer_selects_informative_layer(rng):
    y = np.arange(60) % 2
    names = [f"layer{layer} mean{unit}" for layer in range(3) for unit in range(4)]
    table = pd.DataFrame(rng.standard_normal((60, 12)), columns=names).assign(age=y)
    table["layer1 mean2"] += 4 * y
    learner = whisper.best_layer(table)
    learner(table, y, np.arange(60))
    assert learner.selected_names == ["layer1"]


def test_encoder_rejects_invalid_source(tmp_path):
    with pytest.raises(InputError, match="is not a directory"):
        whisper.Encoder(tmp_path / "absent")
    with pytest.raises(InputError, match="cannot be read"):
        whisper.Encoder(tmp_path)
    save_file({"other": np.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="does not contain a Whisper model"):
        whisper.Encoder(tmp_path)
