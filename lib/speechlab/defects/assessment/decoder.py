"""Viterbi decoding of a reading that may depart from its text.

There is a node before each word and one after the last. Between nodes, a path can read a word in
any of its pronunciations, replace it with a wildcard, skip forward or jump back. At a node it can
pause, start the next word and break off, or spend time in a filler model of arbitrary speech.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from speechlab.defects.assessment.features import MIN_PHONE_FRAMES, PHONE_COUNT
from speechlab.phonetics import lexicon
from speechlab.phonetics.lexicon import PHONE_IDS, SILENCE_ID

# The kinds of segment.
WORD, WILDCARD, FRAGMENT, FILLER = range(4)

# Only the words this close to the best node are searched, so that time is linear in the duration.
_WORDS_BEHIND = 24
_WORDS_AHEAD = 100

_WILDCARD_COLUMN = PHONE_COUNT
_FILLER_COLUMN = PHONE_COUNT + 1
_OUTER_COLUMN = PHONE_COUNT + 2
_FILLER_PAUSE_COST = 0.02  # nats per frame; ends a filler where its speech ends
_NO_SEGMENT = -1


class Costs(NamedTuple):
    """The cost in nats of each departure from the text. Frame costs are relative to the best phone.

    The defaults were tuned on miscues that were planted in the validation speakers' readings.
    """

    max_phone_frame: float = 8.5
    filler_frame: float = 2.1
    outer_frame: float = 1.7  # of a filler before the first word or after the last
    wildcard_frame: float = 2.9
    wildcard: float = 7.5
    insertion: float = 18.0
    outer_speech: float = 20.0
    fragment: float = 14.0
    skip: float = 13.0
    skipped_word: float = 8.0
    jump_back: float = 22.0
    repeated_word: float = 2.0
    early_stop: float = 15.0
    unread_word: float = 0.0


MISCUE_COSTS = Costs()
# Forced alignment, which stops early only if the recording is too short for its text.
VERBATIM_COSTS = Costs(*[np.inf] * len(Costs._fields))._replace(early_stop=0.0, unread_word=1e4)


class Segment(NamedTuple):
    """A part of the best path. A filler has the index of the word that follows it."""

    kind: int
    word_index: int
    pronunciation_index: int
    start_frame: int
    end_frame: int


class _Network(NamedTuple):
    """A chain of states for each pronunciation of each word, and a last one for its wildcard."""

    columns: NDArray  # of the frame costs, for each state
    first_states: NDArray  # of each chain, and the number of states
    first_chains: NDArray  # of each word, and the number of chains


def decode_reading(
    log_probabilities: NDArray, words: Sequence[str], costs: Costs = MISCUE_COSTS
) -> list[Segment]:
    """Find the cheapest path through `words`.

    Parameters
    ----------
    log_probabilities : ndarray of shape (n_frames, PHONE_COUNT)
    words : sequence of str
        Words or phone strings, each with at least one phone.
    costs : Costs

    Returns
    -------
    segments : list of Segment
        In order of time, without the pauses.
    """
    rows = _find_best_path(
        _compute_frame_costs(log_probabilities, costs),
        _build_network(words),
        Costs(*map(float, costs)),
    )
    return [Segment(*row) for row in reversed(rows)]


def _compute_frame_costs(log_probabilities: NDArray, costs: Costs) -> NDArray:
    """Return each frame's cost as each phone, as a wildcard and as each kind of filler."""
    deficits = log_probabilities.max(axis=1, keepdims=True) - log_probabilities
    pause_costs = deficits[:, SILENCE_ID]
    speech_costs = deficits[:, SILENCE_ID + 1 :].min(axis=1)
    return np.column_stack(
        [
            pause_costs,
            np.minimum(deficits[:, SILENCE_ID + 1 :], costs.max_phone_frame),
            speech_costs + costs.wildcard_frame,
            np.minimum(speech_costs + costs.filler_frame, pause_costs + _FILLER_PAUSE_COST),
            np.minimum(speech_costs + costs.outer_frame, pause_costs + _FILLER_PAUSE_COST),
        ]
    ).astype(float)


