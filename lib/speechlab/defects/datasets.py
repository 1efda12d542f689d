"""The study's data: simulated children, speechocean's learners, and the user's own recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.fft

from speechlab import corpora
from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.evaluation import audit, ratings
from speechlab.phonetics import synthesis
from speechlab.phonetics.lexicon import SILENCE, VOWELS, pronounce
from speechlab.phonetics.sentences import generate_sentences
from speechlab.phonetics.synthesis import Segment, Voice

DISORDERS = ("dyslalia", "dyslexia", "dysphonia", "stuttering")
EXAMPLE_TEXT = "we saw seven yellow horses"
MAX_CHILD_AGE = 15  # years
LEARNER_NOTE = (
    "The speakers of speechocean are learners of English, not patients. Their mispronounced "
    "sentences stand in for dyslalia, and their disfluent ones for stuttering."
)

# How speechocean's ratings, from 0 to 10, define the classes.
_MIN_TYPICAL_RATING = 9
_MAX_ATYPICAL_RATING = 7.5
_MIN_RATING_GAP = 0.5
_CLASS_NOTE = (
    "A child's sentence is typical if experts gave both accuracy and fluency at least "
    f"{_MIN_TYPICAL_RATING} of 10. It is mispronounced or disfluent if that rating is at most "
    f"{_MAX_ATYPICAL_RATING}, and {_MIN_RATING_GAP} points below the other. Other sentences "
    "have no clear class, and are left out."
)

# The simulation.
_DEMO_CHILDREN_PER_CLASS = 7
_SENTENCES_PER_CHILD = 2
_SEVERITY_RANGE = (0.5, 0.9)
_LISP_SUBSTITUTIONS = {"S": "TH", "Z": "DH", "SH": "TH", "ZH": "DH", "CH": "T", "R": "W"}
_STUTTER_PROBABILITY = 0.8  # of each word, at full severity
_STUTTER_SEGMENT_MS = 45
_EDGE_SILENCE_MS = 100
_WORD_PAUSE_MS = 200
_SENTENCE_PAUSE_MS = 300
_CHANNEL_KNOTS_HZ = (0, 400, 900, 1600, 2600, 4000, 5800, 8000)
_CHANNEL_GAIN_STD_DB = 11
_CHANNEL_SNR_RANGE_DB = (25, 35)


def load_recordings(data: str, *, seed: int = 0, one_file_per_person: bool = False) -> Recordings:
    """Load recordings with a class label each, ready for the audit.

    Parameters
    ----------
    data : str
        ``"demo"``, the name of a corpus, a directory or a table.
    seed : int, default=0
        Seed of the simulation.
    one_file_per_person : bool, default=False
        Whether each file is another speaker, for data without a ``speaker`` column.

    Returns
    -------
    recordings : Recordings
        Ordered labels are split into two classes, and kept in the column ``rating``.
    """
    recordings = corpora.listing(
        data,
        demo=lambda: simulate_children(count_per_class=_DEMO_CHILDREN_PER_CLASS, seed=seed),
        directory_columns=["label", "speaker"],
    )
    if has_expert_ratings(recordings):
        recordings = _select_clear_sentences(recordings)
    recordings = audit.prepare(recordings.screen(), one_file_per_person=one_file_per_person)
    if has_expert_ratings(recordings):
        recordings.table["rating"] = recordings.table.total
    elif ratings.is_rating(recordings):
        recordings = _binarize_ratings(recordings)
    else:
        recordings.table = recordings.table.drop(columns="rating", errors="ignore")
    return recordings


def list_other_sources(data: str, second_data: str, *, adult_voices: bool) -> list[str]:
    """List the data that is studied beside `data`. The user's own never brings in a corpus.

    Parameters
    ----------
    data : str
        The main data.
    second_data : str
        Further data, or an empty string.
    adult_voices : bool
        Whether to add voiced and svd, if `data` is speechocean.

    Returns
    -------
    sources : list of str
    """
    sources = [second_data] if second_data else []
    if adult_voices and data == "speechocean":
        sources += ["voiced", "svd"]
    return list(dict.fromkeys(sources))


def has_expert_ratings(recordings: Recordings) -> bool:
    """Test whether experts have rated each word and phone of the recordings.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    bool
    """
    return recordings.name == "speechocean" and "fluency" in recordings.table


def get_bandwidth_hz(recordings: Recordings) -> float:
    """Return the highest frequency that every one of the recordings can hold, up to 8 kHz.

    Parameters
    ----------
    recordings : Recordings
    """
    return min(RATE, int(recordings.table.sample_rate.min())) / 2


def simulate_children(
    *, count_per_class: int, seed: int, labels: Sequence[str] = DISORDERS
) -> Recordings:
    """Simulate children with caricatures of the paper's four disorders.

    Each child has a severity, a voice and a recording channel of their own. The channel identifies
    the child but not the class, so a split that shares children between training and test inflates
    a score. Age and sex are random, and predict nothing.

    Parameters
    ----------
    count_per_class : int
        Number of children in each class. Each has one recording of two sentences.
    seed : int
    labels : sequence of str, default=DISORDERS
        A label that is not in ``DISORDERS`` gives typical speech.

    Returns
    -------
    recordings : Recordings
    """
    rng = np.random.default_rng(seed)
    rows = []
    for label in labels:
        for number in range(1, count_per_class + 1):
            texts = generate_sentences(_SENTENCES_PER_CHILD, rng)
            signal = simulate_reading(label, texts, rng, severity=rng.uniform(*_SEVERITY_RANGE))
            rows.append(
                {
                    "name": f"{label}-{number:02}",
                    "speaker": f"{label}-{number:02}",
                    "label": label,
                    "age": float(rng.integers(5, MAX_CHILD_AGE)),
                    "sex": str(rng.choice(["female", "male"])),
                    "text": " ".join(texts),
                    "signal": _apply_random_channel(signal, rng),
                }
            )
    return Recordings.from_simulation(rows)


def simulate_reading(
    label: str, texts: Sequence[str], rng: np.random.Generator, *, severity: float = 1.0
) -> Signal:
    """Synthesize a child who reads `texts` word by word, with `severity` from 0 to 1."""
    voice = Voice(
        pitch=rng.uniform(210, 300), tract=rng.uniform(1.15, 1.3), tempo=rng.uniform(0.8, 1.2)
    )
    if label == "dysphonia":  # a rough and breathy voice
        voice = replace(
            voice,
            jitter=voice.jitter + severity * rng.uniform(0.025, 0.055),
            breath=voice.breath + severity * rng.uniform(0.13, 0.28),
        )
    segments = [Segment(SILENCE, _EDGE_SILENCE_MS)]
    for text in texts:
        for word in text.split():
            segments += _apply_disorder(synthesis.plan_word(word, voice, rng), label, severity, rng)
            segments.append(Segment(SILENCE, _WORD_PAUSE_MS))
        segments.append(Segment(SILENCE, _SENTENCE_PAUSE_MS))
    return synthesis.synthesize_segments(segments, voice, rng)


def simulate_substitution(seed: int) -> tuple[Signal, Signal, Signal]:
    """Synthesize three readings of ``EXAMPLE_TEXT`` by one voice, the last with a wrong vowel.

    Parameters
    ----------
    seed : int

    Returns
    -------
    correct, repeated, substituted : ndarray of shape (n_samples,)
        Audio at 16 kHz. In the last, every EH is spoken as IY.
    """
    voice = Voice(pitch=210, tract=1.15)
    rng = np.random.default_rng(seed)
    silence = Segment(SILENCE, _WORD_PAUSE_MS)

    def read_with_vowel(vowel: str) -> Signal:
        segments = []
        for word in EXAMPLE_TEXT.split():
            pronunciation = " ".join(pronounce(word)).replace("EH", vowel)
            segments += synthesis.plan_word(pronunciation, voice, rng)
        return synthesis.synthesize_segments([silence, *segments, silence], voice, rng)

    return read_with_vowel("EH"), read_with_vowel("EH"), read_with_vowel("IY")


def _apply_disorder(
    segments: list[Segment], label: str, severity: float, rng: np.random.Generator
) -> list[Segment]:
    """Return one word's `segments` as a child with the disorder `label` would say them."""
    if label == "dyslalia" and rng.random() < severity:  # sibilants and R are replaced
        return [
            segment._replace(phone=_LISP_SUBSTITUTIONS.get(segment.phone, segment.phone))
            for segment in segments
        ]
    if label == "dyslexia":  # labored reading draws out each sound
        stretch_factors = 1 + severity * rng.uniform(0.8, 1.6, len(segments))
        return [
            segment._replace(ms=round(segment.ms * factor))
            for segment, factor in zip(segments, stretch_factors, strict=True)
        ]
    if label == "stuttering" and rng.random() < severity * _STUTTER_PROBABILITY:
        vowel_index = [segment.phone in VOWELS for segment in segments].index(True)
        first_syllable = segments[: vowel_index + 1]
        attempt = [part._replace(ms=min(part.ms, _STUTTER_SEGMENT_MS)) for part in first_syllable]
        attempt.append(Segment(SILENCE, _STUTTER_SEGMENT_MS))
        return attempt * int(rng.integers(2, 4)) + segments
    return segments


