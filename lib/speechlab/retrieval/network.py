"""The hash network of Li and Huang (2024), section 3, and the variants of its ablations."""

from dataclasses import dataclass
from typing import Literal

import keras
import numpy as np
from keras import layers, ops

from speechlab.nn.backend import Tensor
from speechlab.nn.layers import Conv1D
from speechlab.retrieval.preprocessing import MFCC_COUNT

DILATIONS = (1, 2, 4, 8, 16)
WAVENET_KERNEL_SIZE = 7
DOWNSAMPLING_BLOCK_COUNT = 5
DOWNSAMPLING_FACTOR = 2**DOWNSAMPLING_BLOCK_COUNT
DOWNSAMPLING_KERNEL_SIZE = 15
HEAD_COUNT = 24
# Keras's default of 0.99 lags far behind in a training of a few hundred steps.
BATCH_NORM_MOMENTUM = 0.9

_MAX_STRETCHED_TOKEN_COUNT = 6
_MOVING_AVERAGE_BLOCK_COUNT = 3
_QUICK_START_OFFSET = 2.0  # standard deviations, which keeps the ReLU in its linear range


@dataclass(frozen=True)
class HashNetworkConfig:
    """Sizes and variants of the hash network. The defaults are the paper's.

    Parameters
    ----------
    width : int
        Filters of the WaveNet encoder.
    stack_count : int
        Repeats of the dilations 1, 2, 4, 8 and 16.
    bit_count : int
        Length of the code.
    downsampling : {"causal", "ordinary", "none"}
        Convolutions between the encoder and the transformer.
    pretraining : {"phonemes", "characters", "none"}
        Labels of stage 1.
    freeze_encoder : bool
        Stage 2 leaves the pre-trained encoder unchanged.
    use_bilstm : bool
        Use the paper's baseline, a bidirectional LSTM, in place of the whole network.
    full_length : bool
        As in the paper: every 10 ms frame is read, with padding and masks and without
        augmentation, and the transformer is as wide as the code. Otherwise each sentence is
        stretched to `frame_count` frames and augmented.
    frame_step : int
        Without `full_length`, roughly how many 10 ms frames become one.
    quick_start : bool
        Initialize and train for a few hundred updates, instead of tens of thousands.
    """

    width: int = 128
    stack_count: int = 3
    bit_count: int = 768
    downsampling: Literal["causal", "ordinary", "none"] = "causal"
    pretraining: Literal["phonemes", "characters", "none"] = "phonemes"
    freeze_encoder: bool = False
    use_bilstm: bool = False
    full_length: bool = True
    frame_step: int = 1
    quick_start: bool = False

    @property
    def frame_count(self) -> int | None:
        """Frames of a stretched sentence, or None with `full_length`."""
        if self.full_length:
            return None
        return DOWNSAMPLING_FACTOR * max(1, _MAX_STRETCHED_TOKEN_COUNT // self.frame_step)

    @property
    def transformer_width(self) -> int:
        """Channels of the transformer."""
        return self.bit_count if self.full_length else (DOWNSAMPLING_BLOCK_COUNT + 1) * self.width


def build_encoder(config: HashNetworkConfig) -> keras.Model:
    """Build the WaveNet encoder: gated, dilated causal convolutions whose skip outputs are summed.

    Parameters
    ----------
    config : HashNetworkConfig
        Sizes of the network.

    Returns
    -------
    keras.Model
        Maps (n_recordings, n_frames, 13) MFCCs to (n_recordings, n_frames, width).
    """
    width = config.width
    mfccs = keras.Input((None, MFCC_COUNT))
    mask = compute_frame_mask(mfccs, config)
    hidden = ops.tanh(normalize_batch(layers.Conv1D(width, 1)(mfccs), mask))
    skip_outputs = []
    for dilation in DILATIONS * config.stack_count:
        convolution = layers.Conv1D(
            2 * width, WAVENET_KERNEL_SIZE, padding="causal", dilation_rate=dilation
        )
        signal, gate = ops.split(convolution(hidden), 2, axis=-1)
        gated = ops.tanh(signal) * ops.sigmoid(gate)
        skip_outputs.append(layers.Dense(width)(gated))
        # The paper projects the residual separately. The smaller network shares the projection.
        residual = layers.Dense(width)(gated) if config.full_length else skip_outputs[-1]
        hidden = hidden + residual
    return keras.Model(mfccs, normalize_batch(layers.Add()(skip_outputs), mask), name="wavenet")


def build_hash_network(config: HashNetworkConfig, encoder: keras.Model | None) -> keras.Model:
    """Build the whole network: the encoder, downsampling, two transformer blocks and the code.

    Parameters
    ----------
    config : HashNetworkConfig
        Sizes and variant of the network.
    encoder : keras.Model or None
        Result of `build_encoder`. The Bi-LSTM has none.

    Returns
    -------
    keras.Model
        Maps (n_recordings, n_frames, 13) MFCCs to (n_recordings, bit_count) values in ±1. A
        positive value is a 1 bit. With `full_length`, n_frames is any multiple of 32.
    """
    mfccs = keras.Input((config.frame_count, MFCC_COUNT))
    mask = compute_frame_mask(mfccs, config)
    if encoder is None:
        state = _build_bilstm(config.transformer_width)(mfccs, mask=mask)
    else:
        tokens, mask = downsample(encoder(mfccs), mask, config)
        state = pool_with_transformer(tokens, mask, config)
    return keras.Model(mfccs, project_to_code(state, config), name="hash")


def compute_frame_mask(mfccs: Tensor, config: HashNetworkConfig) -> Tensor | None:
    """Return which frames are not padding, (n_recordings, n_frames). Stretched input has none.

    Parameters
    ----------
    mfccs : tensor of shape (n_recordings, n_frames, 13)
        Padding frames are all zeros.
    config : HashNetworkConfig

    Returns
    -------
    mask : bool tensor of shape (n_recordings, n_frames) or None
    """
    return ops.any(ops.not_equal(mfccs, 0), axis=-1) if config.full_length else None


def normalize_batch(inputs: Tensor, mask: Tensor | None, *, offset: float = 0) -> Tensor:
    """Apply batch normalization, with statistics from the frames in `mask` alone.

    Parameters
    ----------
    inputs : tensor of shape (n_recordings, ..., n_channels)
    mask : bool tensor of shape (n_recordings, n_frames) or None
    offset : float, default=0
        Initial mean of the output.

    Returns
    -------
    outputs : tensor of the shape of `inputs`
    """
    initializer = keras.initializers.Constant(offset)
    layer = layers.BatchNormalization(momentum=BATCH_NORM_MOMENTUM, beta_initializer=initializer)
    return layer(inputs, mask=mask)


def downsample(
    frames: Tensor, mask: Tensor | None, config: HashNetworkConfig
) -> tuple[Tensor, Tensor | None]:
    """Shorten the encoder's output 32-fold, by five blocks of convolution and max pooling.

    Parameters
    ----------
    frames : tensor of shape (n_recordings, n_frames, width)
    mask : bool tensor of shape (n_recordings, n_frames) or None
    config : HashNetworkConfig

    Returns
    -------
    tokens : tensor of shape (n_recordings, n_tokens, transformer_width)
    mask : bool tensor of shape (n_recordings, n_tokens) or None
    """
    if config.downsampling == "none":
        return _build_dense(config.transformer_width)(frames), mask
    hidden_widths = [(index + 2) * config.width for index in range(DOWNSAMPLING_BLOCK_COUNT - 1)]
    for index, filters in enumerate([*hidden_widths, config.transformer_width]):
        frames = _apply_downsampling_block(frames, mask, filters, index, config)
        mask = None if mask is None else mask[:, ::2]
    return frames, mask


def pool_with_transformer(tokens: Tensor, mask: Tensor | None, config: HashNetworkConfig) -> Tensor:
    """Prepend the retrieval token, apply two transformer blocks, and return that token's state.

    Parameters
    ----------
    tokens : tensor of shape (n_recordings, n_tokens, transformer_width)
    mask : bool tensor of shape (n_recordings, n_tokens) or None
    config : HashNetworkConfig

    Returns
    -------
    tensor of shape (n_recordings, transformer_width)
    """
    tokens = RetrievalToken()(tokens)
    if mask is not None:
        mask = ops.concatenate([ops.ones_like(mask[:, :1]), mask], axis=1)
        mask = ops.expand_dims(mask, 1)  # the same keys for every query
    tokens = _apply_transformer_block(tokens, tokens, mask, config.transformer_width)
    # Only the retrieval token's final state is used, so it is the last block's only query.
    return _apply_transformer_block(tokens[:, :1], tokens, mask, config.transformer_width)[:, 0]


def project_to_code(state: Tensor, config: HashNetworkConfig) -> Tensor:
    """Turn a recording's state into `bit_count` values in ±1.

    Parameters
    ----------
    state : tensor of shape (n_recordings, transformer_width)
    config : HashNetworkConfig

    Returns
    -------
    code : tensor of shape (n_recordings, bit_count)
    """
    if config.quick_start or config.transformer_width != config.bit_count:
        state = _build_dense(config.bit_count, name="code_projection")(state)
    # Not in the paper. Without it, a short training gives every recording the same code.
    return ops.tanh(normalize_batch(state, None))


@keras.saving.register_keras_serializable("speechlab")
class RetrievalToken(layers.Layer):
    """Prepend a token of ones, and add a sinusoidal positional encoding."""

    def call(self, inputs: Tensor) -> Tensor:
        tokens = ops.concatenate([ops.ones_like(inputs[:, :1]), inputs], axis=1)
        width = tokens.shape[-1]
        positions = ops.cast(ops.arange(ops.shape(tokens)[1]), "float32")[:, None]
        wavelengths = 10_000 ** (ops.arange(0, width, 2, dtype="float32") / width)
        angles = positions / wavelengths
        encoding = ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)
        return tokens + ops.cast(encoding, tokens.dtype)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        """Drop Keras's implicit mask: `pool_with_transformer` masks the attention itself."""

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], None, input_shape[2])


