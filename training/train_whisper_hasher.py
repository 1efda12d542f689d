"""Fit the Whisper hasher on librispeech. Whisper itself is frozen.

usage: python training/train_whisper_hasher.py RECORDING_COUNT

Recordings are cut into utterances of a few words, each with its own augmentation. A linear
discriminant analysis (LDA) of Whisper's states keeps what tells the parts of words apart, and
discards the voice, the channel and the position. A perceptron predicts its outputs from phones,
for typed queries. A logistic regression on held-out speakers gives each match a probability.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
import scipy.stats
import typer
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.neural_network import MLPRegressor

from speechlab import audio, corpora
from speechlab.audio import RATE, Signal, augmentation
from speechlab.errors import RecordingError
from speechlab.nn import whisper
from speechlab.phonetics import alignment
from speechlab.phonetics.acoustic_model import Affine
from speechlab.progress import show_progress
from speechlab.retrieval.phrase_search import calibration, dtw, whisper_hasher
from speechlab.retrieval.phrase_search.hasher import (
    BIT_COUNT,
    HOP_LENGTH,
    STATES_PER_PHONE,
    FrameCodes,
    QueryCodes,
    concatenate_codes,
    pack_bits,
)
from speechlab.retrieval.phrase_search.whisper_hasher import WhisperHasher
from speechlab.storage.cache import get_cache_directory

SEED = 0
PADDING_EXAMPLE_SAMPLES = 2 * RATE
BACKGROUND_FRAME_COUNT = 12_000

# Models
DISCRIMINANT_COUNT = 128
SHRINKAGE = 0.01  # of the within-class covariance, towards its diagonal
PAUSE_FRAME_STEP = 4
HIDDEN_SIZE = 256
TEXT_EPOCH_COUNT = 15
TEXT_PENALTY = 1.0
DURATION_WEIGHT = 5  # of the log duration, against activations of unit variance

# Calibration
MIN_QUERY_PHONES = 4
MAX_QUERY_WORDS = 2
MATCHES_PER_QUERY = 60

# Augmentation
SPEEDS = (0.9, 1, 1.1, 1.2)
MAX_WORD_COUNT = 16  # in an utterance
MARGIN_FRAMES = 6  # of silence, around half of the utterances
REVERBERATION_PROBABILITY = 0.3
NOISE_PROBABILITY = 0.6
NARROWBAND_PROBABILITY = 0.5


class Utterance(NamedTuple):
    """Whisper's features of a few words, and a row for each of their phones.

    The columns of `phones` are ``word``, ``word_index``, ``phone_id``, and ``start`` and ``end``
    in frames of `features`.
    """

    features: NDArray
    phones: pd.DataFrame


def augment_signal(signal: Signal, rng: np.random.Generator) -> Signal:
    """Put a signal into a random room, noise and telephone channel."""
    if rng.random() < REVERBERATION_PROBABILITY:
        reverberation_s = rng.uniform(0.15, 0.9)
        signal = augmentation.reverberate(
            signal, reverberation_s, rng, direct_db=rng.uniform(-6, 12)
        )
    if rng.random() < NOISE_PROBABILITY:
        signal = augmentation.add_random_noise(
            signal, rng, snr_range_db=(8, 40), colorations=[0, 0.7, 1]
        )
    if rng.random() < NARROWBAND_PROBABILITY:
        signal = augmentation.limit_bandwidth(signal)
    return signal


def encode_utterances(
    signal: Signal, text: str, encoder: whisper.Encoder, padding_memory: NDArray, seed: list[int]
) -> list[Utterance]:
    """Cut a recording between its words, and encode each part with its own augmentation."""
    rng = np.random.default_rng(seed)
    signal = audio.resample(signal, RATE * rng.choice(SPEEDS), RATE)
    try:
        aligned = alignment.align_text(signal, text)
    except RecordingError:
        return []
    frame_ratio = audio.HOP_LENGTH / HOP_LENGTH
    phones = pd.DataFrame(
        {
            "word": np.array(aligned.words)[aligned.word_indices],
            "word_index": aligned.word_indices,
            "phone_id": aligned.phone_ids,
            "start": aligned.start_frames * frame_ratio,
            "end": aligned.end_frames * frame_ratio,
        }
    )
    # The utterances' lengths in words are log-uniform.
    word_counts = ((MAX_WORD_COUNT + 1) ** rng.random(len(aligned.words))).astype(int)
    utterance_ids = word_counts.cumsum().searchsorted(phones.word_index, "right")

    utterances = []
    start = 0
    for _, rows in phones.groupby(utterance_ids):
        stop = round(rows.end.iloc[-1])
        margin = rng.choice([0, MARGIN_FRAMES])
        crop = np.pad(signal[start * HOP_LENGTH : stop * HOP_LENGTH], margin * HOP_LENGTH)
        (features,) = whisper_hasher.compute_features(
            encoder, padding_memory, [augment_signal(crop, rng)]
        )
        shift = margin - start
        shifted_rows = rows.assign(start=rows.start + shift, end=rows.end + shift)
        utterances.append(Utterance(features.astype(np.float16), shifted_rows))
        start = stop
    return utterances


def label_frames(utterance: Utterance) -> NDArray:
    """Name each frame's class by its word, phone and half of the phone, or "" in a pause."""
    phones = utterance.phones
    times = np.arange(len(utterance.features)) + 0.25
    rows = phones.start.to_numpy().searchsorted(times, "right") - 1
    starts = phones.start.to_numpy()[rows]
    ends = phones.end.to_numpy()[rows]
    word_indices = phones.word_index.to_numpy()
    positions = rows - word_indices.searchsorted(word_indices[rows])
    halves = times >= (starts + ends) / 2
    columns = zip(phones.word.to_numpy()[rows], positions, halves, strict=True)
    names = [f"{word} {position} {half}" for word, position, half in columns]
    return np.where((rows >= 0) & (times < ends), names, "")


