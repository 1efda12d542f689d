"""The paper's model: a cough embedding, a symptom embedding, or both, into one dense layer.

One such network depends heavily on its seed, so several are trained briefly and averaged.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from keras import layers, ops
from numpy.typing import NDArray

from speechlab.cough import columns
from speechlab.cough.feature_extraction import NAMES
from speechlab.cough.packing import PackedWeights, split_vector
from speechlab.cough.tabnet import TabNet
from speechlab.evaluation import input_validation
from speechlab.evaluation.cross_validation import compute_balanced_weights
from speechlab.nn import architecture, backend
from speechlab.nn.backend import Tensor
from speechlab.nn.trainer import Batch, Trainer, split_into_batches
from speechlab.storage.fingerprints import hash_data

BRANCH_LOSS_WEIGHT = 0.1  # of each branch's own loss, beside that of the fused output
BATCH_SIZE = 128
LEARNING_RATE = 0.02  # of Adam at the first step. It falls linearly to 0

VECTORS_PER_MEMBER = 2  # the trainable weights, and the others

_PREDICTION_BATCH_SIZE = 4096

NetworkBuilder = Callable[[columns.Schema, int, bool], keras.Model]


def build_network(schema: columns.Schema, class_count: int, use_audio: bool) -> keras.Model:
    """Build the paper's network, or one of its two branches.

    Parameters
    ----------
    schema : dict
        The symptom columns, from `columns.learn`. If it is empty, there is no symptom branch.
    class_count : int
        Number of classes.
    use_audio : bool
        Whether there is a cough branch.

    Returns
    -------
    network : keras.Model
        Its inputs are a dictionary with "cough" (n_samples, 44), "symptoms" (n_samples, n_columns)
        or both. Its outputs are a dictionary with "logits" (n_samples, n_classes); with symptoms,
        "masks" (n_samples, n_columns); and with both branches, their "branch_logits" as a list.
    """
    inputs = {}
    outputs = {}
    embeddings = []
    if use_audio:
        inputs["cough"] = keras.Input((len(NAMES),), name="cough")
        cough_encoder = keras.Sequential(
            [layers.Dense(units, activation="relu") for units in (64, 32, 16)], name="cough_encoder"
        )
        embeddings.append(cough_encoder(inputs["cough"]))
    if schema:
        inputs["symptoms"] = keras.Input((len(schema),), name="symptoms")
        # A column that a mask excludes gets no gradient, so the first masks must keep them all.
        tabnet = TabNet(schema, attention_scale=0.1, include_top=False, name="tabnet")
        embedding, outputs["masks"] = tabnet(inputs["symptoms"])
        embeddings.append(embedding)

    fused_embedding = layers.Concatenate()(embeddings)
    outputs["logits"] = layers.Dense(class_count, name="classifier")(fused_embedding)
    if len(embeddings) > 1:
        outputs["branch_logits"] = [
            layers.Dense(class_count, name=f"{name}_classifier")(embedding)
            for name, embedding in zip(inputs, embeddings, strict=True)
        ]
    return keras.Model(inputs, outputs)


class CompiledNetwork:
    """A network from `build_network`, with packed weights and a compiled forward pass."""

    def __init__(self, network: keras.Model) -> None:
        self.network = network
        self.weights = PackedWeights(network)
        self.predict = backend.compile_predictor(
            self.weights.bind(self._predict), self.weights.variables
        )

    def compute_loss(self, cough: Tensor, symptoms: Tensor, y: Tensor, *, training: bool) -> Tensor:
        """Add up the cross-entropies of the output and of each branch, and any penalties."""

        def compute_cross_entropy(logits: Tensor) -> Tensor:
            return ops.mean(ops.sparse_categorical_crossentropy(y, logits, from_logits=True))

        outputs = self._call(cough, symptoms, training=training)
        branch_loss = sum(map(compute_cross_entropy, outputs.get("branch_logits", [])))
        penalty = sum(self.network.losses)
        return compute_cross_entropy(outputs["logits"]) + BRANCH_LOSS_WEIGHT * branch_loss + penalty

    def _predict(self, cough: Tensor, symptoms: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probabilities and the masks, which are zero if the network has none."""
        outputs = self._call(cough, symptoms, training=False)
        return ops.softmax(outputs["logits"]), outputs.get("masks", ops.zeros_like(symptoms))

    def _call(self, cough: Tensor, symptoms: Tensor, *, training: bool) -> dict[str, Any]:
        """Call the network on those of the two inputs that have columns."""
        inputs = {"cough": cough, "symptoms": symptoms}
        inputs = {name: tensor for name, tensor in inputs.items() if tensor.shape[-1]}
        return self.network(inputs, training=training)


