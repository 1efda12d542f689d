"""The recordings that the notebook trains and tests on. A recording's label is its sentence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speechlab import audio, corpora
from speechlab.audio import RATE, Signal, augmentation
from speechlab.corpora import Recordings
from speechlab.evaluation import audit
from speechlab.phonetics import features, normalization, synthesis
from speechlab.phonetics.lexicon import SILENCE
from speechlab.phonetics.sentences import generate_sentences
from speechlab.retrieval.transcripts import tokenize_transcripts

if TYPE_CHECKING:
    from speechlab.retrieval.network import HashNetworkConfig
    from speechlab.retrieval.portable import TrainingSet

CLEAN = "clean"
MAX_TEST_RECORDINGS = 10_000  # the distance matrix grows with the square of this
MAX_DURATION_S = 60

_LABEL_COLUMNS = ("label", "sentence", "word")
_MAX_EXAMPLE_DURATION_S = 10
_MAX_LOG_WORD_TEMPO = 0.4
_EDGE_SILENCE = synthesis.Segment(SILENCE, 80)


def simulate_sentences(*, voice_count: int, sentence_count: int, seed: int) -> Recordings:
    """Synthesize several voices that read the same sentences, with a random tempo for each word.

    The variation was chosen so that random-projection hashing scores about as it does on real
    speech. The simulation is therefore no evidence for the order of the methods.

    Parameters
    ----------
    voice_count, sentence_count : int
    seed : int

    Returns
    -------
    recordings : Recordings
        With the columns ``speaker``, ``text``, and ``label``, which identifies the sentence.
    """
    rng = np.random.default_rng(seed)
    texts = generate_sentences(sentence_count, rng)
    rows = []
    for voice_index in range(voice_count):
        voice = synthesis.Voice.random(rng)
        speaker = f"voice{voice_index + 1:02}"
        for sentence_index, text in enumerate(texts):
            label = f"sentence{sentence_index + 1:02}"
            row = {"name": f"{speaker}-{label}", "speaker": speaker, "label": label, "text": text}
            rows.append(row | {"signal": _synthesize_with_uneven_tempo(text, voice, rng)})
    return Recordings.from_simulation(rows)


def load_test_set(data: str, sentence_count: int, *, seed: int) -> Recordings:
    """Load the held-out recordings of `data`.

    Parameters
    ----------
    data : str
        "demo", a corpus name, a directory or a table.
    sentence_count : int
        Maximum number of distinct sentences.
    seed : int
        Seed of the simulation, and of the sample if there are too many recordings.

    Returns
    -------
    recordings : Recordings
        If the data has no labels, each recording is its own sentence, and nothing can be scored.
    """
    recordings = corpora.listing(
        data,
        demo=lambda: simulate_sentences(voice_count=6, sentence_count=12, seed=seed),
        directory_columns=["label", "speaker"],
        labels=_LABEL_COLUMNS,
    ).select_held_out()
    recordings = _select_first_sentences(_ensure_labels(recordings), sentence_count)
    recordings = recordings.sample(MAX_TEST_RECORDINGS, seed=seed).screen()

    long_names = recordings.table.index[recordings.table.duration > MAX_DURATION_S]
    reason = (
        f"over {MAX_DURATION_S} s, so not one sentence; `speechlab retrieval add` takes any length"
    )
    recordings.skip(dict.fromkeys(long_names, reason))
    return recordings


def load_calls(data: str) -> Recordings:
    """Load the test split of a corpus of telephone calls.

    Parameters
    ----------
    data : str
        "harper-valley", or a directory in its layout.

    Returns
    -------
    calls : Recordings
    """
    return corpora.listing(data).select_held_out().screen()


def load_training_sets(
    sources: Sequence[str], test_set: Recordings, *, seed: int
) -> list[Recordings]:
    """Load the training split of each source, and check that none overlaps the test set.

    Parameters
    ----------
    sources : sequence of str
        Values of `data` parameters, whose recordings have a ``text``. Empty strings are ignored.
    test_set : Recordings
    seed : int
        Seed of the simulation.

    Returns
    -------
    training_sets : list of Recordings
    """
    training_sets = []
    for source in filter(None, sources):
        recordings = corpora.listing(
            source,
            demo=lambda: simulate_sentences(voice_count=6, sentence_count=24, seed=seed + 1),
            labels=_LABEL_COLUMNS,
        )
        recordings.require_column("text", "The networks learn from transcribed speech.")
        recordings = recordings.select_split("train").screen()
        is_other_corpus = recordings.public and test_set.public and recordings.name != test_set.name
        if not is_other_corpus and not recordings.simulated:
            audit.require_apart(recordings, test_set)
        training_sets.append(replace(recordings, name=f"{recordings.name} (training)"))
    return training_sets


def name_conditions(noise_db: Sequence[float]) -> dict[str, float | None]:
    """Return the SNR in dB of each test condition: "clean" (None), then "30 dB" and so on."""
    snrs_db = sorted(noise_db, reverse=True)
    return {CLEAN: None} | {f"{snr_db:g} dB": snr_db for snr_db in snrs_db}


def load_noisy_signals(
    recordings: Recordings, snr_db: float | None, *, seed: int
) -> Iterator[Signal]:
    """Yield each recording with white noise at `snr_db`, or clean if that is None."""
    rng = np.random.default_rng(seed)
    for signal in recordings.signals():
        yield signal if snr_db is None else audio.add_noise(signal, snr_db, rng)


def compute_test_log_mels(
    recordings: Recordings, noise_db: Sequence[float], *, seed: int
) -> dict[str, list[NDArray]]:
    """Compute each recording's log-mel spectrogram, without pauses, in each test condition."""
    log_mels = {}
    for condition, snr_db in name_conditions(noise_db).items():
        signals = load_noisy_signals(recordings, snr_db, seed=seed)
        log_mels[condition] = list(map(features.compute_speech_log_mel, signals))
    return log_mels


