"""Train the speech detector, and print its cross-validated errors.

usage: python training/train_speech_detector.py
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import chirp, fftconvolve
from sklearn.model_selection import GroupKFold

from colored_noise import color_noise
from speechlab import corpora
from speechlab.audio import RATE, Signal, augmentation
from speechlab.defects import datasets, speech_detector
from speechlab.evaluation.linear_model import LinearModel
from speechlab.storage.arrays import save_arrays
from speechlab.weights import get_pretrained_path

RECORDING_COUNTS = {"voiced": 208, "svd": 150, "speechocean": 200, "librispeech": 40}
NON_SPEECH_KINDS = ("noise", "bursts", "clicks", "hum", "tone", "sweep", "chord", "melody")
SOUNDS_PER_KIND = 70
MAX_LENGTH = 5 * RATE
WORD_CROP_PROBABILITY = 0.4
WORD_LENGTH_RANGE = (8000, 20_000)  # samples
WORD_LEAD_LENGTH = 4000  # samples before the loudest one
CLICK_LENGTH = 800  # samples
INVERSE_PENALTY = 0.1
FOLD_COUNT = 5


class Sound(NamedTuple):
    signal: Signal
    kind: str  # a corpus, or one of NON_SPEECH_KINDS
    source: str  # the speaker, or the number of a synthetic sound


def synthesize_noise(length: int, rng: np.random.Generator) -> NDArray:
    """Return white or colored noise with unit variance."""
    white_noise = rng.standard_normal(length)
    noise = color_noise(white_noise, exponent=rng.choice([0, rng.uniform(-0.3, 1.1)]))
    return noise / noise.std()


def synthesize_notes(
    times_s: NDArray, pitches_hz: Sequence[float], partial_count: int, rng: np.random.Generator
) -> NDArray:
    """Return simultaneous harmonic tones, whose partials fall off at a random slope."""
    slope = rng.uniform(0.5, 2)
    sound = np.zeros(len(times_s))
    for pitch_hz in pitches_hz:
        for partial in range(1, partial_count + 1):
            if partial * pitch_hz < RATE / 2:
                sound += partial**-slope * np.sin(2 * np.pi * partial * pitch_hz * times_s)
    return sound


def synthesize_non_speech(kind: str, rng: np.random.Generator) -> Signal:
    """Return a random sound of one of the `NON_SPEECH_KINDS`, from 0.5 to 5 s long."""
    length = int(rng.integers(RATE // 2, MAX_LENGTH))
    times_s = np.arange(length) / RATE
    root_hz = 110 * 2 ** rng.uniform(0, 3)
    partial_count = int(rng.choice([1, 1, 3, 8]))
    beats = times_s * rng.uniform(1, 6)
    decay = np.exp(-rng.uniform(0, 8) * (beats % 1))

    match kind:
        case "noise":
            sound = synthesize_noise(length, rng)
        case "bursts":
            envelopes = [decay, beats % 1 < 0.6, np.sin(np.pi * beats) ** 2]
            sound = synthesize_noise(length, rng) * rng.choice(envelopes)
        case "clicks":
            click = synthesize_noise(length, rng)[:CLICK_LENGTH]
            click *= np.exp(-np.arange(CLICK_LENGTH) / rng.uniform(3, 200))
            impulses = np.diff(beats // 0.4, prepend=-1)
            sound = fftconvolve(impulses, click, "same")
        case "hum":
            mains_hz = rng.choice([50, 60, 100, 120])
            sound = synthesize_notes(times_s, [mains_hz], 8, rng)
        case "tone":
            sound = synthesize_notes(times_s, [root_hz * rng.choice([1, 4])], partial_count, rng)
        case "sweep":
            sound = chirp(times_s, root_hz, times_s[-1], rng.uniform(100, 7000))
        case "chord" | "melody":
            has_triads = kind == "chord" or rng.random() < 0.5
            semitones = np.array([0, rng.choice([3, 4]), 7] if has_triads else [0])
            keys = rng.integers(12, size=4 if kind == "melody" else 1)
            chords_hz = [root_hz * 2 ** ((key + semitones) / 12) for key in keys]
            notes = [synthesize_notes(times_s, chord, partial_count, rng) for chord in chords_hz]
            sound = np.choose(beats.astype(int) % len(keys), notes)
        case _:
            raise ValueError(f"kind={kind!r} is not one of {NON_SPEECH_KINDS}")
    if kind in ("tone", "chord", "melody") and rng.integers(2):
        sound = sound * decay

    sound = sound / sound.std() + synthesize_noise(length, rng) * 10 ** -rng.uniform(0.5, 5)
    silence_lengths = rng.integers(RATE // 2, size=2)
    if rng.integers(2):
        sound = np.pad(sound, silence_lengths)
    return (0.5 * sound / np.abs(sound).max()).astype(np.float32)


def iterate_speech(rng: np.random.Generator) -> Iterator[Sound]:
    """Yield simulated and real speech, some of it cropped to about one word."""
    collections = [datasets.simulate_children(count_per_class=8, seed=99)]
    for corpus_name, count in RECORDING_COUNTS.items():
        training = corpora.listing(corpus_name).select_split("train")
        collections.append(training.sample(count, seed=0).screen())
    for recordings in collections:
        for name, speaker in recordings.table.speaker.items():
            signal = recordings.signal(name)[:MAX_LENGTH]
            if rng.random() < WORD_CROP_PROBABILITY:
                start = max(0, int(np.abs(signal).argmax()) - WORD_LEAD_LENGTH)
                signal = signal[start : start + rng.integers(*WORD_LENGTH_RANGE)]
            yield Sound(signal, recordings.name, speaker)


def iterate_non_speech(rng: np.random.Generator) -> Iterator[Sound]:
    """Yield `SOUNDS_PER_KIND` synthetic sounds of each kind."""
    for kind in NON_SPEECH_KINDS:
        for index in range(SOUNDS_PER_KIND):
            yield Sound(synthesize_non_speech(kind, rng), kind, str(index))


def degrade_signal(signal: Signal, rng: np.random.Generator) -> Signal:
    """Add noise to `signal`, or limit it to a telephone's bandwidth."""
    if rng.random() < 0.5:
        return augmentation.add_noise(signal, rng.uniform(10, 30), rng)
    return augmentation.limit_bandwidth(signal)