def fit_projection(utterances: Sequence[Utterance]) -> Affine:
    """Fit the LDA with a random rotation to `BIT_COUNT` activations, and the pause logit."""
    features = np.concatenate([utterance.features for utterance in utterances], dtype=np.float32)
    labels = np.concatenate(list(map(label_frames, utterances)))
    is_speech = labels != ""
    mean = features[is_speech].mean(axis=0)
    scale = features[::PAUSE_FRAME_STEP].std(axis=0)
    X = (features - mean) / scale
    pause_model = LogisticRegression(C=0.01, max_iter=200)
    pause_model.fit(X[::PAUSE_FRAME_STEP], ~is_speech[::PAUSE_FRAME_STEP])

    X = X[is_speech]
    y, class_names = pd.factorize(labels[is_speech])
    indicators = scipy.sparse.csr_array((np.ones(len(y), np.float32), (y, np.arange(len(y)))))
    class_sums = indicators @ X
    total_scatter = (X.T @ X).astype(float)
    between_scatter = (class_sums / np.bincount(y)[:, None]).T @ class_sums
    within_covariance = (total_scatter - between_scatter) / (len(y) - len(class_names))
    within_covariance += SHRINKAGE * np.diag(np.diag(within_covariance))
    _, discriminants = scipy.linalg.eigh(total_scatter / len(y), within_covariance)

    rotation = scipy.stats.ortho_group.rvs(BIT_COUNT, random_state=SEED)[:DISCRIMINANT_COUNT]
    kernel = np.hstack([discriminants[:, -DISCRIMINANT_COUNT:] @ rotation, pause_model.coef_.T])
    kernel /= scale[:, None]
    bias = np.append(np.zeros(BIT_COUNT), pause_model.intercept_) - mean @ kernel
    return Affine(kernel.astype(np.float32), bias.astype(np.float32))


def list_pronunciations(phones: pd.DataFrame) -> list[NDArray]:
    """Return the phone ids of each word."""
    return np.split(phones.phone_id.to_numpy(), np.flatnonzero(np.diff(phones.word_index)) + 1)


