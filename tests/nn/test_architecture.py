import keras
import numpy as np
import pytest
from keras import layers, ops

from speechlab.errors import InputError
from speechlab.nn.architecture import (
    deserialize_architecture,
    hash_architecture,
    serialize_architecture,
)


def build_model(activation=ops.tanh, scale=0.5, skip_from_input=True, dropout=0.1, l2=0.01):
    inputs = keras.Input((4,))
    hidden = layers.Dense(4, kernel_regularizer=keras.regularizers.L2(l2))(inputs)
    outputs = layers.Dropout(dropout)(activation(hidden) * scale)
    return keras.Model(inputs, outputs + (inputs if skip_from_input else hidden))


def define_notebook_model(source):
    namespace = {"keras": keras}
    exec(compile(source, "<cell>", "exec"), namespace)
    return keras.Sequential([keras.Input((4,)), namespace["Scale"]()])


@pytest.mark.parametrize(
    "change",
    [
        {"activation": ops.sigmoid},
        {"scale": 0.6},
        {"skip_from_input": False},
        {"dropout": 0.2},
        {"l2": 0.1},
    ],
)
def test_hash_architecture_depends_on_structure_and_not_on_names(change):
    assert hash_architecture(build_model()) == hash_architecture(build_model())
    assert hash_architecture(build_model()) != hash_architecture(build_model(**change))


def test_hash_architecture_depends_on_a_custom_layers_code_and_globals():
    source = "gain = 2\nclass Scale(keras.Layer):\n    def call(self, x): return x * gain"
    edited_sources = [source, source, source.replace("2", "3"), source.replace("*", "+")]
    hashes = [hash_architecture(define_notebook_model(text)) for text in edited_sources]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3


def test_hash_architecture_depends_on_a_constructor_argument_that_is_stored_privately():
    class Scale(keras.Layer):
        def __init__(self, gain):
            super().__init__()
            self._gain = gain

        def call(self, inputs):
            return inputs * self._gain

    assert hash_architecture(Scale(2)) == hash_architecture(Scale(2))
    assert hash_architecture(Scale(2)) != hash_architecture(Scale(3))


def test_deserialize_architecture_restores_the_model(rng):
    model = build_model(activation=ops.sigmoid)
    restored = deserialize_architecture(serialize_architecture(model))
    restored.set_weights(model.get_weights())
    inputs = rng.standard_normal((3, 4), np.float32)
    np.testing.assert_array_equal(restored(inputs), model(inputs))


def test_deserialize_architecture_refuses_stored_code():
    model = keras.Sequential([keras.Input((4,)), layers.Lambda(lambda x: x)])
    with pytest.raises(InputError, match="register_keras_serializable"):
        deserialize_architecture(serialize_architecture(model))
