"""Detection rates and false alarm rates of the audit, and the coverage of the intervals.

Usage: python benchmarks/bench_audit.py [PART ...], with the names in PARTS.
The part `voices` needs the corpora in VOICE_CORPORA, and most others need HEALTH_CORPORA.
Times are CPU times.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import av
import librosa
import numpy as np
import pandas as pd
import scipy.signal
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from speechlab import audio, corpora
from speechlab.audio import RATE, augmentation
from speechlab.corpora import Recordings
from speechlab.evaluation import (
    audio_fingerprints,
    audit,
    cross_validation,
    duplicates,
    inputs,
    intervals,
    learners,
    ratings,
    recording_cache,
    speaker_similarity,
)
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.predictions import Predictions, compute_weighted_auc

HEALTH_CORPORA = ("voiced", "svd", "coswara", "covid19-cough")
RATING_CORPORA = ("voiced", "svd")
# Disjoint from the tuning speakers: speechocean's training split, arabic, and half of voiced.
VOICE_CORPORA = ("speechocean", "librispeech", "voiced", "sample/coswara")
COHORT_SIZES = (30, 60, 100, 200)
LABELS = np.array(["negative", "positive"])

Degradation = Callable[[NDArray], NDArray]


def transcode(signal: NDArray, codec: str, container: str, bit_rate: int) -> NDArray:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "encoded")
        with av.open(path, "w", format=container) as file:
            stream = file.add_stream(codec, rate=RATE, layout="mono", bit_rate=bit_rate)
            samples = signal[np.newaxis].astype(np.float32)
            frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
            frame.sample_rate = RATE
            file.mux([*stream.encode(frame), *stream.encode(None)])
        return audio.load(path)


def make_noise(length: int) -> NDArray:
    return np.random.default_rng(length).standard_normal(length)


def add_tone(signal: NDArray, frequency_hz: float, amplitude: float) -> NDArray:
    return signal + amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(len(signal)) / RATE)


def apply_filter(signal: NDArray, cutoff_hz: float | list[float], filter_type: str) -> NDArray:
    sections = scipy.signal.butter(4, cutoff_hz, filter_type, fs=RATE, output="sos")
    return scipy.signal.sosfilt(sections, signal)


def apply_noise_gate(signal: NDArray) -> NDArray:
    window_length = RATE // 50
    power = scipy.signal.fftconvolve(signal**2, np.ones(window_length) / window_length, "same")
    return signal * (power > 1e-5)


def add_reverberation(signal: NDArray) -> NDArray:
    length = RATE // 2
    impulse_response = make_noise(length) * np.exp(-np.arange(length) / 1200) / 25
    return scipy.signal.fftconvolve(signal, impulse_response)[: len(signal)]


def trim_and_attenuate(signal: NDArray) -> NDArray:
    start = max(0, np.abs(signal).argmax() - 5001)
    return signal[start : start + 24_000] / 10


encode_mp3 = partial(transcode, codec="libmp3lame", container="mp3", bit_rate=16_000)
encode_opus = partial(transcode, codec="libopus", container="ogg", bit_rate=12_000)
apply_telephone_filter = partial(apply_filter, cutoff_hz=[300, 3400], filter_type="bandpass")

DEGRADATIONS: dict[str, Degradation] = {
    "nothing": lambda signal: signal,
    "a DC offset": lambda signal: signal + 0.1,
    "nothing above 4 kHz": partial(augmentation.limit_bandwidth, bandwidth_hz=4000),
    "a gentle telephone filter": apply_telephone_filter,
    "no bass": partial(apply_filter, cutoff_hz=300, filter_type="highpass"),
    "MP3 at 16 kbit/s, saved as WAV": encode_mp3,
    "Opus at 12 kbit/s, saved as WAV": encode_opus,
    "hiss at -50 dB": lambda signal: signal + 0.0015 * make_noise(len(signal)),
    "hum at 60 Hz": partial(add_tone, frequency_hz=60, amplitude=0.002),
    "a whine at 6 kHz": partial(add_tone, frequency_hz=6000, amplitude=0.001),
    "8-bit samples": lambda signal: np.round(signal * 128) / 128,
    "clipping": lambda signal: np.clip(3 * signal, -0.5, 0.5),
    "6 dB less": lambda signal: signal / 2,
    "a noise gate": apply_noise_gate,
    "2 s of padding": lambda signal: np.pad(signal, RATE),
    "an echoing room": add_reverberation,
}
HALF_CLASS_DEGRADATIONS = ("nothing above 4 kHz", "MP3 at 16 kbit/s, saved as WAV", "hum at 60 Hz")
COPY_TRANSFORMS: dict[str, Degradation] = {
    "MP3 at 16 kbit/s": encode_mp3,
    "Opus at 12 kbit/s": encode_opus,
    "AAC at 24 kbit/s": partial(transcode, codec="aac", container="adts", bit_rate=24_000),
    "telephone filter": apply_telephone_filter,
    "trimmed, 20 dB less": trim_and_attenuate,
}


def load_signals(corpus: str, count: int, seed: int) -> list[NDArray]:
    """Load the first 6 s of distinct recordings, normalized to a peak of 0.5."""
    recordings = corpora.listing(corpus).sample(count, seed=seed).screen()
    recordings = recordings.subset(~recordings.table.audio_id.duplicated())
    return [0.5 * signal[: 6 * RATE] / np.abs(signal).max() for signal in recordings.signals()]


def make_recordings(signals: list[NDArray]) -> Recordings:
    """Make one speaker per signal, with alternating labels."""
    rows = [
        {"name": str(i), "speaker": i, "label": LABELS[i % 2], "signal": signal.astype(np.float32)}
        for i, signal in enumerate(signals)
    ]
    return Recordings.from_simulation(rows)


def extract_spectral_features(signal: NDArray) -> NDArray:
    _, _, power = scipy.signal.spectrogram(signal, nperseg=512, detrend=False)
    log_mel = audio.power_to_db(librosa.feature.melspectrogram(S=power, sr=RATE, n_mels=20))
    return np.r_[log_mel.mean(axis=1), log_mel.std(axis=1)]


def cross_validate_spectral_model(study: audit.Audit) -> Predictions:
    features = map(extract_spectral_features, study.recordings.signals())
    return study.by_person(learners.logistic(), pd.DataFrame(features, study.table.index))


def benchmark_degradations() -> None:
    """Degrade one class of real coughs, and report the spurious AUC and the warnings."""
    coughs = load_signals("coswara", 100, seed=1)
    trials = [(name, degrade, 2) for name, degrade in DEGRADATIONS.items()]
    trials += [(f"{name}, in half", DEGRADATIONS[name], 4) for name in HALF_CLASS_DEGRADATIONS]
    for name, degrade, period in trials:
        signals = [degrade(x) if index % period == 1 else x for index, x in enumerate(coughs)]
        study = audit.Audit(make_recordings(signals), repeats=1)
        predictions = cross_validate_spectral_model(study)
        kinds = ", ".join(warning.kind for warning in study.warnings(predictions))
        print(f"{name}: AUC {predictions.score('auc').value:.2f}, warnings: {kinds or 'none'}")


def benchmark_false_alarms(trial_count: int = 60, names: tuple[str, ...] = HEALTH_CORPORA) -> None:
    """Count warnings under random labels, with the real conditions, covariates and symptoms."""
    for name in names:
        corpus = audit.prepare(corpora.load(name), one_file_per_person=True)
        # Warnings about duplicates and identifier columns are correct under any labels.
        symptoms, _ = inputs.choose(corpus)
        columns = ["path", "speaker", "label", "audio_id", *audit.COVARIATES, *symptoms]
        corpus.table = corpus.table.drop_duplicates("speaker").filter(dict.fromkeys(columns))
        corpus.skipped = []
        corpus.public = False  # Enables the tests that a user's own table gets.

        kind_counts = Counter[str]()
        alarm_count = 0
        for seed in range(trial_count):
            rng = np.random.default_rng(seed)
            prevalence = rng.uniform(0.2, 0.5)
            cohort = corpus.sample(COHORT_SIZES[seed % len(COHORT_SIZES)], seed=seed)
            is_positive = rng.permutation(len(cohort)) < prevalence * len(cohort)
            cohort = cohort.assign_labels(np.where(is_positive, "positive", "negative"))
            study = audit.Audit(cohort, repeats=1, seed=seed)
            warnings = study.warnings(study.by_person(learners.make_constant(0), cohort.table))
            warnings += inputs.choose(cohort, not_inputs=["channel"])[1]
            kind_counts.update(warning.kind for warning in warnings)
            alarm_count += bool(warnings)
        print(f"{name}: a warning in {alarm_count} of {trial_count} labelings {dict(kind_counts)}")


def benchmark_rating_alarms(trial_count: int = 40) -> None:
    """Count warnings under random ratings from 6 to 10."""
    for name in RATING_CORPORA:
        corpus = corpora.load(name)
        corpus.table = corpus.table.drop_duplicates("speaker")
        alarm_count = 0
        for seed in range(trial_count):
            cohort = corpus.sample(COHORT_SIZES[seed % len(COHORT_SIZES)], seed=seed)
            cohort = cohort.assign_labels(np.random.default_rng(seed).integers(6, 11, len(cohort)))
            study = ratings.Ratings(cohort, repeats=1, seed=seed)
            predictions = study.by_person(ratings.ridge(), cohort.table[["age"]])
            alarm_count += bool(study.warnings(predictions))
        print(f"{name}: a warning in {alarm_count} of {trial_count} sets of ratings")


def benchmark_copies() -> None:
    """Count detected copies and false pairs, and time the search for growing corpora."""
    originals = [signal for name in HEALTH_CORPORA for signal in load_signals(name, 50, seed=2)]
    transform_names = np.resize(list(COPY_TRANSFORMS), len(originals))
    copies = [
        COPY_TRANSFORMS[name](signal)
        for name, signal in zip(transform_names, originals, strict=True)
    ]
    all_ids = duplicates.compute_copy_ids(make_recordings(originals + copies))
    original_ids, copy_ids = np.split(all_ids, 2)
    for name in COPY_TRANSFORMS:
        is_detected = (original_ids == copy_ids)[transform_names == name]
        print(f"{name}: {is_detected.sum()} of {len(is_detected)} copies found")
    false_link_count = len(original_ids) - len(set(original_ids))
    print(f"Originals joined to another: {false_link_count} of {len(original_ids)}")

    peaks = recording_cache.map_recordings(
        audio_fingerprints.extract_peaks, corpora.load("coswara"), "Extracting peaks"
    )
    for file_count in (160, 320, 640, 1280):
        start_time = process_time()
        pair_count = len(audio_fingerprints.find_candidate_pairs(peaks[:file_count]))
        print(f"{file_count} files: {process_time() - start_time:.2f} s, {pair_count} candidates")


def load_voice_cepstra(name: str, recordings_per_id: int) -> list[tuple[NDArray, NDArray]]:
    """Compute the cepstra of two disjoint sets of recordings for each test speaker of a corpus.

    A speaker's only recording is cut into two parts of equal energy.
    """
    corpus = corpora.listing(name)
    if name == "speechocean":
        corpus = corpus.select_split("test")
    elif name == "voiced":
        corpus = corpus.subset(corpus.table.sort_values("speaker").index[1::2])
    corpus = corpus.sample(2 * recordings_per_id * corpus.table.speaker.nunique(), seed=0).screen()

    cepstra_pairs = []
    for names in corpus.table.groupby("speaker").groups.values():
        signals = [corpus.signal(recording) for recording in names]
        if len(signals) == 1:
            energy = np.cumsum(signals[0] ** 2)
            signals = np.split(signals[0], [np.searchsorted(energy, energy[-1] / 2)])
        cepstra = [speaker_similarity.compute_segment_cepstra(signal, RATE) for signal in signals]
        cepstra_pairs.append((np.vstack(cepstra[0::2]), np.vstack(cepstra[1::2])))
    return cepstra_pairs


def benchmark_voices(trial_count: int = 100, max_cohort_size: int = 50) -> None:
    """Give a tenth of a cohort's speakers a second id, and count detections and false pairs."""
    trials = [(name, 1) for name in VOICE_CORPORA]
    trials += [(name, count) for name in ("speechocean", "librispeech") for count in (3, 10)]
    for name, recordings_per_id in trials:
        speakers = load_voice_cepstra(name, recordings_per_id)
        cohort_size = min(max_cohort_size, 3 * len(speakers) // 4)
        is_detected = []
        false_pair_counts = []
        for seed in range(trial_count):
            rng = np.random.default_rng(seed)
            indices = rng.permutation(len(speakers))[:cohort_size]
            cohort = {f"{index}a": speakers[index][0] for index in indices}
            false_pair_counts.append(len(speaker_similarity.find_matching_speakers(cohort)))

            repeated_indices = indices[: cohort_size // 10]
            cohort |= {f"{index}b": speakers[index][1] for index in repeated_indices}
            pairs = speaker_similarity.find_matching_speakers(cohort)
            is_detected += [(f"{index}a", f"{index}b") in pairs for index in repeated_indices]
        print(
            f"{name}, {recordings_per_id} recordings per id, {cohort_size} of {len(speakers)} "
            f"speakers: {np.mean(is_detected):.0%} detected; with no second ids, a false pair in "
            f"{np.mean(np.array(false_pair_counts) > 0):.0%} of cohorts "
            f"({np.mean(false_pair_counts):.2f} per cohort)"
        )


def benchmark_coverage(trial_count: int = 1000) -> None:
    """Count how often the intervals cover the true value in simulations."""
    rng = np.random.default_rng(0)

    def estimate_auc(speaker_count: int, positive_count: int, separation: float) -> Estimate:
        y_true = np.arange(speaker_count) < positive_count
        subjects = pd.DataFrame({"speaker": range(speaker_count), "label": y_true})
        scores = rng.normal(separation * y_true)
        class_scores = np.column_stack([-scores, scores])[np.newaxis]
        return Predictions(subjects, [False, True], class_scores).score("auc")

    def estimate_mean(speaker_count: int, run_count: int = 1, run_std: float = 0) -> Estimate:
        values = rng.normal(size=speaker_count) + rng.normal(0, run_std, (run_count, 1))
        return intervals.mean(values, np.arange(speaker_count))

    def estimate_proportion(speaker_count: int, probability: float) -> Estimate:
        return intervals.proportion(rng.random(speaker_count) < probability)

    simulations = {
        "mean, 5 speakers": (0, partial(estimate_mean, 5)),
        "mean, 10 speakers": (0, partial(estimate_mean, 10)),
        "mean, 40 speakers": (0, partial(estimate_mean, 40)),
        "mean, 40 speakers, 3 similar runs": (0, partial(estimate_mean, 40, 3, 0.27)),
        "mean, 40 speakers, 3 dissimilar runs": (0, partial(estimate_mean, 40, 3, 1)),
        "proportion of 0.5, 28 speakers": (0.5, partial(estimate_proportion, 28, 0.5)),
        "proportion of 0.95, 28 speakers": (0.95, partial(estimate_proportion, 28, 0.95)),
        "AUC of 0.5, 14 and 14 speakers": (0.5, partial(estimate_auc, 28, 14, 0)),
        "AUC of 0.9, 12 and 38 speakers": (0.9, partial(estimate_auc, 50, 12, 1.812)),
    }
    for name, (true_value, simulate) in simulations.items():
        estimates = [simulate() for _ in range(trial_count)]
        coverage = np.mean([estimate.low <= true_value <= estimate.high for estimate in estimates])
        print(f"{name}: covered {coverage:.3f}")


def benchmark_speed(speaker_count: int = 1300, segments_per_speaker: int = 8) -> None:
    """Time the folds and the resampled AUC against scikit-learn's."""
    rng = np.random.default_rng(0)
    y_true = rng.random(speaker_count) < 0.1
    scores = rng.random(speaker_count)
    groups = np.repeat(range(speaker_count), segments_per_speaker)
    weights = intervals.resample(range(speaker_count))
    splitter = StratifiedGroupKFold(5, shuffle=True)
    functions = {
        "assign_group_folds": lambda: cross_validation.assign_group_folds(y_true[groups], groups),
        "StratifiedGroupKFold": lambda: list(splitter.split(groups, y_true[groups], groups)),
        "compute_weighted_auc": lambda: compute_weighted_auc(y_true, scores, weights),
        "roc_auc_score": lambda: [roc_auc_score(y_true, scores, sample_weight=w) for w in weights],
    }
    for name, function in functions.items():
        start_time = process_time()
        function()
        print(f"{name}: {1000 * (process_time() - start_time):.0f} ms")


def benchmark_corpora() -> None:
    """Print the warnings on each corpus, for a logistic regression on the spectrum."""
    for name in HEALTH_CORPORA:
        recordings = audit.prepare(corpora.load(name), one_file_per_person=True)
        study = audit.Audit(recordings, repeats=1)
        _, column_warnings = inputs.choose(recordings)
        for warning in column_warnings + study.warnings(cross_validate_spectral_model(study)):
            print(f"{name}: {warning.text}")


PARTS = {
    "traps": benchmark_degradations,
    "false_alarms": benchmark_false_alarms,
    "rating_alarms": benchmark_rating_alarms,
    "copies": benchmark_copies,
    "voices": benchmark_voices,
    "coverage": benchmark_coverage,
    "plumbing": benchmark_speed,
    "corpora": benchmark_corpora,
}


def main() -> None:
    for name in [name for name in sys.argv[1:] if name in PARTS] or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
