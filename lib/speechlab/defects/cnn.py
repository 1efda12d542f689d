"""The paper's convolutional network (its section 4), and its training."""

import copy
from collections.abc import Callable
from typing import Self

import joblib
import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray
from scipy.special import softmax

from speechlab.defects import fused_layers
from speechlab.defects.preprocessing import IMAGE_SIZE
from speechlab.errors import InputError
from speechlab.evaluation import cross_validation
from speechlab.nn.backend import Tensor, compile_predictor, set_seed
from speechlab.nn.checkpoints import History
from speechlab.nn.trainer import Batch, Trainer, split_into_batches

INPUT_SHAPE = (IMAGE_SIZE, IMAGE_SIZE, 1)

# Pixels are shifted and scaled to a mean of about 0 and a standard deviation of about 1.
_PIXEL_MEAN = 0.3
_PIXEL_GAIN = 4

_TRAINING_BATCH_SIZE = 16
_INFERENCE_BATCH_SIZE = 64
_EARLY_STOPPING_EPOCHS = 6
_SEED_HEX_DIGITS = 7  # keeps a derived seed below 2**31


def build_network(class_count: int = 4) -> keras.Model:
    """Build the paper's network, with random weights.

    Parameters
    ----------
    class_count : int, default=4
        Number of classes.

    Returns
    -------
    model : keras.Model
        Maps images of shape (n, 64, 64, 1) to logits of shape (n, class_count). The softmax is
        applied outside the model, which keeps the loss numerically stable.
    """
    model = keras.Sequential([keras.Input(INPUT_SHAPE)], name="cnn")
    for filter_count, padding in [(32, "valid"), (64, "same"), (64, "same")]:
        model.add(layers.Conv2D(filter_count, 3, padding=padding))
        model.add(layers.AveragePooling2D(2))
        model.add(layers.ReLU())
    model.add(layers.Flatten())
    model.add(layers.Dropout(0.5))
    model.add(layers.Dense(64, activation="relu"))
    model.add(layers.Dropout(0.5))
    model.add(layers.Dense(class_count))
    return model


class CNNClassifier:
    """A network with its weights, which maps images to class probabilities when it is called.

    Parameters
    ----------
    model : keras.Model
        Maps images of shape (n, 64, 64, 1) to logits.
    history : list of dict, optional
        The ``"training"`` loss and any ``"validation"`` loss of each epoch of its training.
    """

    def __init__(self, model: keras.Model, history: History | None = None) -> None:
        self.model = model
        self.history = history or []
        self._predict_logits = compile_predictor(
            lambda images: _compute_logits(model, images), model.variables
        )

    def __call__(self, images: NDArray) -> NDArray:
        """Predict the class probabilities of spectrogram images.

        Parameters
        ----------
        images : ndarray of shape (n_images, 64, 64, 1)

        Returns
        -------
        probabilities : ndarray of shape (n_images, n_classes)
        """
        batches = split_into_batches((images,), _INFERENCE_BATCH_SIZE)
        logits = np.concatenate([self._predict_logits(*batch) for batch in batches])
        return softmax(logits, axis=1)

    def compute_saliency(self, images: NDArray, class_index: int) -> NDArray:
        """Compute saliency maps: how strongly each pixel changes the score of one class.

        Parameters
        ----------
        images : ndarray of shape (n, 64, 64, 1)
        class_index : int
            The class whose logit, relative to the mean logit, is differentiated.

        Returns
        -------
        saliency : ndarray of shape (n, 64, 64)
            Absolute value of the gradient.
        """

        def compute_margin(pixels: Tensor) -> Tensor:
            logits = _compute_logits(self.model, pixels)
            return logits[:, class_index] - ops.mean(logits, axis=1)

        gradients = ops.grad(compute_margin)(ops.convert_to_tensor(images))
        return np.abs(np.asarray(gradients)[..., 0])