def _build_network(words: Sequence[str]) -> _Network:
    """List the states of every word, with MIN_PHONE_FRAMES states for each phone."""
    phone_columns: list[int] = []
    first_phones = [0]
    first_chains = [0]
    for word in words:
        chains = [
            [PHONE_IDS[phone] for phone in pronunciation.split()]
            for pronunciation in lexicon.list_pronunciations(word)
        ]
        for chain in [*chains, [_WILDCARD_COLUMN] * len(chains[0])]:
            phone_columns += chain
            first_phones.append(len(phone_columns))
        first_chains.append(len(first_phones) - 1)
    return _Network(
        np.repeat(phone_columns, MIN_PHONE_FRAMES),
        MIN_PHONE_FRAMES * np.array(first_phones),
        np.array(first_chains),
    )


class _Hypotheses(NamedTuple):
    """The best path that ends in each state, with its last finished and its current segment."""

    costs: NDArray
    previous_segments: NDArray
    start_frames: NDArray


@numba.njit(cache=True)
def _create_hypotheses(count: int) -> _Hypotheses:
    """Return `count` hypotheses that no path has reached."""
    return _Hypotheses(np.full(count, np.inf), np.full(count, _NO_SEGMENT), np.full(count, 0))


@numba.njit(cache=True)
def _find_best_path(
    frame_costs: NDArray, network: _Network, costs: Costs
) -> list[tuple[int, int, int, int, int]]:
    """Return the fields of each Segment on the best path, last first, by token passing."""
    word_count = len(network.first_chains) - 1
    states = _create_hypotheses(len(network.columns))
    fillers = _create_hypotheses(word_count + 1)
    nodes = _create_hypotheses(word_count + 1)
    nodes.costs[0] = 0
    segments = [(0, 0, 0, 0, 0)][:0]  # the element gives the empty list its type
    predecessors = [0][:0]

    # The best path that has left the text for good, with its last segment, frame and node.
    outer_cost = np.inf
    outer_entry = (_NO_SEGMENT, 0, 0)

    first_node = 0
    for frame in range(len(frame_costs)):
        end_node = min(word_count + 1, first_node + _WORDS_BEHIND + _WORDS_AHEAD)
        stop_cost, index, stop_node = _find_best_stop(nodes, first_node, end_node, costs)
        if stop_cost + costs.outer_speech < outer_cost:
            outer_cost = stop_cost + costs.outer_speech
            outer_entry = (index, frame, stop_node)
        outer_cost += frame_costs[frame, _OUTER_COLUMN]

        _apply_jumps(nodes, first_node, end_node, costs)
        for node in range(first_node, min(end_node, word_count)):
            _advance_word(states, nodes, network, node, frame_costs[frame], frame, costs)

        for node in range(first_node, end_node):
            entry_cost = nodes.costs[node] + (costs.outer_speech if node == 0 else costs.insertion)
            if entry_cost < fillers.costs[node]:
                fillers.costs[node] = entry_cost
                fillers.previous_segments[node] = nodes.previous_segments[node]
                fillers.start_frames[node] = frame
            fillers.costs[node] += frame_costs[frame, _FILLER_COLUMN if node else _OUTER_COLUMN]
            nodes.costs[node] += frame_costs[frame, SILENCE_ID]

            cost, kind, word, chain, state = _find_best_exit(
                states, network, node, first_node, costs
            )
            source = states
            if fillers.costs[node] < cost:
                cost, kind, word, chain, state = fillers.costs[node], FILLER, node, 0, node
                source = fillers
            if cost < nodes.costs[node]:
                nodes.costs[node] = cost
                nodes.previous_segments[node] = len(segments)
                segments.append((kind, word, chain, source.start_frames[state], frame + 1))
                predecessors.append(source.previous_segments[state])
        best_node = first_node + nodes.costs[first_node:end_node].argmin()
        first_node = max(first_node, best_node - _WORDS_BEHIND)

    stop_cost, index, _ = _find_best_stop(nodes, first_node, len(nodes.costs), costs)
    path = segments[:0]
    if outer_cost < stop_cost:
        index, start_frame, node = outer_entry
        path.append((FILLER, node, 0, start_frame, len(frame_costs)))
    while index != _NO_SEGMENT:
        path.append(segments[index])
        index = predecessors[index]
    return path


