"""Evaluation within a second corpus, and from each corpus to the other."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from speechlab.cough import datasets, embeddings
from speechlab.cough.experiment.models import cross_validate_feature_sets
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.learners import Learner
from speechlab.evaluation.predictions import Predictions


class Corpus(NamedTuple):
    """A corpus that is ready for the cough-only models.

    Attributes
    ----------
    audit : Audit
    chunk_features : DataFrame of shape (n_chunks, 44)
    feature_sets : dict of str to DataFrame
    """

    audit: Audit
    chunk_features: pd.DataFrame
    feature_sets: dict[str, pd.DataFrame]


def compare_corpora(
    first: Corpus, second: Corpus, network_learner: Learner
) -> dict[str, dict[str, Predictions]]:
    """Score the cough-only models within a second corpus, and from each corpus to the other.

    Parameters
    ----------
    first, second : Corpus
    network_learner : FusionLearner
        For the cough alone.

    Returns
    -------
    predictions : dict
        By test, and then by model. The tests are the second corpus, each value of its ``channel``
        column that has enough speakers, "first to second" and "second to first".
    """
    tests = {}
    folds = second.audit.folds
    for name, subset in datasets.split_by_channel(second.audit.recordings, folds=folds).items():
        audit = Audit(subset, folds=folds, repeats=1, seed=second.audit.seed)
        chunk_features = datasets.select_samples(second.chunk_features, subset)
        by_feature_set = cross_validate_feature_sets(audit, second.feature_sets)
        tests[f"second corpus, {name}"] = {
            "network": audit.by_person(network_learner, chunk_features),
            "ours": embeddings.average_predictions(by_feature_set.values()),
            **audit.conditions_alone(),
        }
    tests["first to second"] = _evaluate_transfer(first, second, network_learner)
    tests["second to first"] = _evaluate_transfer(second, first, network_learner)
    return tests


def _evaluate_transfer(
    source: Corpus, target: Corpus, network_learner: Learner
) -> dict[str, Predictions]:
    """Train the network and our model on all of `source`, and test them on `target`."""

    def transfer(learner: Learner, X_source: pd.DataFrame, X_target: pd.DataFrame) -> Predictions:
        X_source = datasets.select_samples(X_source, source.audit.recordings)
        X_target = datasets.select_samples(X_target, target.audit.recordings)
        predictor = learner(X_source, *source.audit.get_targets(X_source.index))
        return target.audit.pool_predictions(predictor(X_target)[np.newaxis], X_target.index)

    by_feature_set = [
        transfer(embeddings.make_learner(X, seed=source.audit.seed), X, target.feature_sets[name])
        for name, X in source.feature_sets.items()
    ]
    return {
        "network": transfer(network_learner, source.chunk_features, target.chunk_features),
        "ours": embeddings.average_predictions(by_feature_set),
    }
