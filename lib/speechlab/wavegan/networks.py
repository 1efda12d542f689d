"""WaveGAN's generator and discriminator (Donahue et al. 2019), as Beguš (2020) used them."""

from typing import Any

import keras
from keras import layers, ops

from speechlab.nn.backend import Tensor
from speechlab.nn.layers import Conv1D, Conv1DTranspose
from speechlab.wavegan.recipes import LATENT_COUNT, GANConfig

LEAKY_RELU_SLOPE = 0.2


@keras.saving.register_keras_serializable("speechlab")
class PhaseShuffle(layers.Layer):
    """In training, shift the input by a random number of steps, and fill the gap by reflection.

    This keeps the discriminator from recognizing generated clips by the phase of their upsampling
    artifacts.

    Parameters
    ----------
    max_shift : int
        Largest shift in either direction, in time steps.
    **kwargs
        Passed to `keras.layers.Layer`.
    """

    def __init__(self, max_shift: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_shift = max_shift
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        start = keras.random.randint((), 0, 2 * self.max_shift + 1, seed=self.seed_generator)
        padded = ops.pad(inputs, [(0, 0), (self.max_shift, self.max_shift), (0, 0)], mode="reflect")
        return ops.slice(padded, [0, start, 0], ops.shape(inputs))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape


def build_generator(config: GANConfig) -> keras.Model:
    """Build WaveGAN's generator: a dense layer, then transposed convolutions.

    Parameters
    ----------
    config : GANConfig
        Sizes of the network.

    Returns
    -------
    keras.Model
        Maps (n_clips, 100) latents to (n_clips, output_length, channel_count).
    """
    first_width, *hidden_widths = reversed(_get_layer_widths(config))
    first_length = config.output_length // config.stride**config.layer_count
    shape = {"kernel_size": config.kernel_size, "strides": config.stride, "padding": "same"}
    output_activation = None if config.use_vocoder else "tanh"
    return keras.Sequential(
        [
            keras.Input((LATENT_COUNT,)),
            layers.Dense(first_length * first_width, activation="relu"),
            layers.Reshape((first_length, first_width)),
            *(Conv1DTranspose(width, activation="relu", **shape) for width in hidden_widths),
            Conv1DTranspose(config.channel_count, activation=output_activation, **shape),
        ],
        name="generator",
    )


def build_discriminator(config: GANConfig, input_shape: tuple[int, int]) -> keras.Model:
    """Build WaveGAN's discriminator: strided convolutions with phase shuffle between them.

    Parameters
    ----------
    config : GANConfig
        Sizes of the network.
    input_shape : (n_steps, n_channels)
        Shape of one input.

    Returns
    -------
    keras.Model
        Maps (n_clips, n_steps, n_channels) to (n_clips, 1) scores.
    """
    stack = [keras.Input(input_shape)]
    for index, width in enumerate(_get_layer_widths(config)):
        if index > 0 and config.max_phase_shift:
            stack.append(PhaseShuffle(config.max_phase_shift))
        stack.append(Conv1D(width, config.kernel_size, config.stride, "same"))
        stack.append(layers.LeakyReLU(LEAKY_RELU_SLOPE))
    stack.append(layers.Flatten())
    stack.append(layers.Dense(1, dtype="float32"))  # also under mixed precision
    return keras.Sequential(stack, name="discriminator")


def _get_layer_widths(config: GANConfig) -> list[int]:
    """Return the filter counts, starting with the layer next to the signal."""
    return [config.width * 2**index for index in range(config.layer_count)]