def _apply_downsampling_block(
    frames: Tensor, mask: Tensor | None, filters: int, index: int, config: HashNetworkConfig
) -> Tensor:
    """Apply convolution, batch normalization, ReLU and max pooling by 2.

    With `quick_start` the block starts nearly linear, and the first three as moving averages. From
    random weights, a few hundred updates cannot learn to pass on the encoder's phones.
    """
    is_causal = config.downsampling == "causal"
    offset = _QUICK_START_OFFSET if config.quick_start else 0.0
    kernel_size = DOWNSAMPLING_KERNEL_SIZE
    if is_causal and frames.shape[1] is not None:
        kernel_size = min(kernel_size, frames.shape[1])  # further taps would read only padding
    convolution = Conv1D(
        filters,
        kernel_size,
        padding="causal" if is_causal else "same",
        kernel_initializer=_build_initializer(),
    )
    hidden = normalize_batch(convolution(_zero_padding(frames, mask)), mask, offset=offset)
    if config.quick_start and index < _MOVING_AVERAGE_BLOCK_COUNT:
        current_tap = kernel_size - 1 if is_causal else kernel_size // 2
        kernel = np.zeros(convolution.kernel.shape)
        copy_channels = np.tile(np.eye(frames.shape[-1]), 2)[:, :filters]
        kernel[current_tap - 1 : current_tap + 1] = copy_channels
        convolution.kernel.assign(kernel)
    return layers.MaxPooling1D(2)(_zero_padding(layers.ReLU()(hidden), mask)) - offset


