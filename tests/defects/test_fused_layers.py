import keras
import numpy as np
import pytest
from keras import layers, ops

from speechlab.defects import cnn, fused_layers


def assert_same_outputs_and_gradients(model, inputs):
    def apply_fused(pixels):
        return fused_layers.apply_model(model, pixels, training=False)

    inputs = ops.convert_to_tensor(inputs)
    np.testing.assert_allclose(apply_fused(inputs), model(inputs), atol=1e-5)
    np.testing.assert_allclose(ops.grad(apply_fused)(inputs), ops.grad(model)(inputs), atol=1e-5)


def test_apply_model_equals_keras_on_published_network(rng, monkeypatch):
    keras.utils.set_random_seed(0)
    model = cnn.build_network(4)
    images = rng.random((2, *cnn.INPUT_SHAPE), np.float32)

    assert_same_outputs_and_gradients(model, images)

    monkeypatch.setattr(layers.Conv2D, "call", lambda *_: pytest.fail("a layer was not fused"))
    fused_layers.apply_model(model, ops.convert_to_tensor(images), training=False)


@pytest.mark.parametrize(
    ("convolution_options", "pooling_options"),
    [
        ({}, {}),
        ({"padding": "same"}, {}),
        ({"kernel_size": (4, 5), "padding": "same"}, {}),
        ({"activation": "relu"}, {}),
        ({"strides": 2}, {}),
        ({"dilation_rate": 2}, {}),
        ({"use_bias": False}, {}),
        ({}, {"pool_size": 3}),
        ({}, {"strides": 1}),
        ({}, {"padding": "same"}),
    ],
)
def test_apply_model_equals_keras_on_edited_layers(convolution_options, pooling_options, rng):
    keras.utils.set_random_seed(0)
    convolution = layers.Conv2D(
        3, **{"kernel_size": 3, "bias_initializer": "ones"} | convolution_options
    )
    pooling = layers.AveragePooling2D(**{"pool_size": 2} | pooling_options)
    model = keras.Sequential([keras.Input((11, 12, 2)), convolution, pooling])

    assert_same_outputs_and_gradients(model, rng.standard_normal((2, 11, 12, 2), np.float32))
