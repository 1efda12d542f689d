"""Frame-level hashing, with 128 bits for every 20 ms of speech, and the compact hasher."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from speechlab.audio import RATE, AudioStream, Channel, detect_crosstalk
from speechlab.errors import InputError
from speechlab.phonetics import acoustic_model, features
from speechlab.retrieval.phrase_search import segmentation
from speechlab.retrieval.phrase_search.calibration import Calibration
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.weights import get_pretrained_path

BIT_COUNT = 128
WORD_COUNT = BIT_COUNT // 64  # int64 words per code
RELIABLE_BIT_COUNT = 80  # bits of each query frame that are compared
HOP_LENGTH = segmentation.HOP_LENGTH  # samples per code
FRAME_RATE = RATE / HOP_LENGTH
STATES_PER_PHONE = 3  # beginning, middle and end
CONTEXT_SIZE = 3  # previous, current and next phone
NO_PHONE = -1
MIN_PAUSE_FRAMES = 15  # a shorter gap may be the closure of a stop
WEIGHTS_PATH = get_pretrained_path("hasher")

_KIND = "phrase hasher"
_PAUSE_LOGIT_THRESHOLD = 0.5
_PAUSE_TOLERANCE_FRAMES = 4  # between a query's pause and that of its match
_WINDOW_FRAMES = 200
_OVERLAP_FRAMES = 12
_CROSSTALK_SEGMENT_FRAMES = 20
_BLOCK_S = 300


class FrameCodes(NamedTuple):
    """The codes of one signal. Pauses have no code.

    Attributes
    ----------
    codes : ndarray of shape (n_speech_frames, 2), dtype int64
    is_speech : ndarray of shape (n_frames,), dtype bool
        Whether each 20 ms frame has a code.
    """

    codes: NDArray[np.int64]
    is_speech: NDArray[np.bool_]

    def select_frames(self, is_selected: NDArray) -> "FrameCodes":
        """Turn every frame into a pause, except those in the (n_frames,) mask `is_selected`."""
        return FrameCodes(self.codes[is_selected[self.is_speech]], self.is_speech & is_selected)


class QueryCodes(NamedTuple):
    """The codes of a query.

    Attributes
    ----------
    codes : ndarray of shape (n_frames, 2), dtype int64
    masks : ndarray of shape (n_frames, 2), dtype int64
        The `RELIABLE_BIT_COUNT` bits of each code whose activations are farthest from zero.
    may_pause : ndarray of shape (n_frames,), dtype bool
        Whether a match may cross a pause before each frame at no cost.
    activations : ndarray of shape (n_frames, BIT_COUNT)
        The values whose signs are the bits.
    is_typed : bool
        Whether the codes were predicted from text.
    """

    codes: NDArray[np.int64]
    masks: NDArray[np.int64]
    may_pause: NDArray[np.bool_]
    activations: NDArray
    is_typed: bool = False

    def slice_frames(self, frames: slice) -> "QueryCodes":
        """Return the query's `frames`."""
        arrays: list[NDArray] = [self.codes, self.masks, self.may_pause, self.activations]
        codes, masks, may_pause, activations = (array[frames].copy() for array in arrays)
        return QueryCodes(codes, masks, may_pause, activations, self.is_typed)

    @classmethod
    def from_activations(cls, activations: NDArray, follows_pause: NDArray | None = None) -> Self:
        """Binarize (n_frames, BIT_COUNT) activations, given which frames follow a pause."""
        if follows_pause is None:
            follows_pause = np.zeros(len(activations), bool)
        may_pause = maximum_filter1d(follows_pause, 2 * _PAUSE_TOLERANCE_FRAMES + 1)
        reliability_ranks = np.abs(activations).argsort(axis=1).argsort(axis=1)
        is_reliable = reliability_ranks >= BIT_COUNT - RELIABLE_BIT_COUNT
        return cls(pack_bits(activations), pack_bits(is_reliable), may_pause, activations)


def detect_pauses(is_speech: NDArray) -> NDArray[np.bool_]:
    """Return, for each speech frame, whether a long pause separates it from the preceding one."""
    positions = np.flatnonzero(is_speech)
    return np.diff(positions, prepend=positions[:1]) > MIN_PAUSE_FRAMES


def pack_bits(activations: NDArray) -> NDArray[np.int64]:
    """Pack (n_frames, BIT_COUNT) values into (n_frames, 2) words. A positive value is a 1 bit."""
    return np.ascontiguousarray(np.packbits(activations > 0, axis=1)).view(np.int64)


def concatenate_codes(sequences: Sequence[FrameCodes]) -> FrameCodes:
    """Join the codes of any number of signals end to end."""
    empty = FrameCodes(np.empty((0, WORD_COUNT), np.int64), np.empty(0, bool))
    codes, speech_masks = zip(empty, *sequences, strict=True)
    return FrameCodes(np.concatenate(codes), np.concatenate(speech_masks))


