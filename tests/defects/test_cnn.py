import keras
import numpy as np
import pytest
from keras import layers

from speechlab.defects import cnn
from speechlab.errors import InputError
from speechlab.nn import checkpoints


def build_linear_network(class_count):
    stack = [keras.Input(cnn.INPUT_SHAPE), layers.AveragePooling2D(16), layers.Flatten()]
    return keras.Sequential([*stack, layers.Dense(class_count)])


@pytest.fixture
def examples(rng):
    """Images, classes and speakers: few enough for one batch."""
    return rng.random((8, 64, 64, 1), np.float32), np.arange(8) % 2, np.arange(8)


def test_build_network_has_published_parameter_count():
    assert cnn.build_network(4).count_params() == 256_772


def test_saliency_peaks_in_discriminative_band(rng):
    y = np.arange(96) % 2
    images = rng.uniform(0, 0.5, (96, 64, 64, 1)).astype(np.float32)
    images[y == 1, 44:52] += 0.5

    learner = cnn.CNNLearner(cnn.build_network, 2, epochs=4, learning_rate=1e-3)
    classifier = learner(images, y, np.arange(96))

    np.testing.assert_array_equal(classifier(images).argmax(axis=1), y)
    assert 40 <= classifier.compute_saliency(images, 1).mean(axis=(0, 2)).argmax() < 56


@pytest.mark.training
def test_learner_takes_two_steps(examples):
    images, y, speaker_ids = examples
    classifier = cnn.CNNLearner(cnn.build_network, 2, epochs=2)(images, y, speaker_ids)

    assert np.isfinite(classifier(images)).all()
    assert classifier.model.layers[-1].bias.numpy().all()  # it starts at zero
    assert classifier.compute_saliency(images, 0).any()


def test_learner_seeds_by_speakers_and_leaves_earlier_classifiers_unchanged(examples):
    images, y, speaker_ids = examples
    learner = cnn.CNNLearner(cnn.build_network, 2, epochs=1)
    first = learner(images, y, speaker_ids)
    first_probabilities = first(images)

    other = learner(images, y, speaker_ids + 1)

    np.testing.assert_array_equal(first(images), first_probabilities)
    assert not np.allclose(other(images), first_probabilities, atol=1e-3)
    np.testing.assert_array_equal(learner(images, y, speaker_ids)(images), first_probabilities)


def test_cached_training_is_reused_only_for_same_network_and_labels(examples, monkeypatch):
    images, y, speaker_ids = examples
    state = checkpoints.ReuseState(is_enabled=True)
    monkeypatch.setattr(checkpoints, "reuse_state", state)

    def build_max_pooling_network(class_count):
        stack = [keras.Input(cnn.INPUT_SHAPE), layers.MaxPooling2D(16), layers.Flatten()]
        return keras.Sequential([*stack, layers.Dense(class_count)])

    def train(build_model, labels):
        return cnn.CNNLearner(build_model, 2, epochs=2)(images, labels, speaker_ids)

    expected = train(build_linear_network, y)(images)
    edited = train(build_max_pooling_network, y)
    train(build_linear_network, 1 - y)
    assert isinstance(edited.model.layers[0], layers.MaxPooling2D)
    assert not state.reused_seconds

    np.testing.assert_array_equal(train(build_linear_network, y)(images), expected)
    assert len(state.reused_seconds) == 1


def test_learner_rejects_wrong_output_count():
    with pytest.raises(InputError, match=r"\(None, 4\).*\(None, 3\)"):
        cnn.CNNLearner(lambda _: build_linear_network(4), 3)


def test_limit_epochs_shortens_only_the_copy(examples):
    learner = cnn.CNNLearner(build_linear_network, 2, epochs=3)

    assert len(learner.limit_epochs(2)(*examples).history) == 2
    assert len(learner(*examples).history) == 3
