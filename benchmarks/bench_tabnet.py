"""TabNet against pytorch-tabnet on Coswara's whole table, with the same folds and sizes.

Ours averages five short trainings. The peer trains once, and keeps the best of its 60 epochs.
"""

import time

import pandas as pd
from numpy.typing import NDArray
from pytorch_tabnet.tab_model import TabNetClassifier

from speechlab import corpora
from speechlab.corpora import Recordings, readers
from speechlab.cough import columns
from speechlab.cough.fusion import FusionLearner
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.cross_validation import make_validation_mask
from speechlab.evaluation.learners import Predictor
from timing import report_timing

PEER_EPOCHS = 60
SEX_CODE_COUNT = 4  # three categories, and the code for a missing value


def fit_pytorch_tabnet(X: pd.DataFrame, y: NDArray, groups: NDArray) -> Predictor:
    """Train the peer, with early stopping on held-out speakers."""
    schema = columns.learn(X)
    X_encoded = columns.encode(X, schema)
    is_validation = make_validation_mask(y, groups, random_state=0)
    peer = TabNetClassifier(
        cat_idxs=[X.columns.get_loc("sex")], cat_dims=[SEX_CODE_COUNT], verbose=0
    )
    peer.fit(
        X_encoded[~is_validation],
        y[~is_validation],
        eval_set=[(X_encoded[is_validation], y[is_validation])],
        eval_metric=["auc"],
        max_epochs=PEER_EPOCHS,
        patience=PEER_EPOCHS,
        batch_size=256,
        weights=1,
        compute_importance=False,
    )
    return lambda X_test: peer.predict_proba(columns.encode(X_test, schema))


def main() -> None:
    metadata = readers.read_coswara_metadata(corpora.resolve_data_path("coswara"))
    metadata = metadata.query("problem == ''")
    X = metadata.drop(columns=["speaker", "label", "date", "problem"])
    audit = Audit(Recordings("coswara", metadata), repeats=1)
    learner_factories = {
        "ours": lambda: FusionLearner(audit.classes, X),
        "pytorch-tabnet": lambda: fit_pytorch_tabnet,
    }

    predictions = {}
    cpu_seconds = {}
    for name, make_learner in learner_factories.items():
        start_time = time.process_time()
        predictions[name] = audit.by_person(make_learner(), X)
        cpu_seconds[name] = time.process_time() - start_time
        print(name, "AUC", predictions[name].score("auc"))
    print("our lead", predictions["ours"].compute_difference(predictions["pytorch-tabnet"], "auc"))
    report_timing(f"TabNet, {len(X):,} people, 5 folds", cpu_seconds.pop("ours"), cpu_seconds)


if __name__ == "__main__":
    main()