class Hasher(ABC):
    """Encoder from speech or English text to frame-level codes.

    Attributes
    ----------
    background_codes : ndarray of shape (n_frames, 2), dtype int64
        Codes of unrelated speech, on which chance matches are measured.
    calibration : Calibration or None
        The model of a match's probability, if the hasher has one.
    """

    background_codes: NDArray[np.int64]
    calibration: Calibration | None

    def encode_recording(self, signal: NDArray) -> FrameCodes:
        """Encode a signal that is to be searched.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Mono audio at 16 kHz, of any length.

        Returns
        -------
        frame_codes : FrameCodes
        """
        parts = self._compute_activations(signal)
        return concatenate_codes([FrameCodes(pack_bits(values), mask) for values, mask in parts])

    def encode_stream(self, stream: AudioStream) -> dict[int | None, FrameCodes]:
        """Encode each speaker's channel, without the speech that leaks in from the others.

        Only a few minutes of audio are in memory at a time.

        Parameters
        ----------
        stream : AudioStream
            A result of `speechlab.audio.open_stream` at 16 kHz.

        Returns
        -------
        frame_codes : dict of FrameCodes
            By channel number.
        """
        parts: dict[int | None, list[FrameCodes]] = defaultdict(list)
        for channels in segmentation.align_blocks_with_pauses(stream.iter_blocks(_BLOCK_S)):
            for signal, number in channels:
                frame_codes = self._encode_block(signal)
                if len(channels) > 1:
                    frame_count = len(frame_codes.is_speech)
                    is_crosstalk = _detect_crosstalk_frames(
                        channels, number, frame_count, stream.balances_db
                    )
                    frame_codes = frame_codes.select_frames(~is_crosstalk)
                parts[number].append(frame_codes)
        return {number: concatenate_codes(sequences) for number, sequences in parts.items()}

    def encode_query(self, signal: NDArray) -> QueryCodes:
        """Encode a spoken query.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Mono audio at 16 kHz.

        Returns
        -------
        query : QueryCodes
        """
        parts = self._compute_activations(signal)
        activations, is_speech = map(np.concatenate, zip(*parts, strict=True))
        return QueryCodes.from_activations(activations, detect_pauses(is_speech))

    def encode_text(self, text: str) -> list[QueryCodes]:
        """Predict the codes that English text would have if it were spoken.

        Parameters
        ----------
        text : str
            Numbers, amounts of money and abbreviations are read out.

        Returns
        -------
        queries : list of QueryCodes
            One for each reading of the text, as "1851" has several.
        """
        # Imported here, because a spoken query does not need the dictionary.
        from speechlab.phonetics import lexicon, normalization

        if normalization.has_non_latin_letters(text):
            raise InputError(
                f"Only English can be typed, not text={text!r}. For another language, record the "
                "phrase."
            )
        queries = []
        for words in normalization.list_readings(text):
            pronunciations = [
                np.array([lexicon.PHONE_IDS[phone] for phone in phones])
                for phones in map(lexicon.pronounce, words)
                if phones
            ]
            if pronunciations:
                queries.append(self.encode_pronunciations(pronunciations))
        if not queries:
            raise InputError(f"There is no word to search for in text={text!r}.")
        return queries

    def _encode_block(self, signal: NDArray) -> FrameCodes:
        """Encode a signal that may be silent, with a mask that spans it, so that times add up."""
        codes, is_speech = (
            self.encode_recording(signal) if np.ptp(signal) else concatenate_codes([])
        )
        missing_count = math.ceil(len(signal) / HOP_LENGTH) - len(is_speech)
        return FrameCodes(codes, np.pad(is_speech, (0, missing_count)))

    @abstractmethod
    def encode_pronunciations(self, pronunciations: Sequence[NDArray]) -> QueryCodes:
        """Predict the codes of consecutive words, given the phone ids of each."""

    @abstractmethod
    def _compute_activations(self, signal: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield (n_speech_frames, BIT_COUNT) activations and a speech mask, part after part."""


@dataclass(frozen=True)
class PhraseHasher(Hasher):
    """The compact hasher: a small convolutional network that is distributed with the package.

    Attributes
    ----------
    network : sequence of ndarray
        Weights of an acoustic model whose outputs are `BIT_COUNT` activations and a pause logit.
    phone_embeddings : ndarray of shape (CONTEXT_SIZE, n_phones, STATES_PER_PHONE, BIT_COUNT)
        The contribution of the previous, current and next phone to a frame's activations.
    phone_durations : ndarray of shape (n_phones,)
        Mean duration of each phone, in frames.
    background_codes : ndarray of shape (n_frames, 2), dtype int64
        Codes of shuffled seconds of speech, on which chance matches are measured.
    """

    network: acoustic_model.Weights
    phone_embeddings: NDArray
    phone_durations: NDArray
    background_codes: NDArray[np.int64]
    calibration = None

    def save(self, path: str | Path, model_card: dict[str, Any]) -> None:
        """Write the hasher to an .npz file, with the weights in half precision.

        Parameters
        ----------
        path : str or Path
        model_card : dict
            Metadata that is stored with the weights.
        """
        weights = [self.phone_embeddings, self.phone_durations, *self.network]
        arrays = [self.background_codes, *(array.astype(np.float16) for array in weights)]
        save_arrays(path, arrays, model_card, kind=_KIND)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file written by `save`."""
        (background_codes, *weights), _ = load_arrays(path, kind=_KIND)
        embeddings, durations, *network = (array.astype(np.float32) for array in weights)
        return cls(network, embeddings, durations, background_codes)

    def encode_recording(self, signal: NDArray) -> FrameCodes:
        """Encode a signal that is to be searched, leaving out what the energy gate rejects.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Mono audio at 16 kHz, of any length.

        Returns
        -------
        frame_codes : FrameCodes
        """
        frame_codes = super().encode_recording(signal)
        # A window of noise alone is normalized to the level of speech, and may be taken for it.
        is_active = np.zeros_like(frame_codes.is_speech)
        for segment in segmentation.find_segments(np.asarray(signal)):
            is_active[segment] = True
        return frame_codes.select_frames(is_active)

    def encode_pronunciations(self, pronunciations: Sequence[NDArray]) -> QueryCodes:
        """Sum the embeddings of each frame's phone and of its two neighbors."""
        phone_ids = np.concatenate(pronunciations)
        durations = self.phone_durations[phone_ids].round().astype(int)
        context_ids, states = expand_phone_contexts(phone_ids, durations)
        context_positions = np.arange(CONTEXT_SIZE)[:, None]
        contributions = self.phone_embeddings[context_positions, context_ids, states]
        # The phones before and after the query are unknown.
        contributions[context_ids == NO_PHONE] = 0
        return QueryCodes.from_activations(contributions.sum(axis=0))

    def _compute_activations(self, signal: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield, per window, the (n_speech_frames, BIT_COUNT) activations and the speech mask."""
        for window, frames in _split_windows(features.check_signal(signal)):
            outputs = acoustic_model.compute_logits(features.compute_log_mel(window), self.network)
            activations = outputs[frames, :BIT_COUNT]
            pause_logits = outputs[frames, BIT_COUNT]
            is_speech = (pause_logits < _PAUSE_LOGIT_THRESHOLD) & (np.ptp(window) > 0)
            yield activations[is_speech], is_speech


def _split_windows(signal: NDArray) -> Iterator[tuple[NDArray, slice]]:
    """Yield overlapping windows of about 4 s, each with the slice of its frames to keep.

    Each window is normalized separately, so the level and the microphone may vary in a recording.
    """
    frame_count = math.ceil(len(signal) / HOP_LENGTH)
    window_count = max(1, round(frame_count / _WINDOW_FRAMES))
    boundaries = np.linspace(0, frame_count, window_count + 1).astype(int)
    for start, stop in pairwise(boundaries):
        padded_start = max(0, start - _OVERLAP_FRAMES)
        padded_stop = stop + _OVERLAP_FRAMES
        window = signal[padded_start * HOP_LENGTH : padded_stop * HOP_LENGTH]
        yield window, slice(start - padded_start, stop - padded_start)


def _detect_crosstalk_frames(
    channels: Sequence[Channel], number: int | None, frame_count: int, balances_db: NDArray
) -> NDArray[np.bool_]:
    """Return whether each frame of channel `number` holds only another channel's speech."""
    starts = np.arange(0, frame_count, _CROSSTALK_SEGMENT_FRAMES)
    intervals_s = np.column_stack([starts, starts + _CROSSTALK_SEGMENT_FRAMES]) / FRAME_RATE
    is_crosstalk = detect_crosstalk(channels, number, intervals_s, balances_db=balances_db)
    return np.repeat(is_crosstalk, _CROSSTALK_SEGMENT_FRAMES)[:frame_count]


def expand_phone_contexts(phone_ids: NDArray, durations: NDArray) -> tuple[NDArray, NDArray]:
    """Expand a phone sequence, with durations in frames, to one context and state per frame.

    Returns the (CONTEXT_SIZE, n_frames) ids of the previous, current and next phone, which are
    `NO_PHONE` beyond the ends, and the (n_frames,) states within the current phone.
    """
    phone_positions = np.repeat(np.arange(len(phone_ids)), durations)
    padded_ids = np.pad(phone_ids, 1, constant_values=NO_PHONE)
    context_ids = padded_ids[phone_positions + np.arange(CONTEXT_SIZE)[:, None]]
    states = [(np.arange(duration) + 0.5) * STATES_PER_PHONE // duration for duration in durations]
    return context_ids, np.concatenate(states).astype(int)


@cache
def load_pretrained_hasher() -> PhraseHasher:
    """Load the phrase hasher that is distributed with the package.

    Returns
    -------
    hasher : PhraseHasher
    """
    return PhraseHasher.load(WEIGHTS_PATH)