@dataclass
class Ensemble:
    """Trained networks of one architecture, whose outputs are averaged.

    Calling it on a table of features and symptoms returns probabilities (n_samples, n_classes).

    Attributes
    ----------
    compiled : CompiledNetwork
        The architecture. Each member's weights are loaded into it in turn.
    members : list of list of ndarray
        The packed weights of each network.
    class_names : list of str
    audio_schema, symptom_schema : dict
        The encodings of the two inputs. An input that the model does not use has an empty one.
    symptom_domains : dict
        The values of each symptom that a new recording may have.
    use_raw_inputs : bool, default=False
        Whether the model takes tables as they were typed, and signals with their DC offset.
    """

    compiled: CompiledNetwork
    members: list[list[NDArray]]
    class_names: list[str]
    audio_schema: columns.Schema
    symptom_schema: columns.Schema
    symptom_domains: dict[str, input_validation.Domain]
    use_raw_inputs: bool = False

    def __call__(self, X: pd.DataFrame) -> NDArray:
        """Average the members' class probabilities.

        Parameters
        ----------
        X : DataFrame
            Samples with the training columns.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        probabilities, _ = self.predict(X)
        return probabilities

    def explain(self, X: pd.DataFrame) -> pd.DataFrame:
        """Compute each symptom's share of each sample's masks.

        Parameters
        ----------
        X : DataFrame
            Samples with the training columns.

        Returns
        -------
        masks : DataFrame of shape (n_samples, n_symptoms)
        """
        _, masks = self.predict(X)
        return pd.DataFrame(masks, X.index, list(self.symptom_schema))

    def serialize(self) -> tuple[list[NDArray], dict[str, Any]]:
        """Return the weights as arrays, and the architecture and encodings as JSON metadata."""
        metadata = {
            "architecture": architecture.serialize_architecture(self.compiled.network),
            "members": len(self.members),
            "classes": self.class_names,
            "sound": self.audio_schema,
            "symptoms": self.symptom_schema,
            "domains": self.symptom_domains,
            "raw_inputs": self.use_raw_inputs,
        }
        return [vector for member in self.members for vector in member], metadata

    @classmethod
    def deserialize(cls, arrays: Sequence[NDArray], metadata: dict[str, Any]) -> Self:
        """Restore an ensemble from the results of `serialize`."""
        return cls(
            CompiledNetwork(architecture.deserialize_architecture(metadata["architecture"])),
            members=_pair_vectors(arrays),
            class_names=metadata["classes"],
            audio_schema=metadata["sound"],
            symptom_schema=metadata["symptoms"],
            symptom_domains=metadata["domains"],
            use_raw_inputs=metadata["raw_inputs"],
        )

    def encode(self, X: pd.DataFrame) -> Batch:
        """Encode a table as the cough input and the symptom input. An unused one has no columns.

        Parameters
        ----------
        X : DataFrame
            Samples with the training columns.

        Returns
        -------
        cough : ndarray of shape (n_samples, n_features)
        symptoms : ndarray of shape (n_samples, n_symptoms)
        """
        return columns.encode(X, self.audio_schema), columns.encode(X, self.symptom_schema)

    def predict(self, X: pd.DataFrame) -> tuple[NDArray, NDArray]:
        """Average the members' probabilities, and their normalized masks."""
        batches = split_into_batches(self.encode(X), _PREDICTION_BATCH_SIZE)
        member_probabilities = []
        member_masks = []
        for member in self.members:
            self.compiled.weights.set_weights(member)
            outputs = [self.compiled.predict(*batch) for batch in batches]
            probabilities, masks = zip(*outputs, strict=True)
            member_probabilities.append(np.concatenate(probabilities))
            member_masks.append(columns.normalize_rows(np.concatenate(masks)))
        return np.mean(member_probabilities, axis=0), np.mean(member_masks, axis=0)


