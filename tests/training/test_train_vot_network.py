"""The script that trains the VOT network, on a few simulated syllables."""

from math import isnan

import pytest

import train_vot_network
from speechlab.wavegan.measurement import network
from vot_network import augmentation, examples


@pytest.fixture
def pools(rng):
    return {"simulated": [examples.simulate_example(rng) for _ in range(8)]}


@pytest.mark.training
def test_train_network_takes_two_steps_that_lower_loss_in_numpy(pools, rng, monkeypatch):
    features, *targets = train_vot_network.make_batch(pools, rng)

    def compute_loss_after_training(learning_rate):
        monkeypatch.setattr(train_vot_network, "PEAK_LEARNING_RATE", learning_rate)
        arrays = train_vot_network.train_network(pools, epoch_count=1, steps_per_epoch=2)
        logits = network.compute_logits(features, list(zip(arrays[::2], arrays[1::2], strict=True)))
        return float(train_vot_network.compute_loss(logits, *targets))

    assert compute_loss_after_training(1e-3) < compute_loss_after_training(1e-9)


def test_augment_example_keeps_events_in_order_and_inside_signal(pools, rng):
    variants = [augmentation.augment_example(example, rng) for example in pools["simulated"] * 20]

    stops = [variant for variant in variants if not isnan(variant.release_ms)]
    prevoiced = [stop for stop in stops if not isnan(stop.prevoicing_ms)]
    assert prevoiced
    assert all(0 < stop.release_ms < stop.vowel_ms < len(stop.signal) / 16 for stop in stops)
    assert all(0 < stop.prevoicing_ms < stop.release_ms - 20 for stop in prevoiced)
