import numpy as np

from speechlab import cough
from speechlab.corpora import Recordings
from speechlab.cough import datasets
from speechlab.evaluation import learners
from speechlab.evaluation.audit import Audit


def test_binarize_labels_drops_missing_label(simulated_recordings):
    labels = simulated_recordings.table.label.mask(simulated_recordings.table.index == "person001")

    binary = datasets.binarize_labels(simulated_recordings.assign_labels(labels), "positive")

    assert binary.table.label.value_counts().to_dict() == {"negative": 19, "positive": 10}


def test_select_example_coughs_skips_clipped_recording(simulated_recordings):
    signal = simulated_recordings.signal("person001")
    signal /= 2 * np.abs(signal).max()
    signals = {"clipped": signal.clip(-0.1, 0.1), "unclipped": signal}
    recordings = Recordings.from_simulation(
        [{"name": name, "label": "healthy", "signal": signal} for name, signal in signals.items()]
    )

    magnitude = np.abs(datasets.select_example_coughs(recordings)["healthy"])

    assert np.sum(magnitude > 0.95 * magnitude.max()) < 10


def test_synthetic_cue_is_constant_per_speaker_and_learnable(simulated_recordings):
    binary = datasets.binarize_labels(simulated_recordings, "positive")

    X = datasets.add_synthetic_cue(cough.feature_table(binary), binary, effect_size=6, seed=0)

    assert (X.mfcc1_mean.groupby(level=0).nunique() == 1).all()
    audit = Audit(binary, folds=3, repeats=1)
    assert audit.by_person(learners.logistic(), X[["mfcc1_mean"]]).score("auc").value > 0.99
