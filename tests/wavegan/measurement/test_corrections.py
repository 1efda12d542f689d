"""Comparison of a `vot` tier with the annotations that were written into it."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from speechlab.wavegan.measurement.corrections import apply_intervals, list_originals
from speechlab.wavegan.measurement.tokens import Token

DURATION_S = 2


def make_token(start_s, release_s, vot_ms):
    return Token(start_s, start_s + 0.05, release_s=release_s, vot_ms=vot_ms, confidence=0.9)


def list_intervals(originals):
    return [original.interval for original in originals]


@given(st.lists(st.tuples(st.integers(-30, 80), st.integers(-150, 150)), max_size=8))
def test_apply_intervals_keeps_unedited_tokens_even_if_they_overlap(offsets_and_vots_ms):
    tokens = [
        make_token(index / 12, index / 12 + offset_ms / 1000, vot_ms)
        for index, (offset_ms, vot_ms) in enumerate(offsets_and_vots_ms)
    ]
    originals = list_originals(tokens, DURATION_S)

    result = apply_intervals(tokens, list_intervals(originals), originals)

    assert sorted(result, key=lambda token: token.start_s) == tokens


def test_apply_intervals_keeps_vot_of_stop_that_transcript_added():
    recognized = make_token(0.2, 0.22, 40)
    added = make_token(1.0, 1.02, 60)
    originals = list_originals([recognized], DURATION_S)
    realigned = make_token(0.19, 0.221, 37)

    result = apply_intervals([realigned, added], list_intervals(originals), originals)

    assert result == [added, replace(realigned, release_s=0.22, vot_ms=40)]


def test_apply_intervals_counts_changed_sign_as_correction():
    token = make_token(0.2, 0.22, 40)

    (result,) = apply_intervals([token], [(0.22, 0.26, "neg")], list_originals([token], DURATION_S))

    assert (result.vot_ms, result.corrected) == (-40, True)
