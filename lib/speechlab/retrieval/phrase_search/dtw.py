"""Subsequence dynamic time warping (DTW) on binary codes: a coarse scan, then exact matching."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.retrieval.hamming import popcount
from speechlab.retrieval.phrase_search import calibration
from speechlab.retrieval.phrase_search.calibration import MIN_FOUND_PROBABILITY
from speechlab.retrieval.phrase_search.hasher import (
    FRAME_RATE,
    RELIABLE_BIT_COUNT,
    FrameCodes,
    Hasher,
    QueryCodes,
    detect_pauses,
    load_pretrained_hasher,
)

REPEAT_PENALTY = 1 / 16  # cost of matching a frame again, as a fraction of the compared bits
PAUSE_PENALTY = 3  # cost of crossing a pause, in frames whose compared bits all differ
MAX_THRESHOLD = 0.25  # no match with a higher bit error rate is reported as found

# The detection threshold's constants were fitted on the validation sentences of vcc2016.
_CHANCE_ERROR_RATE = 0.4
_CHANCE_MARGIN = 2
_MIN_DATABASE_FRAMES = 500
_LONG_QUERY_FRAMES = 10 * FRAME_RATE
_CHANCE_QUANTILE = 0.01
_MAX_CHANCE_QUERY_FRAMES = 60
_MAX_ALIGNED_FRAMES = 60

_COARSE_STEP = 2  # the coarse scan reads the first word of every second frame
_COARSE_BIT_COUNT = 64
_BASE_CANDIDATE_COUNT = 100
_CANDIDATES_PER_MATCH = 4

_BLOCK_LENGTH = 1024  # frames that fit in the L1 cache
_MAX_STEP = 2  # database frames per query frame; each row of costs is padded by this many
_INFINITE_COST = 1 << 28
_START_BITS = 32  # an int64 holds a path's cost above its start frame

_RESULT_DTYPE = np.dtype(
    [
        ("recording", int),
        ("start_s", float),
        ("end_s", float),
        ("bit_error_rate", float),
        ("found", bool),
        ("probability", float),
    ]
)


@numba.njit(cache=True)
def _scan_coarse(query_words: NDArray, database_words: NDArray) -> NDArray:
    """Compute the costs of `compute_subsequence_dtw` for unmasked one-word codes.

    The database is processed in blocks, and the inner loop vectorizes along a block.
    """
    costs = np.empty(len(database_words), np.int32)
    penalty = np.int32(_COARSE_BIT_COUNT * REPEAT_PENALTY)
    previous = np.empty(_BLOCK_LENGTH + _MAX_STEP, np.int32)
    current = np.empty(_BLOCK_LENGTH + _MAX_STEP, np.int32)
    # The last two costs of each row in the preceding block.
    carried = np.full((len(query_words), _MAX_STEP), _INFINITE_COST, np.int32)

    for block_start in range(0, len(database_words), _BLOCK_LENGTH):
        block = database_words[block_start : block_start + _BLOCK_LENGTH]
        previous[:] = 0
        for i, word in enumerate(query_words):
            for j in range(len(block)):
                best = min(previous[j], previous[j + 1], np.int32(previous[j + 2] + penalty))
                current[j + _MAX_STEP] = best + np.int32(popcount(word ^ block[j]))
            for j in range(_MAX_STEP):
                current[j] = carried[i, j]
                carried[i, j] = current[_BLOCK_LENGTH + j]
            previous, current = current, previous
        for j in range(len(block)):
            costs[block_start + j] = previous[j + _MAX_STEP]
    return costs


@numba.njit(cache=True)
def _warp(
    query_codes: NDArray, masks: NDArray, may_pause: NDArray, codes: NDArray, follows_pause: NDArray
) -> tuple[NDArray, NDArray]:
    """Compute `compute_subsequence_dtw` on plain arrays."""
    frame_count = len(codes)
    repeat_cost = np.int64(RELIABLE_BIT_COUNT * REPEAT_PENALTY) << _START_BITS
    pause_cost = np.int64(RELIABLE_BIT_COUNT * PAUSE_PENALTY) << _START_BITS
    first_words = codes[:, 0].copy()
    second_words = codes[:, 1].copy()
    previous = np.full(frame_count + _MAX_STEP, _INFINITE_COST << _START_BITS)
    current = previous.copy()
    pause_costs = np.zeros(frame_count + 1, np.int64)  # of entering frame j, at j + 1
    pause_costs[1:] = follows_pause * pause_cost
    no_costs = np.zeros_like(pause_costs)

    for i in range(len(query_codes)):
        first_word, second_word = query_codes[i]
        first_mask, second_mask = masks[i]
        entry_costs = no_costs if may_pause[i] else pause_costs
        for j in range(frame_count):
            advance = min(previous[j] + entry_costs[j], previous[j + 1]) + entry_costs[j + 1]
            # In the first row, a path starts at frame j with no cost.
            best = min(advance, previous[j + 2] + repeat_cost) if i else j
            distance = popcount((first_word ^ first_words[j]) & first_mask)
            distance += popcount((second_word ^ second_words[j]) & second_mask)
            current[j + _MAX_STEP] = best + (distance << _START_BITS)
        previous, current = current, previous

    paths = previous[_MAX_STEP:]
    error_rates = (paths >> _START_BITS) / (RELIABLE_BIT_COUNT * len(query_codes))
    return error_rates, paths & ((1 << _START_BITS) - 1)


def compute_subsequence_dtw(
    query: QueryCodes, codes: NDArray, follows_pause: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """Find the best match of a query that ends at each frame.

    For each frame of the query, a match advances by one or two frames of `codes`, or stays on
    its frame at the cost of `REPEAT_PENALTY`. Crossing a pause costs `PAUSE_PENALTY`, except
    where the query may pause too.

    Parameters
    ----------
    query : QueryCodes
    codes : ndarray of shape (n_frames, 2), dtype int64
    follows_pause : ndarray of shape (n_frames,), dtype bool, optional
        Whether a long pause precedes each code. By default, there are no pauses.

    Returns
    -------
    bit_error_rates : ndarray of shape (n_frames,)
    start_frames : ndarray of shape (n_frames,)
    """
    if follows_pause is None:
        follows_pause = np.zeros(len(codes), bool)
    return _warp(query.codes, query.masks, query.may_pause, codes, follows_pause)


@numba.njit(cache=True)
def _select_disjoint_ends(error_rates: NDArray, start_frames: NDArray, count: int) -> list[int]:
    """Return the last frames of the `count` best matches that do not overlap."""
    is_covered = np.zeros(len(error_rates), np.bool_)
    end_frames: list[int] = []
    for end in np.argsort(error_rates, kind="mergesort"):
        if len(end_frames) < count and not is_covered[start_frames[end] : end + 1].any():
            is_covered[start_frames[end] : end + 1] = True
            end_frames.append(end)
    return end_frames


@numba.njit(cache=True)
def _trace_path(query_codes: NDArray, masks: NDArray, codes: NDArray) -> NDArray:
    """Return the frame of `codes` for each query frame, on the best path to their last one."""
    repeat_cost = int(RELIABLE_BIT_COUNT * REPEAT_PENALTY)
    costs = np.full((len(query_codes) + 1, len(codes) + _MAX_STEP), _INFINITE_COST)
    costs[0] = 0
    steps = np.empty((len(query_codes), len(codes)), np.int64)
    for i in range(len(query_codes)):
        for j in range(len(codes)):
            cost, steps[i, j] = costs[i, j + 1], 1
            if costs[i, j] < cost:
                cost, steps[i, j] = costs[i, j], 2
            if costs[i, j + 2] + repeat_cost < cost:
                cost, steps[i, j] = costs[i, j + 2] + repeat_cost, 0
            for word in range(codes.shape[1]):
                cost += popcount((query_codes[i, word] ^ codes[j, word]) & masks[i, word])
            costs[i + 1, j + _MAX_STEP] = cost

    path = np.full(len(query_codes), len(codes) - 1)
    for i in range(len(query_codes) - 1, 0, -1):
        path[i - 1] = path[i] - steps[i, path[i]]
    return path


def compute_threshold(query: QueryCodes, database_frame_count: int) -> float:
    """Compute the bit error rate below which a match of the compact hasher counts as found.

    The minimum of n chance rates lies about sqrt(log n) standard deviations below their mean. The
    deviation is large for a query that is short or has common phones, so it is measured on
    background speech. For a long query it is negligible.
    """
    query_length = len(query.codes)
    if not 0 < query_length < _LONG_QUERY_FRAMES:
        return MAX_THRESHOLD
    error_rates, _ = compute_subsequence_dtw(query, load_pretrained_hasher().background_codes)
    deviation = error_rates[query_length:].std()
    size_factor = np.sqrt(np.log(max(database_frame_count, _MIN_DATABASE_FRAMES)))
    return float(min(MAX_THRESHOLD, _CHANCE_ERROR_RATE - _CHANCE_MARGIN * deviation * size_factor))


def compute_chance_error_rate(query: QueryCodes, background_codes: NDArray) -> float:
    """Compute the bit error rate of the nearest 1% of a query's matches in unrelated speech."""
    excerpt = query.slice_frames(slice(_MAX_CHANCE_QUERY_FRAMES))
    error_rates, _ = compute_subsequence_dtw(excerpt, background_codes)
    return float(np.quantile(error_rates, _CHANCE_QUANTILE))


