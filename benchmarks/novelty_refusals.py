"""How many recordings a saved defects model refuses as unlike its training data."""

import pandas as pd
from sklearn.model_selection import GroupKFold

from speechlab import corpora
from speechlab.corpora import Recordings
from speechlab.defects import datasets, voice_features
from speechlab.defects.novelty import NoveltyDetector
from speechlab.errors import RecordingError

TRAINING_COUNTS = {"voiced": 208, "speechocean": 120}
TEST_CORPORA = ("voiced", "speechocean", "arabic", "librispeech")
TEST_COUNT = 40
FOLD_COUNT = 5
SEED = 1  # the task thresholds were chosen on recordings that were drawn with seed 0


def load_subset(corpus_name: str, count: int) -> Recordings:
    """Load `count` random recordings of a corpus."""
    return corpora.listing(corpus_name).sample(count, seed=SEED).screen()


def count_refusals(detector: NoveltyDetector, features: pd.DataFrame) -> int:
    """Count the rows of `features` that `detector` refuses."""
    refusal_count = 0
    for _, row in features.iterrows():
        try:
            detector.validate(row)
        except RecordingError:
            refusal_count += 1
    return refusal_count


def tabulate_refusals(
    training: pd.DataFrame, speaker_ids: pd.Series, test: pd.DataFrame
) -> pd.Series:
    """Count the refusals of `test` by a current model, and by one from an earlier release."""
    current_detector = NoveltyDetector.fit(training, speaker_ids)
    upgraded_detector = NoveltyDetector.from_moments(training.mean(), training.std(ddof=0))
    counts = {
        "recordings": len(test),
        "refused": count_refusals(current_detector, test),
        "refused by a 0.3.0 model": count_refusals(upgraded_detector, test),
    }
    return pd.Series(counts)


def benchmark_corpus(corpus_name: str) -> None:
    """Print the refusals of held-out speakers and of other corpora, after training on a corpus."""
    recordings = load_subset(corpus_name, TRAINING_COUNTS[corpus_name])
    bandwidth_hz = datasets.get_bandwidth_hz(recordings)
    features = voice_features.tabulate_features(recordings, bandwidth_hz)
    speaker_ids = recordings.table.speaker

    rows = []
    for train, test in GroupKFold(FOLD_COUNT).split(features, groups=speaker_ids):
        training = features.iloc[train]
        counts = tabulate_refusals(training, speaker_ids.iloc[train], features.iloc[test])
        rows.append(counts.rename("held-out speakers"))
    for other_name in TEST_CORPORA:
        if other_name != corpus_name:
            other = voice_features.tabulate_features(
                load_subset(other_name, TEST_COUNT), bandwidth_hz
            )
            rows.append(tabulate_refusals(features, speaker_ids, other).rename(other_name))
    print(f"Trained on {corpus_name}:")
    print(pd.DataFrame(rows).groupby(level=0, sort=False).sum())


if __name__ == "__main__":
    for name in TRAINING_COUNTS:
        benchmark_corpus(name)