def _apply_random_channel(signal: Signal, rng: np.random.Generator) -> Signal:
    """Simulate a microphone's frequency response, and a room's stationary noise."""
    fft_length = scipy.fft.next_fast_len(len(signal), real=True)
    frequencies_hz = scipy.fft.rfftfreq(fft_length, 1 / RATE)

    def equalize_randomly(samples: np.ndarray) -> np.ndarray:
        knot_gains_db = rng.normal(0, _CHANNEL_GAIN_STD_DB, len(_CHANNEL_KNOTS_HZ))
        gains = 10 ** (np.interp(frequencies_hz, _CHANNEL_KNOTS_HZ, knot_gains_db) / 20)
        spectrum = scipy.fft.rfft(samples, fft_length)
        return scipy.fft.irfft(gains * spectrum, fft_length)[: len(samples)]

    speech = equalize_randomly(signal)
    noise = equalize_randomly(rng.standard_normal(len(signal)))
    snr_db = rng.uniform(*_CHANNEL_SNR_RANGE_DB)
    mixture = speech + noise * speech.std() / noise.std() / 10 ** (snr_db / 20)
    return (mixture * np.abs(signal).max() / np.abs(mixture).max()).astype(np.float32)


def _select_clear_sentences(corpus: Recordings) -> Recordings:
    """Label the children's sentences by their ratings, and keep all that have a clear class."""
    table = corpus.table[corpus.table.age <= MAX_CHILD_AGE]
    lower_rating = table[["accuracy", "fluency"]].min(axis=1)
    rating_gap = (table.fluency - table.accuracy).abs()
    is_typical = lower_rating >= _MIN_TYPICAL_RATING
    is_atypical = (lower_rating <= _MAX_ATYPICAL_RATING) & (rating_gap >= _MIN_RATING_GAP)
    labels = np.select(
        [is_typical, table.accuracy < table.fluency], ["typical", "mispronounced"], "disfluent"
    )

    selected = table.assign(label=labels)[is_typical | is_atypical]
    notes = [*corpus.notes, LEARNER_NOTE, _CLASS_NOTE]
    return replace(corpus, table=selected.sort_index(), notes=notes)


def _binarize_ratings(recordings: Recordings) -> Recordings:
    """Split ordered labels into the two most equal classes, since the network needs classes."""
    rating = pd.to_numeric(recordings.table.label)
    candidates = sorted(set(rating))[1:]
    threshold = min(candidates, key=lambda value: abs(np.mean(rating < value) - 0.5))
    labels = np.where(rating < threshold, f"below {threshold:g}", f"from {threshold:g} up")
    note = (
        f"The labels are ordered ratings. For the classifiers, they are divided at {threshold:g}."
    )
    table = recordings.table.assign(rating=rating, label=labels)
    return replace(recordings, table=table, notes=[*recordings.notes, note])
