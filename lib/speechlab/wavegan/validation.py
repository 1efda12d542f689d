"""Validation of the annotator against published manual annotations, and against transcripts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import nan

import numpy as np
import pandas as pd

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.corpora.spooling import SliceableSignal
from speechlab.errors import RecordingError
from speechlab.evaluation.intervals import Estimate, estimate, proportion, resample
from speechlab.phonetics import annotation_readers
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import SILENCE, VOWELS
from speechlab.wavegan import emodb
from speechlab.wavegan.measurement import migration, onsets, vot
from speechlab.wavegan.measurement.annotator import MIN_CLIP_LENGTH, annotate_clip
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS
from speechlab.wavegan.measurement.tokens import Token, find_nearest_token, parse_interval
from speechlab.wavegan.measurement.transcription import PhoneSource, Track, Transcriber

# The annotator was trained or tuned on these speakers of autovot and librispeech, and tuned on
# deepvot's tokens up to this number. Its reported scores exclude them.
TUNED_ON = frozenset(
    "1054 1088 163 1867 19 2136 2416 3242 3526 3947 4640 5789 669 7312 7859".split()
)
LAST_TUNED_TOKEN = 120
# Of those, the network is not trained on these. They choose its thresholds.
LIBRISPEECH_VALIDATION_SPEAKERS = frozenset(["1088", "3526", "669"])

NON_STOP_CONSONANTS = ("F", "HH", "M", "N", "SH")
TOLERANCES_MS = (10, 5)
ALIGNER_ERROR_S = 0.015
MIN_PAUSE_S = 0.1
PAUSE_CONTEXT_S = 0.08  # of a preceding pause, which a clip includes

_PADDING_RANGE_MS = (20, 150)
_PADDING_AMPLITUDE = 3e-4  # relative to the signal's peak

_TrackMeasurer = Callable[[Track], list[Token]]


def score_annotator(
    recordings: Recordings,
    metadata: pd.DataFrame,
    measurements: pd.DataFrame,
    references: Mapping[str, Recordings],
    *,
    seed: int,
) -> pd.DataFrame:
    """Run each check of the annotator that the data supports, excluding its tuning data.

    Parameters
    ----------
    recordings : Recordings
        The recordings that the onsets were cut from.
    metadata : DataFrame with one row per onset
        From `datasets.collect_onsets`.
    measurements : DataFrame with one row per onset
        From `measure`.
    references : mapping of str to Recordings
        As `compare_with_reference` takes them, keyed by the prefix of their metric names.
    seed : int
        Seed for sampling recordings and for padding single words.

    Returns
    -------
    scores : DataFrame indexed by metric name
        `check` (a description), `tokens` (a count) and `score` (an Estimate from 0 to 1).
    """
    rows = {}
    is_scored = (metadata.transcribed != "") & ~metadata.recording.map(_is_tuning_data(recordings))
    if is_scored.any():
        scored = metadata[is_scored]
        f1 = compute_f1(scored.transcribed == "#sTV", measurements.has_s[is_scored], scored.speaker)
        rows["s_f1"] = ("F1 for [s]", len(scored), f1)

        non_stops = annotate_non_stop_words(recordings, seed=seed)
        if len(non_stops):
            rate = proportion(non_stops.has_vot, non_stops.speaker)
            rows["vot_without_stop"] = ("share of other words given a VOT", len(non_stops), rate)

    for number, (prefix, reference) in enumerate(references.items(), start=1):
        pairs = compare_with_reference(reference, seed=seed)
        title = reference.name if reference.public else f"reference set {number}"
        has_right_sign = np.sign(pairs.predicted_ms) == np.sign(pairs.reference_ms)
        score = proportion(has_right_sign)
        rows[f"{prefix}_right_sign"] = (f"{title}: right sign", len(pairs), score)
        for tolerance_ms in TOLERANCES_MS:
            score = proportion((pairs.predicted_ms - pairs.reference_ms).abs() <= tolerance_ms)
            check = f"{title}: within {tolerance_ms} ms"
            rows[f"{prefix}_within_{tolerance_ms}ms"] = (check, len(pairs), score)
    return pd.DataFrame(rows.values(), index=list(rows), columns=["check", "tokens", "score"])


def compare_with_reference(
    recordings: Recordings, *, seed: int = 0, legacy: bool = False
) -> pd.DataFrame:
    """Pair manual annotations with the annotator's, excluding its training and tuning data.

    Parameters
    ----------
    recordings : Recordings
        EMO-DB, or recordings whose TextGrids have a tier `vot`.
    seed : int, default=0
        Seed for padding single words, and for displacing EMO-DB's vowel boundaries.
    legacy : bool, default=False
        Score the rules of release 0.3.0, as a baseline.

    Returns
    -------
    pairs : DataFrame with one row per manual annotation, indexed by recording
        `reference_ms`, and the annotator's `predicted_ms` and `confidence`, which may be NaN.
    """
    rng = np.random.default_rng(seed)
    transcriber = Transcriber(recordings)
    measure_track = migration.measure_track if legacy else vot.measure_track
    pair_annotations = _pair_emodb_stops if recordings.name == "emodb" else _pair_intervals
    pairs_by_recording = recordings.map(
        lambda name: list(pair_annotations(transcriber, name, rng, measure_track)), "Measuring"
    )
    rows = [
        (name, reference_ms, token.vot_ms, token.confidence)
        for name, pairs in pairs_by_recording.items()
        for reference_ms, token in pairs
    ]
    table = pd.DataFrame(rows, columns=["recording", "reference_ms", "predicted_ms", "confidence"])
    return table[~table.recording.map(_is_tuning_data(recordings))].set_index("recording")


def _pair_intervals(
    transcriber: Transcriber, name: str, rng: np.random.Generator, measure_track: _TrackMeasurer
) -> Iterator[tuple[float, Token]]:
    """Yield the VOT of each interval in a recording's tier `vot`, with the nearest token."""
    audio_path = transcriber.recordings.table.path[name]
    path = annotation_readers.find_sidecar(audio_path, ".TextGrid")
    tiers = annotation_readers.read_vot_annotations(path, recording=audio_path) if path else {}
    intervals = [interval for tier in tiers.values() for interval in tier]
    if not intervals:
        raise RecordingError("it has no TextGrid with an interval in a tier called 'vot'")

    tokens = []
    padding_s = 0.0
    for track in transcriber.load_tracks(name):
        if track.source == PhoneSource.SINGLE_WORD:
            # Without padding, the point where the word was cut would reveal the release.
            padded = _prepend_silence(track.signal[:], rng)
            padding_s = (len(padded) - len(track.signal)) / RATE
            track = replace(track, signal=padded)
        tokens += measure_track(track)
    tokens.sort(key=lambda token: token.start_s)

    for release_s, reference_ms in map(parse_interval, intervals):
        index = find_nearest_token(tokens, release_s + padding_s)
        yield reference_ms, Token(nan, nan) if index is None else tokens[index]


