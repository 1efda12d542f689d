import keras
import numpy as np
import pytest

from speechlab.nn import layers


@pytest.mark.training
@pytest.mark.parametrize(
    ("name", "kernel_size", "strides", "padding"),
    [
        ("Conv1D", 25, 4, "same"),
        ("Conv1D", 6, 2, "same"),
        ("Conv1D", 25, 3, "same"),
        ("Conv1D", 15, 1, "causal"),
        ("Conv1D", 15, 1, "same"),
        ("Conv1DTranspose", 25, 4, "same"),
        ("Conv1DTranspose", 6, 2, "same"),
        ("Conv1DTranspose", 4, 4, "same"),
        ("Conv1DTranspose", 25, 4, "valid"),
    ],
)
def test_convolution_equals_keras(rng, name, kernel_size, strides, padding):
    inputs = rng.standard_normal((2, 64, 3), np.float32)
    options = {"padding": padding, "activation": "tanh", "bias_initializer": "uniform"}
    layer = getattr(layers, name)(5, kernel_size, strides, **options)
    reference = getattr(keras.layers, name)(5, kernel_size, strides, **options)
    layer.build(inputs.shape)
    reference.build(inputs.shape)
    reference.set_weights(layer.get_weights())
    np.testing.assert_allclose(layer(inputs), reference(inputs), atol=1e-5)
