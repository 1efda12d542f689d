"""Train the stop detector on labels from forced alignment, and write it into the package."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt
from scipy.special import logit
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier

from speechlab import audio, corpora
from speechlab.audio import RATE, Signal, augmentation
from speechlab.phonetics import alignment
from speechlab.phonetics.lexicon import VOWELS
from speechlab.progress import show_progress
from speechlab.storage.arrays import save_arrays
from speechlab.wavegan import datasets, validation
from speechlab.wavegan.measurement import onsets, stop_detector
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS, Envelopes
from speechlab.wavegan.measurement.migration import annotate_clip
from speechlab.weights import get_pretrained_path

OTHER_CONSONANTS = (*validation.NON_STOP_CONSONANTS, "L", "R", "W", "Y", "TH", "V", "Z")
MISS_RATE = 0.05  # the fraction of held-out speakers' stops that the threshold may reject

# The fractions of the available examples that are used, to balance the classes.
PLAIN_STOP_FRACTION = 0.7
VOWEL_ONSET_FRACTION = 0.3

SIMULATED_COUNT = 1600
SIMULATED_SPEAKER_COUNT = 7

ISOLATION_PROBABILITY = 0.4
AIR_PUFF_PROBABILITY = 0.5
NOISE_PROBABILITY = 0.2
TELEPHONE_PROBABILITY = 0.1


class Example(NamedTuple):
    """A clip, whether it begins with a stop, and its speaker."""

    clip: Signal
    is_stop: bool
    speaker: str


def collect_real_examples(rng: np.random.Generator) -> Iterator[Example]:
    """Yield word onsets from ARCTIC, and from the LibriSpeech speakers reserved for tuning."""
    librispeech = corpora.listing("librispeech")
    librispeech = librispeech.subset(librispeech.table.speaker.isin(validation.TUNED_ON))
    arctic = corpora.listing("arctic")
    for recordings in (librispeech.sample(700, seed=0), arctic.sample(400, seed=0)):
        for name, row in show_progress(list(recordings.table.iterrows()), "Cutting"):
            yield from extract_examples(recordings.signal(name), row.text, row.speaker, rng)


def extract_examples(
    signal: Signal, text: str, speaker: str, rng: np.random.Generator
) -> Iterator[Example]:
    """Yield the word onsets of one utterance: stops, other consonants and vowels."""
    phones = alignment.align_text(signal, text).to_phones()
    for onset, shape in onsets.extract_word_onsets(signal, phones, stops=onsets.STOPS):
        if shape == "#sTV" or rng.random() < PLAIN_STOP_FRACTION:
            yield Example(onset.clip, True, speaker)

    for _, clip in validation.extract_non_stop_onsets(signal, phones, OTHER_CONSONANTS):
        yield Example(clip, False, speaker)

    # The glottal attack of a vowel after a pause is not an oral stop.
    for previous, phone in pairwise(phones):
        is_vowel_onset = validation.is_pause(previous) and phone.label in VOWELS
        if is_vowel_onset and rng.random() < VOWEL_ONSET_FRACTION:
            start = round((phone.start - validation.PAUSE_CONTEXT_S) * RATE)
            clip = onsets.normalize_clip(signal[start : round(phone.end * RATE)])
            yield Example(clip, False, speaker)


def simulate_examples(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Yield syllables of which half have a stop. Some stops are prevoiced, and some follow [s]."""
    for index in range(count):
        is_stop = index % 2 == 1
        consonant = rng.choice(onsets.STOPS if is_stop else validation.NON_STOP_CONSONANTS)
        is_prevoiced = index % 4 == 1 and consonant not in onsets.VOICELESS_STOPS
        vot_ms = rng.integers(-130, -25) if is_prevoiced else rng.integers(8, 100)
        clip = datasets.simulate_syllable(consonant, rng, vot_ms=int(vot_ms), has_s=index % 8 == 3)
        yield Example(clip, is_stop, f"simulated {index % SIMULATED_SPEAKER_COUNT}")


