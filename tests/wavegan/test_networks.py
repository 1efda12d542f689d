import keras
import numpy as np
import pytest
import scipy.signal
from keras import ops

from speechlab.wavegan import compact_networks, discriminator_inputs, losses, networks
from speechlab.wavegan.recipes import RECIPES


def test_published_networks_have_the_papers_parameter_counts():
    generator = networks.build_generator(RECIPES["published"])
    discriminator = networks.build_discriminator(RECIPES["published"], (16_384, 1))
    assert generator.count_params() == 19_065_345
    assert discriminator.count_params() == 17_427_969
    assert generator.output_shape == (None, 16_384, 1)


def test_phase_shuffle_shifts_by_at_most_two_and_only_in_training():
    ramp = np.arange(9, dtype=np.float32)[None, :, None]
    phase_shuffle = networks.PhaseShuffle(2)
    outputs = {tuple(np.ravel(phase_shuffle(ramp, training=True))) for _ in range(100)}
    padded = np.pad(ramp.ravel(), 2, "reflect")
    assert outputs == {tuple(padded[start : start + 9]) for start in range(5)}
    np.testing.assert_array_equal(phase_shuffle(ramp), ramp)


@pytest.mark.training
def test_gradient_penalty_of_a_linear_discriminator():
    def discriminator(inputs, training):
        return ops.sum(1.5 * inputs, axis=(1, 2))  # for four samples, its gradient's norm is 3

    real = ops.ones((2, 4, 1))
    penalty = losses.compute_gradient_penalty(discriminator, real, -real, ops.full((2, 1, 1), 0.3))
    assert float(penalty) == pytest.approx(4)


def test_interpolate_preserves_a_tone():
    def make_tone(samples_per_radian):
        times = np.arange(64 * samples_per_radian, dtype=np.float32) / samples_per_radian
        return np.sin(times)[None, :, None]

    interpolated = compact_networks.interpolate(make_tone(1), 8)
    np.testing.assert_allclose(interpolated[:, 32:-32], make_tone(8)[:, 32:-32], atol=0.01)


def test_upsample_equals_a_transposed_convolution(rng):
    values = rng.standard_normal((2, 6, 3), np.float32)
    inputs = keras.Input((6, 3))
    model = keras.Model(inputs, compact_networks.upsample(inputs, 4, 5))
    reference = keras.layers.Conv1DTranspose(5, 12, 4, "same")
    reference.build(values.shape)
    kernel = model.get_weights()[0].reshape(3, 3, 4, 5)[::-1]  # (tap, input, phase, output)
    reference.set_weights([kernel.transpose(0, 2, 3, 1).reshape(12, 5, 3), np.zeros(5)])
    np.testing.assert_allclose(model(values), reference(values), atol=1e-5)


@pytest.mark.training
def test_log_spectrogram_equals_scipy_and_its_gradient_equals_finite_differences(rng):
    def compute_reference(clips):
        window = scipy.signal.get_window("hann", 128)
        transform = scipy.signal.ShortTimeFFT(window / np.linalg.norm(window), hop=64, fs=1)
        power = transform.spectrogram(clips, p0=1, p1=9).swapaxes(1, 2)
        return (np.log(power + discriminator_inputs.POWER_FLOOR) + 12) / 4

    def compute_actual(clips):
        return discriminator_inputs.compute_log_spectrogram(clips, 128)

    clips = rng.standard_normal((2, 512), np.float32)
    np.testing.assert_allclose(compute_actual(clips), compute_reference(clips), atol=0.01)
    gradient = ops.convert_to_numpy(ops.grad(compute_actual)(clips))
    for step in 1e-6 * rng.standard_normal((3, *clips.shape)):
        expected = np.sum(compute_reference(clips + step) - compute_reference(clips - step)) / 2
        assert np.sum(gradient * step) == pytest.approx(expected, rel=0.01)
