"""Keras's 1-D convolutions, with the same weights and results, but faster for wide kernels.

A strided convolution is computed in its polyphase form: `stride` consecutive steps become
channels, which leaves a short kernel with a stride of 1. That suits both a GPU's matrix units and
TensorFlow on a CPU, whose gradient is 20 to 70 times slower for kernels wider than 14.
"""

import math

import keras
from keras import layers, ops

from speechlab.nn.backend import USES_JAX, Tensor

MAX_FAST_KERNEL_WIDTH = 14


@keras.saving.register_keras_serializable("speechlab")
class Conv1D(layers.Conv1D):
    """`keras.layers.Conv1D`, with the same parameters, faster for wide kernels."""

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        (stride,) = self.strides
        step_count = inputs.shape[1]
        if _has_polyphase_form(self) and step_count and step_count % stride == 0:
            blocks = ops.reshape(inputs, (-1, step_count // stride, stride * inputs.shape[2]))
            taps = _split_kernel(kernel, stride)
            block_kernel = ops.reshape(taps, (taps.shape[0], -1, self.filters))
            return ops.conv(blocks, block_kernel, padding="same")

        is_wide = self.kernel_size[0] > MAX_FAST_KERNEL_WIDTH
        if USES_JAX or not is_wide or self.dilation_rate != (1,):
            return super().convolution_op(inputs, kernel)

        # TensorFlow's slow path depends on a kernel's width, and not on its height.
        columns = ops.expand_dims(inputs, 2)
        padding = "same" if self.padding == "same" else "valid"
        outputs = ops.conv(columns, ops.expand_dims(kernel, 1), (stride, 1), padding)
        return ops.squeeze(outputs, 2)


@keras.saving.register_keras_serializable("speechlab")
class Conv1DTranspose(layers.Conv1DTranspose):
    """`keras.layers.Conv1DTranspose`, with the same parameters, faster for wide kernels."""

    def call(self, inputs: Tensor) -> Tensor:
        if not _has_polyphase_form(self) or self.output_padding is not None:
            return super().call(inputs)

        # (taps, stride, filters, channels) -> (taps, channels, stride * filters)
        taps = ops.flip(_split_kernel(self.kernel, self.strides[0]), axis=0)
        taps = ops.transpose(taps, (0, 3, 1, 2))
        block_kernel = ops.reshape(taps, (*taps.shape[:2], -1))
        blocks = ops.conv(inputs, block_kernel, padding="same")

        batch_size, step_count, _ = ops.shape(inputs)
        outputs = ops.reshape(blocks, (batch_size, step_count * self.strides[0], self.filters))
        if self.use_bias:
            outputs = outputs + self.bias
        return self.activation(outputs)


def _has_polyphase_form(layer: layers.Conv1D | layers.Conv1DTranspose) -> bool:
    """Return whether `layer` is a plain strided convolution with "same" padding."""
    return (
        1 < layer.strides[0] <= layer.kernel_size[0]
        and layer.padding == "same"
        and layer.data_format == "channels_last"
        and getattr(layer, "groups", 1) == 1
    )


def _split_kernel(kernel: Tensor, stride: int) -> Tensor:
    """Pad a (width, a, b) kernel with zeros into (taps, stride, a, b), centered on a tap."""
    width = kernel.shape[0]
    left_context = (width - stride) // 2  # steps that "same" padding adds on the left
    right_context = width - stride - left_context
    side_tap_count = math.ceil(right_context / stride)
    side_width = side_tap_count * stride
    padding = (side_width - left_context, side_width - right_context)
    padded_kernel = ops.pad(kernel, [padding, (0, 0), (0, 0)])
    return ops.reshape(padded_kernel, (2 * side_tap_count + 1, stride, *kernel.shape[1:]))
