"""Alignment of a reading with miscues: omissions, repetitions, insertions and an early stop."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from speechlab.defects.assessment import decoder, features
from speechlab.defects.assessment.decoder import MISCUE_COSTS, Costs, Segment
from speechlab.defects.assessment.features import FRAME_STRIDE, MAX_PHRASE_PHONES
from speechlab.errors import RecordingError
from speechlab.phonetics import lexicon, normalization
from speechlab.phonetics.alignment import Alignment
from speechlab.phonetics.lexicon import PHONE_IDS, SILENCE_ID

REPETITION = "repetition"
INSERTION = "insertion"
OTHER_SPEECH = "other speech"

_MIN_FILLER_FRAMES = 10  # of speech; less is part of a mispronounced word, or a noise
_MAX_RECOVERED_WORDS = 4
_FRAMES_PER_PHONE_RANGE = (2, 15)
_UNUSUAL_READING_COST = 12  # nats; one faint phone must not outweigh the usual reading
_MAX_TOKEN_FRAMES = 1500  # searched for the reading of a number or a date
# A logistic regression on `extract_omission_features`, fitted on the validation speakers.
_OMISSION_COEFFICIENTS = np.array([-1.02, -0.89, 2.23, -1.57])
_OMISSION_INTERCEPT = -0.9
_EXCLUDED_LOG_PROBABILITY = -1e3


class ExtraSpeech(NamedTuple):
    """Speech besides the scored reading of each word.

    `word_index` is that of the repeated word, or of the word that follows.
    """

    kind: str
    word_index: int
    start_frame: int
    end_frame: int


class DecodedReading(NamedTuple):
    """Which words of a text were read, and when.

    Attributes
    ----------
    words : list of str
        All the words of the text, with numbers as they were spoken.
    attempts : list of Segment
        The last attempt at each word that was read, in order.
    extra_speech : list of ExtraSpeech
    """

    words: list[str]
    attempts: list[Segment]
    extra_speech: list[ExtraSpeech]

    def get_pronunciation(self, attempt: Segment) -> str:
        """Return the phones of the accepted pronunciation that fits `attempt` best."""
        pronunciations = lexicon.list_pronunciations(self.words[attempt.word_index])
        return pronunciations[attempt.pronunciation_index]

    def count_matches(self) -> int:
        """Count the attempts that fit their word better than a wildcard does."""
        return sum(attempt.kind == decoder.WORD for attempt in self.attempts)

    def get_other_speech(self) -> list[ExtraSpeech]:
        """Return the speech before the first word that was read, and after the last."""
        return [extra for extra in self.extra_speech if extra.kind == OTHER_SPEECH]


class Phrase(NamedTuple):
    """Consecutive words that are rated together. `aligned` counts frames from `frames.start`."""

    frames: slice
    aligned: Alignment
    word_indices: NDArray  # in the text, of each word of `aligned`

    def extract_features(
        self, outputs: NDArray, native_outputs: NDArray, log_mel: NDArray, *, narrowband: bool
    ) -> NDArray:
        """Apply `features.extract_phone_features` to this phrase's part of a recording."""
        log_mel = log_mel[FRAME_STRIDE * self.frames.start : FRAME_STRIDE * self.frames.stop]
        return features.extract_phone_features(
            outputs[self.frames],
            native_outputs[self.frames],
            log_mel,
            self.aligned,
            narrowband=narrowband,
        )