def fit_text_layers(utterances: Sequence[Utterance], projection: Affine) -> list[Affine]:
    """Regress the activations at the center of each phone's states, and its log duration."""
    contexts = []
    targets = []
    state_centers = (np.arange(STATES_PER_PHONE) + 0.5) / STATES_PER_PHONE
    for features, phones in utterances:
        activations = (features @ projection.kernel + projection.bias)[:, :BIT_COUNT]
        durations = (phones.end - phones.start).to_numpy()
        times = phones.start.to_numpy()[:, None] + durations[:, None] * state_centers
        states = activations[times.astype(int).clip(0, len(activations) - 1)]
        contexts.append(whisper_hasher.encode_phone_contexts(list_pronunciations(phones)))
        log_durations = DURATION_WEIGHT * np.log(durations)
        targets.append(np.column_stack([states.reshape(len(phones), -1), log_durations]))

    model = MLPRegressor(
        hidden_layer_sizes=[HIDDEN_SIZE],
        alpha=TEXT_PENALTY,
        learning_rate_init=3e-3,
        random_state=SEED,
    )
    X = np.concatenate(contexts)
    y = np.concatenate(targets, dtype=np.float32)
    for _ in range(TEXT_EPOCH_COUNT):
        model.partial_fit(X, y)
    model.coefs_[-1][:, -1] /= DURATION_WEIGHT
    model.intercepts_[-1][-1] /= DURATION_WEIGHT
    return list(map(Affine, model.coefs_, model.intercepts_))


def hash_utterance(utterance: Utterance, hasher: WhisperHasher) -> FrameCodes:
    activations, is_speech = hasher.project_features(utterance.features)
    return FrameCodes(pack_bits(activations), is_speech)


def list_phrases(phones: pd.DataFrame) -> Iterator[tuple[str, slice]]:
    """Yield the text and the rows of each sequence of up to `MAX_QUERY_WORDS` words."""
    bounds = np.flatnonzero(np.diff(phones.word_index, prepend=-1, append=-1))
    words = phones.word.to_numpy()[bounds[:-1]]
    for word_count in range(1, MAX_QUERY_WORDS + 1):
        for first in range(len(words) - word_count + 1):
            rows = slice(bounds[first], bounds[first + word_count])
            if rows.stop - rows.start >= MIN_QUERY_PHONES:
                yield " ".join(words[first : first + word_count]), rows