class CNNLearner:
    """Train a new network on each call, as the audit's cross-validation requires.

    The optimizer is Adam, and the classes have equal weight. A fifth of the speakers are held out,
    and training stops after 6 epochs without a lower loss on them. Each set of speakers starts
    from its own random weights, so the repeats of a cross-validation are independent runs.

    Parameters
    ----------
    build_model : callable
        Takes `class_count` and returns an untrained model, as `build_network` does.
    class_count : int
        Number of classes.
    epochs : int, default=30
        Maximum number of passes over the training images.
    learning_rate : float, default=0.0003
        Adam's step size. At 0.001, a network can stay at chance on a difficult task.
    seed : int, default=0
        Seed of the initial weights, the validation split and the batches.
    """

    def __init__(
        self,
        build_model: Callable[[int], keras.Model],
        class_count: int,
        *,
        epochs: int = 30,
        learning_rate: float = 3e-4,
        seed: int = 0,
    ) -> None:
        self.build_model = build_model
        self.class_count = class_count
        self.epochs = epochs
        self.seed = seed

        set_seed(seed)
        model = build_model(class_count)
        if model.output_shape != (None, class_count):
            raise InputError(
                f"build_model({class_count}) returned a model whose output has the shape "
                f"{model.output_shape}, but one logit per class, (None, {class_count}), is needed."
            )

        def compute_loss(images: Tensor, y: Tensor, weights: Tensor, training: bool) -> Tensor:
            logits = _compute_logits(model, images, training=training)
            losses = ops.sparse_categorical_crossentropy(y, logits, from_logits=True)
            return ops.mean(weights * losses)

        self._trainer = Trainer(model, keras.optimizers.Adam(learning_rate), compute_loss)

    def limit_epochs(self, epochs: int) -> Self:
        """Return a copy with another maximum number of epochs, which shares the compiled step.

        Parameters
        ----------
        epochs : int
            Maximum number of passes over the training images.

        Returns
        -------
        learner : CNNLearner
        """
        learner = copy.copy(self)
        learner.epochs = epochs
        return learner

    def __call__(self, images: NDArray, y: NDArray, speaker_ids: NDArray) -> CNNClassifier:
        """Train a network.

        Parameters
        ----------
        images : ndarray of shape (n, 64, 64, 1)
        y : ndarray of shape (n,)
            Class index of each image.
        speaker_ids : ndarray of shape (n,)
            Speaker of each image.

        Returns
        -------
        classifier : CNNClassifier
            It has its own weights, which later calls do not change.
        """
        speakers_hash = joblib.hash((self.seed, list(map(str, speaker_ids))))
        seed = int(speakers_hash[:_SEED_HEX_DIGITS], 16)
        set_seed(seed)
        model = self.build_model(self.class_count)

        def select_examples(mask: NDArray, groups: NDArray) -> Batch:
            weights = cross_validation.compute_balanced_weights(y[mask], groups[mask])
            return images[mask], y[mask].astype(np.int32), weights

        validation_mask = cross_validation.make_validation_mask(y, speaker_ids, random_state=seed)
        # Validation weights a class's speakers equally, as the scores do. Training weights its
        # words equally, because large weights on a few words make the gradients noisy.
        training_examples = select_examples(~validation_mask, np.arange(len(y)))
        validation_batches = []
        if validation_mask.any():
            validation_examples = select_examples(validation_mask, speaker_ids)
            validation_batches = split_into_batches(validation_examples, _INFERENCE_BATCH_SIZE)

        # One compiled training step serves every fold, so the weights are copied in and out.
        self._trainer.set_initial_weights(model)
        history = self._trainer.fit(
            lambda rng: split_into_batches(training_examples, _TRAINING_BATCH_SIZE, rng),
            validation_batches,
            data_key=training_examples,
            epochs=self.epochs,
            seed=seed,
            early_stopping_epochs=_EARLY_STOPPING_EPOCHS,
        )
        model.set_weights(self._trainer.model.get_weights())
        return CNNClassifier(model, history)


def _compute_logits(model: keras.Model, images: Tensor, *, training: bool = False) -> Tensor:
    """Standardize `images` and apply `model`."""
    images = ops.reshape(images, (-1, *INPUT_SHAPE))  # a compiled graph leaves the shape open
    standardized_images = _PIXEL_GAIN * (images - _PIXEL_MEAN)
    return fused_layers.apply_model(model, standardized_images, training=training)
