"""The Whisper hasher: codes from a discriminant projection of Whisper tiny's last layers.

The package holds only what was fitted on top of Whisper. The encoder itself is fetched from the
Hugging Face hub when audio is first encoded. A typed query does not need it.
"""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from speechlab.errors import InputError
from speechlab.phonetics.acoustic_model import Affine
from speechlab.phonetics.features import check_signal
from speechlab.retrieval.phrase_search import segmentation
from speechlab.retrieval.phrase_search.calibration import Calibration
from speechlab.retrieval.phrase_search.hasher import (
    BIT_COUNT,
    HOP_LENGTH,
    STATES_PER_PHONE,
    Hasher,
    QueryCodes,
    expand_phone_contexts,
)
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.weights import get_pretrained_path

if TYPE_CHECKING:
    from speechlab.nn.whisper import Encoder

MODEL_NAME = "openai/whisper-tiny"
MODEL_VARIABLE = "SPEECHLAB_WHISPER_TINY"  # names a directory with a local copy of the model
WEIGHTS_PATH = get_pretrained_path("whisper_hasher")
LAYER_COUNT = 2
CONTEXT_RADIUS = 2  # phones on each side that predict a phone's activations
PHONE_COUNT = 40

_KIND = "whisper hasher"
_PAUSE_LOGIT_THRESHOLD = 1
_BATCH_SIZE = 8  # utterances


class ModelError(InputError):
    """Whisper cannot be loaded. This is no fault of the recording that is being encoded."""