@numba.njit(cache=True)
def _find_best_stop(
    nodes: _Hypotheses, first_node: int, end_node: int, costs: Costs
) -> tuple[float, int, int]:
    """Return the cost, last segment and node of the best path that stops reading now."""
    best = (np.inf, _NO_SEGMENT, first_node)
    for node in range(first_node, end_node):
        unread_count = len(nodes.costs) - 1 - node
        cost = nodes.costs[node] + costs.unread_word * unread_count
        cost += costs.early_stop if unread_count else 0
        if cost < best[0]:
            best = (cost, nodes.previous_segments[node], node)
    return best


@numba.njit(cache=True, inline="always")
def _apply_jumps(nodes: _Hypotheses, first_node: int, end_node: int, costs: Costs) -> None:
    """Let each node be reached by a skip or a jump back. Skipping the last word is a stop."""
    last_word = min(end_node, len(nodes.costs) - 1) - 1
    for start, stop, step, jump_cost, word_cost in (
        (first_node, last_word, 1, costs.skip, costs.skipped_word),
        (end_node - 1, first_node, -1, costs.jump_back, costs.repeated_word),
    ):
        cost = np.inf
        segment = _NO_SEGMENT
        for node in range(start, stop, step):
            if nodes.costs[node] + jump_cost < cost:
                cost = nodes.costs[node] + jump_cost
                segment = nodes.previous_segments[node]
            cost += word_cost
            if cost < nodes.costs[node + step]:
                nodes.costs[node + step] = cost
                nodes.previous_segments[node + step] = segment


@numba.njit(cache=True, inline="always")
def _advance_word(
    states: _Hypotheses,
    nodes: _Hypotheses,
    network: _Network,
    word: int,
    column_costs: NDArray,
    frame: int,
    costs: Costs,
) -> None:
    """Extend the hypotheses in the chains of `word` by one frame."""
    wildcard_chain = network.first_chains[word + 1] - 1
    for chain in range(network.first_chains[word], wildcard_chain + 1):
        first_state = network.first_states[chain]
        for state in range(network.first_states[chain + 1] - 1, first_state, -1):
            if states.costs[state - 1] < states.costs[state]:
                states.costs[state] = states.costs[state - 1]
                states.previous_segments[state] = states.previous_segments[state - 1]
                states.start_frames[state] = states.start_frames[state - 1]
            states.costs[state] += column_costs[network.columns[state]]
        entry_cost = nodes.costs[word] + (costs.wildcard if chain == wildcard_chain else 0)
        if entry_cost < states.costs[first_state]:
            states.costs[first_state] = entry_cost
            states.previous_segments[first_state] = nodes.previous_segments[word]
            states.start_frames[first_state] = frame
        states.costs[first_state] += column_costs[network.columns[first_state]]


@numba.njit(cache=True, inline="always")
def _find_best_exit(
    states: _Hypotheses, network: _Network, node: int, first_node: int, costs: Costs
) -> tuple[float, int, int, int, int]:
    """Return the cost, kind, word, pronunciation and state of the best word that ends at `node`.

    That is the whole word before the node, or a fragment of the word after it.
    """
    best = (np.inf, WORD, 0, 0, 0)
    if node > first_node:
        first_chain = network.first_chains[node - 1]
        for chain in range(first_chain, network.first_chains[node]):
            state = network.first_states[chain + 1] - 1
            if states.costs[state] < best[0]:
                kind = WILDCARD if chain == network.first_chains[node] - 1 else WORD
                pronunciation = 0 if kind == WILDCARD else chain - first_chain
                best = (states.costs[state], kind, node - 1, pronunciation, state)
    if node < len(network.first_chains) - 1:
        chain = network.first_chains[node]
        first_exit = network.first_states[chain] + MIN_PHONE_FRAMES - 1
        for state in range(first_exit, network.first_states[chain + 1] - 1, MIN_PHONE_FRAMES):
            if states.costs[state] + costs.fragment < best[0]:
                best = (states.costs[state] + costs.fragment, FRAGMENT, node, 0, state)
    return best