def _pair_emodb_stops(
    transcriber: Transcriber, name: str, rng: np.random.Generator, measure_track: _TrackMeasurer
) -> Iterator[tuple[float, Token]]:
    """Yield the manual VOT of each stop in a recording of EMO-DB, with its token."""
    signal = transcriber.recordings.signal(name)
    for syllable in emodb.read_syllables(transcriber.recordings.table.path[name]):
        if np.isnan(syllable.release_s):
            continue
        # The manual boundary is half of the answer, so it is displaced as an aligner's would be.
        boundary_s = syllable.vowel_start_s + rng.uniform(-ALIGNER_ERROR_S, ALIGNER_ERROR_S)
        phones = [
            Phone("AH", 0, syllable.start_s, initial=False),
            Phone(syllable.consonant.upper(), syllable.start_s, boundary_s, initial=False),
            Phone("AH", boundary_s, syllable.vowel_end_s, initial=False),
        ]
        (token,) = measure_track(Track(signal, phones, PhoneSource.FILE))
        yield 1000 * (syllable.vowel_start_s - syllable.release_s), token


def _prepend_silence(signal: Signal, rng: np.random.Generator) -> Signal:
    """Prepend a random duration of faint noise, at the signal's initial DC offset."""
    length = int(rng.integers(*_PADDING_RANGE_MS)) * SAMPLES_PER_MS
    noise = _PADDING_AMPLITUDE * np.abs(signal).max() * rng.standard_normal(length, np.float32)
    offset = signal[: 10 * SAMPLES_PER_MS].mean()
    return np.concatenate([noise + offset, signal])