@dataclass(frozen=True)
class WhisperHasher(Hasher):
    """Encoder from speech or English text to codes of Whisper's states.

    Attributes
    ----------
    encoder_fingerprint : str
        Hash of the weights of the Whisper encoder that the other attributes were fitted on.
    padding_memory : ndarray
        See `speechlab.nn.whisper.Encoder.compute_padding_memory`.
    projection : Affine
        From `compute_features` to `BIT_COUNT` activations and a pause logit.
    text_layers : sequence of Affine
        A multilayer perceptron from `encode_phone_contexts` to the activations of a phone's
        `STATES_PER_PHONE` states, and the logarithm of its duration in frames.
    background_codes : ndarray of shape (n_frames, 2), dtype int64
    calibration : Calibration or None
    """

    encoder_fingerprint: str
    padding_memory: NDArray
    projection: Affine
    text_layers: Sequence[Affine]
    background_codes: NDArray[np.int64]
    calibration: Calibration | None

    def save(self, path: str | Path, model_card: dict[str, Any]) -> None:
        """Write the hasher to an .npz file, with the larger arrays in half precision.

        Parameters
        ----------
        path : str or Path
        model_card : dict
            Metadata that is stored with the weights.
        """
        text_weights = [array for layer in self.text_layers for array in layer]
        halved = [array.astype(np.float16) for array in (self.padding_memory, *text_weights)]
        metadata = {"encoder": self.encoder_fingerprint, "calibration": self.calibration}
        arrays = [self.background_codes, *self.projection, *halved]
        save_arrays(path, arrays, model_card | metadata, kind=_KIND)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file written by `save`."""
        (background_codes, *weights), metadata = load_arrays(path, kind=_KIND)
        kernel, bias, padding_memory, *text_weights = (part.astype(np.float32) for part in weights)
        return cls(
            encoder_fingerprint=metadata["encoder"],
            padding_memory=padding_memory,
            projection=Affine(kernel, bias),
            text_layers=list(map(Affine, text_weights[::2], text_weights[1::2])),
            background_codes=background_codes,
            calibration=Calibration(*metadata["calibration"]),
        )

    @cached_property
    def encoder(self) -> "Encoder":
        """Whisper tiny's encoder, which is downloaded on first use."""
        from speechlab.nn.whisper import Encoder  # a slow import, which text does not need

        source = os.environ.get(MODEL_VARIABLE, MODEL_NAME)
        try:
            encoder = Encoder(source)
        except InputError as error:
            raise ModelError(
                f"{error} The variable {MODEL_VARIABLE} names that directory. An index that is "
                "made with --hasher compact (hasher='compact') needs no download."
            ) from error
        if encoder.fingerprint != self.encoder_fingerprint:
            raise ModelError(f"The weights in {source!r} are not those of {MODEL_NAME}.")
        return encoder

    def project_features(self, features: NDArray) -> tuple[NDArray, NDArray]:
        """Return the (n_speech_frames, BIT_COUNT) activations of `features`, and a speech mask."""
        outputs = features @ self.projection.kernel + self.projection.bias
        is_speech = outputs[:, BIT_COUNT] < _PAUSE_LOGIT_THRESHOLD
        return outputs[is_speech, :BIT_COUNT], is_speech

    def encode_pronunciations(self, pronunciations: Sequence[NDArray]) -> QueryCodes:
        """Predict each phone's activations and duration from its context."""
        *hidden_layers, output_layer = self.text_layers
        hidden = encode_phone_contexts(pronunciations)
        for layer in hidden_layers:
            hidden = np.maximum(hidden @ layer.kernel + layer.bias, 0)
        outputs = hidden @ output_layer.kernel + output_layer.bias
        activations = outputs[:, :-1].reshape(-1, STATES_PER_PHONE, BIT_COUNT)
        durations = np.exp(outputs[:, -1]).round().clip(min=1).astype(int)
        (_, phone_positions, _), states = expand_phone_contexts(np.arange(len(outputs)), durations)
        query = QueryCodes.from_activations(activations[phone_positions, states])
        return query._replace(is_typed=True)

    def _compute_activations(self, signal: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """Encode each utterance by itself, so that its codes do not depend on its position."""
        signal = check_signal(signal)
        no_activations = np.empty((0, BIT_COUNT), np.float32)
        segments = segmentation.find_segments(signal)
        position = 0
        for first in range(0, len(segments), _BATCH_SIZE):
            batch = segments[first : first + _BATCH_SIZE]
            utterances = [segmentation.cut_segment(signal, segment) for segment in batch]
            all_features = compute_features(self.encoder, self.padding_memory, utterances)
            for segment, features in zip(batch, all_features, strict=True):
                yield no_activations, np.zeros(segment.start - position, bool)
                yield self.project_features(features)
                position = segment.stop
        yield no_activations, np.zeros(math.ceil(len(signal) / HOP_LENGTH) - position, bool)


def compute_features(
    encoder: "Encoder", padding_memory: NDArray, utterances: Sequence[NDArray]
) -> list[NDArray]:
    """Return the (n_frames, n_features) last layers of Whisper for each utterance at 16 kHz."""
    from speechlab.nn.whisper import normalize_level

    signals = list(map(normalize_level, utterances))
    all_states = encoder.compute_padded_states(signals, padding_memory)
    return [np.hstack(list(states[-LAYER_COUNT:])) for states in all_states]


def encode_phone_contexts(pronunciations: Sequence[NDArray]) -> NDArray[np.float32]:
    """Encode each phone of consecutive words with its neighbors, as (n_phones, n_inputs).

    Each phone in the context is one-hot, and has indicators for the start and end of its word.
    """
    words = []
    for phone_ids in pronunciations:
        positions = np.arange(len(phone_ids))
        one_hot = np.eye(PHONE_COUNT)[phone_ids]
        words.append(np.column_stack([one_hot, positions == 0, positions == positions[-1]]))
    padded = np.pad(np.concatenate(words), [(CONTEXT_RADIUS, CONTEXT_RADIUS), (0, 0)])
    contexts = np.lib.stride_tricks.sliding_window_view(padded, 2 * CONTEXT_RADIUS + 1, axis=0)
    return contexts.reshape(len(contexts), -1).astype(np.float32)


@cache
def load_whisper_hasher() -> WhisperHasher:
    """Load the Whisper hasher that is distributed with the package.

    Returns
    -------
    hasher : WhisperHasher
    """
    return WhisperHasher.load(WEIGHTS_PATH)
