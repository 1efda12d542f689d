"""Examples for the later stages, from an adapted acoustic model's outputs for held-out speakers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from assessor.crops import simulate_telephone
from assessor.regressor_training import Example
from speechlab.audio import Signal
from speechlab.corpora import Recordings, speechocean
from speechlab.defects.assessment import features, miscues, regressor
from speechlab.defects.assessment.assessor import compute_native_outputs, decode_verbatim
from speechlab.defects.assessment.confusions import CONFUSION_MASK
from speechlab.defects.assessment.features import SAMPLES_PER_FRAME
from speechlab.defects.assessment.miscues import Phrase
from speechlab.defects.experiment.agreement import transfer_ratings
from speechlab.phonetics import acoustic_model, lexicon
from speechlab.phonetics.features import compute_log_mel
from speechlab.phonetics.lexicon import PHONES
from speechlab.progress import show_progress

MIN_CORRECT_RATING = 1.75  # of 2; at most one rater heard an accent

_TELEPHONE_FRACTION = 0.25  # of the sentences, which come again band-limited
_SINGLE_WORD_TELEPHONE_FRACTION = 0.5
_MAX_WORD_MARGIN_FRAMES = 8
_SUBSTITUTED_COPY_COUNT = 2
_CLOSE_SUBSTITUTION_FRACTION = 0.8
_PARTIAL_READING_FRACTION = 0.15  # of the sentences, for each of an early stop and trailing speech


class PhoneExamples(NamedTuple):
    """Phones of the text that were either pronounced correctly or replaced."""

    features: NDArray
    phone_ids: NDArray
    is_replaced: NDArray


class Reference(NamedTuple):
    """The ratings that the experts gave to the phones, the words and the whole of one text."""

    phones: pd.DataFrame
    word_ratings: NDArray
    sentence_ratings: NDArray


@dataclass
class HeldOutData:
    """Training data for the regressor, the substitution detector and the check of the text."""

    examples: list[Example] = field(default_factory=list)
    phone_examples: list[PhoneExamples] = field(default_factory=list)
    true_text_features: list[NDArray] = field(default_factory=list)
    false_text_features: list[NDArray] = field(default_factory=list)


class Analysis:
    """One acoustic model's outputs for a signal, aligned with every word of its text."""

    def __init__(self, signal: Signal, text: str, weights: acoustic_model.Weights) -> None:
        self.log_mel = compute_log_mel(signal)
        self.outputs = acoustic_model.compute_logits(self.log_mel, weights)
        self.log_probabilities = features.compute_log_probabilities(self.outputs)
        decoded = miscues.decode_text(self.log_probabilities, text)
        self.match_features = miscues.extract_match_features(self.log_probabilities, decoded)
        if len(decoded.attempts) < len(decoded.words):
            decoded = decode_verbatim(self.log_probabilities, text)
        self.phrases = miscues.align_phrases(self.log_probabilities, decoded)
        self.native_outputs = compute_native_outputs(self.log_mel, self.phrases)

    def extract_features(self, phrase: Phrase) -> NDArray:
        """Return the pronunciation features of each phone of `phrase`."""
        narrowband = features.is_narrowband(self.log_mel)
        return phrase.extract_features(
            self.outputs, self.native_outputs, self.log_mel, narrowband=narrowband
        )


def add_held_out_data(
    held_out_data: HeldOutData, weights: acoustic_model.Weights, recordings: Recordings, seed: int
) -> None:
    """Run an adapted model on held-out speakers' sentences and words, and append the examples."""
    table = recordings.table
    words, phones = speechocean.ratings(recordings)
    word_ratings = words.groupby("recording").total
    phones_by_recording = phones.groupby("recording")
    rng = np.random.default_rng(seed)

    previous_log_probabilities = np.empty((0, features.PHONE_COUNT), np.float32)
    for name in show_progress(rng.permutation(table.index), "Running on held-out speakers"):
        signal = recordings.signal(name)
        text = table.text[name]
        reference = Reference(
            phones_by_recording.get_group(name),
            word_ratings.get_group(name).to_numpy(),
            table.loc[name, regressor.SENTENCE_SCALES].to_numpy(float),
        )
        analysis = Analysis(signal, text, weights)
        versions = [(analysis, reference)]
        if rng.random() < _TELEPHONE_FRACTION:
            versions.append((Analysis(simulate_telephone(signal, rng), text, weights), reference))
        word_signal, word, word_reference = cut_word(signal, analysis.phrases[0], reference, rng)
        versions.append((Analysis(word_signal, word, weights), word_reference))
        for version, version_reference in versions:
            _add_examples(held_out_data, version, version_reference, rng)

        false_text = rng.choice(table.text[table.text != text])
        log_probabilities = analysis.log_probabilities
        held_out_data.false_text_features.append(_match_text(log_probabilities, false_text))
        if rng.random() < _PARTIAL_READING_FRACTION:
            with_other_speech = np.vstack([log_probabilities, previous_log_probabilities])
            held_out_data.true_text_features += [
                _match_text(log_probabilities, f"{text} {false_text}"),
                _match_text(with_other_speech, text),
            ]
        held_out_data.true_text_features.append(analysis.match_features)
        held_out_data.false_text_features.append(
            _match_text(versions[-1][0].log_probabilities, rng.choice(false_text.split()))
        )
        held_out_data.true_text_features.append(versions[-1][0].match_features)
        previous_log_probabilities = log_probabilities


