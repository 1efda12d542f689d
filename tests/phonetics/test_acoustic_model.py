import numpy as np
import pytest

from speechlab.phonetics import acoustic_model, acoustic_model_training, lexicon
from speechlab.phonetics.sentences import simulate_readings


@pytest.mark.parametrize("frame_count", [1, 50, 51])
def test_compute_logits_matches_keras(rng, frame_count):
    log_mel = rng.standard_normal((frame_count, 40), np.float32)
    network = acoustic_model_training.build_network()
    network.set_weights(acoustic_model.load_pretrained_weights())
    expected = np.asarray(network(log_mel[None]))[0]
    np.testing.assert_allclose(acoustic_model.compute_logits(log_mel), expected, atol=2e-3)


def test_layers_truncate_gives_weights_of_shallower_network():
    weights = acoustic_model.load_pretrained_weights()
    layers = acoustic_model.Layers.from_weights(weights)
    assert all(a is b for a, b in zip(layers.to_weights(), weights, strict=True))

    network = acoustic_model_training.build_network(block_count=2)
    network.set_weights(layers.truncate(2, layers.output_layer).to_weights())
    np.testing.assert_array_equal(
        network.layers[-3].moving_mean, layers.blocks[2].normalization.mean
    )


def test_sample_augmented_crop_keeps_labels_aligned(rng):
    labels = (np.arange(600) // 50 % 2).astype(np.int32)
    signal = np.repeat(labels, 160) * rng.standard_normal(96_000, np.float32)
    log_mel, crop_labels = acoustic_model_training.sample_augmented_crop(signal, labels, rng)
    assert np.corrcoef(log_mel.mean(axis=1)[::2], crop_labels)[0, 1] > 0.8


@pytest.mark.training
def test_train_network_learns_phone_frequencies_in_two_steps():
    recordings = simulate_readings(voice_count=1, sentence_count=1, seed=0)
    examples = acoustic_model_training.align_recordings(recordings)
    weights = acoustic_model_training.train_network(examples, steps=2, seed=0)

    assert all(np.isfinite(array).all() for array in weights)
    # The output biases start at zero, and fall for the phones that never occur.
    biases = acoustic_model.Layers.from_weights(weights).output_layer.bias
    is_present = np.isin(np.arange(len(lexicon.PHONES)), examples[0][1])
    assert (biases[~is_present] < 0).all()
    assert biases[is_present].max() > 0
