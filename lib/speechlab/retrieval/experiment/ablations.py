"""The paper's ablations, and their paired comparisons with its network."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.corpora import Recordings
from speechlab.evaluation.intervals import Estimate
from speechlab.retrieval.experiment.scores import QueryScores
from speechlab.retrieval.experiment.sentences import SentenceBenchmark

if TYPE_CHECKING:
    from speechlab.retrieval.network import HashNetworkConfig

NETWORK = "the paper's network"

# How each ablation differs from the paper's network.
ABLATIONS: dict[str, dict[str, Any]] = {
    "a Bi-LSTM": {"use_bilstm": True, "pretraining": "none"},
    "a frozen encoder": {"freeze_encoder": True},
    "no pre-training": {"pretraining": "none"},
    "character labels": {"pretraining": "characters"},
    "ordinary downsampling": {"downsampling": "ordinary"},
    "no downsampling": {"downsampling": "none"},
    "512 bits": {"bit_count": 512},
    "1024 bits": {"bit_count": 1024},
}
_FULL_LENGTH_ABLATIONS = ("ordinary downsampling", "no downsampling", "512 bits", "1024 bits")
_CHINESE_CHARACTER = "[\u4e00-\u9fff]"
_CONTROL_BIT_COUNT = 32


def select_ablations(
    config: "HashNetworkConfig", sources: Sequence[Recordings]
) -> dict[str, dict[str, Any]]:
    """Select the ablations that ask the paper's question of this network and this data.

    Those of the downsampling and of the code's length need `full_length`, with which the network
    reads every frame and its transformer is as wide as its code. Character labels need Chinese
    transcripts, because the letters of an alphabet are nearly phonemes.

    Parameters
    ----------
    config : HashNetworkConfig
    sources : sequence of Recordings
        The training data of stage 1.

    Returns
    -------
    ablations : dict of str to dict
        The selected entries of `ABLATIONS`.
    """
    excluded_names = set() if config.full_length else set(_FULL_LENGTH_ABLATIONS)
    texts = [recordings.table.text.astype(str) for recordings in sources]
    if not any(text.str.contains(_CHINESE_CHARACTER).any() for text in texts):
        excluded_names.add("character labels")
    return {name: changes for name, changes in ABLATIONS.items() if name not in excluded_names}


class AblationStudy:
    """Comparisons of the paper's network and its ablations in clean speech.

    A difference is paired twice: by query, and by the seed of the training run.

    Parameters
    ----------
    benchmark : SentenceBenchmark
    codes : sequence of ndarray of shape (n_recordings, n_bytes)
        The codes of the paper's network from each training run.
    ablation_codes : mapping of str to sequence of ndarray
        The same for each ablation that was trained, with the seeds in the same order.

    Attributes
    ----------
    scores : dict of str to QueryScores
        Those of each ablation.
    """

    def __init__(
        self,
        benchmark: SentenceBenchmark,
        codes: Sequence[NDArray],
        ablation_codes: Mapping[str, Sequence[NDArray]],
    ) -> None:
        self._benchmark = benchmark
        self._codes = {NETWORK: codes, **ablation_codes}
        self._scores: dict[tuple[str, bool], QueryScores] = {}
        self.scores = {name: self._score(name) for name in ablation_codes}

    def compare(
        self, ablation: str, *, reference: str = NETWORK, shuffle_labels: bool = False
    ) -> Estimate | None:
        """Return the mAP of `reference` less that of `ablation`, or None if it was not trained.

        Parameters
        ----------
        ablation : str
            A key of `ABLATIONS`.
        reference : str, optional
            Another ablation that was trained. The default is the paper's network.
        shuffle_labels : bool, default=False
            Whether to score against shuffled labels.

        Returns
        -------
        difference : Estimate or None
        """
        if ablation not in self.scores:
            return None
        reference_scores = self._score(reference, shuffle_labels)
        return reference_scores.compute_difference(self._score(ablation, shuffle_labels))

    def compare_with_truncated(self, bit_count: int, *, reference: str = NETWORK) -> Estimate:
        """Return the mAP of `reference` less that of its own first `bit_count` bits.

        Parameters
        ----------
        bit_count : int
            A multiple of 8.
        reference : str, optional
            An ablation that was trained. The default is the paper's network.

        Returns
        -------
        difference : Estimate
        """
        truncated_codes = [codes[:, : bit_count // 8] for codes in self._codes[reference]]
        truncated_scores = self._benchmark.score_codes(truncated_codes)
        return self._score(reference).compute_difference(truncated_scores)

    def build_test(self, ablation: str, *, reference: str = NETWORK) -> dict[str, Any]:
        """Build the arguments of `Run.evaluate_claim` for "`reference` beats `ablation`".

        Parameters
        ----------
        ablation, reference : str
            As for `compare`.

        Returns
        -------
        arguments : dict
            ``observed``, and the ``positive`` and ``negative`` controls.
        """
        return {
            "observed": self.compare(ablation, reference=reference),
            "positive": {
                f"its own first {_CONTROL_BIT_COUNT} bits": lambda: self.compare_with_truncated(
                    _CONTROL_BIT_COUNT, reference=reference
                )
            },
            "negative": {
                "shuffled labels": lambda: self.compare(
                    ablation, reference=reference, shuffle_labels=True
                )
            },
        }

    def compute_seed_spread(self) -> float:
        """Return twice the pooled standard deviation of the mAP between training runs.

        Returns
        -------
        float
        """
        variances = [
            pd.Series([run.mAP.mean() for run in self._score(name).runs]).var()
            for name in self._codes
        ]
        return float(2 * np.sqrt(np.mean(variances)))

    def _score(self, name: str, shuffle_labels: bool = False) -> QueryScores:
        """Score the codes of the network or of an ablation, once."""
        key = (name, shuffle_labels)
        if key not in self._scores:
            codes = self._codes[name]
            self._scores[key] = self._benchmark.score_codes(codes, shuffle_labels=shuffle_labels)
        return self._scores[key]
