"""The operations that differ between Keras's TensorFlow and JAX backends.

No other module imports a backend. ``KERAS_BACKEND=jax`` selects JAX.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any  # a tensor of the active backend
Variables = Sequence[keras.Variable]

USES_JAX = keras.backend.backend() == "jax"

if USES_JAX:
    import jax

    VERSIONS = {"keras": keras.__version__, "jax": jax.__version__}
else:
    import tensorflow as tf

    VERSIONS = {"keras": keras.__version__, "tensorflow": tf.__version__}

    # TensorFlow would report one model per fold as excessive retracing.
    tf.get_logger().setLevel("ERROR")


def set_seed(seed: int) -> None:
    """Make the models that are built and trained from now on repeatable on this machine.

    Parameters
    ----------
    seed : int
        Seed of Python's, NumPy's and the backend's global random generators.
    """
    keras.utils.set_random_seed(seed)
    if not USES_JAX:
        tf.config.experimental.enable_op_determinism()


def get_device_name() -> str:
    """Return the name of the device that trains: ``"CPU"``, or the model of the GPU."""
    if USES_JAX:
        device = jax.devices()[0]
        return "CPU" if device.platform == "cpu" else device.device_kind
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return "CPU"
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")


def compile_function(
    function: Callable[..., Any],
    variables: Variables,
    *,
    static_shapes: bool = False,
    use_xla: bool = False,
) -> Callable[..., Any]:
    """Compile a function of arrays that reads and assigns Keras variables.

    Parameters
    ----------
    function : callable
        Takes arrays as positional arguments, and uses only ``keras.ops`` on them.
    variables : sequence of keras.Variable
        Every variable that `function` reads or assigns.
    static_shapes : bool, default=False
        On TensorFlow, trace once for each input shape. By default one graph serves all batch
        sizes and lengths, and only the last axis of a floating-point input is fixed. JAX always
        compiles once for each shape.
    use_xla : bool, default=False
        On TensorFlow, compile with XLA. JAX always does.

    Returns
    -------
    callable
        Returns backend tensors, without waiting for the device.
    """
    if USES_JAX:
        return _compile_for_jax(function, variables)
    if static_shapes or use_xla:
        return tf.function(function, jit_compile=use_xla, autograph=False)
    return _compile_for_any_shape(function)


def compile_predictor(function: Callable[..., Any], variables: Variables) -> Callable[..., Any]:
    """Compile `function` as `compile_function` does, and convert its results to NumPy arrays.

    Parameters
    ----------
    function : callable
        Takes arrays as positional arguments, and uses only ``keras.ops`` on them.
    variables : sequence of keras.Variable
        Every variable that `function` reads or assigns.
    """
    compiled_function = compile_function(function, variables)
    return lambda *arrays: keras.tree.map_structure(np.asarray, compiled_function(*arrays))


def minimize(
    optimizer: keras.optimizers.Optimizer,
    compute_loss: Callable[[], tuple[Tensor, Any]],
    trainable_variables: Variables,
    variables: Variables,
) -> tuple[Tensor, Any]:
    """Take one gradient step. Call it inside a function given to `compile_function`.

    Parameters
    ----------
    optimizer : keras.optimizers.Optimizer
        Optimizer that was built for `trainable_variables`.
    compute_loss : callable
        Returns the scalar loss, and any tensors to pass through.
    trainable_variables : sequence of keras.Variable
        Variables to update.
    variables : sequence of keras.Variable
        Every variable that `compute_loss` reads or assigns, `trainable_variables` included.

    Returns
    -------
    tuple
        The result of `compute_loss`, before the update.
    """
    if USES_JAX:
        outputs, gradients = _differentiate_on_jax(compute_loss, trainable_variables, variables)
    else:
        with tf.GradientTape() as tape:
            outputs = compute_loss()
        gradients = tape.gradient(outputs[0], trainable_variables)
    optimizer.apply(gradients, trainable_variables)
    return outputs


def compute_ctc_loss(labels: Tensor, logits: Tensor, frame_counts: Tensor) -> Tensor:
    """Return the connectionist temporal classification (CTC) loss of each sequence.

    Parameters
    ----------
    labels : int32 tensor of shape (n_sequences, max_labels)
        Label indices from 1, padded with 0, which is also the blank.
    logits : tensor of shape (n_sequences, max_frames, n_classes)
        Unnormalized log probabilities.
    frame_counts : int32 tensor of shape (n_sequences,)
        Number of valid frames.

    Returns
    -------
    tensor of shape (n_sequences,)
    """
    logits = ops.cast(logits, "float32")
    if USES_JAX:
        label_counts = ops.sum(ops.cast(labels > 0, "int32"), axis=1)
        return ops.ctc_loss(labels, logits, label_counts, frame_counts)

    # TensorFlow's sparse kernel is many times faster than `ops.ctc_loss`. It stays on the CPU,
    # because cuDNN 8 refuses more than 255 labels.
    with tf.device("CPU"):
        time_major_logits = ops.transpose(logits, (1, 0, 2))
        sparse_labels = tf.sparse.from_dense(labels)
        return tf.nn.ctc_loss(sparse_labels, time_major_logits, None, frame_counts, blank_index=0)


def _compile_for_any_shape(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as one TensorFlow graph, whose signature comes from the first call."""
    graph = None

    def call_graph(*arrays: np.ndarray) -> Any:
        nonlocal graph
        if graph is None:
            signature = [_get_relaxed_spec(array) for array in arrays]
            graph = tf.function(function, input_signature=signature, autograph=False)
        return graph(*arrays)

    return call_graph


