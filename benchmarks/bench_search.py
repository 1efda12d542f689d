"""Exact Hamming search against FAISS, on two threads each."""

from functools import partial

import faiss
import numpy as np

from speechlab.retrieval import search
from timing import measure_best_s, report_timing

BYTE_COUNT = 96
THREAD_COUNT = 2
NEIGHBOR_COUNT = 10


def compare_with_faiss(code_count: int) -> None:
    """Check that both give the same distances, and time 1 and 200 queries."""
    rng = np.random.default_rng()
    codes = rng.integers(256, size=(code_count, BYTE_COUNT), dtype=np.uint8)
    faiss_index = faiss.IndexBinaryFlat(8 * BYTE_COUNT)
    faiss_index.add(codes)

    for query_count in (1, 200):
        queries = rng.integers(256, size=(query_count, BYTE_COUNT), dtype=np.uint8)
        run_speechlab = partial(search, codes, queries, NEIGHBOR_COUNT, threads=THREAD_COUNT)
        run_faiss = partial(faiss_index.search, queries, NEIGHBOR_COUNT)
        np.testing.assert_array_equal(run_speechlab()[0], run_faiss()[0])

        repeat_count = 2 if code_count * query_count > 10**8 else 15
        report_timing(
            f"top {NEIGHBOR_COUNT} of {code_count:,} codes, {query_count} queries",
            measure_best_s(run_speechlab, repeat_count),
            {"FAISS": measure_best_s(run_faiss, repeat_count)},
        )


def main() -> None:
    faiss.omp_set_num_threads(THREAD_COUNT)
    for code_count in (10_000, 1_000_000, 10_000_000):
        compare_with_faiss(code_count)


if __name__ == "__main__":
    main()
