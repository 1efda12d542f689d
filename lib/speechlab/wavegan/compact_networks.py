"""Our waveform generator and its discriminators, which train in minutes on a CPU."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from speechlab.nn.backend import Tensor
from speechlab.wavegan.networks import LEAKY_RELU_SLOPE
from speechlab.wavegan.recipes import LATENT_COUNT, GANConfig

_LATENT_NORM = (LATENT_COUNT / 3) ** 0.5  # expected length of latents that are uniform in ±1
_MAX_LOG_GAIN = 4.0
_LOW_BAND_FACTOR = 8  # the low band has an eighth of the sample rate, so it ends at 1 kHz
_SINC_BLOCK_STEPS = 8
_SINC_HALF_WIDTH = 4  # time steps
_FINAL_STEP_COUNT = 6  # a discriminator downsamples until at most this many steps remain


def build_generator(config: GANConfig) -> keras.Model:
    """Build the compact generator: transposed convolutions, times smooth learned gains.

    Without a gain, a closure 60 dB below its vowel would need outputs that cancel exactly. A gain
    for each of the last channels does the same for the spectrum. The last kernel is shorter than
    a pitch period, so a second branch adds the band below 1 kHz. The latents are normalized,
    because one far outside its range would otherwise drive the gains to silence.

    Parameters
    ----------
    config : GANConfig
        Sizes of the network, in `upsampling_layers`.

    Returns
    -------
    keras.Model
        Maps (n_clips, 100) latents to (n_clips, output_length, 1) samples.
    """
    first_shape, *hidden_layers, band_layer, output_layer = config.upsampling_layers
    band_stride, band_count = band_layer

    latents = keras.Input((LATENT_COUNT,))
    normalized_latents = layers.UnitNormalization()(latents) * _LATENT_NORM
    hidden = layers.Dense(int(np.prod(first_shape)))(normalized_latents)
    hidden = layers.LeakyReLU(LEAKY_RELU_SLOPE)(layers.Reshape(first_shape)(hidden))
    for stride, filters in hidden_layers:
        hidden = layers.LeakyReLU(LEAKY_RELU_SLOPE)(upsample(hidden, stride, filters))

    bands = upsample(hidden, band_stride, band_count)
    bands = bands * predict_gain(hidden, band_count, band_stride, span=1, scale=2)

    hop_length = config.output_length // hidden.shape[1]
    low_stride = hop_length // _LOW_BAND_FACTOR
    low_band = upsample(hidden, low_stride, 1) * predict_gain(hidden, 1, low_stride)
    low_band = interpolate(low_band, _LOW_BAND_FACTOR)

    samples = upsample(bands, *output_layer) + low_band
    samples = ops.tanh(samples * predict_gain(hidden, 1, hop_length))
    return keras.Model(latents, samples, name="generator")


def build_discriminator(config: GANConfig, input_shape: tuple[int, int]) -> keras.Model:
    """Build a compact discriminator for one representation of the clips.

    Parameters
    ----------
    config : GANConfig
        Its `width` sets the number of filters.
    input_shape : (n_steps, n_channels)
        Shape of one input.

    Returns
    -------
    keras.Model
        Maps (n_clips, n_steps, n_channels) to (n_clips, 1) scores.
    """
    step_count, channel_count = input_shape
    # The first layer is narrower for a long input and shorter for a wide one, to limit its cost.
    filters = config.width if step_count < 128 else config.width // 2
    first_span = 3 if channel_count < 128 else 1
    is_waveform = channel_count < 32

    inputs = keras.Input(input_shape)
    hidden = convolve(inputs, filters, first_span, activation="leaky_relu")
    while hidden.shape[1] > _FINAL_STEP_COUNT:
        filters = min(filters + config.width // 4, 2 * config.width)
        is_long = hidden.shape[1] > 4 * _FINAL_STEP_COUNT
        stride = 4 if is_waveform and is_long else 2
        hidden = convolve(hidden, filters, 2, stride, activation="leaky_relu")
    output_layer = layers.Dense(1)
    hidden = layers.Dense(config.width, "leaky_relu")(layers.Flatten()(hidden))
    return keras.Model(inputs, output_layer(hidden))


def convolve(inputs: Tensor, filters: int, span: int, stride: int = 1, **options: Any) -> Tensor:
    """Apply a convolution that is `span` strides long, as one matrix product.

    Parameters
    ----------
    inputs : tensor of shape (n_clips, n_steps, n_channels)
    filters : int
        Number of output channels.
    span : int
        Length of the kernel, in strides.
    stride : int, default=1
        Input steps for each output step.
    **options
        Passed to `keras.layers.Dense`.

    Returns
    -------
    tensor of shape (n_clips, n_steps / stride, filters)
    """
    return layers.Dense(filters, **options)(_stack_windows(inputs, span, stride))


def upsample(inputs: Tensor, stride: int, filters: int) -> Tensor:
    """Apply a transposed convolution three strides long, without its multiplications by zero.

    Parameters
    ----------
    inputs : tensor of shape (n_clips, n_steps, n_channels)
    stride : int
        Output steps for each input step.
    filters : int
        Number of output channels.

    Returns
    -------
    tensor of shape (n_clips, n_steps * stride, filters)
    """
    return layers.Reshape((-1, filters))(convolve(inputs, stride * filters, 3))


def interpolate(inputs: Tensor, factor: int) -> Tensor:
    """Upsample with a fixed windowed-sinc kernel.

    Parameters
    ----------
    inputs : tensor of shape (n_clips, n_steps, 1)
    factor : int
        Output steps for each input step.

    Returns
    -------
    tensor of shape (n_clips, n_steps * factor, 1)
    """
    output_times = np.arange(_SINC_BLOCK_STEPS * factor) / factor
    input_times = np.arange(-_SINC_BLOCK_STEPS, 2 * _SINC_BLOCK_STEPS)
    lags = output_times - input_times[:, None]
    window_lags = lags.clip(-_SINC_HALF_WIDTH, _SINC_HALF_WIDTH)
    kernel = np.sinc(lags) * np.cos(np.pi * window_lags / (2 * _SINC_HALF_WIDTH)) ** 2
    blocks = ops.matmul(_stack_windows(inputs, 3, _SINC_BLOCK_STEPS), kernel.astype(np.float32))
    return layers.Reshape((-1, 1))(blocks)


def _stack_windows(inputs: Tensor, span: int, stride: int) -> Tensor:
    """Concatenate, for each block of `stride` steps, the `span` blocks around it."""
    block_count = inputs.shape[1] // stride
    blocks = layers.Reshape((block_count, -1))(inputs)
    blocks = ops.pad(blocks, [(0, 0), ((span - 1) // 2, span // 2), (0, 0)])
    shifted_blocks = [blocks[:, offset : offset + block_count] for offset in range(span)]
    return ops.concatenate(shifted_blocks, axis=-1)


def predict_gain(
    inputs: Tensor, channel_count: int, stride: int, *, span: int = 3, scale: float = 4
) -> Tensor:
    """Return a learned gain that starts at 1, and is linear in dB between the input's steps.

    Parameters
    ----------
    inputs : tensor of shape (n_clips, n_steps, n_channels)
    channel_count : int
        Number of gains at each output step.
    stride : int
        Output steps for each input step.
    span : int, default=3
        Input steps that each gain depends on.
    scale : float, default=4
        Multiplies the log gain, which makes it learn faster.

    Returns
    -------
    tensor of shape (n_clips, n_steps * stride, channel_count)
    """
    log_gain = convolve(inputs, channel_count, span, kernel_initializer="zeros")
    next_log_gain = ops.concatenate([log_gain[:, 1:], log_gain[:, -1:]], axis=1)
    ramp = np.linspace(0, 1, stride, endpoint=False, dtype=np.float32)[:, None]
    smooth = ops.expand_dims(log_gain, 2) * (1 - ramp) + ops.expand_dims(next_log_gain, 2) * ramp
    smooth = layers.Reshape((-1, channel_count))(smooth)
    return ops.exp(ops.minimum(scale * smooth, _MAX_LOG_GAIN))
