"""Recognition of common English words and their phones, for recordings without a transcript."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from speechlab.audio import RATE
from speechlab.corpora.spooling import SliceableSignal
from speechlab.phonetics import alignment
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import PHONE_IDS, SILENCE_ID, pronounce
from speechlab.weights import WEIGHTS_DIRECTORY

VOCABULARY_PATH = WEIGHTS_DIRECTORY / "words.txt"  # in descending order of frequency

_MAX_SEGMENT_SAMPLES = 20 * RATE
_SPLIT_RANGE_SAMPLES = (5 * RATE, 18 * RATE)  # from the start of a segment
_SPLIT_FRAME_LENGTH = RATE // 10
_ZIPF_CONSTANT = 0.1  # a word's probability times its rank
_ROOT = 0  # the node of the pause between words
_NO_WORD = -1
_BEAM = 20.0  # in nats below the best hypothesis, including its best possible word's prior


class _PrefixTree(NamedTuple):
    """The pronunciations of the vocabulary, with a node for each distinct prefix."""

    child_offsets: NDArray  # (n_nodes + 1,); a node's children lie between consecutive values
    phone_ids: NDArray  # (n_nodes,)
    word_indices: NDArray  # (n_nodes,) of the most frequent word that ends here, or _NO_WORD
    word_log_priors: NDArray  # (n_words,)
    best_log_priors: NDArray  # (n_nodes,) of the words with this prefix


def recognize_phones(signal: SliceableSignal) -> list[Phone]:
    """Recognize the most likely sequence of common English words, and align its phones.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz, of any duration.

    Returns
    -------
    phones : list of Phone
        The phones and the pauses in order.
    """
    vocabulary, tree = _load_vocabulary()
    phones = []
    for start, end in _split_at_pauses(signal):
        log_probabilities = alignment.compute_log_probabilities(signal[start:end])
        downsampled = (log_probabilities[::2] + log_probabilities[1::2]) / 2
        word_indices = _decode_words(downsampled, *tree, _BEAM)
        words = [vocabulary[index] for index in word_indices]

        offset_s = start / RATE
        for phone in alignment.align_words(
            log_probabilities, words, min_phone_frames=2
        ).to_phones():
            phones.append(phone._replace(start=phone.start + offset_s, end=phone.end + offset_s))
    return phones


def _split_at_pauses(signal: SliceableSignal) -> Iterator[tuple[int, int]]:
    """Yield the start and end sample of segments of at most 20 s, split at the quietest frame."""
    min_length, max_length = _SPLIT_RANGE_SAMPLES
    start = 0
    while len(signal) - start > _MAX_SEGMENT_SAMPLES:
        frames = signal[start + min_length : start + max_length].reshape(-1, _SPLIT_FRAME_LENGTH)
        quietest_frame = int(frames.var(axis=1).argmin())
        end = start + min_length + quietest_frame * _SPLIT_FRAME_LENGTH + _SPLIT_FRAME_LENGTH // 2
        yield start, end
        start = end
    yield start, len(signal)


@cache
def _load_vocabulary() -> tuple[list[str], _PrefixTree]:
    """Load the words, and build the tree of their pronunciations with priors from Zipf's law."""
    words = VOCABULARY_PATH.read_text(encoding="utf-8").split()
    log_priors = np.log(_ZIPF_CONSTANT / (np.arange(len(words)) + 2))
    words_by_pronunciation: dict[tuple[str, ...], int] = {}
    best_log_priors: dict[tuple[str, ...], float] = {(): log_priors[0]}
    for index, word in enumerate(words):
        phones = tuple(pronounce(word))
        words_by_pronunciation.setdefault(phones, index)
        for length in range(1, len(phones) + 1):
            best_log_priors.setdefault(phones[:length], log_priors[index])

    # In breadth-first order, the children of each node are consecutive.
    prefixes = sorted(sorted(best_log_priors), key=len)
    nodes = {prefix: node for node, prefix in enumerate(prefixes)}
    parents = [nodes[prefix[:-1]] for prefix in prefixes[1:]]
    return words, _PrefixTree(
        child_offsets=1 + np.searchsorted(parents, np.arange(len(prefixes) + 1)),
        phone_ids=np.array([SILENCE_ID] + [PHONE_IDS[prefix[-1]] for prefix in prefixes[1:]]),
        word_indices=np.array([words_by_pronunciation.get(key, _NO_WORD) for key in prefixes]),
        word_log_priors=log_priors,
        best_log_priors=np.array([best_log_priors[prefix] for prefix in prefixes]),
    )


@numba.njit(cache=True)
def _decode_words(
    log_probabilities: NDArray,
    child_offsets: NDArray,
    phone_ids: NDArray,
    word_indices: NDArray,
    word_log_priors: NDArray,
    best_log_priors: NDArray,
    beam: float,
) -> list[int]:
    """Return the indices of the most likely words under a unigram model, by beam search."""
    frame_count = len(log_probabilities)
    node_count = len(phone_ids)
    # The best word that ends in each frame, and the frame in which it started.
    ending_words = np.full(frame_count, _NO_WORD)
    start_frames = np.arange(frame_count)

    # Each hypothesis is a node, a score, and the frame in which it left the root.
    hypotheses = [(_ROOT, 0.0, 0)]
    best_score = best_log_priors[_ROOT]
    scores = np.full(node_count, -np.inf)
    entry_frames = np.full(node_count, 0)

    for frame in range(frame_count):
        frame_scores = log_probabilities[frame]
        min_score = best_score + frame_scores.max() - beam
        active_nodes = [_ROOT]
        for node, score, entry_frame in hypotheses:
            first_child = child_offsets[node]
            for child in range(first_child - 1, child_offsets[node + 1]):
                target = node if child < first_child else child  # the loop, and then the children
                new_score = score + frame_scores[phone_ids[target]]
                is_pruned = target != _ROOT and new_score + best_log_priors[target] < min_score
                if is_pruned or new_score <= scores[target]:
                    continue
                if target != _ROOT and scores[target] == -np.inf:
                    active_nodes.append(target)
                scores[target] = new_score
                entry_frames[target] = frame if node == _ROOT else entry_frame

        for node in active_nodes:
            word = word_indices[node]
            if word != _NO_WORD and scores[node] + word_log_priors[word] > scores[_ROOT]:
                scores[_ROOT] = scores[node] + word_log_priors[word]
                ending_words[frame] = word
                start_frames[frame] = entry_frames[node]

        hypotheses.clear()
        best_score = -np.inf
        for node in active_nodes:
            hypotheses.append((node, scores[node], entry_frames[node]))
            best_score = max(best_score, scores[node] + best_log_priors[node])
            scores[node] = -np.inf

    words = []
    frame = frame_count - 1
    while frame >= 0:
        if ending_words[frame] != _NO_WORD:
            words.append(ending_words[frame])
        frame = start_frames[frame] - 1
    return words[::-1]
