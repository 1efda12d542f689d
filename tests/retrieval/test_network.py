from dataclasses import replace

import keras
import numpy as np
import pytest

from speechlab.nn.backend import set_seed
from speechlab.retrieval.network import HashNetworkConfig, build_encoder, build_hash_network

FULL_LENGTH = HashNetworkConfig(width=4, stack_count=1, bit_count=48)
STRETCHED = replace(FULL_LENGTH, full_length=False, frame_step=3, quick_start=True)


def build_model(config):
    set_seed(0)
    return build_hash_network(config, None if config.use_bilstm else build_encoder(config))


def get_layers(model, layer_class):
    return [layer for layer in model.layers if isinstance(layer, layer_class)]


def test_encoder_is_causal(rng):
    encoder = build_encoder(STRETCHED)
    mfccs = rng.standard_normal((1, 64, 13), np.float32)
    changed_mfccs = np.concatenate([mfccs[:, :40], -mfccs[:, 40:]], axis=1)
    differences = np.abs(encoder(mfccs) - encoder(changed_mfccs))[0].max(axis=1)
    assert differences[:40].max() < 1e-6 < differences[40]


@pytest.mark.parametrize(
    ("downsampling", "expected_paddings"),
    [("causal", ["causal"] * 5), ("ordinary", ["same"] * 5), ("none", [])],
)
def test_downsampling_selects_the_convolutions(downsampling, expected_paddings):
    model = build_model(replace(STRETCHED, downsampling=downsampling))
    assert [layer.padding for layer in get_layers(model, keras.layers.Conv1D)] == expected_paddings
    assert len(get_layers(model, keras.layers.MaxPooling1D)) == len(expected_paddings)
    assert model.output_shape == (None, 48)


def test_full_length_code_is_as_wide_as_the_transformer():
    model = build_model(replace(FULL_LENGTH, bit_count=96))
    attention_layers = get_layers(model, keras.layers.MultiHeadAttention)
    assert [layer.output.shape[-1] for layer in attention_layers] == [96, 96]
    assert "code_projection" not in [layer.name for layer in model.layers]
    assert model.output_shape == (None, 96)


def test_causal_kernels_are_no_longer_than_a_stretched_input():
    def list_kernel_sizes(config):
        convolutions = get_layers(build_model(config), keras.layers.Conv1D)
        return [layer.kernel_size[0] for layer in convolutions]

    assert list_kernel_sizes(STRETCHED) == [15, 15, 15, 8, 4]
    assert list_kernel_sizes(FULL_LENGTH) == [15] * 5


@pytest.mark.filterwarnings("error:.*mask")
@pytest.mark.parametrize(
    "variant", [{}, {"downsampling": "ordinary"}, {"downsampling": "none"}, {"use_bilstm": True}]
)
def test_full_length_output_ignores_padding_in_training_and_inference(rng, variant):
    mfccs = rng.standard_normal((4, 64, 13), np.float32)
    mfccs[0, 37:] = 0
    padded_mfccs = np.pad(mfccs, [(0, 0), (0, 64), (0, 0)])
    model = build_model(replace(FULL_LENGTH, **variant))
    for training in (False, True):
        expected = model(mfccs, training=training)
        np.testing.assert_allclose(model(padded_mfccs, training=training), expected, atol=2e-3)
    assert np.abs(expected[0] - expected[1]).max() > 0.1
