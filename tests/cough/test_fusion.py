import keras
import nbformat
import numpy as np
import pandas as pd
import pytest
from keras import layers

from speechlab import cough
from speechlab.cough import feature_extraction, tabnet
from speechlab.cough.classifier import CoughClassifier
from speechlab.cough.fusion import FusionLearner, build_network
from speechlab.evaluation.model_card import ModelCard
from speechlab.nn import checkpoints
from speechlab.nn.architecture import hash_architecture

CLASS_NAMES = ["negative", "positive"]


@pytest.fixture
def audio_dataset(rng):
    X = pd.DataFrame(rng.standard_normal((64, len(cough.NAMES))), columns=cough.NAMES)
    return X, (X.mfcc1_mean > 0).to_numpy(int), np.arange(len(X))


def test_masks_find_informative_columns(tabular_dataset):
    X, y = tabular_dataset
    learner = FusionLearner(CLASS_NAMES, X, member_count=2, epochs=15)

    def train(sample_count):
        return learner(X[:sample_count], y[:sample_count], np.arange(sample_count))

    ensemble = train(1200)
    probabilities = ensemble(X[1200:])
    assert np.mean(probabilities.argmax(axis=1) == y[1200:]) > 0.9
    assert set(ensemble.explain(X[1200:]).mean().nlargest(2).index) == {"x", "color"}

    # A later training neither changes this ensemble nor depends on it, and members start apart.
    learner.epochs = 2
    first = train(90)
    train(80)
    np.testing.assert_array_equal(first(X), train(90)(X))
    np.testing.assert_array_equal(ensemble(X[1200:]), probabilities)
    (first_weights, _), (second_weights, _) = first.members
    assert not np.allclose(first_weights, second_weights, atol=0.1)


@pytest.mark.training
def test_fused_network_learns_in_two_steps(audio_dataset):
    X, y, groups = audio_dataset
    X = X.assign(fever=y.astype(float), sex="female")
    learner = FusionLearner(CLASS_NAMES, X, member_count=1, epochs=1)

    def compute_log_loss():
        return -np.mean(np.log(learner(X, y, groups)(X)[np.arange(len(y)), y]))

    loss_after_one_step = compute_log_loss()
    learner.epochs = 2
    assert compute_log_loss() < loss_after_one_step


def test_custom_network_is_trained_cached_and_saved(audio_dataset, tmp_path, monkeypatch):
    X, y, groups = audio_dataset
    monkeypatch.setattr(checkpoints.reuse_state, "is_enabled", True)

    def train(activation):
        def build_custom_network(schema, class_count, use_audio):
            inputs = {"cough": keras.Input((len(cough.NAMES),), name="cough")}
            hidden = layers.Dense(5, activation, name="hidden")(inputs["cough"])
            logits = layers.Dense(class_count)(layers.Dropout(0.1)(hidden))
            return keras.Model(inputs, {"logits": logits})

        options = {"build_network": build_custom_network, "member_count": 1, "epochs": 20}
        return FusionLearner(CLASS_NAMES, X, **options)(X, y, groups)

    relu_ensemble = train("relu")
    tanh_ensemble = train("tanh")
    CoughClassifier(tanh_ensemble, ModelCard("voiced")).save(tmp_path / "model.npz")
    loaded = CoughClassifier.load(tmp_path / "model.npz").network

    assert not np.allclose(relu_ensemble.members[0][0], tanh_ensemble.members[0][0], atol=1e-3)
    assert np.mean(loaded(X).argmax(axis=1) == y) > 0.8
    assert loaded.compiled.network.get_layer("hidden").activation is keras.activations.tanh
    np.testing.assert_array_equal(loaded(X), tanh_ensemble(X))


def test_notebook_defines_the_default_network(root):
    cells = nbformat.read(root / "notebooks" / "3_cough.ipynb", 4).cells
    (source,) = (cell.source for cell in cells if cell.source.startswith("def build_network("))
    namespace = {"keras": keras, "layers": layers, "sparsity": 0.001}
    namespace |= {"feature_extraction": feature_extraction, "tabnet": tabnet}
    exec(source, namespace)

    arguments = ({"fever": {"centre": 0.0, "scale": 1.0}}, 2, True)
    notebook_network = namespace["build_network"](*arguments)
    assert hash_architecture(notebook_network) == hash_architecture(build_network(*arguments))
