"""Measurement of simulated onsets whose boundaries are known."""

import numpy as np
import pandas as pd
import parselmouth
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call

from speechlab import wavegan
from speechlab.errors import InputError
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan import datasets, measurement, validation


@pytest.fixture
def clips_by_shape(rng):
    vowel = Segment("AA", 120)
    segments_by_shape = {
        "#TV": [Segment("K", 40, 50), vowel],
        "#sTV": [Segment("S", 90), Segment("T", 50, 20), vowel],
        "#sV": [Segment("S", 110), vowel],
        "#TTV": [Segment("T", 40, 45), Segment("K", 50, 45), vowel],
        "other": [vowel],
    }
    return {
        shape: synthesize_segments(segments, Voice(), rng)
        for shape, segments in segments_by_shape.items()
    }


@pytest.fixture
def exported_clips(clips_by_shape, tmp_path, rng):
    clips = [*clips_by_shape.values(), datasets.simulate_syllable("B", rng, vot_ms=-80)]
    measurement.export_textgrids(clips, tmp_path)
    return clips


@pytest.mark.parametrize("vot_ms", [20, 45, 80])
def test_measure_has_equal_error_with_and_without_s(vot_ms):
    words = datasets.simulate_words(count=45, seed=vot_ms, vot_ms=vot_ms, s_vot_ms=vot_ms)
    clips, _ = datasets.collect_onsets(words)

    table = wavegan.measure(clips).set_axis(words.table.index)

    errors_ms = table.vot_ms - words.table.true_vot_ms
    assert (table["shape"] == words.table.transcribed).mean() > 0.95
    assert (errors_ms.abs() <= 5).mean() > 0.9
    assert abs(errors_ms[table.has_s].mean() - errors_ms[~table.has_s].mean()) < 2


def test_measure_identifies_each_shape(clips_by_shape):
    table = wavegan.measure(clips_by_shape.values())

    assert table["shape"].tolist() == list(clips_by_shape)
    assert table.vot_ms.notna().tolist() == [True, True, False, True, False]
    assert measurement.detect_s(clips_by_shape.values()).tolist() == table.has_s.tolist()


def test_measure_gives_no_vot_for_silence_noise_or_short_clip(rng):
    table = wavegan.measure([np.zeros(4000), rng.standard_normal(4000), np.ones(9)])

    assert table["shape"].tolist() == ["other"] * 3
    assert table.vot_ms.isna().all()


def test_measure_describes_frication(clips_by_shape):
    clip = clips_by_shape["#sTV"]
    attenuated = clip.copy()
    attenuated[:1600] *= 0.3

    table = wavegan.measure([clip, attenuated])

    assert table.centre_hz[0] == pytest.approx(6000, abs=400)
    assert table.s_ms[0] == pytest.approx(90, abs=8)
    assert table.intensity_ratio[1] < table.intensity_ratio[0] - 0.03


def test_measure_rejects_single_signal(clips_by_shape):
    with pytest.raises(InputError, match=r"clips must be a list.* shape \(\)"):
        wavegan.measure(clips_by_shape["#TV"])


@settings(max_examples=20)
@given(st.sampled_from("BDG"), st.integers(-150, -35), st.integers(0, 999))
def test_measure_gives_negative_vot_for_prevoicing(stop, vot_ms, seed):
    clip = datasets.simulate_syllable(stop, np.random.default_rng(seed), vot_ms=vot_ms)

    row = wavegan.measure([clip]).iloc[0]

    assert row.vot_ms == pytest.approx(vot_ms, abs=12)
    assert 70 < row.vowel_ms < 175  # the prevoicing is not part of the vowel


@pytest.mark.parametrize("seed", range(4))
def test_measure_ignores_mobile_phone_buzz(seed):
    clip = datasets.simulate_syllable("K", np.random.default_rng(seed), vot_ms=60)
    clip[480:2000:74] += 0.1 * np.abs(clip).max()  # from the silence into the closure

    assert wavegan.measure([clip], known_stop=True).vot_ms[0] == pytest.approx(60, abs=8)


def test_measure_gives_no_vot_without_stop(rng):
    consonants = validation.NON_STOP_CONSONANTS * 8
    clips = [datasets.simulate_syllable(consonant, rng) for consonant in consonants]

    assert wavegan.measure(clips).vot_ms.notna().mean() <= 0.05
    assert wavegan.measure(clips, known_stop=True).vot_ms.notna().mean() > 0.5


def test_measure_gives_no_vot_for_sentence(speech):
    row = wavegan.measure([speech]).iloc[0]

    assert row.reason == "longer than a word"
    assert row[["vot_ms", "closure_length_ms"]].isna().all()


def test_apply_corrections_keeps_unedited_annotations(exported_clips, tmp_path):
    expected = wavegan.measure(exported_clips).drop(columns=["reason", "confidence"])

    table = measurement.apply_corrections(expected, exported_clips, tmp_path)

    pd.testing.assert_frame_equal(table[expected.columns], expected, rtol=0.01, check_dtype=False)


def test_apply_corrections_reads_release_moved_in_praat(exported_clips, tmp_path):
    original = wavegan.measure(exported_clips)
    path = str(tmp_path / "0000.TextGrid")
    textgrid = parselmouth.read(path)
    call(textgrid, "Set interval text", 1, 2, "")
    call(textgrid, "Insert boundary", 1, (original.release_ms[0] + 10) / 1000)
    call(textgrid, "Set interval text", 1, 3, "VOT")
    textgrid.save(path)

    table = measurement.apply_corrections(original, exported_clips, tmp_path)

    assert table.vot_ms[0] == pytest.approx(original.vot_ms[0] - 10)


def test_apply_corrections_rejects_other_clips(exported_clips, tmp_path):
    table = wavegan.measure(exported_clips)

    with pytest.raises(InputError, match="not this run's output"):
        measurement.apply_corrections(table, exported_clips[::-1], tmp_path)


def test_export_textgrids_rejects_non_empty_directory(exported_clips, tmp_path):
    with pytest.raises(InputError, match="may hold corrections"):
        measurement.export_textgrids(exported_clips, tmp_path)
