"""Exact nearest-neighbor search among packed binary codes."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from speechlab.errors import InputError

_WORD_BITS = 64
_WORD_BYTES = 8
_INDEX_BITS = 40  # an int64 holds a match's distance above its index, so ties sort by index
_QUERY_BLOCK_SIZE = 256  # queries that fit in the L1 cache
# Starting a thread pays off from this many comparisons. A scan for fewer queries than
# _MIN_EFFECTIVE_QUERY_COUNT is limited by memory, and takes as long as one for that many.
_MIN_COMPARISONS_PER_THREAD = 2_000_000
_MIN_EFFECTIVE_QUERY_COUNT = 20


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """Count the 1 bits of an int64, in code that numba compiles."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.int64), generate_code


def search(
    codes: NDArray, queries: NDArray, k: int = 10, *, threads: int | None = None
) -> tuple[NDArray, NDArray]:
    """Find the codes with the smallest Hamming distance from each query.

    Parameters
    ----------
    codes : ndarray of shape (n_codes, n_bytes), dtype uint8
        The packed codes to search.
    queries : ndarray of shape (n_queries, n_bytes) or (n_bytes,), dtype uint8
    k : int, default=10
        Number of neighbors. If there are fewer codes, all are returned.
    threads : int, optional
        Maximum number of threads. By default, numba's.

    Returns
    -------
    distances : ndarray of shape (n_queries, k)
        In bits, in ascending order.
    indices : ndarray of shape (n_queries, k)
        Rows of `codes`. Of equally near codes, the earlier comes first.
    """
    codes = np.asarray(codes)
    queries = np.atleast_2d(queries)
    is_uint8 = codes.dtype == np.uint8 and queries.dtype == np.uint8
    if not is_uint8 or codes.shape[1:] != queries.shape[1:]:
        raise InputError(
            f"codes ({codes.dtype}, shape={codes.shape}) and queries ({queries.dtype}, "
            f"shape={queries.shape}) must be uint8 rows of the same length."
        )
    if k < 1:
        raise InputError(f"k={k} must be at least 1.")

    thread_count = threads or numba.config.NUMBA_NUM_THREADS
    matches = _find_matches(_view_as_words(codes), _view_as_words(queries), k, thread_count)
    distances = (matches >> _INDEX_BITS).astype(np.int32)
    indices = matches & ((1 << _INDEX_BITS) - 1)
    return distances, indices


def compute_bit_error_rates(codes: NDArray) -> NDArray[np.float32]:
    """Compute the fraction of differing bits for every pair of codes.

    Parameters
    ----------
    codes : ndarray of shape (n_codes, n_bytes), dtype uint8

    Returns
    -------
    bit_error_rates : ndarray of shape (n_codes, n_codes)
    """
    signs = 2 * np.unpackbits(codes, axis=1).astype(np.float32) - 1
    return (1 - signs @ signs.T / signs.shape[1]) / 2


def _view_as_words(codes: NDArray) -> NDArray:
    """View uint8 rows as int64 rows, padded with zeros to whole words."""
    if padding := -codes.shape[1] % _WORD_BYTES:
        codes = np.pad(codes, [(0, 0), (0, padding)])
    return np.ascontiguousarray(codes).view(np.int64)


def _find_matches(codes: NDArray, queries: NDArray, k: int, thread_count: int) -> NDArray:
    """Return each query's sorted matches, scanning one chunk of `codes` per thread."""
    k = min(k, len(codes))
    matches = np.empty((len(queries), k), np.int64)
    if k == 0:
        return matches

    scan = _compile_scan(codes.shape[1])
    min_chunk_size = _MIN_COMPARISONS_PER_THREAD // max(_MIN_EFFECTIVE_QUERY_COUNT, len(queries))
    chunk_size = max(min_chunk_size, math.ceil(len(codes) / thread_count))
    with ThreadPoolExecutor(thread_count) as executor:
        for block_start in range(0, len(queries), _QUERY_BLOCK_SIZE):
            block = slice(block_start, block_start + _QUERY_BLOCK_SIZE)
            futures = [
                executor.submit(scan, codes[start : start + chunk_size], start, queries[block], k)
                for start in range(chunk_size, len(codes), chunk_size)
            ]
            # This thread scans the first chunk, so that a small search starts no other.
            heaps = [scan(codes[:chunk_size], 0, queries[block], k)]
            heaps += [future.result() for future in futures]
            matches[block] = np.sort(np.hstack(heaps), axis=1)[:, :k]
    return matches


@cache
def _compile_scan(word_count: int) -> Callable[..., NDArray]:
    """Compile a scan for codes of `word_count` words, so that the loop over words unrolls."""

    @numba.njit(cache=True, nogil=True)
    def scan(codes: NDArray, first_index: int, queries: NDArray, k: int) -> NDArray:
        query_count = len(queries)
        # Transposed, so that the distance loop vectorizes across queries.
        query_words = np.zeros((word_count, _QUERY_BLOCK_SIZE), np.int64)
        for query in range(query_count):
            for word in range(word_count):
                query_words[word, query] = queries[query, word]

        infinite_distance = _WORD_BITS * word_count + 1
        heaps = np.full((query_count, k), infinite_distance << _INDEX_BITS)
        worst_distances = np.full(query_count, infinite_distance)
        distances = np.empty(query_count, np.int64)
        for row in range(len(codes)):
            sign_bits = 0  # becomes negative if this code enters any query's heap
            for query in range(query_count):
                distance = 0
                for word in range(word_count):
                    distance += popcount(codes[row, word] ^ query_words[word, query])
                distances[query] = distance
                sign_bits |= distance - worst_distances[query]
            if sign_bits < 0:
                for query in range(query_count):
                    if distances[query] < worst_distances[query]:
                        match = (distances[query] << _INDEX_BITS) | (first_index + row)
                        _replace_heap_root(heaps[query], match)
                        worst_distances[query] = heaps[query, 0] >> _INDEX_BITS
        return heaps

    return scan


@numba.njit(cache=True)
def _replace_heap_root(heap: NDArray, value: int) -> None:
    """Replace the largest element of a max-heap with `value`, and sift it down."""
    parent = 0
    while 2 * parent + 1 < len(heap):
        child = 2 * parent + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= value:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = value
