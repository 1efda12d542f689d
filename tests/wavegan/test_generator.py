import pickle
from dataclasses import replace

import keras
import numpy as np
import pytest

from speechlab import wavegan
from speechlab.errors import InputError
from speechlab.wavegan import experiment
from speechlab.wavegan.recipes import RECIPES, GANConfig


def test_generate_depends_only_on_each_clips_own_latents(rng):
    latents = wavegan.draw_latents(70, rng)
    clips = wavegan.generate(latents)
    assert clips.shape == (70, 6144)
    np.testing.assert_allclose(wavegan.generate(latents[66:67])[0], clips[66], atol=2e-3)


def test_generate_names_an_invalid_argument():
    with pytest.raises(InputError, match=r"latents.shape=\(1, 99\) must be \(n, 100\)"):
        wavegan.generate(np.zeros((1, 99)))
    with pytest.raises(InputError, match="generator='wave'"):
        wavegan.generate(np.zeros((1, 100)), generator="wave")


def test_waveform_generator_shortens_vot_after_s(rng):
    clips = wavegan.generate(wavegan.draw_latents(300, rng), generator="waveform")
    measurements = wavegan.measure(clips)
    mean_vot_ms = measurements.groupby("has_s").vot_ms.mean()
    assert measurements.vot_ms.notna().mean() > 0.7
    assert mean_vot_ms[False] - mean_vot_ms[True] > 20
    assert np.median(experiment.compute_frication_periodicity(clips)) < 0.3


def test_waveform_generator_is_not_silenced_by_an_extreme_latent():
    clips = wavegan.generate(25 * np.eye(100), generator="waveform")
    assert np.median(np.abs(clips).max(axis=1)) > 0.3


def test_save_records_an_edited_architecture(rng, tmp_path):
    network = keras.Sequential(
        [keras.Input((100,)), keras.layers.Dense(64, "gelu"), keras.layers.Reshape((64, 1))]
    )
    generator = wavegan.Generator(replace(RECIPES["published"], batch_size=16), network)
    generator.save(tmp_path / "generator.npz")
    loaded = wavegan.Generator.load(tmp_path / "generator.npz")
    latents = wavegan.draw_latents(2, rng)
    assert loaded.config == generator.config
    np.testing.assert_array_equal(loaded(latents), generator(latents))


def test_generator_follows_new_weights_and_can_be_pickled_after_a_call(rng):
    network = keras.Sequential(
        [keras.Input((100,)), keras.layers.Dense(64), keras.layers.Reshape((64, 1))]
    )
    generator = wavegan.Generator(RECIPES["published"], network)
    latents = wavegan.draw_latents(17, rng)
    clips = generator(latents)

    restored = pickle.loads(pickle.dumps(generator))
    network.set_weights([2 * weight for weight in network.get_weights()])

    np.testing.assert_allclose(restored(latents), clips, atol=1e-6)
    np.testing.assert_allclose(generator(latents), 2 * clips, atol=1e-6)


def test_config_rejects_an_unknown_stored_key():
    with pytest.raises(TypeError, match="batches"):
        GANConfig.from_metadata({"batches": 16})
