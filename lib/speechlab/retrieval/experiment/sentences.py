"""The test of sentence search, in clean speech and in noise."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from speechlab.audio import Signal
from speechlab.corpora import Recordings
from speechlab.evaluation.intervals import Estimate
from speechlab.retrieval import datasets
from speechlab.retrieval.experiment.baselines import (
    compute_dtw_distances,
    hash_by_random_projection,
)
from speechlab.retrieval.experiment.scores import QueryScores, score_rankings
from speechlab.retrieval.hamming import compute_bit_error_rates
from speechlab.retrieval.preprocessing import compute_mfccs

BASELINES = ("DTW", "random projection")
MAX_DTW_HOURS = 3  # the cost of DTW grows with the square of the total duration


class SentenceBenchmark:
    """Sentence search on a test set, in clean speech and in white noise.

    Every recording in turn is the query, and the other readings of its sentence are relevant.

    Parameters
    ----------
    recordings : Recordings
    snrs_db : sequence of float
        Signal-to-noise ratios at which noise is added to all recordings.
    seed : int
        Seed of the noise, of the random projections and for breaking ties.

    Attributes
    ----------
    log_mels : dict of str to list of ndarray of shape (n_frames, 40)
        The features of the recordings by condition: "clean", then "30 dB" and so on.
    """

    def __init__(self, recordings: Recordings, snrs_db: Sequence[float], *, seed: int) -> None:
        self.recordings = recordings
        self.labels = recordings.table.label
        self.seed = seed
        self.log_mels = datasets.compute_test_log_mels(recordings, snrs_db, seed=seed)
        self._snrs_db = datasets.name_conditions(snrs_db)

    @property
    def is_scorable(self) -> bool:
        """Whether any sentence has more than one reading."""
        return bool(self.labels.duplicated().any())

    @property
    def noisiest_condition(self) -> str:
        """The condition with the lowest SNR, or "clean" if there is no other."""
        return list(self.log_mels)[-1]

    def describe(self) -> str:
        """Return a sentence on the size of the task.

        Returns
        -------
        str
        """
        if not self.is_scorable:
            return "No two recordings share a label, so nothing can be scored."
        relevant_counts = self.labels.map(self.labels.value_counts()) - 1
        return (
            f"There are {self.labels.nunique()} sentences. On average, a query should find "
            f"{relevant_counts.mean():.0f} of the {len(self.labels) - 1} other recordings."
        )

    def load_signals(self, condition: str) -> Iterator[Signal]:
        """Load each recording with the noise of one condition.

        Parameters
        ----------
        condition : str
            A key of `log_mels`.

        Returns
        -------
        signals : iterator of ndarray of shape (n_samples,)
            At 16 kHz.
        """
        return datasets.load_noisy_signals(
            self.recordings, self._snrs_db[condition], seed=self.seed
        )

    def score_codes(
        self, codes: Sequence[NDArray], *, include_query: bool = False, shuffle_labels: bool = False
    ) -> QueryScores:
        """Score the ranking by Hamming distance.

        Parameters
        ----------
        codes : sequence of ndarray of shape (n_recordings, n_bytes), dtype uint8
            The packed codes from each training run.
        include_query : bool, default=False
            Whether the query counts as a result of its own search.
        shuffle_labels : bool, default=False
            Whether to score against shuffled labels, as a negative control.

        Returns
        -------
        scores : QueryScores
        """
        labels = self.labels
        if shuffle_labels:
            labels = np.random.default_rng(self.seed).permutation(labels)
        runs = [
            score_rankings(distances, labels, include_query=include_query, seed=self.seed)
            for distances in map(compute_bit_error_rates, codes)
        ]
        return QueryScores(runs, labels)

    def score_runs(self, runs: Sequence[Mapping[str, NDArray]]) -> dict[str, QueryScores]:
        """Score codes in every condition.

        Parameters
        ----------
        runs : sequence of mapping of str to ndarray of shape (n_recordings, n_bytes)
            For each training run, the packed codes by condition.

        Returns
        -------
        scores : dict of str to QueryScores
            By condition. Empty if there are no runs.
        """
        if not runs:
            return {}
        return {
            condition: self.score_codes([run_codes[condition] for run_codes in runs])
            for condition in self.log_mels
        }

    def score_chance(self) -> Estimate:
        """Return the mAP of a random ranking.

        Returns
        -------
        Estimate
        """
        distances = np.zeros((len(self.labels), len(self.labels)), np.uint8)  # all ties
        run = score_rankings(distances, self.labels, seed=self.seed)
        return QueryScores([run], self.labels).score()

    def score_random_projection(self) -> dict[str, QueryScores]:
        """Score `hash_by_random_projection` in each condition.

        Returns
        -------
        scores : dict of str to QueryScores
            By condition.
        """
        codes = {}
        for condition, log_mels in self.log_mels.items():
            mfccs = map(compute_mfccs, log_mels)
            codes[condition] = hash_by_random_projection(mfccs, seed=self.seed)
        return self.score_runs([codes])

    def score_dtw(self) -> dict[str, QueryScores]:
        """Score DTW in each condition, unless there is over 3 h of audio.

        Returns
        -------
        scores : dict of str to QueryScores
            By condition. Empty if there is too much audio.
        """
        if self.recordings.table.duration.sum() > MAX_DTW_HOURS * 3600:
            return {}
        scores = {}
        for condition, log_mels in self.log_mels.items():
            distances = compute_dtw_distances(list(map(compute_mfccs, log_mels)))
            run = score_rankings(distances, self.labels, seed=self.seed)
            scores[condition] = QueryScores([run], self.labels)
        return scores


def compare_with_baselines(
    clean_scores: QueryScores | None, scores: Mapping[str, Mapping[str, QueryScores]]
) -> dict[str, Estimate]:
    """Return a method's paired difference in mAP from each untrained baseline, in clean speech.

    Parameters
    ----------
    clean_scores : QueryScores or None
        The method's scores. None, for a method that was not trained, gives no differences.
    scores : mapping of str to mapping of str to QueryScores
        By method and condition, for "DTW" and "random projection" at least.

    Returns
    -------
    differences : dict of str to Estimate
    """
    if clean_scores is None:
        return {}
    return {
        name: clean_scores.compute_difference(scores[name][datasets.CLEAN])
        for name in BASELINES
        if scores[name]
    }