def _is_tuning_data(recordings: Recordings) -> pd.Series:
    """Return whether the annotator was tuned on each recording."""
    table = recordings.table
    if recordings.name == "deepvot":
        token_numbers = table.path.map(lambda path: int(path.stem.partition("_")[0]))
        return token_numbers <= LAST_TUNED_TOKEN
    if recordings.name == "emodb":
        return table.split != "test"
    if recordings.name in ("autovot", "librispeech"):
        return table.speaker.isin(TUNED_ON)
    return pd.Series(False, table.index)


def extract_non_stop_onsets(
    signal: SliceableSignal,
    phones: Sequence[Phone],
    consonants: Sequence[str] = NON_STOP_CONSONANTS,
) -> Iterator[tuple[str, Signal]]:
    """Yield the consonant and the clip of each word that begins with one of these and a vowel."""
    for index, (consonant, vowel) in enumerate(pairwise(phones)):
        if not consonant.initial or consonant.label not in consonants:
            continue
        if vowel.initial or vowel.label not in VOWELS:
            continue
        start_s = consonant.start
        if index > 0 and is_pause(phones[index - 1]):
            start_s -= PAUSE_CONTEXT_S
        segment = signal[round(start_s * RATE) : round(vowel.end * RATE)]
        if len(segment) >= MIN_CLIP_LENGTH:
            yield consonant.label, onsets.normalize_clip(segment)


def is_pause(phone: Phone) -> bool:
    """Return whether `phone` is a silence longer than `MIN_PAUSE_S`."""
    return phone.label == SILENCE and phone.end - phone.start > MIN_PAUSE_S


def annotate_non_stop_words(
    recordings: Recordings, *, recording_count: int = 150, seed: int = 0
) -> pd.DataFrame:
    """Tabulate `speaker`, `consonant` and `has_vot` for words that begin with f, h, m, n or sh."""
    held_out = recordings.subset(~_is_tuning_data(recordings)).sample(recording_count, seed=seed)
    transcriber = Transcriber(held_out)

    def annotate_recording(name: str) -> list[tuple[str, str, bool]]:
        speaker = held_out.table.loc[name].get("speaker", name)
        return [
            (track.get_speaker_id(speaker), consonant, not np.isnan(annotate_clip(clip).vot_ms))
            for track in transcriber.load_tracks(name)
            if track.source != PhoneSource.RECOGNIZED
            for consonant, clip in extract_non_stop_onsets(track.signal, track.phones)
        ]

    rows = []
    if len(held_out):
        for recording_rows in held_out.map(annotate_recording, "Checking other words").values():
            rows += recording_rows
    return pd.DataFrame(rows, columns=["speaker", "consonant", "has_vot"])


def compute_f1(y_true: pd.Series, y_pred: pd.Series, speakers: pd.Series) -> Estimate:
    """Compute the F1 score of boolean predictions, with an interval from resampling speakers."""
    weights = resample(speakers)
    true_positives = weights @ (y_true & y_pred)
    with np.errstate(invalid="ignore"):
        return estimate(2 * true_positives / (weights @ y_true + weights @ y_pred))
