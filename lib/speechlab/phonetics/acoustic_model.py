"""The acoustic model: a residual convolutional network that scores each English phone every 20 ms.

The retrieval study hashes its output, and the health studies use a hidden layer as features.
``acoustic_model_training`` defines and trains the network in Keras. Inference runs in NumPy,
because importing TensorFlow takes as long as processing a thousand sentences.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax

from speechlab.phonetics import features
from speechlab.storage.cache import compute_sha256
from speechlab.weights import get_pretrained_path, load_pretrained

PRETRAINED_NAME = "recogniser"  # the file's name, and its stored kind
INPUT_STRIDE = 2  # input frames per output frame
EMBEDDING_BLOCK_INDEX = 2
_NORMALIZATION_EPSILON = 1e-3  # Keras's default
_SILENCE_ID = 0

Weights = Sequence[NDArray]  # in the order of Keras's `get_weights`


class Affine(NamedTuple):
    """Weights of a convolution or a dense layer."""

    kernel: NDArray
    bias: NDArray


class Normalization(NamedTuple):
    """Weights of a batch normalization."""

    scale: NDArray
    offset: NDArray
    mean: NDArray
    variance: NDArray


class ResidualBlock(NamedTuple):
    """Weights of a block that adds ``convolution(relu(normalization(x)))`` to its input."""

    normalization: Normalization
    convolution: Affine


class Layers(NamedTuple):
    """The weights of the network, by layer."""

    input_convolution: Affine
    blocks: list[ResidualBlock]
    output_normalization: Normalization
    output_layer: Affine

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        """Group a flat list of weights by layer."""
        input_kernel, input_bias, *body, output_kernel, output_bias = weights
        arrays = iter(body)
        blocks = []
        normalization = Normalization(*islice(arrays, len(Normalization._fields)))
        while convolution := list(islice(arrays, len(Affine._fields))):
            blocks.append(ResidualBlock(normalization, Affine(*convolution)))
            normalization = Normalization(*islice(arrays, len(Normalization._fields)))
        input_convolution = Affine(input_kernel, input_bias)
        return cls(input_convolution, blocks, normalization, Affine(output_kernel, output_bias))

    def to_weights(self) -> list[NDArray]:
        """Flatten the layers to a list in Keras's order."""
        block_layers = chain.from_iterable(self.blocks)
        layers = [self.input_convolution, *block_layers, self.output_normalization]
        return [*chain.from_iterable(layers), *self.output_layer]

    def truncate(self, block_count: int, output_layer: Affine) -> "Layers":
        """Keep the first blocks, and feed the next block's activations to ``output_layer``."""
        normalization = self.blocks[block_count].normalization
        return Layers(
            self.input_convolution, self.blocks[:block_count], normalization, output_layer
        )


def load_pretrained_weights() -> Weights:
    """Load the pretrained weights. Callers share and must not modify them.

    Returns
    -------
    weights : list of ndarray
        In the order of ``acoustic_model_training.build_network().get_weights()``.
    """
    weights, _ = load_pretrained(PRETRAINED_NAME, kind=PRETRAINED_NAME)
    return weights


@cache
def get_pretrained_hash() -> str:
    """Return the hash of the pretrained weights, which a model trained on embeddings records."""
    return compute_sha256(get_pretrained_path(PRETRAINED_NAME))[:16]


def compute_logits(log_mel: NDArray, weights: Weights | None = None) -> NDArray:
    """Run the network.

    Parameters
    ----------
    log_mel : ndarray of shape (n_frames, 40)
        The result of ``features.compute_log_mel``, with a frame every 10 ms.
    weights : sequence of ndarray, optional
        Weights of a network with any number of blocks and outputs. By default, the pretrained ones.

    Returns
    -------
    logits : ndarray of shape (ceil(n_frames / 2), n_outputs)
        A frame every 20 ms. The pretrained outputs are in the order of ``lexicon.PHONES``.
    """
    logits, _ = _run_network(log_mel, weights)
    return logits


def compute_posteriors(signal: NDArray, weights: Weights | None = None) -> NDArray:
    """Compute the phone posteriorgram of a signal, without its leading and trailing silence.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.
    weights : sequence of ndarray, optional
        By default, the pretrained weights.

    Returns
    -------
    posteriors : ndarray of shape (n_frames, n_phones)
        Probabilities every 20 ms, in the order of ``lexicon.PHONES``.
    """
    log_mel = features.compute_log_mel(features.trim_silence(signal))
    return softmax(compute_logits(log_mel, weights), axis=1)


def extract_embedding(signal: NDArray) -> dict[str, float]:
    """Pool the pretrained network's activations over a recording.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    embedding : dict of str to float
        Under the keys ``"encoder_0"`` and up: the mean entropy of the phone posteriors in nats,
        the fraction of speech, and the mean and standard deviation of each unit of the third block.
    """
    log_mel = features.compute_log_mel(features.trim_silence(signal))
    logits, activations = _run_network(log_mel, None)
    posteriors = softmax(logits, axis=1)
    speech_probability = 1 - posteriors[:, _SILENCE_ID] + 1e-6
    mean_entropy = np.average(entr(posteriors).sum(axis=1), weights=speech_probability)
    values = np.r_[
        mean_entropy, speech_probability.mean(), activations.mean(axis=0), activations.std(axis=0)
    ]
    return {f"encoder_{index}": float(value) for index, value in enumerate(values)}


def _run_network(log_mel: NDArray, weights: Weights | None) -> tuple[NDArray, NDArray]:
    """Return the logits, and the activations of the embedding block if the network has it."""
    layers = Layers.from_weights(weights or load_pretrained_weights())
    embedding_activations = np.empty(0)
    residual = _convolve(log_mel, layers.input_convolution, stride=INPUT_STRIDE)
    for index, block in enumerate(layers.blocks):
        activations = _normalize_and_rectify(residual, block.normalization)
        residual += _convolve(activations, block.convolution)
        if index == EMBEDDING_BLOCK_INDEX:
            embedding_activations = activations
    activations = _normalize_and_rectify(residual, layers.output_normalization)
    logits = activations @ layers.output_layer.kernel + layers.output_layer.bias
    return logits, embedding_activations


def _convolve(inputs: NDArray, layer: Affine, *, stride: int = 1) -> NDArray:
    """Apply Keras's ``Conv1D(padding="same")`` to (frames, channels) inputs."""
    input_count, channel_count = inputs.shape
    output_count = math.ceil(input_count / stride)
    padded_count = (output_count - 1) * stride + len(layer.kernel)
    left_padding = (padded_count - input_count) // 2
    padded = np.zeros((padded_count, channel_count), inputs.dtype)
    padded[left_padding : left_padding + input_count] = inputs

    outputs = np.tile(layer.bias, (output_count, 1))
    for offset, tap in enumerate(layer.kernel):
        outputs += padded[offset::stride][:output_count] @ tap
    return outputs


def _normalize_and_rectify(inputs: NDArray, layer: Normalization) -> NDArray:
    """Apply batch normalization with its moving statistics, and a ReLU."""
    outputs = inputs - layer.mean
    outputs *= layer.scale / np.sqrt(layer.variance + _NORMALIZATION_EPSILON)
    outputs += layer.offset
    return np.maximum(outputs, 0, out=outputs)
