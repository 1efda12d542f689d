import numpy as np

from speechlab import audio, corpora, retrieval
from speechlab.retrieval import experiment
from speechlab.retrieval.hamming import compute_bit_error_rates
from speechlab.retrieval.sentence_encoder import SentenceEncoder, load_pretrained_encoder


def test_encode_finds_sentences_in_real_speech(sample):
    recordings = corpora.load(str(sample / "vcc2016"))
    signals = list(recordings.signals())

    codes = retrieval.encode(signals)

    assert codes.shape == (100, 96)
    assert codes.dtype == np.uint8
    scores = experiment.score_rankings(compute_bit_error_rates(codes), recordings.table.label)
    assert scores.mAP.mean() > 0.96
    np.testing.assert_array_equal(retrieval.encode(signals[7:8]), codes[7:8])


def test_encode_is_robust_to_gain_silence_and_mp3(sample, tmp_path, write_audio):
    for signal in list(corpora.load(str(sample / "vcc2016")).signals())[::25]:
        upsampled = audio.resample(signal, 16_000, 44_100)
        mp3_path = write_audio(tmp_path / "a.mp3", upsampled, 44_100, "libmp3lame", "mp3")
        variants = [signal / 30, np.pad(signal, (23_456, 0)), audio.load(mp3_path)]

        error_rates = compute_bit_error_rates(retrieval.encode([signal, *variants]))[0, 1:]

        assert (error_rates < [0.005, 0.02, 0.08]).all()


def test_fitted_encoder_gives_same_codes_after_saving(sentence_readings, tmp_path):
    signals = list(sentence_readings.signals())
    encoder = SentenceEncoder.fit(load_pretrained_encoder().network, signals, seed=0)

    encoder.save(tmp_path / "encoder.npz")
    loaded = SentenceEncoder.load(tmp_path / "encoder.npz")

    assert loaded.weights_hash == encoder.weights_hash
    np.testing.assert_array_equal(loaded.encode(signals), encoder.encode(signals))
