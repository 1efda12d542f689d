"""Train weights/cough_detector.npz, and test it on other speakers, other corpora and new sounds.

It needs the open corpora and about a minute: python training/train_cough_detector.py
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from colored_noise import color_noise
from speechlab import audio, corpora
from speechlab.audio import RATE, Signal
from speechlab.cough import cough_detector
from speechlab.cough.datasets import simulate_recordings
from speechlab.cough.feature_extraction import find_cough_spans
from speechlab.errors import RecordingError
from speechlab.evaluation.intervals import proportion
from speechlab.phonetics.sentences import simulate_readings
from speechlab.storage.arrays import save_arrays
from speechlab.weights import get_pretrained_path

# The number of recordings to take from each corpus.
COUGH_CORPORA = {"coswara": 900, "covid19-cough": 900}
TRAINING_SPEECH = {"speechocean": 400, "librispeech": 100, "arctic": 100, "svd": 100, "voiced": 60}
TEST_SPEECH = {"vcc2016": 200, "arabic": 200}

TEST_FRACTION = 0.35  # of the cough recordings
EXCERPTS_PER_RECORDING = 2
NOISE_PROBABILITY = 0.4  # that a synthetic sound is noise, and not a tone or a chord
HIDDEN_UNITS = 48
L2_PENALTY = 0.3
SIMULATION_SEED = 100  # not the demo's


def synthesize_other_sounds(count: int, rng: np.random.Generator) -> Iterator[Signal]:
    """Yield noise, tones, chords and sweeps that are steady, gated, swelling or plucked."""
    for _ in range(count):
        time_s = np.arange(int(rng.uniform(0.3, 5) * RATE)) / RATE
        is_noise = rng.random() < NOISE_PROBABILITY
        source = synthesize_noise(len(time_s), rng) if is_noise else synthesize_chord(time_s, rng)

        period_s = rng.uniform(0.25, 1.5)
        time_in_period_s = time_s % period_s
        # Plucked noise is only a click: a slower decay would sound like a cough.
        decay_rate = rng.uniform(80, 300) if is_noise else rng.uniform(2, 30)
        steady = np.ones(len(time_s))
        gated = time_in_period_s < rng.uniform(0.2, 0.8) * period_s
        swelling = np.sin(np.pi * time_in_period_s / period_s)
        plucked = np.exp(-decay_rate * time_in_period_s)
        envelopes = [steady, gated, swelling, plucked]
        yield (source * envelopes[rng.integers(len(envelopes))]).astype(np.float32)


def synthesize_noise(length: int, rng: np.random.Generator) -> NDArray:
    """Synthesize white, pink or brown noise."""
    return color_noise(rng.standard_normal(length), exponent=rng.choice([0, 0, 0.5, 1]))


def synthesize_chord(time_s: NDArray, rng: np.random.Generator) -> NDArray:
    """Synthesize one to four notes between 55 and 1,760 Hz, which sometimes glide."""
    pitches_hz = 55 * 2 ** rng.uniform(0, 5, rng.integers(1, 5))
    glide_rate = rng.choice([0, 0, rng.uniform(-0.1, 0.5)])
    phase_per_hz = 2 * np.pi * (time_s + glide_rate * time_s**2)
    partial_count = rng.choice([1, 3, 8])
    partials = [
        np.sin(phase_per_hz * pitch_hz * number) / number
        for pitch_hz in pitches_hz
        for number in range(1, partial_count + 1)
    ]
    return np.sum(partials, axis=0)


def augment(signals: Iterable[Signal], rng: np.random.Generator) -> Iterator[Signal]:
    """Yield each signal and excerpts of it, so that neither its length nor its channel is a cue."""
    for signal in signals:
        yield signal
        with suppress(RecordingError):
            for _ in range(EXCERPTS_PER_RECORDING):
                yield draw_excerpt(signal, rng)


def draw_excerpt(signal: Signal, rng: np.random.Generator) -> Signal:
    """Take the start of one segment, fade it out like a single word, and degrade its channel."""
    spans = find_cough_spans(signal)
    lengths = np.diff(spans).ravel()
    start, end = spans[rng.choice(len(spans), p=lengths / lengths.sum())]
    max_length = int(rng.uniform(0.3, 1) * RATE)
    excerpt = signal[start:end][:max_length]

    fade_out = np.minimum(1, np.linspace(rng.uniform(1.5, 5), 0, len(excerpt))) ** 2
    padded = np.pad(excerpt * fade_out, RATE // 10)
    passband_hz = [rng.uniform(20, 300), rng.choice([3500, 7500])]
    filtered = sosfilt(butter(8, passband_hz, "band", fs=RATE, output="sos"), padded)
    return audio.add_noise(filtered.astype(np.float32), rng.uniform(20, 70), rng)


def extract_features(signals: Iterable[Signal]) -> NDArray:
    """Extract the detector's features from each signal that has any sound."""
    features = []
    for signal in signals:
        with suppress(RecordingError):  # Only clicks, which get no score anyway.
            features.append(cough_detector.extract_features(signal))
    return np.array(features)


