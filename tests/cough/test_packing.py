import keras
import numpy as np
import pytest
from keras import layers, ops

from speechlab.cough.packing import PackedWeights
from speechlab.nn.trainer import Trainer


@pytest.mark.training
def test_packed_weights_train_like_the_network(rng):
    network = keras.Sequential(
        [
            keras.Input((3,)),
            layers.Dense(4, kernel_regularizer="l2"),
            layers.Dropout(0.3, seed=0),
            layers.BatchNormalization(),
        ]
    )
    batch = (rng.standard_normal((9, 3), np.float32),)
    initial_values = [np.array(variable) for variable in network.variables]

    def compute_loss(x, *, training):
        return ops.mean(network(x, training=training) ** 3) + sum(network.losses)

    def train(model, loss):
        for variable, value in zip(network.variables, initial_values, strict=True):
            variable.assign(value)
        trainer = Trainer(model, keras.optimizers.SGD(0.1), loss)
        history = trainer.fit(lambda rng: [batch], data_key=batch, epochs=2, seed=0)
        return [epoch["training"] for epoch in history]

    packed = PackedWeights(network)
    packed_losses = train(packed, packed.bind(compute_loss))
    expected_losses = train(network, compute_loss)

    np.testing.assert_allclose(packed_losses, expected_losses, atol=1e-5)
    for vector, weights in [
        (packed.trainable_vector, network.trainable_weights),
        (packed.state_vector, network.non_trainable_weights),
    ]:
        expected = np.concatenate([np.ravel(weight.numpy()) for weight in weights])
        np.testing.assert_allclose(vector.numpy(), expected, atol=1e-5)