def decode_text(
    log_probabilities: NDArray, text: str, costs: Costs = MISCUE_COSTS
) -> DecodedReading:
    """Find what was read of a typed `text`, in the reading that fits best, as for "$40"."""
    tokens = normalization.tokenize(text)
    readings = [_drop_unpronounceable(token.readings[0]) for token in tokens]
    if not any(readings):
        raise RecordingError("its text has no English words")
    decoded = decode_words(log_probabilities, list(chain(*readings)), costs)

    spoken_readings = list(readings)
    first_indices = np.cumsum([0, *map(len, readings)])
    for index, token in enumerate(tokens):
        if len(token.readings) > 1:
            word_range = range(first_indices[index], first_indices[index + 1])
            words = _select_reading(log_probabilities, decoded, word_range, token.readings)
            spoken_readings[index] = _drop_unpronounceable(words)
    if spoken_readings == readings:
        return decoded
    return decode_words(log_probabilities, list(chain(*spoken_readings)), costs)


def decode_words(
    log_probabilities: NDArray, words: list[str], costs: Costs = MISCUE_COSTS
) -> DecodedReading:
    """Find the attempts at `words`, and classify all other speech."""
    segments = decoder.decode_reading(log_probabilities, words, costs)
    segments = _recover_last_words(log_probabilities, words, segments)
    attempts = _select_last_attempts(segments)
    attempt_set = set(attempts)
    if np.isfinite(costs.skip):
        attempts = _drop_unspoken(log_probabilities, DecodedReading(words, attempts, []))
    read_indices = {attempt.word_index for attempt in attempts}
    is_speech = log_probabilities.argmax(axis=1) != SILENCE_ID

    extra_speech = []
    for segment in segments:
        if segment in attempt_set:
            continue
        start, end = segment.start_frame, segment.end_frame
        if segment.kind != decoder.FILLER and segment.word_index in read_indices:
            kind = REPETITION
        elif np.count_nonzero(is_speech[start:end]) < _MIN_FILLER_FRAMES:
            continue
        elif attempts and attempts[0].start_frame < start < attempts[-1].start_frame:
            kind = INSERTION
        else:
            kind = OTHER_SPEECH
        extra_speech.append(ExtraSpeech(kind, segment.word_index, start, end))
    return DecodedReading(words, attempts, extra_speech)


