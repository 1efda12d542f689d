"""A faster evaluation of a convolution that is directly followed by average pooling.

Both are linear and shift-invariant, so they commute. Averaging first and then convolving with a
stride of 2 gives the same outputs and gradients with a quarter of the multiplications.
"""

import keras
from keras import layers, ops

from speechlab.nn.backend import Tensor

_POOL_SIZE = (2, 2)
_LINEAR_CONVOLUTION_CONFIG = {
    "activation": "linear",
    "strides": (1, 1),
    "dilation_rate": (1, 1),
    "groups": 1,
    "use_bias": True,
    "data_format": "channels_last",
}
_POOLING_CONFIG = {
    "pool_size": _POOL_SIZE,
    "strides": _POOL_SIZE,
    "padding": "valid",
    "data_format": "channels_last",
}


def apply_model(model: keras.Model, inputs: Tensor, *, training: bool) -> Tensor:
    """Return ``model(inputs)``, fusing each linear convolution with a following average pooling."""
    if type(model) is not keras.Sequential:
        return model(inputs, training=training)

    outputs = inputs
    pending_layers = list(model.layers)
    while pending_layers:
        layer = pending_layers.pop(0)
        if pending_layers and _can_fuse(layer, pending_layers[0]):
            del pending_layers[0]
            outputs = _pool_and_convolve(layer, outputs)
        else:
            outputs = layer(outputs, training=training)
    return outputs


def _can_fuse(layer: keras.Layer, next_layer: keras.Layer) -> bool:
    """Return whether the layers are a linear float32 convolution and a 2 x 2 average pooling."""
    return (
        type(layer) is layers.Conv2D
        and type(next_layer) is layers.AveragePooling2D
        and layer.compute_dtype == "float32"
        and _LINEAR_CONVOLUTION_CONFIG.items() <= layer.get_config().items()
        and _POOLING_CONFIG.items() <= next_layer.get_config().items()
    )


def _pool_and_convolve(convolution: layers.Conv2D, inputs: Tensor) -> Tensor:
    """Return the average pooling of ``convolution(inputs)``, for (n, height, width, channels)."""
    if convolution.padding == "same":
        pad_widths = [((size - 1) // 2, size // 2) for size in convolution.kernel_size]
        inputs = ops.pad(inputs, [(0, 0), *pad_widths, (0, 0)])
    if inputs.shape[-1] == 1:
        # The pooling kernel is vectorized over channels only, so slices are faster for one channel.
        row_sums = inputs[:, 1:] + inputs[:, :-1]
        averages = (row_sums[:, :, 1:] + row_sums[:, :, :-1]) / 4
    else:
        averages = ops.average_pool(inputs, _POOL_SIZE, strides=1)
    return ops.conv(averages, convolution.kernel, strides=_POOL_SIZE) + convolution.bias
