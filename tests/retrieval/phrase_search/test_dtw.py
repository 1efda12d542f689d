import librosa
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechlab.retrieval.phrase_search import dtw
from speechlab.retrieval.phrase_search.hasher import (
    FrameCodes,
    QueryCodes,
    detect_pauses,
    load_pretrained_hasher,
    pack_bits,
)


def make_random_codes(rng, frame_count):
    return pack_bits(rng.standard_normal((frame_count, 128)))


def make_database(*code_arrays):
    return dtw.CodeDatabase([FrameCodes(codes, np.ones(len(codes), bool)) for codes in code_arrays])


def compute_costs_with_librosa(differing_bits, repeat_penalty):
    costs = np.bitwise_count(differing_bits.view(np.uint64)).sum(axis=2).astype(float)
    accumulated_costs = librosa.sequence.dtw(
        C=costs,
        step_sizes_sigma=np.array([[1, 1], [1, 2], [1, 0]]),
        weights_add=np.array([0, 0, repeat_penalty]),
        subseq=True,
        backtrack=False,
    )
    return accumulated_costs[-1]


@given(st.integers(1, 30), st.sampled_from([30, 1024, 1025, 2500]))
def test_exact_and_coarse_dtw_equal_librosa(query_length, frame_count):
    rng = np.random.default_rng(query_length)
    query = QueryCodes.from_activations(rng.standard_normal((query_length, 128)))
    codes = make_random_codes(rng, frame_count)
    differing_bits = query.codes[:, None] ^ codes

    error_rates, _ = dtw.compute_subsequence_dtw(query, codes)
    coarse_costs = dtw._scan_coarse(query.codes[:, 0].copy(), codes[:, 0].copy())

    expected = compute_costs_with_librosa(differing_bits & query.masks[:, None], 5.0)
    np.testing.assert_allclose(error_rates * 80 * query_length, expected)
    expected = compute_costs_with_librosa(differing_bits[..., :1].copy(), 4.0)
    np.testing.assert_array_equal(coarse_costs, expected)


@given(st.integers(0, 50_000 - 80), st.sampled_from([0.7, 1, 1.5]))
def test_search_locates_injected_phrase_at_any_tempo(start, stretch):
    rng = np.random.default_rng(start)
    query = QueryCodes.from_activations(np.repeat(rng.standard_normal((10, 128)), 5, axis=0))
    codes = make_random_codes(rng, 50_000)
    phrase = query.codes[(np.arange(round(50 * stretch)) / stretch).astype(int)]
    bit_errors = pack_bits(rng.random((len(phrase), 128)) < 0.1)
    codes[start : start + len(phrase)] = phrase ^ bit_errors
    other_codes = [make_random_codes(rng, frame_count) for frame_count in (3, 0, 700)]

    matches = make_database(*other_codes, codes).search(query, 3)

    assert matches.found.tolist() == [True, False, False]
    assert matches.recording[0] == 3
    times_s = [matches.start_s[0], matches.end_s[0]]
    np.testing.assert_allclose(times_s, [start / 50, (start + len(phrase)) / 50], atol=0.15)


@given(st.integers(1, 60))
def test_align_candidates_retraces_path_of_search(query_length):
    rng = np.random.default_rng(query_length)
    query = QueryCodes.from_activations(rng.standard_normal((query_length, 128)))
    database = make_database(make_random_codes(rng, 300))

    matches = database.align_candidates(query, database.find_candidates(query, 1))

    # Only the penalties remain, and random codes are equal only where a frame is repeated.
    repeat_counts = (matches.bits[:, 1:] == matches.bits[:, :-1]).all(axis=2).sum(axis=1)
    expected = repeat_counts * dtw.REPEAT_PENALTY / query_length
    assert np.median(np.abs(matches.penalties - expected)) < 1e-9


def test_search_reports_each_position_once_for_alternative_readings(rng):
    activations = rng.standard_normal((2, 50, 128))
    first, second = map(QueryCodes.from_activations, activations)
    similar_to_first = QueryCodes.from_activations(activations[0, 5:])
    database = make_database(
        np.concatenate([first.codes, make_random_codes(rng, 50), second.codes])
    )

    matches = database.search([first, similar_to_first, second], 5)

    assert matches.start_s[matches.found].tolist() == [0, 2]


def test_search_crosses_pause_only_where_query_pauses(rng):
    activations = rng.standard_normal((40, 128))
    # The last two frames of the phrase lie 3 s after the others.
    is_speech = np.repeat([True, False, True], [38, 150, 2])
    recordings = [FrameCodes(pack_bits(activations), is_speech)]
    fluent_query = QueryCodes.from_activations(activations)
    pausing_query = QueryCodes.from_activations(activations, detect_pauses(is_speech))

    def find_end_s(query, **options):
        return dtw.CodeDatabase(recordings, **options).search(query, 1).end_s[0]

    assert find_end_s(fluent_query) == 0.76
    assert find_end_s(pausing_query) == 3.8
    assert find_end_s(fluent_query, is_outdated=True) == 3.8


def test_threshold_follows_query_length_and_database_size(speech):
    hasher = load_pretrained_hasher()
    query = hasher.encode_query(speech)
    short_query = query.slice_frames(slice(15))
    long_query = query.slice_frames(slice(50))
    (very_long_query,) = hasher.encode_text("nine " * 900)

    assert dtw.compute_threshold(short_query, 10**5) < dtw.compute_threshold(long_query, 10**5)
    assert dtw.compute_threshold(long_query, 10**5) < dtw.compute_threshold(long_query, 10**3)
    assert dtw.compute_threshold(very_long_query, 10**5) == dtw.MAX_THRESHOLD