def cut_word(
    signal: Signal, phrase: Phrase, reference: Reference, rng: np.random.Generator
) -> tuple[Signal, str, Reference]:
    """Cut a random word out of a phrase, and return its signal, its text and its ratings."""
    aligned = phrase.aligned
    position = rng.choice(aligned.word_indices)
    in_word = aligned.word_indices == position
    frames = phrase.frames.start + np.array(
        [aligned.start_frames[in_word][0], aligned.end_frames[in_word][-1]]
    )
    background = signal[: SAMPLES_PER_FRAME * aligned.start_frames[0] // 2]
    margin_lengths = SAMPLES_PER_FRAME * rng.integers(1, _MAX_WORD_MARGIN_FRAMES + 1, size=2)
    before, after = (np.resize(background, length) for length in margin_lengths)
    word_signal = np.concatenate([before, signal[slice(*SAMPLES_PER_FRAME * frames)], after])
    if rng.random() < _SINGLE_WORD_TELEPHONE_FRACTION:
        word_signal = simulate_telephone(word_signal, rng)

    word_index = phrase.word_indices[position]
    rating = reference.word_ratings[word_index]
    sentence_ratings = {"total": rating, "accuracy": rating}
    word_reference = Reference(
        reference.phones[reference.phones.word_index == word_index].assign(word_index=0),
        np.array([rating]),
        np.array([sentence_ratings.get(scale, np.nan) for scale in regressor.SENTENCE_SCALES]),
    )
    return word_signal, aligned.words[position], word_reference


def build_targets(phrase: Phrase, reference: Reference) -> NDArray:
    """Return the experts' ratings at each aligned phone: (n_phones, len(SCALES))."""
    labels = np.array(PHONES)[phrase.aligned.phone_ids]
    word_indices = phrase.word_indices[phrase.aligned.word_indices]
    rated_indices, rated_labels, ratings = (
        reference.phones[column].to_numpy() for column in ("word_index", "phone", "accuracy")
    )
    targets = np.empty((len(labels), len(regressor.SCALES)))
    for word_index in phrase.word_indices:
        in_word = word_indices == word_index
        is_rated = rated_indices == word_index
        targets[in_word, regressor.PHONE_COLUMN] = transfer_ratings(
            list(ratings[is_rated]), list(rated_labels[is_rated]), list(labels[in_word])
        )
    targets[:, regressor.WORD_COLUMN] = reference.word_ratings[word_indices]
    targets[:, regressor.SENTENCE_COLUMNS] = reference.sentence_ratings
    return targets


def substitute_phones(
    phrase: Phrase, is_correct: NDArray, rng: np.random.Generator
) -> tuple[list[str], NDArray]:
    """Change one correctly pronounced phone in every other word of the text.

    Good speakers in the corpus hardly ever replace a sound, as a child with a lisp does, so the
    text is changed instead. Return each word's phones, and the positions of the changes.
    """
    aligned = phrase.aligned
    labels = np.array(PHONES)[aligned.phone_ids]
    word_count = len(aligned.words)
    positions = []
    for word_index in range(rng.integers(min(2, word_count)), word_count, 2):
        candidates = np.flatnonzero(is_correct & (aligned.word_indices == word_index))
        if len(candidates):
            position = rng.choice(candidates)
            labels[position] = _draw_substitute(aligned.phone_ids[position], rng)
            positions.append(position)
    words = [" ".join(labels[aligned.word_indices == index]) for index in range(word_count)]
    return words, np.array(positions, int)


def _draw_substitute(phone_id: int, rng: np.random.Generator) -> str:
    """Draw a phone that is confused with this one or, less often, any other of its class."""
    confusable_ids = np.flatnonzero(CONFUSION_MASK[phone_id])
    if len(confusable_ids) and rng.random() < _CLOSE_SUBSTITUTION_FRACTION:
        return PHONES[rng.choice(confusable_ids)]
    label = PHONES[phone_id]
    same_class = lexicon.VOWELS if label in lexicon.VOWELS else lexicon.CONSONANTS
    return rng.choice([other for other in same_class if other != label])


def _add_examples(
    held_out_data: HeldOutData, analysis: Analysis, reference: Reference, rng: np.random.Generator
) -> None:
    """Append the examples of each phrase for the regressor and the substitution detector."""
    for phrase in analysis.phrases:
        aligned = phrase.aligned
        targets = build_targets(phrase, reference)
        phone_features = analysis.extract_features(phrase)
        held_out_data.examples.append(Example(phone_features, aligned.word_indices, targets))

        is_correct = targets[:, regressor.PHONE_COLUMN] >= MIN_CORRECT_RATING
        held_out_data.phone_examples += [
            _select_phones(phone_features, phrase, is_correct, is_replaced=False),
            *_generate_substitutions(analysis, phrase, is_correct, rng),
        ]


def _generate_substitutions(
    analysis: Analysis, phrase: Phrase, is_correct: NDArray, rng: np.random.Generator
) -> Iterator[PhoneExamples]:
    """Align a phrase with changed copies of its text, and yield the changed phones."""
    log_probabilities = analysis.log_probabilities[phrase.frames]
    for _ in range(_SUBSTITUTED_COPY_COUNT):
        words, positions = substitute_phones(phrase, is_correct, rng)
        changed = phrase._replace(aligned=features.align_pronunciations(log_probabilities, words))
        yield _select_phones(
            analysis.extract_features(changed), changed, positions, is_replaced=True
        )


def _select_phones(
    phone_features: NDArray, phrase: Phrase, rows: NDArray, *, is_replaced: bool
) -> PhoneExamples:
    """Return these `rows` of a phrase as examples of one class."""
    phone_ids = phrase.aligned.phone_ids[rows]
    return PhoneExamples(phone_features[rows], phone_ids, np.full(len(phone_ids), is_replaced))


def _match_text(log_probabilities: NDArray, text: str) -> NDArray:
    """Return the match features of a recording and a text."""
    decoded = miscues.decode_text(log_probabilities, text)
    return miscues.extract_match_features(log_probabilities, decoded)