def _apply_transformer_block(
    queries: Tensor, tokens: Tensor, mask: Tensor | None, width: int
) -> Tensor:
    """Apply attention and a feed-forward network, each with a residual and layer normalization."""
    attention = layers.MultiHeadAttention(
        HEAD_COUNT, max(1, width // HEAD_COUNT), kernel_initializer=_build_initializer()
    )
    states = layers.LayerNormalization()(queries + attention(queries, tokens, attention_mask=mask))
    hidden = _build_dense(2 * width, activation="relu")(states)
    return layers.LayerNormalization()(states + _build_dense(width)(hidden))


def _zero_padding(frames: Tensor, mask: Tensor | None) -> Tensor:
    """Set the frames outside `mask` to zero."""
    return frames if mask is None else frames * ops.cast(ops.expand_dims(mask, -1), frames.dtype)


def _build_bilstm(width: int) -> layers.Bidirectional:
    """Return a Bi-LSTM whose two final states have `width` channels together."""
    bilstm = layers.Bidirectional(layers.LSTM(width // 2))
    # Keras's recurrent layers apply a mask, but declare otherwise, which causes a false warning.
    for layer in (bilstm, bilstm.forward_layer, bilstm.backward_layer):
        layer.supports_masking = True
    return bilstm


def _build_dense(units: int, **options: str) -> layers.Dense:
    return layers.Dense(units, kernel_initializer=_build_initializer(), **options)


def _build_initializer() -> keras.Initializer:
    """Return the paper's initializer for the layers that stage 1 does not train."""
    return keras.initializers.RandomUniform(-0.05, 0.05)