class Candidate(NamedTuple):
    """A range of speech frames of one recording. Candidates sort by their bit error rate."""

    bit_error_rate: float
    recording: int
    first_frame: int
    last_frame: int


class _Match(NamedTuple):
    """A judged candidate. Matches sort from best to worst."""

    is_rejected: bool
    cost: float  # the negated probability or, without one, the bit error rate
    candidate: Candidate
    probability: float


class CodeDatabase:
    """The concatenated codes of many recordings.

    Parameters
    ----------
    recordings : sequence of FrameCodes
    hasher : Hasher, optional
        The hasher that made the codes. By default, the compact one.
    is_outdated : bool, default=False
        Whether to match as release 0.3.0 did, across pauses at no cost.
    """

    def __init__(
        self,
        recordings: Sequence[FrameCodes],
        hasher: Hasher | None = None,
        *,
        is_outdated: bool = False,
    ) -> None:
        self.hasher = hasher or load_pretrained_hasher()
        self.is_outdated = is_outdated
        self._pause_masks: dict[int, NDArray] = {}
        self.recordings = recordings
        code_arrays = [recording.codes for recording in recordings]
        self.codes = np.concatenate(code_arrays or [np.empty((0, 2), np.int64)])
        self.offsets = np.cumsum([0, *map(len, code_arrays)])
        self._coarse_words = self.codes[::_COARSE_STEP, 0].copy()

    def search(self, query: QueryCodes | list[QueryCodes], k: int) -> pd.DataFrame:
        """Find the best matches of a query that do not overlap.

        Parameters
        ----------
        query : QueryCodes or list of QueryCodes
            A list holds alternative readings, any of which may match.
        k : int
            Maximum number of matches.

        Returns
        -------
        matches : DataFrame
            From best to worst, with the columns ``recording`` (a position in `recordings`),
            ``start_s``, ``end_s``, ``bit_error_rate``, ``found`` and ``probability``, which is
            NaN unless the hasher is calibrated.
        """
        readings = [query] if isinstance(query, QueryCodes) else query
        matches = sorted(match for reading in readings for match in self._match(reading, k))

        rows: list[tuple] = []
        # Per recording: the position of each speech frame among all frames, and whether a better
        # match covers it.
        positions: dict[int, NDArray] = {}
        is_covered: dict[int, NDArray] = {}
        for is_rejected, _, candidate, probability in matches:
            if len(rows) == k:
                break
            error_rate, recording, first_frame, last_frame = candidate
            if recording not in positions:
                positions[recording] = np.flatnonzero(self.recordings[recording].is_speech)
                is_covered[recording] = np.zeros(len(positions[recording]), bool)
            frames = slice(first_frame, last_frame + 1)
            if is_covered[recording][frames].any():
                continue
            is_covered[recording][frames] = True
            start_s = positions[recording][first_frame] / FRAME_RATE
            end_s = (positions[recording][last_frame] + 1) / FRAME_RATE
            rows.append((recording, start_s, end_s, error_rate, not is_rejected, probability))
        return pd.DataFrame(np.array(rows, _RESULT_DTYPE))

    def find_candidates(self, query: QueryCodes, k: int) -> list[Candidate]:
        """List disjoint ranges among which the `k` best matches are, by bit error rate.

        Parameters
        ----------
        query : QueryCodes
        k : int

        Returns
        -------
        candidates : list of Candidate
        """
        if not len(query.codes) or not len(self.codes):
            return []
        candidate_count = _BASE_CANDIDATE_COUNT + _CANDIDATES_PER_MATCH * k
        return sorted(self._warp_candidate_ranges(query, candidate_count))[:candidate_count]

    def align_candidates(
        self, query: QueryCodes, candidates: Sequence[Candidate]
    ) -> calibration.AlignedMatches:
        """Warp each candidate to the query's frames. A long query is subsampled.

        Parameters
        ----------
        query : QueryCodes
        candidates : sequence of Candidate
            At least one.

        Returns
        -------
        matches : AlignedMatches
        """
        step = math.ceil(len(query.codes) / _MAX_ALIGNED_FRAMES)
        sampled = query.slice_frames(slice((len(query.codes) - 1) % step, None, step))
        aligned_codes = np.empty((len(candidates), *sampled.codes.shape), np.int64)
        for index, (_, recording, first_frame, last_frame) in enumerate(candidates):
            codes = self.recordings[recording].codes[first_frame : last_frame + 1]
            codes = codes[(len(codes) - 1) % step :: step].copy()
            aligned_codes[index] = codes[_trace_path(sampled.codes, sampled.masks, codes)]

        differing_bits = ((aligned_codes ^ sampled.codes) & sampled.masks).view(np.uint64)
        path_rates = np.bitwise_count(differing_bits).sum(axis=2).mean(axis=1) / RELIABLE_BIT_COUNT
        error_rates = np.array([candidate.bit_error_rate for candidate in candidates])
        return calibration.AlignedMatches(
            activations=sampled.activations,
            bits=np.unpackbits(aligned_codes.view(np.uint8), axis=2),
            penalties=error_rates - path_rates,
            chance_error_rate=compute_chance_error_rate(query, self.hasher.background_codes),
        )

    def _match(self, query: QueryCodes, k: int) -> list[_Match]:
        """Return the candidate matches of one reading, and decide which are found."""
        candidates = self.find_candidates(query, k)
        if not candidates:
            return []
        if self.hasher.calibration is None:
            threshold = compute_threshold(query, len(self.codes))
            return [
                _Match(rate >= threshold, rate, Candidate(rate, *frames), math.nan)
                for rate, *frames in candidates
            ]
        probabilities = self.hasher.calibration.predict_probabilities(
            self.align_candidates(query, candidates), is_typed=query.is_typed
        )
        return [
            _Match(probability < MIN_FOUND_PROBABILITY, -probability, candidate, probability)
            for candidate, probability in zip(candidates, probabilities.tolist(), strict=True)
        ]

    def _warp_candidate_ranges(self, query: QueryCodes, count: int) -> Iterator[Candidate]:
        """Yield up to `count` disjoint candidates from each recording in each of `count` ranges."""
        for range_start, range_stop in self._find_candidate_ranges(query, count):
            first, last = self.offsets.searchsorted([range_start, range_stop - 1], "right") - 1
            for recording in range(first, last + 1):
                start = max(range_start, self.offsets[recording])
                stop = min(range_stop, self.offsets[recording + 1])
                shift = start - self.offsets[recording]
                follows_pause = self._get_pause_mask(recording)[shift : shift + stop - start]
                error_rates, start_frames = compute_subsequence_dtw(
                    query, self.codes[start:stop], follows_pause
                )
                for end in _select_disjoint_ends(error_rates, start_frames, count):
                    first_frame = int(start_frames[end] + shift)
                    yield Candidate(float(error_rates[end]), recording, first_frame, end + shift)

    def _get_pause_mask(self, recording: int) -> NDArray:
        """Return whether each code of a recording follows a pause. It is computed on first use."""
        if recording not in self._pause_masks:
            follows_pause = detect_pauses(self.recordings[recording].is_speech)
            self._pause_masks[recording] = follows_pause & (not self.is_outdated)
        return self._pause_masks[recording]

    def _find_candidate_ranges(self, query: QueryCodes, count: int) -> NDArray:
        """Return the (start, stop) frames of ranges around the `count` best coarse matches."""
        query_length = len(query.codes)
        costs = _scan_coarse(query.codes[::_COARSE_STEP, 0].copy(), self._coarse_words)
        segment_costs = np.minimum.reduceat(costs, np.arange(0, len(costs), query_length))
        segments = np.arange(len(segment_costs))
        if count < len(segments):
            segments = np.sort(np.argpartition(segment_costs, count)[:count])

        # A match ends within its segment, and starts up to _MAX_STEP query lengths earlier.
        segment_length = _COARSE_STEP * query_length
        segment_starts = segments * segment_length
        starts = (segment_starts - _MAX_STEP * query_length).clip(min=0)
        stops = (segment_starts + segment_length + query_length).clip(max=len(self.codes))

        # Merge ranges that touch.
        is_gap = starts[1:] > stops[:-1]
        return np.column_stack([starts[np.r_[True, is_gap]], stops[np.r_[is_gap, True]]])