def main() -> None:
    rng = np.random.default_rng(0)
    rows = []
    kinds = []
    group_names = []
    for sound in [*iterate_speech(rng), *iterate_non_speech(rng)]:
        for signal in (sound.signal, degrade_signal(sound.signal, rng)):
            rows.append(speech_detector.extract_features(signal))
            kinds.append(sound.kind)
            group_names.append(f"{sound.kind} {sound.source}")
    X = pd.DataFrame(rows)
    y = np.isin(kinds, NON_SPEECH_KINDS, invert=True).astype(int)
    groups = np.array(group_names)

    is_error = np.zeros(len(X), bool)
    for train, test in GroupKFold(FOLD_COUNT).split(X, groups=groups):
        model = LinearModel.fit_logistic(X.iloc[train], y[train], groups[train], c=INVERSE_PENALTY)
        is_accepted = model(X.iloc[test])[:, 1] >= speech_detector.MIN_SPEECH_PROBABILITY
        is_error[test] = is_accepted != y[test]
    print(pd.Series(is_error).groupby(kinds).agg(error_count="sum", sound_count="size"))

    model = LinearModel.fit_logistic(X, y, groups, c=INVERSE_PENALTY)
    path = get_pretrained_path(speech_detector.MODEL_NAME)
    save_arrays(path, model.to_arrays(), {}, kind=speech_detector.FILE_KIND)


if __name__ == "__main__":
    main()
