import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy.optimize import brentq

from speechlab.cough import columns
from speechlab.cough.tabnet import GhostBatchNorm, TabNet, split_ghost_batches
from speechlab.errors import InputError

LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@given(st.integers(1, 12), st.sampled_from([0.1, 1, 10]), st.integers(0, 999))
def test_keras_sparsemax_and_gradient_match_definition(size, scale, seed):
    logits, cotangent = np.random.default_rng(seed).standard_normal((2, size), np.float32)
    logits *= scale
    threshold = brentq(
        lambda value: np.maximum(logits - value, 0).sum() - 1, logits.min() - 2, logits.max()
    )
    expected = np.maximum(logits - threshold, 0)
    support = (expected > 0).astype(float)
    expected_jacobian = np.diag(support) - np.outer(support, support) / support.sum()

    compute_gradient = ops.grad(lambda x: ops.sum(ops.sparsemax(x) * cotangent))
    gradient = compute_gradient(ops.convert_to_tensor(logits[np.newaxis]))

    np.testing.assert_allclose(ops.sparsemax(logits[np.newaxis])[0], expected, atol=1e-5)
    np.testing.assert_allclose(gradient[0], cotangent @ expected_jacobian, atol=1e-5)


def test_ghost_batch_norm_normalizes_each_group(rng):
    x = rng.standard_normal((10, 3), np.float32)
    x[5:] += 50

    actual = GhostBatchNorm()(x, ghost_batches=split_ghost_batches(10, 8))

    expected = [(group - group.mean(axis=0)) / group.std(axis=0) for group in np.split(x, 2)]
    np.testing.assert_allclose(actual, np.vstack(expected), atol=1e-3)


def test_tabnet_fits_dataframe_and_survives_saving(tabular_dataset, tmp_path):
    X, y = tabular_dataset
    keras.utils.set_random_seed(0)
    model = TabNet(columns.learn(X), steps=2)
    model.compile(keras.optimizers.Adam(0.02), LOSS, jit_compile=False)

    losses = model.fit(X, y, epochs=8, batch_size=128, verbose=0).history["loss"]
    model.save(tmp_path / "tabnet.keras")
    loaded = keras.saving.load_model(tmp_path / "tabnet.keras")

    assert losses[-1] < losses[0] / 2
    X_unseen = X[:9].assign(color="mauve")[X.columns[::-1]]
    expected_logits = model(model.encode(X[:9].assign(color=None)))
    np.testing.assert_allclose(loaded.predict(X_unseen, verbose=0), expected_logits, atol=1e-5)
    with pytest.raises(InputError, match=r"needs these columns.*color"):
        loaded.explain(X.drop(columns="color"))


@pytest.mark.training
def test_tabnet_trains_and_encodes_validation_table(rng):
    X = pd.DataFrame({"age": rng.normal(50, 10, 32), "temperature": rng.normal(37, 1, 32)})
    y = (X.temperature > 37).to_numpy(int)
    keras.utils.set_random_seed(0)
    model = TabNet(columns.learn(X), steps=1)
    model.compile(keras.optimizers.Adam(0.01), LOSS)

    history = model.fit(X, y, epochs=2, validation_data=(X, y), verbose=0).history

    first_loss, second_loss = history["loss"]
    assert second_loss < first_loss
    expected_loss = model.evaluate(model.encode(X), y, verbose=0)
    assert history["val_loss"][-1] == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(model.predict_on_batch(X), model(model.encode(X)), atol=1e-5)
