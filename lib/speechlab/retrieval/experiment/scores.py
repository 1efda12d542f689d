"""Scores of a ranking, and their means over queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speechlab.errors import InputError
from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.retrieval.datasets import MAX_TEST_RECORDINGS

SEARCH_DEPTH = 50  # matches that are scored for a query, beyond the number of relevant ones

_PRECISION_RANKS = (1, 5, 9)
_RANKING_METRICS = ["mAP", "MRR", *(f"P@{rank}" for rank in _PRECISION_RANKS)]


def compute_average_precision(is_relevant: ArrayLike, relevant_count: int) -> float:
    """Compute the average precision of one ranking.

    Parameters
    ----------
    is_relevant : array-like of shape (n_results,), dtype bool
        Whether each result is relevant, best result first.
    relevant_count : int
        Number of relevant items in the collection. One that is never returned counts as 0.

    Returns
    -------
    average_precision : float
    """
    ranks = np.flatnonzero(is_relevant) + 1
    precisions = np.arange(1, len(ranks) + 1) / ranks
    return float(precisions.sum() / relevant_count)


@dataclass(frozen=True)
class QueryScores:
    """A method's scores for each query, in one or more training runs.

    Attributes
    ----------
    runs : list of DataFrame of shape (n_queries, n_metrics)
    labels : array-like of shape (n_queries,)
        The sentence of each query. Intervals resample sentences, and cover the spread over runs.
    """

    runs: list[pd.DataFrame]
    labels: ArrayLike

    def score(self, metric: str = "mAP") -> Estimate:
        """Return the mean of the column `metric`, with its 95% interval.

        Parameters
        ----------
        metric : str, default="mAP"
            A column of each run.

        Returns
        -------
        Estimate
        """
        return intervals.proportion([run[metric] for run in self.runs], self.labels)

    def compute_difference(self, other: Self) -> Estimate:
        """Return the paired difference in mAP from `other`, which has as many runs or only one.

        Parameters
        ----------
        other : QueryScores
            Scores of the same queries.

        Returns
        -------
        difference : Estimate
        """
        own_scores = np.array([run.mAP for run in self.runs])
        other_scores = np.array([run.mAP for run in other.runs])
        return intervals.mean(own_scores - other_scores, self.labels)


def score_rankings(
    distances: NDArray, labels: ArrayLike, *, include_query: bool = False, seed: int = 0
) -> pd.DataFrame:
    """Score the ranking of a collection, with each of its recordings in turn as the query.

    Parameters
    ----------
    distances : ndarray of shape (n_recordings, n_recordings)
    labels : array-like of shape (n_recordings,)
        Recordings with the query's label are relevant.
    include_query : bool, default=False
        Whether the query counts as a result of its own search.
    seed : int, default=0
        Seed for breaking ties, so that the order of the files has no effect.

    Returns
    -------
    scores : DataFrame of shape (n_recordings, 5)
        Average precision, reciprocal rank, and precision at ranks 1, 5 and 9. A query without a
        relevant recording has NaN.
    """
    class_indices, _ = pd.factorize(np.asarray(labels))
    if len(class_indices) > MAX_TEST_RECORDINGS:
        raise InputError(
            f"labels has {len(class_indices)} recordings, but at most {MAX_TEST_RECORDINGS} can be "
            "scored against each other."
        )
    rng = np.random.default_rng(seed)
    scores = np.full((len(distances), len(_RANKING_METRICS)), np.nan)
    for query, query_distances in enumerate(distances):
        shuffled = rng.permutation(len(query_distances))
        ranking = shuffled[np.argsort(query_distances[shuffled], kind="stable")]
        if not include_query:
            ranking = ranking[ranking != query]
        is_relevant = class_indices[ranking] == class_indices[query]
        if is_relevant.any():
            average_precision = compute_average_precision(is_relevant, is_relevant.sum())
            reciprocal_rank = 1 / (is_relevant.argmax() + 1)
            precisions = [is_relevant[:rank].sum() / rank for rank in _PRECISION_RANKS]
            scores[query] = [average_precision, reciprocal_rank, *precisions]
    return pd.DataFrame(scores, columns=_RANKING_METRICS)


def tabulate_scores(scores: Mapping[str, QueryScores]) -> pd.DataFrame:
    """Tabulate every metric of several methods or conditions.

    Parameters
    ----------
    scores : mapping of str to QueryScores
        By the name of the row.

    Returns
    -------
    table : DataFrame of Estimate
    """
    rows = {
        name: {metric: query_scores.score(metric) for metric in query_scores.runs[0]}
        for name, query_scores in scores.items()
    }
    return pd.DataFrame(rows).T


def collect_scores(
    scores: dict[str, list[float]], metrics: list[str], table: pd.DataFrame
) -> QueryScores:
    """Convert one row of `metrics` per query recording into `QueryScores`."""
    run = pd.DataFrame.from_dict(scores, orient="index", columns=metrics, dtype=float)
    return QueryScores([run], table.label[run.index])