def load_subset(corpus: str, count: int) -> corpora.Recordings:
    """Load at most `count` recordings of a corpus's training split."""
    return corpora.listing(corpus).select_split("train").sample(count, seed=0).screen()


def train(negative_features: NDArray, positive_features: NDArray) -> list[NDArray]:
    """Fit the scaler and the network, and return their arrays in the order that is stored."""
    X = np.vstack([negative_features, positive_features])
    y = np.repeat([0, 1], [len(negative_features), len(positive_features)])
    scaler = StandardScaler().fit(X)
    network = MLPClassifier([HIDDEN_UNITS], alpha=L2_PENALTY, max_iter=600, random_state=0)
    network.fit(scaler.transform(X), y)

    hidden_kernel, output_kernel = network.coefs_
    hidden_bias, output_bias = network.intercepts_
    arrays = [scaler.mean_, scaler.scale_, hidden_kernel, hidden_bias, output_kernel, output_bias]
    return [array.astype(np.float32) for array in arrays]


def main() -> None:
    rng = np.random.default_rng(0)
    positive_sources = [simulate_recordings(seed=SIMULATION_SEED, class_size=12).signals()]
    test_sources = {}
    for corpus, count in COUGH_CORPORA.items():
        recordings = load_subset(corpus, count)
        recordings.drop_duplicates()
        is_test = rng.random(len(recordings)) < TEST_FRACTION
        positive_sources.append(recordings.subset(~is_test).signals())
        test_sources[f"{corpus}, held out"] = recordings.subset(is_test).signals()

    negative_sources = [load_subset(*item).signals() for item in TRAINING_SPEECH.items()]
    negative_sources.append(
        simulate_readings(voice_count=8, sentence_count=5, seed=SIMULATION_SEED).signals()
    )
    negative_sources.append(synthesize_other_sounds(400, rng))

    def extract_augmented_features(sources: Iterable[Iterable[Signal]]) -> NDArray:
        return np.vstack([extract_features(augment(source, rng)) for source in sources])

    arrays = train(
        extract_augmented_features(negative_sources), extract_augmented_features(positive_sources)
    )
    path = get_pretrained_path(cough_detector.WEIGHTS_NAME)
    save_arrays(path, arrays, {}, kind=cough_detector.FILE_KIND)

    for corpus, count in TEST_SPEECH.items():
        test_sources[corpus] = load_subset(corpus, count).signals()
    test_sources["synthetic sounds"] = synthesize_other_sounds(200, rng)
    for name, signals in test_sources.items():
        probabilities = cough_detector.predict_probability(extract_features(signals))
        is_accepted = probabilities >= cough_detector.THRESHOLD
        print(f"{name}: {proportion(is_accepted)} of {len(is_accepted)} are taken for coughing")


if __name__ == "__main__":
    main()