def build_training_set(
    test_set: Recordings,
    sources: Sequence[Recordings],
    config: "HashNetworkConfig",
    *,
    training_sentences: int,
    speeds: Sequence[float],
    noise_db: Sequence[float],
    pretraining_epochs: int,
    epochs: int,
    seed: int,
    test_log_mels: Mapping[str, Sequence[NDArray]] | None = None,
) -> "TrainingSet":
    """Compute the inputs and labels of the two training stages, and the inputs of the test.

    Parameters
    ----------
    test_set : Recordings
        From `load_test_set`.
    sources : sequence of Recordings
        From `load_training_sets`. Stage 1 uses all of them, and stage 2 the first. If that has no
        labels, each recording is its own sentence.
    config : HashNetworkConfig
    training_sentences : int
        Maximum number of distinct sentences in stage 2.
    speeds : sequence of float
        Playback speeds, as factors. Stage 2 gets each recording at each speed.
    noise_db : sequence of float
        Signal-to-noise ratios of the test, in dB.
    pretraining_epochs, epochs : int
        Maximum epochs of stage 1, and epochs of stage 2.
    seed : int
        Seed of the noise.
    test_log_mels : mapping of str to sequence of ndarray, optional
        `SentenceBenchmark.log_mels` for the same test set, noise and seed, to save computing it.

    Returns
    -------
    training_set : TrainingSet
    """
    from speechlab.retrieval.portable import TrainingSet  # imports Keras

    pretraining_log_mels = [
        features.compute_speech_log_mel(signal)
        for recordings in sources
        for signal in recordings.signals()
    ]
    finetuning_log_mels = []
    sentences = []
    if sources:
        selected = _select_first_sentences(_ensure_labels(sources[0]), training_sentences)
        for signal, label in zip(selected.signals(), selected.table.label, strict=True):
            for speed in speeds:
                resampled = audio.resample(signal, RATE * speed, RATE)
                finetuning_log_mels.append(features.compute_speech_log_mel(resampled))
                sentences.append(label)
    return TrainingSet(
        config=config,
        pretraining_log_mels=pretraining_log_mels,
        transcripts=list_transcripts(sources, "phonemes"),
        finetuning_log_mels=finetuning_log_mels,
        sentences=sentences,
        test_log_mels=test_log_mels or compute_test_log_mels(test_set, noise_db, seed=seed),
        pretraining_epochs=pretraining_epochs,
        epochs=epochs,
    )


def list_transcripts(
    sources: Sequence[Recordings], unit: Literal["phonemes", "characters"]
) -> list[list[str]]:
    """List the CTC labels of each recording of stage 1.

    Parameters
    ----------
    sources : sequence of Recordings
    unit : {"phonemes", "characters"}

    Returns
    -------
    transcripts : list of list of str
    """
    tables = (recordings.table for recordings in sources)
    return [labels for table in tables for labels in tokenize_transcripts(table, unit)]


class Example(NamedTuple):
    """One recording of the worked examples.

    Attributes
    ----------
    signal : ndarray of shape (n_samples,)
        At most 10 s, at 16 kHz.
    log_mel : ndarray of shape (n_frames, 40)
        Its log-mel spectrogram, without the pauses.
    """

    signal: Signal
    log_mel: NDArray


