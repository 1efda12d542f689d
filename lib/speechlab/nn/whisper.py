"""Whisper's encoder (Radford et al. 2022, arXiv:2212.04356) as a feature extractor, in NumPy.

Whisper pads every recording to 30 s. This implementation computes only the recording's own frames,
and only the requested layers. Layer 0 is the output of the convolutions.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from speechlab import audio
from speechlab.audio import HOP_LENGTH, RATE, Signal, spectra
from speechlab.errors import InputError
from speechlab.storage.cache import get_cache_directory

if TYPE_CHECKING:
    from speechlab.corpora import Recordings
    from speechlab.evaluation.learners import LearnerSelector

DEFAULT_MODEL = "openai/whisper-base"
WEIGHTS_FILE_NAME = "model.safetensors"

FRAME_LENGTH = 400
MAX_SEGMENT_SAMPLES = 30 * RATE
HEAD_WIDTH = 64  # in every size of Whisper
SUMMARY_LEVEL_DB = -28  # re full scale

_KERNEL_SIZE = 3
_FRAME_STEP = 2 * HOP_LENGTH  # samples per state
_PADDING_START = 110  # frames
_PADDING_STEP = 23
_COMPUTED_PADDING_FRAMES = 6
_NORMALIZATION_EPSILON = 1e-5
_MIN_ATTENTION_LOGIT = -60  # lower ones give denormal numbers, which are slow
_DYNAMIC_RANGE_BELS = 8
_STATISTICS = ("mean", "sd")


class Transformer:
    """The weights of Whisper's encoder or decoder, and the layers that both are made of.

    Parameters
    ----------
    source : str or Path
        Name of the model on the hub, or a directory that holds it.
    part : {"encoder", "decoder"}
        Which weights to read.
    """

    def __init__(self, source: str | Path, part: str) -> None:
        self._weights = _read_weights(locate_file(source, WEIGHTS_FILE_NAME), part)
        self.depth = sum(name.endswith("fc1.bias") for name in self._weights)
        self._kernels: dict[str, NDArray] = {}

    def _project(self, inputs: NDArray, name: str) -> NDArray:
        """Apply the linear layer ``name`` to (frames, features) inputs."""
        if name not in self._kernels:
            # BLAS is a tenth faster with a contiguous (inputs, outputs) matrix.
            weight = self._weights[f"{name}.weight"]
            self._kernels[name] = weight.reshape(len(weight), -1).T.copy()
        outputs = inputs @ self._kernels[name]
        if f"{name}.bias" in self._weights:
            outputs += self._weights[f"{name}.bias"]
        return outputs

    def _normalize(self, inputs: NDArray, name: str) -> NDArray:
        """Apply the layer normalization ``name`` to (frames, width) inputs."""
        outputs = inputs - inputs.mean(axis=1, keepdims=True)
        variance = np.vecdot(outputs, outputs) / outputs.shape[1]
        outputs /= np.sqrt(variance + _NORMALIZATION_EPSILON)[:, None]
        outputs *= self._weights[f"{name}.weight"]
        outputs += self._weights[f"{name}.bias"]
        return outputs

    def _add_feed_forward(self, hidden: NDArray, name: str) -> NDArray:
        """Add the output of the feed-forward network of the layer ``name`` to its input."""
        normalized = self._normalize(hidden, f"{name}.final_layer_norm")
        expanded = _apply_gelu(self._project(normalized, f"{name}.fc1"))
        return hidden + self._project(expanded, f"{name}.fc2")

    def _project_heads(self, inputs: NDArray, name: str) -> NDArray:
        """Apply the linear layer ``name``, and split its outputs into (heads, frames, 64)."""
        return self._project(inputs, name).reshape(len(inputs), -1, HEAD_WIDTH).swapaxes(0, 1)

    def _project_memory(self, inputs: NDArray, name: str) -> tuple[NDArray, NDArray]:
        """Compute the keys and values of the attention ``name`` from (frames, width) inputs."""
        keys = self._project_heads(inputs, f"{name}.k_proj")
        return keys, self._project_heads(inputs, f"{name}.v_proj")

    def _attend(self, inputs: NDArray, memory: Iterable[NDArray], name: str) -> NDArray:
        """Apply the multi-head attention ``name`` to inputs, over the keys and values `memory`."""
        queries = self._project_heads(inputs, f"{name}.q_proj")
        return self._project(_compute_attention(queries, *memory), f"{name}.out_proj")


class Encoder(Transformer):
    """The audio encoder of a pretrained Whisper model.

    Parameters
    ----------
    source : str or Path, default="openai/whisper-base"
        A model's name on the Hugging Face hub, or a directory that contains ``model.safetensors``.

    Attributes
    ----------
    depth : int
        Number of transformer layers.
    """

    def __init__(self, source: str | Path = DEFAULT_MODEL) -> None:
        super().__init__(source, "encoder")

    @cached_property
    def fingerprint(self) -> str:
        """Hash of the weights, for a model that is trained on these features to record."""
        digest = hashlib.sha256()
        for name in sorted(self._weights):
            digest.update(self._weights[name].data)
        return digest.hexdigest()[:16]

    def states(self, signal: Signal, layers: int | None = None) -> NDArray:
        """Compute the hidden states of each layer.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Mono, at 16 kHz. A signal longer than 30 s is encoded in equal segments.
        layers : int, optional
            Number of transformer layers to run. By default, all.

        Returns
        -------
        states : ndarray of shape (1 + layers, n_frames, width)
            With a frame every 20 ms.
        """
        layer_count = self.depth if layers is None else layers
        if not 0 <= layer_count <= self.depth:
            raise InputError(f"layers={layers} is invalid: this encoder has {self.depth} layers")
        signal = audio.fit_length(np.asarray(signal, np.float32), max(len(signal), FRAME_LENGTH))
        segments = np.array_split(signal, math.ceil(len(signal) / MAX_SEGMENT_SAMPLES))
        return np.concatenate(
            [self._encode([segment], layer_count)[0] for segment in segments], axis=1
        )

    def summary(self, signal: Signal, layers: int | None = None) -> pd.Series:
        """Compute the mean and standard deviation over time of every unit, with a disk cache.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Mono, at 16 kHz. It is centered and scaled to -28 dBFS, so that its level is no cue.
        layers : int, optional
            Number of transformer layers to run. By default, all.

        Returns
        -------
        summary : pandas.Series of length (1 + layers) * 2 * width
            Indexed by names such as "layer2 mean17" and "layer2 sd17".
        """
        import joblib

        memory = joblib.Memory(get_cache_directory() / "features", verbose=0)
        pool_states = memory.cache(_pool_states, ignore=["encoder"])
        pooled = pool_states(self, self.fingerprint, np.asarray(signal, np.float32), layers)
        layer_count, _, width = pooled.shape
        return pd.Series(pooled.ravel(), _make_column_names(layer_count, width))

    def table(self, recordings: "Recordings", layers: int | None = None) -> pd.DataFrame:
        """Compute the `summary` of each recording.

        Parameters
        ----------
        recordings : Recordings
        layers : int, optional
            Number of transformer layers to run. By default, all.

        Returns
        -------
        table : pandas.DataFrame of shape (n_recordings, (1 + layers) * 2 * width)
            Indexed by the recordings' names.
        """
        summaries = recordings.map(
            lambda name: self.summary(recordings.signal(name), layers), "Encoding"
        )
        rows = list(summaries.values())
        return pd.DataFrame(np.stack(rows), index=list(summaries), columns=rows[0].index)

    def compute_padding_memory(self, signal: Signal) -> NDArray:
        """Compute a sample of the keys and values of the silence that pads a signal to 30 s.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Any speech of at most 2 s, at 16 kHz. The result barely depends on it.

        Returns
        -------
        padding_memory : ndarray of shape (depth, 2, n_heads, n_sampled_frames, 64)
        """
        states = self.states(audio.fit_length(signal, MAX_SEGMENT_SAMPLES))
        memories = []
        for layer, hidden in enumerate(states[:-1, _PADDING_START::_PADDING_STEP]):
            normalized = self._normalize(hidden, f"layers.{layer}.self_attn_layer_norm")
            memories.append(self._project_memory(normalized, f"layers.{layer}.self_attn"))
        return np.array(memories)

    def compute_padded_states(
        self, signals: Sequence[Signal], padding_memory: NDArray
    ) -> list[NDArray]:
        """Approximate the states that each short signal has when it is padded to 30 s.

        Whisper was trained with padding, and its last layers describe speech poorly without it.
        Here the signal's frames attend to fixed keys and values in place of the padding, so that
        a word costs a fiftieth of a whole window.

        Parameters
        ----------
        signals : sequence of ndarray of shape (n_samples,)
            Mono, at 16 kHz, of a few seconds each. They do not attend to each other, and are
            encoded together only because larger matrix products are faster.
        padding_memory : ndarray
            The result of `compute_padding_memory`.

        Returns
        -------
        states : list of ndarray of shape (1 + depth, ceil(n_samples / 320), width)
        """
        frame_counts = [math.ceil(len(signal) / _FRAME_STEP) for signal in signals]
        padded_signals = [
            audio.fit_length(signal, (frame_count + _COMPUTED_PADDING_FRAMES) * _FRAME_STEP)
            for signal, frame_count in zip(signals, frame_counts, strict=True)
        ]
        all_states = self._encode(padded_signals, self.depth, padding_memory)
        return [states[:, :-_COMPUTED_PADDING_FRAMES] for states in all_states]

    def _encode(
        self, signals: Sequence[Signal], layer_count: int, padding_memory: NDArray | None = None
    ) -> list[NDArray]:
        """Compute the (1 + layer_count, frames, width) states of each signal of at most 30 s."""
        embeddings = list(map(self._embed_signal, signals))
        boundaries = np.cumsum(list(map(len, embeddings[:-1])), dtype=int)
        states = [np.concatenate(embeddings)]
        for layer in range(layer_count):
            padding = None if padding_memory is None else padding_memory[layer]
            hidden = self._add_self_attention(states[-1], boundaries, f"layers.{layer}", padding)
            states.append(self._add_feed_forward(hidden, f"layers.{layer}"))
        if layer_count == self.depth:
            states[-1] = self._normalize(states[-1], "layer_norm")
        return np.split(np.stack(states), boundaries, axis=1)

    def _embed_signal(self, signal: Signal) -> NDArray:
        """Compute the (frames, width) input of the first transformer layer."""
        _, band_count, _ = self._weights["conv1.weight"].shape
        hidden = self._convolve(compute_log_mel(signal, band_count), "conv1", stride=1)
        hidden = self._convolve(hidden, "conv2", stride=2)
        return hidden + self._weights["embed_positions.weight"][: len(hidden)]

    def _add_self_attention(
        self, hidden: NDArray, boundaries: NDArray, name: str, padding_memory: NDArray | None
    ) -> NDArray:
        """Add the self-attention of the layer ``name``, within the frames between `boundaries`."""
        normalized = self._normalize(hidden, f"{name}.self_attn_layer_norm")
        projections = [
            np.split(self._project_heads(normalized, f"{name}.self_attn.{part}"), boundaries, 1)
            for part in ("q_proj", "k_proj", "v_proj")
        ]
        outputs = []
        for queries, keys, values in zip(*projections, strict=True):
            key_weights = None
            if padding_memory is not None:
                padding_keys, padding_values = padding_memory
                # Each sampled frame of the padding stands for _PADDING_STEP frames.
                key_counts = [keys.shape[1], padding_keys.shape[1]]
                key_weights = np.repeat(np.array([1, _PADDING_STEP], np.float32), key_counts)
                keys = np.concatenate([keys, padding_keys], axis=1)
                values = np.concatenate([values, padding_values], axis=1)
            outputs.append(_compute_attention(queries, keys, values, key_weights))
        return hidden + self._project(np.concatenate(outputs), f"{name}.self_attn.out_proj")

    def _convolve(self, inputs: NDArray, name: str, *, stride: int) -> NDArray:
        """Apply the convolution ``name`` and a GELU to (frames, channels) inputs."""
        padded = np.pad(inputs, [(1, 1), (0, 0)])
        patches = np.lib.stride_tricks.sliding_window_view(padded, _KERNEL_SIZE, axis=0)[::stride]
        return _apply_gelu(self._project(patches.reshape(len(patches), -1), name))


def _compute_attention(
    queries: NDArray, keys: NDArray, values: NDArray, key_weights: NDArray | None = None
) -> NDArray:
    """Compute scaled dot-product attention: (heads, frames, 64) -> (frames, heads * 64).

    A key with a weight of n counts as n equal keys.
    """
    if key_weights is None:
        key_weights = np.ones(keys.shape[1], np.float32)
    head_outputs = []
    for query, key, value in zip(queries * HEAD_WIDTH**-0.5, keys, values, strict=True):
        # A softmax over the first axis, in place, which is normalized after the product.
        attention = key @ query.T
        attention -= attention.max(axis=0)
        np.maximum(attention, _MIN_ATTENTION_LOGIT, out=attention)
        np.exp(attention, out=attention)
        weighted_sum = attention.T @ (value * key_weights[:, None])
        head_outputs.append(weighted_sum / (key_weights @ attention)[:, None])
    return np.hstack(head_outputs)


def compute_log_mel(signal: Signal, band_count: int = 80) -> NDArray:
    """Compute Whisper's input: 16 kHz -> (frames, bands), within 80 dB of the loudest band."""
    padded = np.pad(signal, FRAME_LENGTH // 2, "reflect")
    stft = spectra.compute_stft(padded, spectra.make_hann_window(FRAME_LENGTH), HOP_LENGTH)[:-1]
    power = np.abs(stft) ** 2 @ spectra.get_mel_filters(FRAME_LENGTH, band_count)
    log_mel = np.log10(np.maximum(power, 1e-10))
    log_mel = np.maximum(log_mel, log_mel.max() - _DYNAMIC_RANGE_BELS)
    return (log_mel + 4) / 4  # Whisper's scaling, to about [-1, 1]


def normalize_level(signal: Signal) -> Signal:
    """Center a signal and scale it to -28 dBFS, since Whisper's states depend on the level."""
    return (signal - signal.mean()) * 10 ** (SUMMARY_LEVEL_DB / 20) / (signal.std() or 1)


def group_columns_by_layer(table: pd.DataFrame) -> dict[str, list[str]]:
    """Map each layer, such as "layer2", to its columns in a table. Other columns are ignored."""
    columns = table.columns[table.columns.str.fullmatch(r"layer\d+ (mean|sd)\d+")]
    groups = columns.groupby(columns.str.split().str[0])
    return {layer: list(layer_columns) for layer, layer_columns in groups.items()}


def best_layer(table: pd.DataFrame, *, c: float = 0.003, seed: int = 0) -> "LearnerSelector":
    """Build a logistic regression that selects its layer by cross-validation on its training rows.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `Encoder.table`. Only its column names are used.
    c : float, default=0.003
        Inverse strength of the L2 penalty.
    seed : int, default=0
        Seed of the inner folds.

    Returns
    -------
    learner : callable
        For ``Audit.by_person``.
    """
    from speechlab.evaluation import learners  # a slow import, which encoding does not need

    candidates = {
        layer: learners.logistic(c, columns)
        for layer, columns in group_columns_by_layer(table).items()
    }
    return learners.LearnerSelector(candidates, seed=seed)


def _pool_states(encoder: Encoder, fingerprint: str, signal: Signal, layers: int | None) -> NDArray:
    """Return (1 + layers, 2, width) statistics. ``fingerprint`` keys the cache for ``encoder``."""
    states = encoder.states(normalize_level(signal), layers)
    return np.stack([states.mean(axis=1), states.std(axis=1)], axis=1)


@cache
def _make_column_names(layer_count: int, width: int) -> pd.Index:
    """Name the flattened (layer, statistic, unit) values of a summary."""
    keys = pd.MultiIndex.from_product([range(layer_count), _STATISTICS, range(width)])
    return pd.Index([f"layer{layer} {statistic}{unit}" for layer, statistic, unit in keys])


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _apply_gelu(inputs: NDArray) -> NDArray:
    """Apply the GELU in place, with erf from Abramowitz and Stegun 7.1.28 (error below 3e-7).

    This loop vectorizes, and is many times faster than ``scipy.special.erf``.
    """
    values = inputs.reshape(-1)
    for index in range(len(values)):
        z = abs(values[index]) * 0.5**0.5
        polynomial = 0.0092705272 + z * (0.0001520143 + z * (0.0002765672 + z * 0.0000430638))
        polynomial = 1 + z * (0.0705230784 + z * (0.0422820123 + z * polynomial))
        values[index] = max(values[index], 0) - 0.5 * abs(values[index]) * (1 / polynomial) ** 16
    return inputs


def locate_file(source: str | Path, file_name: str) -> Path:
    """Return a model's file in the directory ``source``, or download it from the hub."""
    directory = Path(source).expanduser()
    if directory.is_dir():
        return directory / file_name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # The download would contact the hub on every call, even for a file that it has cached.
        cached_path = try_to_load_from_cache(str(source), file_name)
        if isinstance(cached_path, str):
            return Path(cached_path)
        return Path(hf_hub_download(str(source), file_name))
    except Exception as error:  # the client's errors share no base class
        raise InputError(
            f"The encoder {str(source)!r} is not a directory, and could not be fetched from the "
            f"Hugging Face hub ({type(error).__name__}). Without a connection, name a directory "
            f"that contains the model's {file_name}."
        ) from error


def _read_weights(path: Path, part: str) -> dict[str, NDArray]:
    """Read the weights of `part` as float32, named without a prefix such as "model.encoder."."""
    weights = {}
    try:
        with safe_open(path, "numpy") as file:
            for key in file.keys():  # noqa: SIM118  (the file is not iterable)
                name = key.removeprefix("model.")
                if name.startswith(f"{part}."):
                    tensor = file.get_tensor(key).astype(np.float32, copy=False)
                    weights[name.removeprefix(f"{part}.")] = tensor
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"The {part}'s weights at {path} cannot be read: {error}") from error
    if not {"layer_norm.weight", "embed_positions.weight"} <= weights.keys():
        raise InputError(f"{path} does not contain a Whisper model.")
    return weights
