"""`nn.trainer.Trainer` against Keras's `fit`, on the same networks, batches and schedules.

Each figure is the CPU time of one training in a cross-validation, after the graphs are traced.
"""

import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from speechlab.cough.packing import PackedWeights
from speechlab.cough.tabnet import TabNet
from speechlab.nn.backend import Tensor
from speechlab.nn.trainer import Trainer, split_into_batches
from timing import report_timing

LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
REPEAT_COUNT = 2


def measure_cpu_s(function: Callable[[], Any]) -> float:
    """Return the mean CPU time of `function`, after one call that traces its graphs."""
    function()
    start_time = time.process_time()
    for _ in range(REPEAT_COUNT):
        function()
    return (time.process_time() - start_time) / REPEAT_COUNT


def compare_trainers(
    task: str,
    model: keras.Model,
    input_shape: tuple[int, ...],
    *,
    batch_size: int,
    epochs: int,
    validation_count: int = 0,
    pack_weights: bool = False,
) -> None:
    """Time both trainers on random inputs, and print one row."""
    X: NDArray = np.random.default_rng(0).standard_normal(input_shape, np.float32)
    y = np.arange(len(X), dtype=np.int32) % 2
    training_data = (X[validation_count:], y[validation_count:])
    validation_data = (X[:validation_count], y[:validation_count])
    validation_batch_size = 4 * batch_size
    initial_weights = model.get_weights()

    def compute_loss(inputs: Tensor, targets: Tensor, training: bool) -> Tensor:
        return LOSS(targets, model(inputs, training=training))

    if pack_weights:  # as the cough study trains
        packed = PackedWeights(model)
        trainer = Trainer(packed, keras.optimizers.Adam(), packed.bind(compute_loss))
    else:
        trainer = Trainer(model, keras.optimizers.Adam(), compute_loss)

    def fit_with_trainer() -> None:
        trainer.fit(
            lambda rng: split_into_batches(training_data, batch_size, rng),
            split_into_batches(validation_data, validation_batch_size),
            data_key=task,
            epochs=epochs,
            seed=0,
        )

    def fit_with_keras() -> None:
        model.set_weights(initial_weights)
        for variable in model.optimizer.variables:
            if variable.name != "learning_rate":
                variable.assign(np.zeros(variable.shape, variable.dtype))
        options = {}
        if validation_count:
            options = {
                "validation_data": validation_data,
                "validation_batch_size": validation_batch_size,
                "callbacks": [
                    keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
                ],
            }
        model.fit(*training_data, batch_size, epochs, verbose=0, **options)

    trainer_s = measure_cpu_s(fit_with_trainer)
    model.compile(keras.optimizers.Adam(), LOSS, jit_compile=False)
    report_timing(task, trainer_s, {"Keras's fit": measure_cpu_s(fit_with_keras)})


def main() -> None:
    """Compare the trainers on the networks of the cough and defects studies."""
    hidden_layers = [layers.Dense(units, "relu") for units in (64, 32, 16)]
    mlp = keras.Sequential([keras.Input((44,)), *hidden_layers, layers.Dense(2)])
    tabnet = TabNet({str(index): {"centre": 0.0, "scale": 1.0} for index in range(20)})
    convolutions = [layers.Conv2D(units, 3, 2, activation="relu") for units in (8, 16, 32)]
    cnn = keras.Sequential(
        [keras.Input((64, 64, 1)), *convolutions, layers.Flatten(), layers.Dense(2)]
    )
    cough_options = {"batch_size": 128, "epochs": 1, "pack_weights": True}
    compare_trainers("the cough's dense network, 40 steps", mlp, (5120, 44), **cough_options)
    compare_trainers("TabNet, 40 steps", tabnet, (5120, 20), **cough_options)
    cnn_options = {"batch_size": 32, "epochs": 8, "validation_count": 80}
    compare_trainers("a CNN, 8 epochs, validated", cnn, (400, 64, 64, 1), **cnn_options)


if __name__ == "__main__":
    main()
