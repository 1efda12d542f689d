"""Forced alignment of English text with a recording, by the Viterbi algorithm."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from speechlab.audio import RATE, Signal
from speechlab.errors import RecordingError
from speechlab.phonetics import acoustic_model, features, normalization
from speechlab.phonetics.lexicon import PHONE_IDS, PHONES, SILENCE, SILENCE_ID, pronounce

MAX_DURATION_S = 120  # the aligner's memory grows with the square of the duration
FRAME_S = 0.01
MAX_MISMATCH = 2.0  # nats per frame; see compute_mismatch
PAUSE_INDEX = -1

_MIN_LOG_PROBABILITY = -1e4
_START_STATE = 0  # precedes the first frame, and emits nothing


class Phone(NamedTuple):
    """One labelled interval of a recording, from an alignment or an annotation file.

    Attributes
    ----------
    label : str
        ARPAbet, without stress marks.
    start, end : float
        In seconds.
    initial : bool
        Whether it is the first phone of its word.
    word : str
        Empty in a pause.
    """

    label: str
    start: float
    end: float
    initial: bool
    word: str = ""


class Alignment(NamedTuple):
    """The frames of each phone of a text. Pauses are the frames between the phones.

    Attributes
    ----------
    words : tuple of str
        The aligned words.
    phone_ids : ndarray of shape (n_phones,)
        Index of each phone in ``lexicon.PHONES``.
    word_indices : ndarray of shape (n_phones,)
        Index of each phone's word in ``words``.
    start_frames, end_frames : ndarray of shape (n_phones,)
        First frame of each phone, and the frame after its last.
    frame_count : int
        Number of frames in the recording.
    """

    words: tuple[str, ...]
    phone_ids: NDArray
    word_indices: NDArray
    start_frames: NDArray
    end_frames: NDArray
    frame_count: int

    def get_frame_phone_indices(self, frame_count: int | None = None) -> NDArray:
        """Return for each frame the index of its phone in this alignment, or -1 in a pause."""
        frames = np.arange(self.frame_count if frame_count is None else frame_count)
        if not len(self.phone_ids):
            return np.full(len(frames), PAUSE_INDEX)
        latest_indices = np.searchsorted(self.start_frames, frames, "right") - 1
        return np.where(frames < self.end_frames[latest_indices], latest_indices, PAUSE_INDEX)

    def get_frame_phone_ids(self, frame_count: int | None = None) -> NDArray:
        """Return for each frame the index of its phone in ``lexicon.PHONES``."""
        # PAUSE_INDEX selects the appended element.
        return np.append(self.phone_ids, SILENCE_ID)[self.get_frame_phone_indices(frame_count)]

    def to_phones(self, frame_s: float = FRAME_S) -> list[Phone]:
        """List the phones and the pauses in order, for frames of ``frame_s`` seconds."""

        def to_seconds(frame: int) -> float:
            return round(frame * frame_s, 6)

        phones = []
        previous_end = 0
        previous_word_index = None
        columns = (self.phone_ids, self.word_indices, self.start_frames, self.end_frames)
        for phone_id, word_index, start, end in np.column_stack(columns).tolist():
            if start > previous_end:
                phones.append(Phone(SILENCE, to_seconds(previous_end), to_seconds(start), False))
            is_initial = word_index != previous_word_index
            word = self.words[word_index]
            phones.append(
                Phone(PHONES[phone_id], to_seconds(start), to_seconds(end), is_initial, word)
            )
            previous_end = end
            previous_word_index = word_index
        if self.frame_count > previous_end:
            duration_s = to_seconds(self.frame_count)
            phones.append(Phone(SILENCE, to_seconds(previous_end), duration_s, False))
        return phones


def compute_log_probabilities(signal: Signal) -> NDArray:
    """Compute the pretrained model's phone log-probabilities, interpolated to 10 ms frames.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    log_probabilities : ndarray of shape (n_frames, n_phones)
    """
    logits = acoustic_model.compute_logits(features.compute_log_mel(signal))
    padded = np.pad(log_softmax(logits, axis=1), [(1, 1), (0, 0)], mode="edge")
    first_halves = 0.75 * padded[1:-1] + 0.25 * padded[:-2]
    second_halves = 0.75 * padded[1:-1] + 0.25 * padded[2:]
    return np.stack([first_halves, second_halves], axis=1).reshape(-1, len(PHONES))


def align_text(signal: Signal, text: str) -> Alignment:
    """Align English text with a recording, in the reading that fits best.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.
    text : str
        As typed; see ``normalization.tokenize``.

    Returns
    -------
    alignment : Alignment
        In frames of 10 ms.

    Raises
    ------
    RecordingError
        If the signal is longer than two minutes, or the text does not match it.
    """
    if len(signal) > MAX_DURATION_S * RATE:
        raise RecordingError(
            f"too long to align (over {MAX_DURATION_S} s): cut it up, or add a TextGrid"
        )
    log_probabilities = compute_log_probabilities(signal)
    alignment = align_words(log_probabilities, select_reading(log_probabilities, text))
    if compute_mismatch(log_probabilities, alignment) > MAX_MISMATCH:
        raise RecordingError("its text could not be aligned with the sound")
    return alignment


def align_words(
    log_probabilities: NDArray, words: Sequence[str], *, min_phone_frames: int = 3
) -> Alignment:
    """Find the most likely frames of each phone of ``words``, with optional pauses between words.

    Parameters
    ----------
    log_probabilities : ndarray of shape (n_frames, n_phones)
    words : sequence of str
        Words or phone strings, as ``lexicon.pronounce`` takes them. A word without phones is
        aligned with silence.
    min_phone_frames : int, default=3
        Minimum duration of a phone.

    Returns
    -------
    alignment : Alignment

    Raises
    ------
    RecordingError
        If there are too few frames for the phones.
    """
    return _align_alternatives(log_probabilities, [[words]], min_phone_frames)


def select_reading(
    log_probabilities: NDArray, text: str, *, min_phone_frames: int = 3
) -> list[str]:
    """Select the reading of a text that was spoken, such as "eighteen fifty one" for "1851".

    Parameters
    ----------
    log_probabilities : ndarray of shape (n_frames, n_phones)
    text : str
        As typed; see ``normalization.tokenize``.
    min_phone_frames : int, default=3
        Minimum duration of a phone.

    Returns
    -------
    words : list of str
        The most likely reading, or the most usual one if every reading needs more frames.
    """
    alternatives = [token.readings for token in normalization.tokenize(text)]
    usual_words = [word for readings in alternatives for word in readings[0]]
    if all(len(readings) == 1 for readings in alternatives):
        return usual_words
    try:
        return list(_align_alternatives(log_probabilities, alternatives, min_phone_frames).words)
    except RecordingError:
        return usual_words


def compute_mismatch(log_probabilities: NDArray, alignment: Alignment) -> float:
    """Compute by how much the aligned phones are less likely than each frame's best phone.

    Parameters
    ----------
    log_probabilities : ndarray of shape (n_frames, n_phones)
    alignment : Alignment

    Returns
    -------
    mismatch : float
        In nats per frame. Frames that are both aligned and recognized as silence do not count.
    """
    aligned_ids = alignment.get_frame_phone_ids()
    aligned_log_probabilities = log_probabilities[np.arange(len(aligned_ids)), aligned_ids]
    deficits = log_probabilities.max(axis=1) - aligned_log_probabilities
    is_speech = (aligned_ids != SILENCE_ID) | (log_probabilities.argmax(axis=1) != SILENCE_ID)
    return float(deficits.sum() / max(1, np.count_nonzero(is_speech)))


class _Graph:
    """A left-to-right hidden Markov model.

    Every state has a loop, and follows the state before it unless it is a junction.
    """

    def __init__(self, min_phone_frames: int) -> None:
        self.min_phone_frames = min_phone_frames
        self.words: list[str] = []
        # One entry for each state. The states of one phone share the index of its first state.
        self.phone_ids = [SILENCE_ID]
        self.word_indices = [PAUSE_INDEX]
        self.first_states = [_START_STATE]
        self.junction_predecessors: dict[int, list[int]] = {}

    def add_pause(self, entry_states: list[int]) -> list[int]:
        """Add an optional pause, and return the states that may precede the next word."""
        return [self._add_phone(SILENCE_ID, PAUSE_INDEX, 1, entry_states), *entry_states]

    def add_words(self, words: Sequence[str], entry_states: list[int]) -> int:
        """Add a sequence of words with optional pauses between them, and return its last state."""
        for position, word in enumerate(words):
            if position > 0:
                entry_states = self.add_pause(entry_states)
            for phone in pronounce(word) or (SILENCE,):
                last_state = self._add_phone(
                    PHONE_IDS[phone], len(self.words), self.min_phone_frames, entry_states
                )
                entry_states = [last_state]
            self.words.append(word)
        return entry_states[0]

    def _add_phone(
        self, phone_id: int, word_index: int, state_count: int, entry_states: list[int]
    ) -> int:
        """Add a chain of states, and return the last."""
        first_state = len(self.phone_ids)
        last_state = first_state + state_count - 1
        self.phone_ids += [phone_id] * state_count
        self.word_indices += [word_index] * state_count
        self.first_states += [first_state] * state_count
        if entry_states != [first_state - 1]:
            self.junction_predecessors[first_state] = entry_states
        return last_state


def _align_alternatives(
    log_probabilities: NDArray,
    alternatives: Sequence[Sequence[Sequence[str]]],
    min_phone_frames: int,
) -> Alignment:
    """Align a sequence of tokens, each given as a list of alternative word sequences."""
    min_phone_count = sum(min(map(_count_phones, readings)) for readings in alternatives)
    if len(log_probabilities) < max(1, min_phone_frames * min_phone_count):
        raise RecordingError("its text is too long to have been spoken in it")

    graph = _Graph(min_phone_frames)
    exit_states = graph.add_pause([_START_STATE])
    for readings in alternatives:
        last_states = [graph.add_words(words, exit_states) for words in readings]
        exit_states = graph.add_pause(last_states)

    predecessor_lists = graph.junction_predecessors.values()
    states = _find_best_path(
        np.maximum(log_probabilities, _MIN_LOG_PROBABILITY).astype(np.float32),
        np.array(graph.phone_ids, np.uint32),
        np.array(list(graph.junction_predecessors), np.uint32),
        np.array(list(chain.from_iterable(predecessor_lists)), np.uint32),
        np.cumsum([0, *map(len, predecessor_lists)], dtype=np.uint32),
        np.array(exit_states, np.uint32),
    )
    if not len(states):
        raise RecordingError("its text is too long to have been spoken in it")
    return _convert_path(graph, states)


def _count_phones(words: Sequence[str]) -> int:
    """Count the phones of ``words``, with one silent phone for a word that has none."""
    return sum(max(1, len(pronounce(word))) for word in words)


def _convert_path(graph: _Graph, states: NDArray) -> Alignment:
    """Convert the state of each frame to an Alignment."""
    first_states = np.array(graph.first_states)[states]
    boundaries = np.flatnonzero(np.diff(first_states, prepend=-1, append=-1))
    segment_states = states[boundaries[:-1]]
    graph_word_indices = np.array(graph.word_indices)[segment_states]
    is_phone = graph_word_indices != PAUSE_INDEX
    spoken_indices, word_indices = np.unique(graph_word_indices[is_phone], return_inverse=True)
    return Alignment(
        words=tuple(graph.words[index] for index in spoken_indices),
        phone_ids=np.array(graph.phone_ids)[segment_states[is_phone]],
        word_indices=word_indices,
        start_frames=boundaries[:-1][is_phone],
        end_frames=boundaries[1:][is_phone],
        frame_count=len(states),
    )


@numba.njit(cache=True)
def _find_best_path(
    log_probabilities: NDArray,
    phone_ids: NDArray,
    junctions: NDArray,
    predecessors: NDArray,
    offsets: NDArray,
    final_states: NDArray,
) -> NDArray:
    """Return the state of each frame on the Viterbi path, or no states if there is no path.

    The predecessors of ``junctions[j]`` are ``predecessors[offsets[j] : offsets[j + 1]]``.
    """
    frame_count = len(log_probabilities)
    state_count = len(phone_ids)
    is_entered = np.zeros((frame_count, state_count), np.bool_)
    junction_sources = np.zeros((frame_count, len(junctions)), np.uint32)
    entry_scores = np.full(state_count, -np.inf)
    scores = np.full(state_count, -np.inf)
    scores[_START_STATE] = 0

    for frame in range(frame_count):
        for state in range(state_count - 1):
            entry_scores[state + 1] = scores[state]
        for junction in range(len(junctions)):
            source = predecessors[offsets[junction]]
            for edge in range(offsets[junction], offsets[junction + 1]):
                if scores[predecessors[edge]] > scores[source]:
                    source = predecessors[edge]
            entry_scores[junctions[junction]] = scores[source]
            junction_sources[frame, junction] = source
        for state in range(state_count):
            is_entered[frame, state] = entry_scores[state] > scores[state]
            best_score = max(scores[state], entry_scores[state])
            scores[state] = best_score + log_probabilities[frame, phone_ids[state]]
        scores[_START_STATE] = -np.inf

    state = int(final_states[scores[final_states].argmax()])
    if scores[state] == -np.inf:
        return np.empty(0, np.int64)
    path = np.empty(frame_count, np.int64)
    for frame in range(frame_count - 1, -1, -1):
        path[frame] = state
        if is_entered[frame, state]:
            junction = int(np.searchsorted(junctions, state))
            is_junction = junction < len(junctions) and junctions[junction] == state
            state = int(junction_sources[frame, junction]) if is_junction else state - 1
    return path
