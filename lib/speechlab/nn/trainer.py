"""The trainer: minibatch gradient descent with early stopping and checkpoints, on any backend."""

import math
from collections.abc import Callable, Iterable, Sequence

import keras
import numpy as np
from numpy.typing import NDArray

from speechlab.nn import backend
from speechlab.nn.architecture import hash_architecture
from speechlab.nn.backend import Tensor
from speechlab.nn.checkpoints import DEFAULT_POLICY, Checkpoint, CheckpointPolicy, History
from speechlab.storage.fingerprints import hash_code

Batch = tuple[NDArray, ...]

_PLATEAU_EPOCHS = 2  # epochs without improvement between reductions of the learning rate


class Trainer:
    """Minimize a loss over a model's trainable weights.

    Every call of `fit` starts from the same initial weights, so one trainer and one compiled
    graph serve all folds of a cross-validation.

    Parameters
    ----------
    model : keras.Layer
        Built model that owns every variable which `loss` uses.
    optimizer : keras.optimizers.Optimizer
        Optimizer that has not been built.
    loss : callable
        ``loss(*batch, training=bool)`` returns a scalar, and uses only ``keras.ops``.
    static_shapes : bool, default=False
        On TensorFlow, trace once for each batch shape, for a loss that needs static shapes.
    """

    def __init__(
        self,
        model: keras.Layer,
        optimizer: keras.optimizers.Optimizer,
        loss: Callable[..., Tensor],
        *,
        static_shapes: bool = False,
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        optimizer.build(model.trainable_variables)
        self._variables = [*model.variables, *optimizer.variables]
        self._initial_values = [np.array(variable) for variable in self._variables]
        self._best_weights: list[keras.Variable] = []

        optimizer_config = optimizer.get_config() | {"name": type(optimizer).__name__}
        self._code_key = hash_code(
            [Trainer, hash_architecture(model), loss, optimizer_config, backend.VERSIONS]
        )

        def train_on_batch(*batch: Tensor) -> Tensor:
            def compute_loss() -> tuple[Tensor, None]:
                return loss(*batch, training=True), None

            trainable_variables = model.trainable_variables
            return backend.minimize(optimizer, compute_loss, trainable_variables, model.variables)[
                0
            ]

        def evaluate_batch(*batch: Tensor) -> Tensor:
            return loss(*batch, training=False)

        self._train_on_batch = backend.compile_function(
            train_on_batch, self._variables, static_shapes=static_shapes
        )
        self._evaluate_batch = backend.compile_function(
            evaluate_batch, model.variables, static_shapes=static_shapes
        )

    def set_initial_weights(self, source: keras.Layer) -> None:
        """Start later fits from the variables of `source`, a model of the same architecture."""
        values = [np.array(variable) for variable in source.variables]
        self._initial_values[: len(values)] = values

    def fit(
        self,
        make_batches: Callable[[np.random.Generator], Iterable[Batch]],
        validation_batches: Sequence[Batch] = (),
        *,
        data_key: object,
        epochs: int,
        seed: int,
        early_stopping_epochs: int | None = None,
        plateau_factor: float = 1.0,
        policy: CheckpointPolicy = DEFAULT_POLICY,
        description: str = "Training",
    ) -> History:
        """Train the model, ending with the weights of the lowest validation loss.

        Parameters
        ----------
        make_batches : callable
            Returns one epoch's batches, given a generator seeded by ``[seed, epoch]``.
        validation_batches : sequence of tuples of ndarray, default=()
            Batches for the validation loss. Without them, the last weights are kept.
        data_key : object
            The data and settings that determine the batches, as `hash_data` takes them.
        epochs : int
            Maximum number of epochs.
        seed : int
            Seed of the batches.
        early_stopping_epochs : int, optional
            Stop after this many epochs without a lower validation loss.
        plateau_factor : float, default=1.0
            Multiplies the learning rate at every second epoch without a lower validation loss.
        policy : CheckpointPolicy
            Where and when to save checkpoints, and whether to reuse a finished training.
        description : str, default="Training"
            Label of the progress bar.

        Returns
        -------
        list of dict
            For each epoch, the mean ``"training"`` loss and any ``"validation"`` loss.
        """
        for variable, value in zip(self._variables, self._initial_values, strict=True):
            variable.assign(value)
        if validation_batches and not self._best_weights:
            self._best_weights = [keras.Variable(weight) for weight in self.model.get_weights()]

        code_key = (self._code_key, hash_code(make_batches))
        schedule_key = (epochs, seed, early_stopping_epochs, plateau_factor)
        key = (data_key, list(validation_batches), self._initial_values, code_key, schedule_key)
        best_weights = self._best_weights if validation_batches else []
        temporary_variables = [*self.optimizer.variables, *best_weights]
        checkpoint = Checkpoint(key, self.model.variables, temporary_variables, policy)
        if checkpoint.restore_result():
            return checkpoint.history

        for epoch in checkpoint.iterate_steps(epochs, description, backend.get_device_name()):
            rng = np.random.default_rng([seed, epoch])
            losses = [self._train_on_batch(*batch) for batch in make_batches(rng)]
            metrics = {"training": float(np.mean([np.asarray(loss) for loss in losses]))}
            checkpoint.history.append(metrics)
            if not validation_batches:
                continue

            metrics["validation"] = self._compute_validation_loss(validation_batches)
            stale_count = _count_epochs_since_best(checkpoint.history)
            if stale_count == 0:
                _copy_values(self.model.weights, best_weights)
            elif stale_count == early_stopping_epochs:
                break
            elif plateau_factor != 1 and stale_count % _PLATEAU_EPOCHS == 0:
                self.optimizer.learning_rate.assign(self.optimizer.learning_rate * plateau_factor)

        if validation_batches and checkpoint.history:
            _copy_values(best_weights, self.model.weights)
        checkpoint.save_result()
        return checkpoint.history

    def _compute_validation_loss(self, batches: Sequence[Batch]) -> float:
        """Return the loss over `batches`, weighted by their sizes."""
        losses = [np.asarray(self._evaluate_batch(*batch)) for batch in batches]
        return float(np.average(losses, weights=[len(batch[0]) for batch in batches]))


def split_into_batches(
    arrays: Batch, batch_size: int, rng: np.random.Generator | None = None
) -> list[Batch]:
    """Split arrays along their first axis into batches of nearly equal size.

    Parameters
    ----------
    arrays : tuple of ndarray
        Arrays with the same number of samples.
    batch_size : int
        Maximum number of samples in a batch.
    rng : numpy.random.Generator, optional
        Shuffles the samples. By default they keep their order.

    Returns
    -------
    list of tuples of ndarray
    """
    sample_count = len(arrays[0])
    if sample_count == 0:
        return []
    order = rng.permutation(sample_count) if rng else np.arange(sample_count)
    batch_indices = np.array_split(order, math.ceil(sample_count / batch_size))
    return [tuple(array[indices] for array in arrays) for indices in batch_indices]


def _count_epochs_since_best(history: History) -> int:
    """Return the number of epochs after the one with the lowest validation loss."""
    losses = np.nan_to_num([metrics["validation"] for metrics in history], nan=np.inf)
    return len(losses) - 1 - int(np.argmin(losses))


def _copy_values(sources: backend.Variables, targets: backend.Variables) -> None:
    """Assign each source variable's value to its target."""
    for source, target in zip(sources, targets, strict=True):
        target.assign(source.value)
