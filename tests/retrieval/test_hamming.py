import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import retrieval
from speechlab.errors import InputError
from speechlab.retrieval.hamming import compute_bit_error_rates


def count_differing_bits(queries, codes):
    return np.unpackbits(queries[:, None] ^ codes, axis=-1).sum(axis=-1, dtype=int)


@given(
    st.integers(0, 300), st.sampled_from([1, 9, 300]), st.sampled_from([3, 96]), st.integers(1, 400)
)
def test_search_equals_brute_force_with_ties_in_order(code_count, query_count, byte_count, k):
    rng = np.random.default_rng(code_count)
    codes = rng.integers(4, size=(code_count, byte_count), dtype=np.uint8)
    queries = rng.integers(4, size=(query_count, byte_count), dtype=np.uint8)
    all_distances = count_differing_bits(queries, codes)
    expected_indices = np.argsort(all_distances, axis=1, kind="stable")[:, :k]

    distances, indices = retrieval.search(codes, queries, k)

    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_array_equal(distances, np.take_along_axis(all_distances, indices, axis=1))


def test_search_is_independent_of_thread_count(rng):
    codes = rng.integers(256, size=(70_000, 96), dtype=np.uint8)
    codes[[30_000, 69_999]] = codes[5]

    expected = retrieval.search(codes, codes[3:203], threads=1)
    distances, indices = retrieval.search(codes, codes[3:203], threads=3)

    np.testing.assert_array_equal((distances, indices), expected)
    assert indices[2, :3].tolist() == [5, 30_000, 69_999]


def test_search_rejects_codes_of_different_lengths():
    with pytest.raises(InputError, match="same length"):
        retrieval.search(np.zeros((3, 96), np.uint8), np.zeros((3, 64), np.uint8))


def test_bit_error_rates_equal_brute_force(rng):
    codes = rng.integers(256, size=(9, 4), dtype=np.uint8)

    expected = count_differing_bits(codes, codes) / 32
    np.testing.assert_allclose(compute_bit_error_rates(codes), expected)
