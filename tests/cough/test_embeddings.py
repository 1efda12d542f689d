import numpy as np

import whisper_reference
from speechlab.cough import datasets, embeddings
from speechlab.evaluation.audit import Audit


def test_encoder_layer_is_selected_within_folds(simulated_recordings, tmp_path):
    encoder = str(whisper_reference.write_small_model(tmp_path))

    feature_sets = embeddings.extract_feature_sets(simulated_recordings, encoder, layer_count=1)

    whole_recording, coughs_alone = feature_sets.values()
    assert whole_recording.shape == coughs_alone.shape == (30, 256)
    assert not np.allclose(whole_recording, coughs_alone)

    learner = embeddings.make_learner(coughs_alone, seed=0)
    binary = datasets.binarize_labels(simulated_recordings, "positive")
    Audit(binary, folds=2, repeats=1).by_person(learner, coughs_alone)
    assert len(learner.selected_names) == 2
    assert set(learner.selected_names) <= {"layer0", "layer1"}