def _get_relaxed_spec(array: np.ndarray) -> Any:
    """Return a TensorSpec that fixes only the feature axis of a floating-point array."""
    shape: list[int | None] = [None] * array.ndim
    if array.ndim > 1 and array.dtype.kind == "f":
        shape[-1] = array.shape[-1]
    return tf.TensorSpec(shape, array.dtype)


def _compile_for_jax(function: Callable[..., Any], variables: Variables) -> Callable[..., Any]:
    """Return `function` under `jax.jit`, with `variables` passed in and out as values."""

    @jax.jit
    def call_pure(values: list[Tensor], arrays: tuple[Tensor, ...]) -> tuple[Any, dict]:
        return _call_stateless(lambda: function(*arrays), variables, values)

    def call_compiled(*arrays: Tensor) -> Any:
        outputs, updates = call_pure([variable.value for variable in variables], arrays)
        _assign_updates(variables, updates)
        return outputs

    return call_compiled


def _differentiate_on_jax(
    compute_loss: Callable[[], tuple[Tensor, Any]],
    trainable_variables: Variables,
    variables: Variables,
) -> tuple[tuple[Tensor, Any], list[Tensor]]:
    """Return the result of `compute_loss` and its gradients, keeping its assignments."""
    current_values = {id(variable): variable.value for variable in variables}
    trainable_ids = [id(variable) for variable in trainable_variables]

    def call_pure(trainable_values: list[Tensor]) -> tuple[Tensor, tuple[Any, dict]]:
        values_by_id = current_values | dict(zip(trainable_ids, trainable_values, strict=True))
        values = [values_by_id[id(variable)] for variable in variables]
        outputs, updates = _call_stateless(compute_loss, variables, values)
        return outputs[0], (outputs, updates)

    trainable_values = [variable.value for variable in trainable_variables]
    gradients, (outputs, updates) = jax.grad(call_pure, has_aux=True)(trainable_values)
    _assign_updates(variables, updates)
    return outputs, gradients


def _call_stateless(
    function: Callable[[], Any], variables: Variables, values: list[Tensor]
) -> tuple[Any, dict[int, Tensor]]:
    """Call `function` with `values` in place of `variables`. Return its assignments by index."""
    with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
        initial_values = [scope.get_current_value(variable) for variable in variables]
        outputs = function()
    updates = {}
    for index, variable in enumerate(variables):
        value = scope.get_current_value(variable)
        if value is not initial_values[index]:
            updates[index] = value
    return outputs, updates


def _assign_updates(variables: Variables, updates: dict[int, Tensor]) -> None:
    """Assign each value of `updates` to the variable at its index."""
    for index, value in updates.items():
        variables[index].assign(value)