def align_phrases(log_probabilities: NDArray, decoded: DecodedReading) -> list[Phrase]:
    """Force-align the phones of the attempts outside the extra speech, a phrase at a time."""
    masked = log_probabilities.copy()
    for extra in decoded.extra_speech:
        masked[extra.start_frame : extra.end_frame] = _EXCLUDED_LOG_PROBABILITY
        masked[extra.start_frame : extra.end_frame, SILENCE_ID] = 0

    attempts = decoded.attempts
    pronunciations = [decoded.get_pronunciation(attempt) for attempt in attempts]
    phone_counts = np.array([len(phones.split()) for phones in pronunciations])
    pause_starts = np.array([attempt.end_frame for attempt in attempts[:-1]], int)
    pause_ends = np.array([attempt.start_frame for attempt in attempts[1:]], int)
    boundaries = [0, *(pause_starts + pause_ends) // 2, len(masked)]
    for extra in decoded.get_other_speech():
        if extra.end_frame <= attempts[0].start_frame:
            boundaries[0] = extra.end_frame
        else:
            boundaries[-1] = min(boundaries[-1], extra.start_frame)

    phrases = []
    for first, end in _split_phrases(phone_counts, pause_ends - pause_starts, 0, len(attempts)):
        frames = slice(boundaries[first], boundaries[end])
        aligned = features.align_pronunciations(masked[frames], pronunciations[first:end])
        word_indices = np.array([attempt.word_index for attempt in attempts[first:end]])
        words = tuple(decoded.words[index] for index in word_indices)
        phrases.append(Phrase(frames, aligned._replace(words=words), word_indices))
    return phrases


def extract_match_features(log_probabilities: NDArray, decoded: DecodedReading) -> NDArray:
    """Return eight features of how well a recording matches the part of its text that is read."""
    probabilities = np.exp(log_probabilities)
    speech_probabilities = 1 - probabilities[:, SILENCE_ID]
    mean_entropy = np.average(entr(probabilities).sum(axis=1), weights=speech_probabilities + 1e-3)

    matched = [attempt for attempt in decoded.attempts if attempt.kind == decoder.WORD]
    matched_frame_count = sum(attempt.end_frame - attempt.start_frame for attempt in matched)
    matched_phone_count = sum(len(decoded.get_pronunciation(word).split()) for word in matched)
    reached_count = decoded.attempts[-1].word_index + 1 if decoded.attempts else 0
    return np.array(
        [
            min(1, matched_frame_count / (speech_probabilities.sum() + 1)),
            np.log1p(min(matched_phone_count, MAX_PHRASE_PHONES)),
            len(matched) / max(1, reached_count),
            len(decoded.attempts) / max(1, reached_count),
            reached_count == len(decoded.words),
            bool(decoded.attempts),
            np.log(min(len(decoded.words), 4)),
            mean_entropy,
        ]
    )


def extract_omission_features(log_probabilities: NDArray, decoded: DecodedReading) -> NDArray:
    """Return four features of whether each attempt is only an edge of its neighbors or a pause.

    They are the logarithms of its duration relative to the speaker's pace, of what its frames would
    cost as the adjacent sounds, of its phone count and of its phones' summed probability.
    """
    attempts = decoded.attempts
    phone_ids = [
        [PHONE_IDS[phone] for phone in decoded.get_pronunciation(attempt).split()]
        for attempt in attempts
    ]
    durations = np.array([attempt.end_frame - attempt.start_frame for attempt in attempts])
    phone_counts = np.array(list(map(len, phone_ids)))
    relative_durations = durations / phone_counts / (durations.sum() / phone_counts.sum())

    deficits = log_probabilities.max(axis=1, keepdims=True) - log_probabilities
    deficits = np.minimum(deficits, MISCUE_COSTS.max_phone_frame)
    padded_ids = [[SILENCE_ID], *phone_ids, [SILENCE_ID]]
    adjacent_costs = []
    probability_sums = []
    for index, attempt in enumerate(attempts):
        frames = slice(attempt.start_frame, attempt.end_frame)
        adjacent_ids = [SILENCE_ID, padded_ids[index][-1], padded_ids[index + 2][0]]
        adjacent_costs.append(deficits[frames, adjacent_ids].min(axis=1).sum())
        probability_sums.append(np.exp(log_probabilities[frames, phone_ids[index]]).sum())
    return np.column_stack(
        [
            np.log(relative_durations),
            np.log1p(adjacent_costs),
            np.log(phone_counts),
            np.log1p(probability_sums),
        ]
    )


def _recover_last_words(
    log_probabilities: NDArray, words: Sequence[str], segments: list[Segment]
) -> list[Segment]:
    """Replace a final filler with the few unread words, if it is about as long as they would be.

    Such a reading more likely ends with poorly read words than with an early stop.
    """
    if len(segments) < 2 or segments[-1].kind != decoder.FILLER:
        return segments
    _, first_index, _, start, end = segments[-1]
    unread_words = words[first_index:]
    phone_count = sum(len(lexicon.pronounce(word)) for word in unread_words)
    speech_frame_count = np.count_nonzero(log_probabilities[start:end].argmax(axis=1) != SILENCE_ID)
    min_frames, max_frames = _FRAMES_PER_PHONE_RANGE
    is_plausible = min_frames * phone_count <= speech_frame_count <= max_frames * phone_count
    if not is_plausible or not 0 < len(unread_words) <= _MAX_RECOVERED_WORDS:
        return segments
    recovered = decoder.decode_reading(
        log_probabilities[start:end], unread_words, decoder.VERBATIM_COSTS
    )
    return segments[:-1] + [
        Segment(decoder.WILDCARD, first_index + index, variant, start + first, start + last)
        for _, index, variant, first, last in recovered
    ]


def _drop_unspoken(log_probabilities: NDArray, decoded: DecodedReading) -> list[Segment]:
    """Return the attempts without the short words that the decoder squeezed in unspoken."""
    if len(decoded.attempts) < 2:
        return decoded.attempts
    omission_features = extract_omission_features(log_probabilities, decoded)
    logits = omission_features @ _OMISSION_COEFFICIENTS + _OMISSION_INTERCEPT
    return list(compress(decoded.attempts, logits < 0))


def _drop_unpronounceable(words: Sequence[str]) -> list[str]:
    """Return the words that have phones."""
    return [word for word in words if lexicon.pronounce(word)]


def _select_reading(
    log_probabilities: NDArray,
    decoded: DecodedReading,
    word_range: range,
    readings: Sequence[Sequence[str]],
) -> Sequence[str]:
    """Return the reading that best fits the frames in which the words of `word_range` belong.

    The attempt on either side is aligned too, since it may have taken some of those frames.
    """
    indices = [attempt.word_index for attempt in decoded.attempts]
    first = bisect_left(indices, word_range.start)
    end = bisect_left(indices, word_range.stop)
    before = decoded.attempts[max(0, first - 1) : first]
    after = decoded.attempts[end : end + 1]
    start_frame = before[0].start_frame if before else 0
    end_frame = after[0].end_frame if after else len(log_probabilities)
    is_adjacent = bool(before) and before[0].word_index == word_range.start - 1
    if first == end and not is_adjacent and word_range.start > 0:
        return readings[0]

    frames = log_probabilities[start_frame:end_frame][:_MAX_TOKEN_FRAMES]
    words_before = [decoded.get_pronunciation(attempt) for attempt in before]
    words_after = [decoded.get_pronunciation(attempt) for attempt in after]
    mismatch_costs = [
        _compute_alignment_cost(frames, [*words_before, *words, *words_after])
        + (_UNUSUAL_READING_COST if index else 0)
        for index, words in enumerate(readings)
    ]
    return readings[int(np.argmin(mismatch_costs))]


def _compute_alignment_cost(log_probabilities: NDArray, words: Sequence[str]) -> float:
    """Return the negative log-likelihood of the forced alignment, or infinity if there is none."""
    try:
        aligned = features.align_pronunciations(log_probabilities, words)
    except RecordingError:
        return np.inf
    frame_indices = np.arange(aligned.frame_count)
    return -float(log_probabilities[frame_indices, aligned.get_frame_phone_ids()].sum())


def _select_last_attempts(segments: Sequence[Segment]) -> list[Segment]:
    """Return the longest sequence of attempts in the text's order, preferring later attempts."""
    last_indices: list[int] = []  # for each length, the lowest word index that ends such a sequence
    last_attempts: list[Segment] = []
    predecessors: dict[Segment, Segment | None] = {}
    for segment in segments:
        if segment.kind in (decoder.WORD, decoder.WILDCARD):
            length = bisect_left(last_indices, segment.word_index)
            predecessors[segment] = last_attempts[length - 1] if length else None
            last_indices[length : length + 1] = [segment.word_index]
            last_attempts[length : length + 1] = [segment]

    attempts = last_attempts[-1:]
    while attempts and (predecessor := predecessors[attempts[-1]]):
        attempts.append(predecessor)
    return attempts[::-1]


def _split_phrases(
    phone_counts: NDArray, pause_lengths: NDArray, first: int, end: int
) -> list[tuple[int, int]]:
    """Split the words from `first` to `end` into short ranges, at long pauses near the middle."""
    if end - first == 1 or phone_counts[first:end].sum() <= MAX_PHRASE_PHONES:
        return [(first, end)]
    margin = (end - first) // 4
    candidates = np.arange(first + max(1, margin), end - margin)
    split = int(candidates[pause_lengths[candidates - 1].argmax()])
    return [
        *_split_phrases(phone_counts, pause_lengths, first, split),
        *_split_phrases(phone_counts, pause_lengths, split, end),
    ]
