"""The network's images against librosa, the voice features against eGeMAPS, and `assess`."""

import time

import librosa
import numpy as np
import opensmile
from numpy.typing import NDArray

import sphinx_peer
from speechlab import audio, defects
from speechlab.audio import RATE
from speechlab.defects import preprocessing, voice_features
from speechlab.defects.preprocessing import DYNAMIC_RANGE_DB, HOP_LENGTH, IMAGE_SIZE, WINDOW_LENGTH
from speechlab.phonetics.sentences import simulate_readings
from timing import measure_best_s, measure_once_s, report_timing, synthesize_fresh_speech


def compute_images_with_librosa(signal: NDArray) -> NDArray:
    """Compute the images of the same words in one batch."""
    length = (IMAGE_SIZE - 1) * HOP_LENGTH + WINDOW_LENGTH
    spans = preprocessing.split_words(signal)
    words = np.stack([audio.fit_length(signal[start:end], length) for start, end in spans])
    power = librosa.feature.melspectrogram(
        y=words,
        sr=RATE,
        n_fft=WINDOW_LENGTH,
        hop_length=HOP_LENGTH,
        n_mels=IMAGE_SIZE,
        center=False,
    )
    relative_power = power / power.max(axis=(1, 2), keepdims=True)
    return 1 + librosa.power_to_db(relative_power, top_db=DYNAMIC_RANGE_DB) / DYNAMIC_RANGE_DB


def benchmark_features(duration_s: int) -> None:
    """Time the images and the voice features of one recording."""
    signal = synthesize_fresh_speech(duration_s)
    images = preprocessing.compute_images(signal)[..., 0]
    np.testing.assert_allclose(images, compute_images_with_librosa(signal), atol=1e-3)
    report_timing(
        f"images of {duration_s} s",
        measure_best_s(lambda: preprocessing.compute_images(signal)),
        {"librosa": measure_best_s(lambda: compute_images_with_librosa(signal))},
    )

    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    repeat_count = 1 if duration_s > 60 else 5
    report_timing(
        f"voice features of {duration_s} s",
        measure_best_s(lambda: voice_features.extract_features(signal), repeat_count),
        {"eGeMAPS": measure_best_s(lambda: smile.process_signal(signal, RATE), repeat_count)},
    )


def benchmark_assess(sentence_count: int) -> None:
    """Time `assess`, in processor time, on recordings of `sentence_count` sentences each."""
    recordings = simulate_readings(
        voice_count=2, sentence_count=30, seed=np.random.default_rng().integers(2**31)
    )
    signals = list(recordings.signals())
    texts = list(recordings.table.text)
    passages = []
    for start in range(0, len(signals), sentence_count):
        end = start + sentence_count
        passages.append((np.concatenate(signals[start:end]), " ".join(texts[start:end])))

    defects.assess(*passages[0], check=False)  # loads the models and compiles the aligner
    start_time = time.process_time()
    for signal, text in passages:
        defects.assess(signal, text, check=False)
    mean_time_s = (time.process_time() - start_time) / len(passages)
    peer_time_s = measure_once_s(lambda: [sphinx_peer.align(*passage) for passage in passages])

    mean_duration_s = recordings.table.duration.sum() / len(passages)
    speed = mean_duration_s / mean_time_s
    report_timing(
        f"assess, {mean_duration_s:.0f} s at a time ({speed:.0f}x real time)",
        mean_time_s,
        {"pocketsphinx's phone scores": peer_time_s / len(passages)},
    )


if __name__ == "__main__":
    benchmark_assess(1)
    benchmark_assess(30)
    benchmark_features(3)
    benchmark_features(600)