def augment_clip(clip: Signal, is_stop: bool, rng: np.random.Generator) -> Signal:
    """Randomly imitate an isolated word, background noise and telephone bandwidth."""
    clip = np.trim_zeros(clip, "b").copy()
    if rng.random() < ISOLATION_PROBABILITY:
        clip = imitate_isolated_word(clip, is_stop, rng)
    if rng.random() < NOISE_PROBABILITY:
        clip = audio.add_noise(clip, rng.uniform(25, 50), rng)
    if rng.random() < TELEPHONE_PROBABILITY:
        clip = augmentation.limit_bandwidth(clip, bandwidth_hz=4000)
    return clip


def imitate_isolated_word(clip: Signal, is_stop: bool, rng: np.random.Generator) -> Signal:
    """Make a clip from running speech start from silence. This modifies `clip`."""
    annotation = annotate_clip(clip, known_stop=True)
    times_ms = np.arange(len(clip)) / SAMPLES_PER_MS
    if not is_stop:
        fade_in_ms = rng.uniform(10, 40)
        clip *= np.minimum(1, times_ms / fade_in_ms) ** 2
    elif annotation.shape == "#TV" and annotation.vot_ms > 0:
        closure_gain = 10 ** rng.uniform(-2, -0.5)
        clip[times_ms < annotation.release_ms - 2] *= closure_gain
        if rng.random() < AIR_PUFF_PROBABILITY:  # aspiration that hits a close microphone
            rumble = sosfilt(butter(2, 120, fs=RATE, output="sos"), rng.normal(size=len(clip)))
            is_aspiration = (times_ms > annotation.release_ms) & (times_ms < annotation.voicing_ms)
            clip += rng.uniform(0.03, 0.2) * is_aspiration * rumble / rumble.std()

    silence_length = int(rng.integers(20, 100)) * SAMPLES_PER_MS
    return audio.add_noise(np.pad(clip, (silence_length, 0)), rng.uniform(35, 65), rng)


def build_dataset(
    examples: Sequence[Example], rng: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the features, labels and speakers of the augmented examples that have a release."""
    features = []
    retained = []
    for example in show_progress(examples, "Annotating"):
        clip = augment_clip(example.clip, example.is_stop, rng)
        annotation = annotate_clip(clip, known_stop=True)
        if np.isnan(annotation.release_ms):
            continue
        release_ms = int(annotation.release_ms)
        vowel_start_ms = int(annotation.vowel_start_ms)
        features.append(stop_detector.extract_features(Envelopes(clip), release_ms, vowel_start_ms))
        retained.append(example)

    labels = np.array([example.is_stop for example in retained])
    speakers = np.array([example.speaker for example in retained])
    return np.array(features, np.float32), labels, speakers


def train_detector(X: NDArray, y: NDArray, speakers: NDArray) -> list[NDArray]:
    """Return the kernels and biases of a network whose logit is 0 at the chosen threshold."""
    network = MLPClassifier((96,), alpha=0.1, batch_size=128, max_iter=80, random_state=0)
    probabilities = cross_val_predict(
        network, X, y, groups=speakers, cv=GroupKFold(3), method="predict_proba"
    )[:, 1]
    threshold = np.quantile(probabilities[y], MISS_RATE)
    false_alarm_rate = np.mean(probabilities[~y] > threshold)
    print(f"Of {np.sum(~y)} clips with no stop, {false_alarm_rate:.1%} pass.")

    network.fit(X, y)
    hidden_bias, output_bias = network.intercepts_
    return [*network.coefs_, hidden_bias, output_bias - logit(threshold)]


def main() -> None:
    """Train the detector, and replace the pretrained file."""
    examples = list(collect_real_examples(np.random.default_rng(0)))
    examples += simulate_examples(SIMULATED_COUNT, np.random.default_rng(1))
    X, y, speakers = build_dataset(examples, np.random.default_rng(2))

    weights = train_detector(X, y, speakers)
    metadata = {"stops": int(np.sum(y)), "others": int(np.sum(~y))}
    path = get_pretrained_path(stop_detector.WEIGHTS_NAME)
    save_arrays(path, weights, metadata, kind=stop_detector.WEIGHTS_KIND)


if __name__ == "__main__":
    main()
