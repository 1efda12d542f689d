import tracemalloc

import numpy as np
import pandas as pd
import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import reference_features
from speechlab import corpora, cough
from speechlab.audio import RATE
from speechlab.cli.cough import app
from speechlab.cough import feature_extraction
from speechlab.errors import InputError
from speechlab.phonetics.synthesis import apply_resonator

TOLERANCE = {"rtol": 1e-3, "atol": 5e-3}


@pytest.mark.parametrize("source", ["simulated", "real"])
def test_features_match_librosa_and_scipy(request, speech, source):
    signal = speech
    if source == "real":
        recordings = corpora.load(str(request.getfixturevalue("sample") / "coswara"))
        coughs = []
        for name in recordings.table.index[:6]:
            coughs += feature_extraction.split_coughs(recordings.signal(name))
        signal = np.concatenate(coughs)

    actual = feature_extraction.compute_frame_measures(signal)
    expected = reference_features.compute_frame_measures(signal)

    for index, name in enumerate(feature_extraction.MEASURE_NAMES):
        np.testing.assert_allclose(actual[:, index], expected[:, index], err_msg=name, **TOLERANCE)
    expected_features = reference_features.compute_features(signal)
    np.testing.assert_allclose(cough.features(signal), expected_features, **TOLERANCE)


@pytest.mark.parametrize("pitch_hz", [100, 160, 250])
def test_features_recover_synthetic_formants_and_match_praat(pitch_hz):
    formants_hz = (700, 1500, 2600, 3700)
    pulse_train = (np.arange(RATE // 2) % (RATE // pitch_hz) == 0).astype(float)
    signal = apply_resonator(pulse_train, 0, 100)
    for frequency_hz in (*formants_hz, 5000, 6500):
        signal = apply_resonator(signal, frequency_hz, 90)
    signal = np.diff(signal)

    features = dict(zip(cough.NAMES, cough.features(signal)[1], strict=True))

    sound = parselmouth.Sound(signal, RATE)
    praat_pitch_hz = sound.to_pitch().get_value_at_time(0.25)
    praat_formants = sound.to_formant_burg(max_number_of_formants=6, maximum_formant=8000)
    assert features["f0_hz_mean"] == pytest.approx(pitch_hz, rel=0.01)
    assert features["f0_hz_mean"] == pytest.approx(praat_pitch_hz, rel=0.01)
    for number, formant_hz in enumerate(formants_hz, start=1):
        actual_hz = features[f"f{number}_hz_mean"]
        assert actual_hz == pytest.approx(formant_hz, abs=70)
        assert actual_hz == pytest.approx(praat_formants.get_value_at_time(number, 0.25), abs=70)


@given(st.integers(0, 9000), st.sampled_from([0, 1e-7, 1, 3e4]), st.booleans())
def test_features_are_finite_for_any_length_and_level(length, level, is_constant):
    signal = np.ones(length) if is_constant else np.random.default_rng(length).normal(size=length)

    features = cough.features(level * signal)

    assert features.shape == (max(1, (length // 400 + 5) // 10), 44)
    assert np.isfinite(features).all()


@pytest.mark.parametrize(
    ("signal", "message"),
    [(np.r_[np.ones(500), np.nan], "must be finite"), (np.ones((500, 2)), r"shape=\(500, 2\)")],
)
def test_features_reject_invalid_signal(signal, message):
    with pytest.raises(InputError, match=message):
        cough.features(signal)


def test_chunk_features_are_independent_of_level(simulated_recordings):
    signal = simulated_recordings.signal("person001")

    level_dbfs = 20 * np.log10(feature_extraction.normalize_level(signal).std())

    assert level_dbfs == pytest.approx(-28, abs=1e-3)
    assert len(feature_extraction.split_coughs(signal)) == 3
    pd.testing.assert_frame_equal(
        feature_extraction.extract_chunk_features(signal / 9),
        feature_extraction.extract_chunk_features(signal),
        rtol=1e-3,
        atol=1e-2,
    )


def test_feature_table_holds_one_file_at_a_time(tmp_path, write_audio, speech, monkeypatch):
    monkeypatch.setattr("speechlab.corpora.file_cache.MAX_CACHE_BYTES", 2 * speech.nbytes)
    for index in range(40):
        write_audio(tmp_path / f"{index:02}.wav", speech)
    cough.features(speech)  # Compilation must not count toward the peak.

    tracemalloc.start()
    table = cough.feature_table(tmp_path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert table.index.nunique() == 40
    assert peak_bytes < 20 * speech.nbytes


@pytest.mark.parametrize(("suffix", "read"), [(".csv", pd.read_csv), (".xlsx", pd.read_excel)])
def test_features_command_writes_table(tmp_path, write_audio, speech, suffix, read):
    write_audio(tmp_path / "input" / "a.wav", speech)
    output_path = tmp_path / f"features{suffix}"

    CliRunner().invoke(
        app, ["features", str(tmp_path / "input"), str(output_path)], catch_exceptions=False
    )

    table = read(output_path)
    assert list(table) == ["recording", *cough.NAMES]
    expected = cough.feature_table(tmp_path / "input")
    np.testing.assert_allclose(table[list(cough.NAMES)], expected, rtol=1e-5)
