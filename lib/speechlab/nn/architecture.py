"""Descriptions of a Keras model's architecture: a hash for cache keys, and JSON for model files."""

import json
from typing import Any

import keras

from speechlab.errors import InputError
from speechlab.storage.fingerprints import hash_code

_INCIDENTAL_ATTRIBUTES = ("name", "output_names", "build", "built")


def hash_architecture(model: keras.Layer) -> str:
    """Return a hash of a model's layers, their settings, their code and their connections.

    The hash omits the weights, and the names, which Keras numbers anew for each model it builds.

    Parameters
    ----------
    model : keras.Layer
        Built model, which may contain layers that a notebook defines.
    """
    return hash_code([_describe_operation(layer) for layer in model._flatten_layers()])


def serialize_architecture(model: keras.Layer) -> dict[str, Any]:
    """Return a model's architecture as JSON-serializable data, without its weights.

    Parameters
    ----------
    model : keras.Layer
        Built model.
    """
    config = keras.saving.serialize_keras_object(model)
    config.pop("compile_config", None)
    return json.loads(json.dumps(config))


def deserialize_architecture(config: dict[str, Any]) -> keras.Layer:
    """Build the model that `serialize_architecture` described. No stored code is executed.

    Parameters
    ----------
    config : dict
        Serialized architecture.
    """
    try:
        return keras.saving.deserialize_keras_object(config, safe_mode=True)
    except (TypeError, ValueError) as error:
        raise InputError(
            "The model uses a layer or function that is not part of Keras or speechlab. Define it "
            "with @keras.saving.register_keras_serializable(), both to save and to load the model."
        ) from error


def _describe_operation(operation: keras.Operation) -> list[Any]:
    """Return an operation's class, public attributes and, for a functional model, its graph."""
    attributes = {
        name: _describe_attribute(value)
        for name, value in vars(operation).items()
        if not name.startswith("_") and name not in _INCIDENTAL_ATTRIBUTES
    }
    description = [type(operation), attributes, _get_constructor_arguments(operation)]
    if isinstance(operation, keras.Layer):
        description += [operation.trainable, operation.dtype_policy.name]
    if isinstance(operation, keras.Function):
        description.append(_describe_graph(operation))
    return description


def _get_constructor_arguments(operation: keras.Operation) -> dict[str, Any]:
    """Return the arguments that Keras recorded, which a layer may keep in private attributes."""
    recorded = getattr(operation, "_auto_config", None)
    arguments = getattr(recorded, "config", {})
    return {name: value for name, value in arguments.items() if name not in _INCIDENTAL_ATTRIBUTES}


def _describe_attribute(value: Any) -> Any:
    """Expand a regularizer or constraint into its settings."""
    if isinstance(value, keras.Regularizer | keras.constraints.Constraint):
        return [type(value), vars(value)]
    return value


def _describe_graph(model: keras.Function) -> list[Any]:
    """Return each call in a functional model, with its input tensors replaced by indices."""
    indices = {id(operation): index for index, operation in enumerate(model.operations)}

    def describe_argument(argument: Any) -> Any:
        if not isinstance(argument, keras.KerasTensor):
            return argument
        origin = argument._keras_history
        return ["tensor", indices.get(id(origin.operation)), origin.tensor_index]

    calls = []
    for nodes in model._nodes_by_depth.values():
        for node in nodes:
            arguments = keras.tree.flatten([node.arguments.args, node.arguments.kwargs])
            calls.append([_describe_operation(node.operation), *map(describe_argument, arguments)])
    return calls
