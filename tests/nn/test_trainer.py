import time

import keras
import numpy as np
import pytest
from keras import layers, ops

from speechlab.nn import backend
from speechlab.nn.checkpoints import CheckpointPolicy, TimeLimitError
from speechlab.nn.trainer import Trainer, split_into_batches

X = np.random.default_rng(0).standard_normal((64, 3)).astype(np.float32)
TRUE_KERNEL = np.array([[1.0], [-2.0], [0.5]], np.float32)
Y = X @ TRUE_KERNEL


def make_trainer(*hidden_layers, sign=1, learning_rate=0.1):
    backend.set_seed(0)
    model = keras.Sequential([keras.Input((3,)), *hidden_layers, layers.Dense(1)])

    def compute_loss(inputs, targets, training):
        return sign * ops.mean((model(inputs, training=training) - targets) ** 2)

    return Trainer(model, keras.optimizers.SGD(learning_rate, momentum=0.5), compute_loss)


def fit(trainer, targets=Y, validation_batches=(), epochs=3, **options):
    return trainer.fit(
        lambda rng: split_into_batches((X, targets), 16, rng),
        validation_batches,
        data_key=(X, targets),
        epochs=epochs,
        seed=0,
        **options,
    )


@pytest.mark.training
def test_fit_recovers_a_linear_model():
    trainer = make_trainer()
    fit(trainer, epochs=15)
    np.testing.assert_allclose(trainer.model.get_weights()[0], TRUE_KERNEL, atol=1e-3)


@pytest.mark.training
def test_fit_stops_early_and_restores_the_best_weights():
    trainer = make_trainer(learning_rate=0.01)
    history = fit(trainer, validation_batches=[(X, -Y)], epochs=20, early_stopping_epochs=3)
    assert len(history) == 4
    restored_loss = np.mean((ops.convert_to_numpy(trainer.model(X)) + Y) ** 2)
    assert restored_loss == pytest.approx(history[0]["validation"], rel=1e-5)


@pytest.mark.training
def test_fit_resumes_from_the_time_limit_with_identical_weights(tmp_path):
    def make_stateful_trainer():
        return make_trainer(layers.BatchNormalization(), layers.Dropout(0.3, seed=1))

    uninterrupted = make_stateful_trainer()
    expected_history = fit(uninterrupted, validation_batches=[(X, Y)])
    expired_policy = CheckpointPolicy(directory=tmp_path, deadline=time.monotonic())
    with pytest.raises(TimeLimitError, match="1 of 3"):
        fit(make_stateful_trainer(), validation_batches=[(X, Y)], policy=expired_policy)
    with pytest.raises(TimeLimitError, match="2 of 3"):
        fit(make_stateful_trainer(), validation_batches=[(X, Y)], policy=expired_policy)
    resumed = make_stateful_trainer()

    assert fit(resumed, validation_batches=[(X, Y)], policy=expired_policy) == expected_history
    np.testing.assert_equal(resumed.model.get_weights(), uninterrupted.model.get_weights())
    assert not list(tmp_path.iterdir())


def test_fit_reuses_a_result_only_for_the_same_data_architecture_and_code(tmp_path):
    policy = CheckpointPolicy(use_cache=True, directory=tmp_path)

    def count_results_after_fit(trainer, targets=Y):
        fit(trainer, targets, epochs=1, policy=policy)
        return len(list(tmp_path.iterdir()))

    first = make_trainer(layers.Activation("relu"))
    second = make_trainer(layers.Activation("relu"))
    assert count_results_after_fit(first) == 1
    assert count_results_after_fit(second) == 1
    assert int(second.optimizer.iterations) == 0
    np.testing.assert_equal(second.model.get_weights(), first.model.get_weights())

    assert count_results_after_fit(second, -Y) == 2
    assert count_results_after_fit(make_trainer(layers.Activation("tanh"))) == 3
    assert count_results_after_fit(make_trainer(layers.Activation("relu"), sign=-1)) == 4
    assert count_results_after_fit(make_trainer(layers.Activation("relu"), learning_rate=0.2)) == 5


@pytest.mark.parametrize(("sample_count", "expected_sizes"), [(0, []), (5, [5]), (11, [4, 4, 3])])
def test_split_into_batches_covers_each_sample_once(rng, sample_count, expected_sizes):
    batches = split_into_batches((np.arange(sample_count),), 5, rng)
    assert [len(indices) for (indices,) in batches] == expected_sizes
    assert sorted(index for (indices,) in batches for index in indices) == [*range(sample_count)]
