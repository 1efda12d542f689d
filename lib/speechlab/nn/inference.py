"""Forward passes in NumPy, for pretrained models that run without Keras."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def predict_mlp(X: NDArray, layers: Sequence[tuple[NDArray, NDArray]]) -> NDArray:
    """Return the logits of a multilayer perceptron with ReLU activations.

    Parameters
    ----------
    X : ndarray of shape (..., n_features)
        Inputs.
    layers : sequence of (kernel, bias)
        Dense layers, from the first to the output layer.

    Returns
    -------
    ndarray of shape (..., n_outputs)
    """
    *hidden_layers, (output_kernel, output_bias) = layers
    activations = X
    for kernel, bias in hidden_layers:
        activations = np.maximum(activations @ kernel + bias, 0)
    return activations @ output_kernel + output_bias
