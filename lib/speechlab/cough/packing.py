"""A small network's weights, packed into two vectors.

The fused network has about 80 small weights. Updating, resetting and saving them one by one takes
longer than its arithmetic, and a cross-validation trains it hundreds of times.
"""

import functools
from collections.abc import Callable, Sequence
from math import prod
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from speechlab.nn.backend import Tensor, Variables


class PackedWeights(keras.Layer):
    """Hold a network's weights in two vectors, and take the network's place in a `Trainer`.

    The network's own weights never change.

    Parameters
    ----------
    network : keras.Model
        Built model. Its current weights are the initial ones.

    Attributes
    ----------
    trainable_vector, state_vector : keras.Variable of shape (n_values,)
        The network's trainable and non-trainable weights, flattened in order.
    """

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        weight_ids = {id(weight) for weight in network.weights}
        # Keras would track the contents of a list attribute as this layer's own weights.
        self._source = SimpleNamespace(
            trainable=network.trainable_weights,
            state=network.non_trainable_weights,
            random_states=[item for item in network.variables if id(item) not in weight_ids],
            trainable_values=[np.array(weight) for weight in network.trainable_weights],
            state_values=[np.array(weight) for weight in network.non_trainable_weights],
        )
        trainable_size = sum(values.size for values in self._source.trainable_values)
        state_size = sum(values.size for values in self._source.state_values)
        self.trainable_vector = self.add_weight((trainable_size,), "zeros")
        self.state_vector = self.add_weight((state_size,), "zeros", trainable=False)
        self.built = True
        self.initialize()

    @property
    def variables(self) -> list[keras.Variable]:
        """The two vectors, and the random states of layers such as dropout."""
        return [*self.weights, *self._source.random_states]

    def initialize(self, seed: int | None = None) -> None:
        """Set the vectors to the network's initial weights.

        Parameters
        ----------
        seed : int, optional
            If given, the values within each kernel are permuted. That is a new draw from the
            kernel's initial distribution, and far faster than building a new network.
        """
        rng = np.random.default_rng(seed)
        arrays = []
        for weight, values in zip(
            self._source.trainable, self._source.trainable_values, strict=True
        ):
            is_permuted = seed is not None and weight.name == "kernel"
            arrays.append(rng.permutation(values.ravel()) if is_permuted else values)
        self.trainable_vector.assign(_pack(arrays))
        self.state_vector.assign(_pack(self._source.state_values))

    def bind(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function that calls the network, so that it reads and updates the vectors."""
        source = self._source

        @functools.wraps(function)
        def call_with_vectors(*args: Any, **kwargs: Any) -> Any:
            replacements = [
                *_unpack(self.trainable_vector, source.trainable),
                *_unpack(self.state_vector, source.state),
                *((state, state.value) for state in source.random_states),
            ]
            with keras.StatelessScope(replacements, collect_losses=True) as scope:
                result = function(*args, **kwargs)

            if source.state:
                values = [ops.ravel(scope.get_current_value(weight)) for weight in source.state]
                self.state_vector.assign(ops.concatenate(values))
            for state in source.random_states:
                state.assign(scope.get_current_value(state))
            return result

        return call_with_vectors


def split_vector(vector: Tensor, shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    """Split a vector into consecutive tensors of the given shapes."""
    if not shapes:
        return []
    boundaries = np.cumsum([prod(shape) for shape in shapes])[:-1].tolist()
    parts = ops.split(vector, boundaries) if boundaries else [vector]
    return [ops.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]


def _pack(arrays: Sequence[NDArray]) -> NDArray:
    """Flatten arrays into one vector, which is empty if there are none."""
    return np.concatenate([np.empty(0, np.float32), *(array.ravel() for array in arrays)])


def _unpack(vector: keras.Variable, weights: Variables) -> list[tuple[keras.Variable, Tensor]]:
    """Pair each weight with its part of `vector`."""
    tensors = split_vector(ops.convert_to_tensor(vector), [weight.shape for weight in weights])
    return list(zip(weights, tensors, strict=True))
