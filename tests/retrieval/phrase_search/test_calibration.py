import numpy as np
import pytest

from speechlab.retrieval.phrase_search.calibration import AlignedMatches, compute_match_features


def make_matches(activations, bits):
    return AlignedMatches(activations, np.array(bits, np.uint8), np.zeros(len(bits)), 0.4)


def test_match_features_equal_known_answers():
    activations = np.tile(np.repeat([3.0, -1.0], 64), (28, 1))
    unreliable_bits_flipped = np.ones((28, 128))
    one_window_flipped = activations > 0
    one_window_flipped[10:17] ^= True

    features = compute_match_features(
        make_matches(activations, [unreliable_bits_flipped, one_window_flipped])
    )

    np.testing.assert_allclose(features, [[1, 0.25, 0.25, 0.4], [1, 0.25, 1, 0.4]], atol=1e-6)


def test_expansion_brings_only_other_instances_of_phrase_nearer(rng):
    phrase = rng.standard_normal((30, 128))
    query, *instances = phrase + rng.standard_normal((7, 30, 128))
    unrelated = rng.standard_normal((30, 128))
    matches = make_matches(query, np.array([*instances, unrelated]) > 0)

    plain_rates = compute_match_features(matches)[:, 1]
    expanded_rates = compute_match_features(matches, np.r_[np.full(6, 0.5), 0])[:, 1]

    assert (expanded_rates[:-1] < plain_rates[:-1] - 0.03).all()
    assert expanded_rates[-1] == pytest.approx(0.5, abs=0.03)


def test_expansion_lets_no_match_confirm_itself_or_its_copies(rng):
    query, match = rng.standard_normal((2, 30, 128))
    matches = make_matches(query, [match > 0] * 8)

    np.testing.assert_allclose(
        compute_match_features(matches, np.ones(8)), compute_match_features(matches), atol=1e-6
    )
