from dataclasses import replace

import numpy as np
import pytest

from speechlab.nn.checkpoints import CheckpointPolicy
from speechlab.wavegan import networks, training
from speechlab.wavegan.generator import build_default_generator
from speechlab.wavegan.recipes import RECIPES, GANConfig

TINY_CONFIGS = {
    "published": GANConfig(
        output_length=256, layer_count=2, width=2, batch_size=4, discriminator_steps=2
    ),
    "laptop": replace(RECIPES["laptop"], width=2, layer_count=2, batch_size=2),
    "waveform": replace(
        RECIPES["waveform"],
        output_length=512,
        upsampling_layers=((4, 4), (2, 4), (4, 4), (16, 1)),
        discriminator_inputs=("short", "autocorrelation"),
        width=4,
        batch_size=2,
        penalty_interval=1,
    ),
}


@pytest.fixture
def clips(rng):
    return rng.uniform(-0.5, 0.5, (4, 6144)).astype(np.float32)


@pytest.mark.training
@pytest.mark.parametrize("recipe", ["laptop", "waveform"])
def test_train_gan_updates_every_weight_of_the_given_generator(clips, recipe):
    initial_weights = []

    def build_generator(config):
        network = build_default_generator(config)
        initial_weights[:] = network.get_weights()
        return network

    config = TINY_CONFIGS[recipe]
    generator = training.train_gan(clips, config, steps=2, seed=0, build_generator=build_generator)
    for weight, initial_weight in zip(
        generator.network.get_weights(), initial_weights, strict=True
    ):
        assert np.isfinite(weight).all()
        assert not np.array_equal(weight, initial_weight)


def test_train_gan_resumes_to_identical_weights(clips, capsys):
    def train(evaluation_callback):
        return training.train_gan(
            clips,
            replace(TINY_CONFIGS["published"], ema_decay=0.9),
            steps=20,
            seed=0,
            evaluation_callback=evaluation_callback,
            policy=CheckpointPolicy(interval_s=0),
        )

    evaluations = []

    def fail_at_step_8(generator):
        evaluations.append(generator)
        if len(evaluations) == 5:
            raise MemoryError
        return {}

    uninterrupted = train(None)
    with pytest.raises(MemoryError):
        train(fail_at_step_8)
    resumed = train(lambda generator: {})
    assert "resuming from a checkpoint, with 7 of 20 done" in capsys.readouterr().err
    np.testing.assert_equal(resumed.network.get_weights(), uninterrupted.network.get_weights())


def test_both_learning_rates_decay_over_the_whole_training(clips):
    config = replace(TINY_CONFIGS["published"], discriminator_steps=5, final_rate_fraction=0)
    generator = networks.build_generator(config)
    discriminator = networks.build_discriminator(config, (256, 1))
    gan = training.GANUpdater(config, generator, [discriminator], generator, clips[..., None], 10)
    gan.generator_optimizer.iterations.assign(5)
    gan.discriminator_optimizer.iterations.assign(25)
    for optimizer in (gan.generator_optimizer, gan.discriminator_optimizer):
        assert float(optimizer.learning_rate) == pytest.approx(config.learning_rate / 2)
