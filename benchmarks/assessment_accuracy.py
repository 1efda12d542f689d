"""How often `assess` finds simulated miscues and close substitutions in held-out speakers.

python benchmarks/assessment_accuracy.py [FSDD_RECORDINGS_DIRECTORY]

A close substitution is simulated by changing one well-read word of the text to a minimal pair. The
optional directory holds the Free Spoken Digit Dataset's single words at 8 kHz.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from speechlab import audio, corpora
from speechlab.corpora import Recordings, speechocean
from speechlab.defects.assessment import Assessment, assess
from speechlab.defects.assessment.confusions import CONFUSED_PAIRS
from speechlab.defects.experiment.miscue_detection import (
    MIN_WELL_READ_RATING,
    evaluate_miscue_detection,
)
from speechlab.errors import RecordingError
from speechlab.evaluation import intervals
from speechlab.phonetics import lexicon
from speechlab.phonetics.recognition import VOCABULARY_PATH

SENTENCE_COUNT = 250
DIGITS = "zero one two three four five six seven eight nine".split()
FSDD_TEST_PATTERN = "*_[0-4].wav"
LISP_PAIR = {"S", "TH"}

Trial = tuple[str, str, bool]  # what is counted, the speaker, and whether the word was flagged


@cache
def index_vocabulary() -> dict[tuple[str, ...], str]:
    """Map each pronunciation to its commonest word."""
    words = VOCABULARY_PATH.read_text(encoding="utf-8").split()
    return {lexicon.pronounce(word): word for word in reversed(words)}


@cache
def list_minimal_pairs(word: str) -> list[tuple[str, set[str]]]:
    """List the words that differ from `word` by one confused pair of phones, with that pair."""
    phones = lexicon.pronounce(word)
    own_pronunciations = set(lexicon.list_pronunciations(word))
    minimal_pairs = []
    for position, phone in enumerate(phones):
        for pair in (set(pair) for pair in CONFUSED_PAIRS if phone in pair):
            changed = (*phones[:position], *pair - {phone}, *phones[position + 1 :])
            other = index_vocabulary().get(changed)
            if other and own_pronunciations.isdisjoint(lexicon.list_pronunciations(other)):
                minimal_pairs.append((other, pair))
    return minimal_pairs


def find_flagged_words(result: Assessment) -> np.ndarray:
    """Return whether each word has a missed phone, or a status other than correct or repeated."""
    has_missed_phone = result.words.word_index.isin(
        result.phones.word_index[result.phones.heard != ""]
    )
    return (has_missed_phone | ~result.words.status.isin(["correct", "repeated"])).to_numpy()


def generate_sentence_trials(recordings: Recordings, *, lisp_only: bool) -> Iterator[Trial]:
    """Assess sentences with their own text, and with one word changed to a minimal pair."""
    rated_words, _ = speechocean.ratings(recordings)
    rng = np.random.default_rng(0)
    for name, rows in rated_words.groupby("recording"):
        signal = recordings.signal(name)
        speaker = recordings.table.speaker[name]
        words = list(rows.word)
        correct_indices = np.flatnonzero(rows.accuracy >= MIN_WELL_READ_RATING)
        for is_flagged in find_flagged_words(assess(signal, " ".join(words)))[correct_indices]:
            yield "correct words in sentences", speaker, is_flagged

        changes = [
            (index, other, pair)
            for index in correct_indices
            for other, pair in list_minimal_pairs(words[index])
        ]
        changes = [change for change in changes if not lisp_only or change[2] == LISP_PAIR]
        if changes:
            index, other, _ = changes[rng.integers(len(changes))]
            result = assess(signal, " ".join([*words[:index], other, *words[index + 1 :]]))
            if len(result.words) == len(words):  # an abbreviation may be several words
                kind = "S and TH" if lisp_only else "minimal pairs"
                yield f"{kind} in sentences", speaker, find_flagged_words(result)[index]


def has_lisp_pair(text: str) -> bool:
    """Return whether a word of `text` has a minimal pair with S for TH or the reverse."""
    words = text.lower().split()
    return any(pair == LISP_PAIR for word in words for _, pair in list_minimal_pairs(word))


def generate_digit_trials(directory: Path) -> Iterator[Trial]:
    """Assess single digits as themselves and as a minimal pair. A refusal counts as a flag."""
    rng = np.random.default_rng(0)
    for path in sorted(directory.glob(FSDD_TEST_PATTERN)):
        digit, speaker, _ = path.stem.split("_")
        word = DIGITS[int(digit)]
        texts = {"correct digits at 8 kHz": word}
        if minimal_pairs := list_minimal_pairs(word):
            texts["minimal pairs of digits"], _ = minimal_pairs[rng.integers(len(minimal_pairs))]
        signal = audio.load(path)
        for kind, text in texts.items():
            try:
                yield kind, speaker, find_flagged_words(assess(signal, text)).any()
            except RecordingError:
                yield kind, speaker, True


def print_flag_rates(trials: Iterator[Trial]) -> None:
    """Print the fraction of flagged words of each kind, with an interval over the speakers."""
    table = pd.DataFrame(trials, columns=["kind", "speaker", "is_flagged"])
    for kind, rows in table.groupby("kind"):
        rate = intervals.proportion(rows.is_flagged, rows.speaker)
        print(f"Flagged, of {len(rows)} {kind}: {rate:.1%}", flush=True)


if __name__ == "__main__":
    test = corpora.listing("speechocean").select_held_out()
    print(evaluate_miscue_detection(test).rates.to_string(), flush=True)
    sentences = test.sample(SENTENCE_COUNT, seed=0)
    print_flag_rates(generate_sentence_trials(sentences, lisp_only=False))
    lisp_sentences = test.subset(test.table.text.map(has_lisp_pair))
    print_flag_rates(generate_sentence_trials(lisp_sentences, lisp_only=True))
    for argument in sys.argv[1:]:
        print_flag_rates(generate_digit_trials(Path(argument)))
