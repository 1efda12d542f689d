"""How often `assess` finds simulated miscues, which are spliced into real readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings, speechocean
from speechlab.defects.assessment import Assessment, align_reading, assess, miscues, results
from speechlab.defects.assessment.features import OMITTED, SAMPLES_PER_FRAME
from speechlab.evaluation import intervals
from speechlab.progress import show_progress

AUDIO_OMISSION = "omission, cut from the audio"
TEXT_OMISSION = "omission, added to the text"
PART_WORD_REPETITION = "repetition of part of a word"
FALSE_ALARM = "false alarm on a well-read word"
FALSE_MISPRONUNCIATION = "well-read word called mispronounced"

MIN_WELL_READ_RATING = 9  # of 10, for a word's accuracy
MIN_WORD_COUNT = 4
_MIN_SENTENCE_ACCURACY = 6  # in a worse reading, the words' times are too uncertain to splice at
_PAUSE_RANGE_S = (0.05, 0.4)
_FRAGMENT_RANGE_S = (0.15, 0.25)
_MAX_END_ERROR_S = 0.2
_MAX_TOTAL_ERROR = 0.5


class SplicedReading(NamedTuple):
    """A reading with one simulated miscue at the word `word_index`."""

    kind: str
    signal: Signal
    text: str
    word_index: int


@dataclass(frozen=True)
class MiscueDetection:
    """How often `assess` handles simulated miscues correctly.

    Attributes
    ----------
    rates : DataFrame
        For each kind of miscue and of false alarm, its ``rate`` as an Estimate and the number of
        ``trials``. False alarms are counted in the unchanged readings.
    """

    rates: pd.DataFrame

    def collect_metrics(self) -> dict[str, intervals.Estimate]:
        """Name the rates for results.json, as in ``miscue_early_stop_rate``.

        Returns
        -------
        metrics : dict of str to Estimate
        """
        names = "miscue_" + self.rates.index.str.replace(r"\W+", "_", regex=True) + "_rate"
        return dict(zip(names, self.rates.rate, strict=True))


def locate_words(signal: Signal, text: str) -> list[slice]:
    """Return the samples of each word, by forced alignment."""
    aligned = align_reading(signal, text).aligned
    spans = []
    for word_index in range(len(aligned.words)):
        in_word = aligned.word_indices == word_index
        start, end = aligned.start_frames[in_word][0], aligned.end_frames[in_word][-1]
        spans.append(slice(SAMPLES_PER_FRAME * start, SAMPLES_PER_FRAME * end))
    return spans


def splice_miscues(
    signal: Signal,
    text: str,
    spans: list[slice],
    other_word: tuple[str, Signal],
    other_speech: Signal,
    rng: np.random.Generator,
) -> Iterator[SplicedReading]:
    """Yield a copy of a reading for each kind of miscue.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    text : str
        Words that are separated by spaces.
    spans : list of slice
        The samples of each of at least MIN_WORD_COUNT words.
    other_word : tuple of str and ndarray
        A word of the same speaker, to add to the text or to the audio.
    other_speech : ndarray
        Another speaker's recording, to append.
    rng : numpy.random.Generator
    """
    background = signal[: max(SAMPLES_PER_FRAME, spans[0].start // 2)]

    def draw_pause() -> Signal:
        return np.resize(background, int(RATE * rng.uniform(*_PAUSE_RANGE_S)))

    def splice(kind: str, index: int, parts: list[Signal], resume: int) -> SplicedReading:
        spliced = np.concatenate([signal[: spans[index].start], *parts, signal[resume:]])
        return SplicedReading(kind, spliced, text, index)

    index = int(rng.integers(len(spans) - 1))
    yield splice(AUDIO_OMISSION, index, [], spans[index].stop)
    words = text.split()
    other_word_text, other_word_signal = other_word
    longer_text = " ".join([*words[:index], other_word_text, *words[index:]])
    yield SplicedReading(TEXT_OMISSION, signal, longer_text, index)
    index = int(rng.integers(2, len(spans)))
    yield splice("early stop", index, [draw_pause()], len(signal))
    yield SplicedReading("trailing speech", np.append(signal, other_speech), text, len(spans) - 1)
    index = int(rng.integers(len(spans)))
    repeats = [signal[spans[index]], draw_pause()] * int(rng.integers(1, 3))
    yield splice("repetition", index, repeats, spans[index].start)
    index = int(np.argmax([span.stop - span.start for span in spans]))
    fragment = signal[spans[index]][: int(RATE * rng.uniform(*_FRAGMENT_RANGE_S))]
    repeats = [fragment, draw_pause()] * int(rng.integers(1, 3))
    yield splice(PART_WORD_REPETITION, index, repeats, spans[index].start)
    index = int(rng.integers(1, len(spans)))
    yield splice("insertion", index, [other_word_signal, draw_pause()], spans[index].start)


def is_handled(spliced: SplicedReading, result: Assessment, original: Assessment) -> bool:
    """Return whether `result` shows the miscue, given the result for the `original` reading."""
    statuses = result.words.status.to_numpy()
    index = spliced.word_index
    if spliced.kind in (AUDIO_OMISSION, TEXT_OMISSION):
        return statuses[index] == OMITTED
    if spliced.kind == "early stop":
        return result.counts["not_reached"] == len(statuses) - index
    if spliced.kind == "trailing speech":
        end_error_s = abs(result.words.end_s.max() - original.words.end_s.max())
        return end_error_s <= _MAX_END_ERROR_S and (
            abs(result.total - original.total) <= _MAX_TOTAL_ERROR
        )
    extra = result.extra_speech
    kind = miscues.REPETITION if spliced.kind == PART_WORD_REPETITION else spliced.kind
    return bool(((extra.kind == kind) & (extra.word_index == index)).any())


def find_miscued_words(result: Assessment) -> np.ndarray:
    """Return whether each word is unread, is repeated or follows an insertion."""
    extra = result.extra_speech
    has_extra = result.words.word_index.isin(extra.word_index[extra.kind != miscues.OTHER_SPEECH])
    return (has_extra | result.words.score.isna()).to_numpy()


def draw_readings(
    recordings: Recordings, reading_count: int, seed: int
) -> Iterator[tuple[str, Signal, list[SplicedReading]]]:
    """Yield the name and signal of readings of speechocean, each with its spliced copies."""
    table = recordings.table
    is_usable = table.accuracy >= _MIN_SENTENCE_ACCURACY
    usable = recordings.subset(is_usable & (table.text.str.split().str.len() >= MIN_WORD_COUNT))
    rng = np.random.default_rng(seed)
    for name in show_progress(usable.sample(reading_count, seed=seed).table.index, "Splicing"):
        is_same_speaker = table.speaker == table.speaker[name]
        same_name = rng.choice(table.index[is_same_speaker])
        same_signal = recordings.signal(same_name)
        same_spans = locate_words(same_signal, table.text[same_name])
        index = rng.integers(len(same_spans))
        other_word = table.text[same_name].split()[index], same_signal[same_spans[index]]
        other_speech = recordings.signal(rng.choice(table.index[~is_same_speaker]))

        signal = recordings.signal(name)
        text = table.text[name]
        spans = locate_words(signal, text)
        yield name, signal, list(splice_miscues(signal, text, spans, other_word, other_speech, rng))


def evaluate_miscue_detection(
    recordings: Recordings,
    *,
    reading_count: int = 200,
    seed: int = 0,
) -> MiscueDetection:
    """Splice each kind of miscue into readings, and count how often it is handled correctly.

    Parameters
    ----------
    recordings : Recordings
        Held-out speakers of speechocean.
    reading_count : int, default=200
        Number of readings. Each is assessed as it is, and with each kind of miscue.
    seed : int, default=0

    Returns
    -------
    detection : MiscueDetection
    """
    table = recordings.table
    rated_words, _ = speechocean.ratings(recordings)
    is_well_read = (rated_words.accuracy >= MIN_WELL_READ_RATING).groupby(rated_words.recording)
    trials = []
    for name, signal, spliced_readings in draw_readings(recordings, reading_count, seed):
        speaker = table.speaker[name]
        original = assess(signal, table.text[name])
        for spliced in spliced_readings:
            result = assess(spliced.signal, spliced.text)
            trials.append((spliced.kind, speaker, is_handled(spliced, result, original)))

        mask = is_well_read.get_group(name).to_numpy()
        trials += [(FALSE_ALARM, speaker, flag) for flag in find_miscued_words(original)[mask]]
        is_mispronounced = original.words.status[mask] == results.MISPRONOUNCED
        trials += [(FALSE_MISPRONUNCIATION, speaker, flag) for flag in is_mispronounced]

    by_kind = pd.DataFrame(trials, columns=["kind", "speaker", "hit"]).groupby("kind", sort=False)
    rates = {kind: intervals.proportion(rows.hit, rows.speaker) for kind, rows in by_kind}
    return MiscueDetection(pd.DataFrame({"rate": pd.Series(rates), "trials": by_kind.size()}))