def load_examples(recordings: Recordings) -> dict[str, Example]:
    """Load two readings of the most frequent sentence, and one of another sentence.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    examples : dict of str to Example
        "reading 1", "reading 2" and "another sentence". The readings are the same recording if no
        sentence is repeated. If there is no other sentence, reading 2 is reversed in time.
    """
    labels = recordings.table.label
    is_example_sentence = labels == labels.value_counts(sort=False).idxmax()
    reading_names = labels.index[is_example_sentence]
    other_names = labels.index[~is_example_sentence]

    def load_signal(name: str) -> Signal:
        return recordings.signal(name)[: _MAX_EXAMPLE_DURATION_S * RATE]

    second_reading = load_signal(reading_names[-1])
    signals = {
        "reading 1": load_signal(reading_names[0]),
        "reading 2": second_reading,
        "another sentence": load_signal(other_names[-1])
        if len(other_names)
        else second_reading[::-1],
    }
    return {
        name: Example(signal, features.compute_speech_log_mel(signal))
        for name, signal in signals.items()
    }


def cut_middle(signal: Signal, duration_s: float) -> Signal:
    """Cut an excerpt from the middle of a signal's speech.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        At 16 kHz.
    duration_s : float
        Maximum duration of the excerpt.

    Returns
    -------
    excerpt : ndarray of shape (n_excerpt_samples,)
    """
    speech = features.trim_silence(signal)
    length = round(duration_s * RATE)
    start = max(0, (len(speech) - length) // 2)
    return speech[start : start + length]


def sample_spoken_queries(
    recordings: Recordings, duration_s: float, *, count: int, seed: int, reverberation_s: float = 0
) -> dict[str, Signal]:
    """Cut a random excerpt from each of `count` random recordings.

    Parameters
    ----------
    recordings : Recordings
    duration_s : float
        Length of an excerpt. Shorter recordings are not used.
    count : int
        Maximum number of excerpts.
    seed : int
    reverberation_s : float, default=0
        Reverberation time (RT60) of a simulated room, or 0 for none.

    Returns
    -------
    queries : dict of str to ndarray of shape (n_samples,)
        By the name of the recording.
    """
    excerpt_rng, room_rng = np.random.default_rng(seed).spawn(2)
    length = round(duration_s * RATE)
    queries: dict[str, Signal] = {}
    for name in excerpt_rng.permutation(recordings.table.index):
        if len(queries) == count:
            break
        signal = features.trim_silence(recordings.signal(name))
        if len(signal) <= length:
            continue
        start = excerpt_rng.integers(len(signal) - length)
        if reverberation_s:
            signal = augmentation.reverberate(signal, reverberation_s, room_rng)
        queries[name] = signal[start : start + length]
    return queries


def sample_typed_queries(
    recordings: Recordings, word_count: int, *, count: int, seed: int
) -> dict[str, str]:
    """Take consecutive words from each of `count` random English transcripts.

    Parameters
    ----------
    recordings : Recordings
    word_count : int
        Number of words in a query.
    count : int
        Maximum number of queries.
    seed : int

    Returns
    -------
    queries : dict of str to str
        By the name of the recording. Empty if there are no transcripts.
    """
    rng = np.random.default_rng(seed)
    queries = {}
    for name, text in recordings.sample(count, seed=seed).table.get("text", {}).items():
        if not isinstance(text, str) or normalization.has_non_latin_letters(text):
            continue
        words = normalization.split_words(text)
        if len(words) >= word_count:
            start = rng.integers(len(words) - word_count + 1)
            queries[name] = " ".join(words[start : start + word_count])
    return queries


def _synthesize_with_uneven_tempo(
    text: str, voice: synthesis.Voice, rng: np.random.Generator
) -> Signal:
    """Synthesize `text`, scaling the voice's tempo by a random factor for each word."""
    segments = []
    for word in text.split():
        tempo = voice.tempo * np.exp(rng.uniform(-_MAX_LOG_WORD_TEMPO, _MAX_LOG_WORD_TEMPO))
        segments += synthesis.plan_word(word, replace(voice, tempo=tempo), rng)
    return synthesis.synthesize_segments([_EDGE_SILENCE, *segments, _EDGE_SILENCE], voice, rng)


def _ensure_labels(recordings: Recordings) -> Recordings:
    """Label each recording as its own sentence, unless the recordings have labels."""
    if "label" in recordings.table:
        return recordings
    return recordings.assign_labels(np.arange(len(recordings)))


def _select_first_sentences(recordings: Recordings, count: int) -> Recordings:
    """Select every recording of the first `count` sentences."""
    labels = recordings.table.label
    return recordings.subset(labels.isin(labels.unique()[:count]))
