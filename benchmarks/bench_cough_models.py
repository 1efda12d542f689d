"""Alternatives to our model of the cough's sound, on the training part of Coswara's first fold.

Every model is a kernel ridge regression on Whisper's embeddings, so only one idea differs at a
time. The study's first test fold is never scored.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.kernel_ridge import KernelRidge

from speechlab.cough import datasets, embeddings
from speechlab.evaluation import cross_validation
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.confounders.adjustment import compute_overlap_weights

MATCH_COLUMNS = ["date", "age", "sex"]
PENALTY = 1.0
MAX_Z_SCORE = 5

# By title: the last layer, the power of the overlap weights, and the kernel.
VARIANTS = {
    "layers 0 to 2": (2, 0, "linear"),
    "layers 0 to 4": (4, 0, "linear"),
    "overlap weights": (2, 1, "linear"),
    "square roots of the overlap weights": (2, 0.5, "linear"),
    "RBF kernel": (2, 0, "rbf"),
    "all three ideas": (4, 0.5, "rbf"),
}


def make_learner(
    confounders: pd.DataFrame, weight_power: float, kernel: str
) -> cross_validation.Learner:
    """Make a kernel ridge classifier whose features have a mean squared norm of 1."""

    def fit(X: pd.DataFrame, y: NDArray, groups: NDArray) -> cross_validation.Predictor:
        center = X.to_numpy().mean(axis=0)
        scale = X.to_numpy().std(axis=0)

        def standardize(table: pd.DataFrame) -> NDArray:
            z_scores = (table.to_numpy() - center) / scale
            return z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE) / X.shape[1] ** 0.5

        weights = compute_overlap_weights(confounders.loc[X.index], y) ** weight_power
        weights *= len(y) / 2 / np.bincount(y, weights)[y]
        training_features = standardize(X)
        model = KernelRidge(PENALTY, kernel=kernel, gamma=0.5)
        model.fit(training_features, 2 * np.eye(2)[y] - 1, weights)
        return lambda X_test: (1 + model.predict(standardize(X_test))) / 2

    return fit


def main() -> None:
    """Print each variant's AUC among matched people, and its paired difference from the first."""
    recordings = datasets.load_recordings("coswara", seed=0)
    feature_sets = embeddings.extract_feature_sets(recordings, "openai/whisper-base", layer_count=4)
    features = pd.concat(feature_sets.values(), axis=1)
    layer_numbers = features.columns.str.extract(r"layer(\d)", expand=False).astype(int)

    table = recordings.table
    is_training = cross_validation.assign_group_folds(table.label, table.speaker) != 0
    audit = Audit(recordings.subset(table.index[is_training]), repeats=1, seed=1)

    results = {}
    for title, (last_layer, weight_power, kernel) in VARIANTS.items():
        learner = make_learner(audit.table[MATCH_COLUMNS], weight_power, kernel)
        X = features.loc[audit.table.index, layer_numbers <= last_layer]
        matched = results[title] = audit.matched(audit.by_person(learner, X), MATCH_COLUMNS)
        gain = matched.compute_difference(next(iter(results.values())), "auc")
        print(f"{title}: AUC {matched.score('auc')}, gain {gain}, {len(matched.subjects)} people")


if __name__ == "__main__":
    main()
