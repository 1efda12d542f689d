"""The fraction of its clean mAP that a method retains in noise, beside the fraction of DTW."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from speechlab.evaluation import intervals
from speechlab.retrieval.datasets import CLEAN
from speechlab.retrieval.experiment.scores import QueryScores
from speechlab.retrieval.experiment.sentences import SentenceBenchmark


@dataclass(frozen=True)
class NoiseStudy:
    """Paired comparisons of the network's robustness with that of DTW.

    Attributes
    ----------
    benchmark : SentenceBenchmark
    scores : mapping of str to mapping of str to QueryScores
        By method and condition, for "paper's network", "sentence encoder" and "DTW".
    network_codes : sequence of mapping of str to ndarray of shape (n_recordings, n_bytes)
        For each training run, the network's codes by condition.
    """

    benchmark: SentenceBenchmark
    scores: Mapping[str, Mapping[str, QueryScores]]
    network_codes: Sequence[Mapping[str, NDArray]]

    def build_test(self, condition: str) -> dict[str, Any]:
        """Build the arguments of `Run.evaluate_claim` for "the network withstands `condition`".

        The statistic is the fraction of the clean mAP that is retained, less that of DTW.

        Parameters
        ----------
        condition : str
            Such as "10 dB".

        Returns
        -------
        arguments : dict
            ``observed`` is None if the network or DTW was not scored in `condition`. ``values`` has
            the two fractions themselves, as ``network`` and ``dtw``.
        """
        network_scores = self.scores["paper's network"]
        dtw_scores = self.scores["DTW"]
        if condition not in network_scores or condition not in dtw_scores:
            return {"observed": None}
        dtw_retention = self._resample_retention(dtw_scores, condition)

        def compare_with_dtw(scores: Mapping[str, QueryScores]) -> intervals.Estimate:
            return intervals.estimate(self._resample_retention(scores, condition) - dtw_retention)

        def shuffle_noisy_labels() -> dict[str, QueryScores]:
            noisy_codes = [codes[condition] for codes in self.network_codes]
            noisy_scores = self.benchmark.score_codes(noisy_codes, shuffle_labels=True)
            return {CLEAN: network_scores[CLEAN], condition: noisy_scores}

        return {
            "observed": network_scores,
            "statistic": compare_with_dtw,
            "positive": {"the sentence encoder": self.scores["sentence encoder"]},
            "negative": {"labels that are shuffled in the noise": shuffle_noisy_labels},
            "values": {
                "network": intervals.estimate(self._resample_retention(network_scores, condition)),
                "dtw": intervals.estimate(dtw_retention),
            },
        }

    def _resample_retention(self, scores: Mapping[str, QueryScores], condition: str) -> NDArray:
        """Return the mAP in `condition` over the clean mAP, as (n_runs, 1 + n_resamples).

        Every call draws the same resamples of the sentences, so differences are paired.
        """
        weights = intervals.resample(self.benchmark.labels)
        noisy_map, clean_map = (
            intervals.compute_weighted_mean([run.mAP for run in scores[name].runs], weights)
            for name in (condition, CLEAN)
        )
        return noisy_map / clean_map