def collect_matches(
    hasher: WhisperHasher, utterances: Sequence[Utterance], speakers: NDArray, *, is_typed: bool
) -> Iterator[tuple[NDArray, NDArray]]:
    """Search the other speakers for each short utterance. Yield the features and the relevance.

    Such an utterance was encoded without its context, as a query is. Most are said by nobody else.
    """
    frame_codes = [hash_utterance(utterance, hasher) for utterance in utterances]
    database = dtw.CodeDatabase(frame_codes, hasher)
    occurrences = defaultdict(list)
    for index, (_, phones) in enumerate(utterances):
        starts, ends = phones.start.to_numpy(), phones.end.to_numpy()
        for text, rows in list_phrases(phones):
            occurrences[text].append((index, starts[rows][0], ends[rows][-1]))

    def is_relevant(candidate: dtw.Candidate, text: str) -> bool:
        positions = np.flatnonzero(frame_codes[candidate.recording].is_speech)
        midpoint = positions[(candidate.first_frame + candidate.last_frame) // 2]
        return any(
            index == candidate.recording and start <= midpoint <= end
            for index, start, end in occurrences[text]
        )

    for (features, phones), speaker in zip(utterances, speakers, strict=True):
        words = phones.drop_duplicates("word_index").word
        if len(words) > MAX_QUERY_WORDS or len(phones) < MIN_QUERY_PHONES:
            continue
        if is_typed:
            query = hasher.encode_pronunciations(list_pronunciations(phones))
        else:
            query = QueryCodes.from_activations(hasher.project_features(features)[0])
        candidates = [
            candidate
            for candidate in database.find_candidates(query, k=1)[:MATCHES_PER_QUERY]
            if speakers[candidate.recording] != speaker
        ]
        if candidates:
            matches = database.align_candidates(query, candidates)
            relevance = [is_relevant(candidate, " ".join(words)) for candidate in candidates]
            yield calibration.compute_match_features(matches), np.array(relevance)


def fit_calibration(
    hasher: WhisperHasher, utterances: Sequence[Utterance], speakers: NDArray
) -> calibration.Calibration:
    """Fit the matches' probabilities on speakers whom the projection and text layers never saw."""
    matches: dict[bool, list[tuple[NDArray, NDArray]]] = defaultdict(list)
    for train, test in GroupKFold(2).split(speakers, groups=speakers):
        fold_hasher = fit_models(hasher, [utterances[index] for index in train])
        held_out = [utterances[index] for index in test]
        for is_typed in (False, True):
            matches[is_typed] += collect_matches(
                fold_hasher, held_out, speakers[test], is_typed=is_typed
            )

    def fit_coefficients(is_typed: bool) -> list[float]:
        X, y = map(np.concatenate, zip(*matches[is_typed], strict=True))
        model = LogisticRegression(C=1e4, fit_intercept=False, solver="newton-cholesky")
        return model.fit(X, y).coef_.ravel().tolist()

    return calibration.Calibration(fit_coefficients(False), fit_coefficients(True))


def fit_models(hasher: WhisperHasher, utterances: Sequence[Utterance]) -> WhisperHasher:
    """Return `hasher` with a new projection, text layers and background codes."""
    projection = fit_projection(utterances)
    text_layers = fit_text_layers(utterances, projection)
    hasher = replace(hasher, projection=projection, text_layers=text_layers)
    order = np.random.default_rng(SEED).permutation(len(utterances))
    codes, _ = concatenate_codes([hash_utterance(utterances[index], hasher) for index in order])
    return replace(hasher, background_codes=codes[:BACKGROUND_FRAME_COUNT])


def fit_hasher(
    hasher: WhisperHasher, utterances: Sequence[Utterance], speakers: NDArray
) -> WhisperHasher:
    """Return `hasher` with all its models fitted, given the speaker of each utterance."""
    probability_model = fit_calibration(hasher, utterances, speakers)
    return replace(fit_models(hasher, utterances), calibration=probability_model)


def train_hasher(recordings: corpora.Recordings, recording_count: int) -> WhisperHasher:
    """Fit the hasher on `recording_count` random `recordings`, which have a text and speaker."""
    encoder = whisper.Encoder(whisper_hasher.MODEL_NAME)
    table = recordings.table
    example = whisper.normalize_level(recordings.signal(table.index[0])[:PADDING_EXAMPLE_SAMPLES])
    # Rounded to the precision in which it is stored.
    padding_memory = encoder.compute_padding_memory(example).astype(np.float16).astype(np.float32)

    memory = joblib.Memory(get_cache_directory() / "features", verbose=0)
    encode = memory.cache(encode_utterances, ignore=["encoder"])
    names = np.random.default_rng(SEED).permutation(table.index)[:recording_count]
    utterances = []
    speakers = []
    for number, name in enumerate(show_progress(names, "Encoding")):
        signal = recordings.signal(name)
        parts = encode(signal, table.text[name], encoder, padding_memory, [SEED, number])
        utterances += parts
        speakers += [table.speaker[name]] * len(parts)

    empty = np.empty(0, np.int64)
    untrained = WhisperHasher(
        encoder.fingerprint, padding_memory, Affine(empty, empty), [], empty, None
    )
    return fit_hasher(untrained, utterances, np.array(speakers))


def main(recording_count: int) -> None:
    """Fit the Whisper hasher on RECORDING_COUNT recordings, and replace the package's weights."""
    hasher = train_hasher(corpora.listing("librispeech"), recording_count)
    hasher.save(whisper_hasher.WEIGHTS_PATH, {"recordings": recording_count})


if __name__ == "__main__":
    typer.run(main)