class FusionLearner:
    """A learner for the audit: ``learner(X, y, groups)`` trains and returns an `Ensemble`.

    Batches draw the classes equally often, and an epoch is one pass over the speakers of the
    rarest class. The training step is compiled once, and serves every call.

    Parameters
    ----------
    class_names : sequence of str
        In the order of the class indices in `y`.
    X : DataFrame
        A table with the training columns: the 44 features, symptoms, or both. Only the columns'
        names and types are read, never their values.
    build_network : callable, default=build_network
        Builds the network that is trained, with the signature of `build_network`.
    member_count : int, default=5
        Number of networks in the ensemble.
    epochs : int, default=40
        Number of epochs, and the minimum number of steps.
    seed : int, default=0
        Seed of the weights and the batches.

    Attributes
    ----------
    network : keras.Model
        The result of `build_network`. Its own weights stay untrained.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        X: pd.DataFrame,
        *,
        build_network: NetworkBuilder = build_network,
        member_count: int = 5,
        epochs: int = 40,
        seed: int = 0,
    ) -> None:
        self.class_names = list(class_names)
        self.member_count = member_count
        self.epochs = epochs
        self.seed = seed

        use_audio = set(NAMES) <= set(X.columns)
        self._audio_columns = list(NAMES) if use_audio else []
        self._symptom_columns = list(X.columns.drop(self._audio_columns))
        backend.set_seed(seed)
        column_types = columns.learn(X[self._symptom_columns].iloc[:0])
        self.network = build_network(column_types, len(class_names), use_audio)

        self._architecture_hash = architecture.hash_architecture(self.network)
        self._compiled = CompiledNetwork(self.network)
        weights = self._compiled.weights
        optimizer = keras.optimizers.Adam(LEARNING_RATE)
        self._trainer = Trainer(weights, optimizer, weights.bind(self._compiled.compute_loss))

    def __call__(self, X: pd.DataFrame, y: NDArray, groups: NDArray) -> Ensemble:
        """Train an ensemble.

        Parameters
        ----------
        X : DataFrame
            Samples with the training columns.
        y : ndarray of shape (n_samples,)
            Class indices.
        groups : ndarray of shape (n_samples,)
            The speaker of each sample.

        Returns
        -------
        ensemble : Ensemble
        """
        symptoms = X[self._symptom_columns]
        ensemble = Ensemble(
            self._compiled,
            members=[],
            class_names=self.class_names,
            audio_schema=columns.learn(X[self._audio_columns]),
            symptom_schema=columns.learn(symptoms),
            symptom_domains=input_validation.infer_domains(symptoms),
        )
        arrays = (*ensemble.encode(X), y.astype(np.int32))
        sampling_weights = compute_balanced_weights(y, groups).astype(float)
        sampling_weights /= sampling_weights.sum()

        min_speaker_count = pd.Series(groups).groupby(y).nunique().min()
        epoch_size = min_speaker_count * len(self.class_names)
        step_count = max(self.epochs, ceil(self.epochs * epoch_size / BATCH_SIZE))
        make_batches = partial(self._draw_batches, arrays, sampling_weights, step_count)
        data_key = hash_data((arrays, sampling_weights, step_count, self._architecture_hash))

        # Other training rows get other seeds, so that repeated folds sample the seed variation.
        seed_sequence = np.random.SeedSequence([self.seed, *np.packbits(y > 0).tolist()])
        weights = self._compiled.weights
        for seed in seed_sequence.generate_state(self.member_count).tolist():
            weights.initialize(seed)
            self._trainer.set_initial_weights(weights)
            self._trainer.fit(make_batches, data_key=data_key, epochs=1, seed=seed)
            ensemble.members.append(weights.get_weights())
        return ensemble

    def _draw_batches(
        self, arrays: Batch, sampling_weights: NDArray, step_count: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield the batches of one training, and lower the learning rate before each."""
        shape = (step_count, BATCH_SIZE)
        batch_indices = rng.choice(len(sampling_weights), shape, p=sampling_weights)
        for step, indices in enumerate(batch_indices):
            # A Keras schedule would fix `step_count`, which differs between folds, in the graph.
            self._trainer.optimizer.learning_rate.assign(LEARNING_RATE * (1 - step / step_count))
            yield tuple(array[indices] for array in arrays)


def _pair_vectors(arrays: Sequence[NDArray]) -> list[list[NDArray]]:
    """Group a file's arrays into each member's trainable vector and state vector."""
    return [list(pair) for pair in zip(arrays[::2], arrays[1::2], strict=True)]


def upgrade_format(
    arrays: list[NDArray], metadata: dict[str, Any]
) -> tuple[list[NDArray], dict[str, Any]]:
    """Convert a file of format 1 (release 0.2.0) or 2 (release 0.3.0) to format 3.

    Both hold the network of `build_network`, with its layers in another order, and with an unused
    kernel of TabNet's own classifier. Format 1 has one member, as an array for each weight.
    """
    class_count = len(metadata["classes"])
    network = build_network(metadata["symptoms"], class_count, bool(metadata["sound"]))
    weights_by_layer = {layer.name: layer.weights for layer in network.layers}
    if tabnet_weights := weights_by_layer.get("tabnet"):
        shape = (network.get_layer("tabnet").width, class_count)
        tabnet_weights.append(keras.Variable(np.zeros(shape, np.float32), trainable=False))
    layer_names = "cough_encoder tabnet classifier cough_classifier symptoms_classifier".split()
    stored_weights = [weight for name in layer_names for weight in weights_by_layer.get(name, [])]

    is_format_1 = metadata["format"] == 1
    stored_members = [arrays]
    if not is_format_1:
        # The two vectors hold the trainable weights, and then the others.
        stored_weights.sort(key=lambda weight: not weight.trainable)
        shapes = [weight.shape for weight in stored_weights]
        stored_members = [
            split_vector(np.concatenate(vectors), shapes) for vectors in _pair_vectors(arrays)
        ]

    vectors = []
    for member in stored_members:
        for weight, values in zip(stored_weights, member, strict=True):
            weight.assign(values)
        vectors += PackedWeights(network).get_weights()
    return vectors, metadata | {
        "architecture": architecture.serialize_architecture(network),
        "domains": input_validation.recover_domains(metadata["symptoms"]),
        "members": len(stored_members),
        "raw_inputs": is_format_1,
    }
