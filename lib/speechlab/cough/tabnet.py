"""TabNet (Arik and Pfister 2021): a network that selects a few columns at each decision step."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
from keras import layers, ops
from numpy.typing import NDArray

from speechlab.cough import columns
from speechlab.nn.backend import Tensor

SHARED_GLU_COUNT = 2
STEP_GLU_COUNT = 2
RESIDUAL_SCALE = 0.5**0.5

_MOMENTUM = 0.8  # of the running statistics in batch normalization
_VARIANCE_EPSILON = 1e-5
_LOG_EPSILON = 1e-10
_UNLIMITED_SIZE = 2**30  # a ghost batch size that makes one group of any batch


class GhostBatches(NamedTuple):
    """A partition of a batch into groups, as two matrices."""

    membership: Tensor  # (n_samples, n_groups), one-hot
    averaging: Tensor  # (n_groups, n_samples), with rows that sum to 1


def split_ghost_batches(batch_size: Tensor, max_group_size: int) -> GhostBatches:
    """Partition `batch_size` consecutive samples into groups of nearly equal size."""
    group_count = (batch_size + max_group_size - 1) // max_group_size
    group_indices = ops.arange(batch_size) * group_count // batch_size
    membership = ops.cast(group_indices[:, None] == ops.arange(group_count), "float32")
    return GhostBatches(membership, ops.transpose(membership / ops.sum(membership, axis=0)))


@keras.saving.register_keras_serializable("speechlab")
class GhostBatchNorm(layers.Layer):
    """Batch normalization within groups of samples (Hoffer et al. 2017).

    Parameters
    ----------
    initial_scale : float, default=1.0
        Initial value of the learned scale.
    """

    def __init__(self, initial_scale: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.initial_scale = initial_scale

    def build(self, input_shape: tuple) -> None:
        zeros = np.zeros(input_shape[-1], np.float32)
        shape = (2, input_shape[-1])
        # The rows are the scale minus 1, and the offset.
        self.affine = self.add_weight(shape, "zeros")
        self.affine.assign(np.stack([zeros + self.initial_scale - 1, zeros]))
        # The rows are the running means of x and of its square.
        self.moments = self.add_weight(shape, "zeros", trainable=False)
        self.moments.assign(np.stack([zeros, zeros + 1]))

    def call(self, x: Tensor, ghost_batches: GhostBatches | None = None) -> Tensor:
        """Normalize within `ghost_batches`, or by the running statistics if there are none."""
        if ghost_batches is None:
            mean, mean_square = ops.unstack(self.moments)
        else:
            mean = ops.matmul(ghost_batches.averaging, x)
            mean_square = ops.matmul(ghost_batches.averaging, ops.square(x))
            batch_moments = ops.mean(ops.stack([mean, mean_square]), axis=1)
            self.moments.assign(_MOMENTUM * self.moments + (1 - _MOMENTUM) * batch_moments)

        scale_minus_one, offset = ops.unstack(self.affine)
        variance = ops.relu(mean_square - ops.square(mean))
        factor = (1 + scale_minus_one) * ops.rsqrt(variance + _VARIANCE_EPSILON)
        shift = offset - mean * factor
        if ghost_batches is not None:
            # Both were computed once for each group. Broadcast them to its samples.
            factor = ops.matmul(ghost_batches.membership, factor)
            shift = ops.matmul(ghost_batches.membership, shift)
        return x * factor + shift


def _accept_tables(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a Keras method so that it encodes a DataFrame in `x` or in `validation_data`."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def wrapper(self: "TabNet", *args: Any, **kwargs: Any) -> Any:
        def encode(x: Any) -> Any:
            return self.encode(x) if isinstance(x, pd.DataFrame) else x

        call = signature.bind(self, *args, **kwargs)
        if "x" in call.arguments:
            call.arguments["x"] = encode(call.arguments["x"])
        if isinstance(validation_data := call.arguments.get("validation_data"), tuple | list):
            validation_x, *targets_and_weights = validation_data
            call.arguments["validation_data"] = (encode(validation_x), *targets_and_weights)
        return method(*call.args, **call.kwargs)

    return wrapper


@keras.saving.register_keras_serializable("speechlab")
class TabNet(keras.Model):
    """A classifier of table rows, or the encoder of one.

    `fit`, `evaluate`, `predict` and their ``on_batch`` forms take a DataFrame, and the model
    outputs logits. The default sizes are those of pytorch-tabnet.

    Parameters
    ----------
    schema : dict
        From `speechlab.cough.columns.learn` on the training table.
    classes : int, default=2
        Number of classes.
    width : int, default=8
        Size of the embedding, and of the features from which each mask is computed.
    steps : int, default=3
        Number of decision steps.
    relaxation : float, default=1.3
        At 1, a column that one step has used fully is closed to later steps. Larger values
        allow more reuse.
    sparsity : float, default=0.001
        Weight of the penalty on the entropy of the masks.
    ghost_size : int, default=128
        Maximum number of samples that are normalized together.
    attention_scale : float, default=1.0
        Initial scale of the masks' logits. With a small one, the first masks keep every column.
    include_top : bool, default=True
        If False, there is no classifier, and calling the model returns the embedding and the
        masks of `compute_embedding`, for use within a larger network.
    **kwargs
        Passed to `keras.Model`.

    Attributes
    ----------
    shared_layers, step_layers : list
        The dense layers of the feature transformer: those of all steps, and each step's own.
    attention : list
        The dense layer that computes each step's mask.
    """

    def __init__(
        self,
        schema: columns.Schema,
        classes: int = 2,
        *,
        width: int = 8,
        steps: int = 3,
        relaxation: float = 1.3,
        sparsity: float = 1e-3,
        ghost_size: int = 128,
        attention_scale: float = 1.0,
        include_top: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.schema = schema
        self.classes = classes
        self.width = width
        self.steps = steps
        self.relaxation = relaxation
        self.sparsity = sparsity
        self.ghost_size = ghost_size
        self.attention_scale = attention_scale
        self.include_top = include_top

        column_count = len(schema)
        self._is_text = np.array(["categories" in encoding for encoding in schema.values()])

        # One trainable number for each category. Code 0, which also replaces a missing number,
        # starts at 0.
        self.embeddings = self.add_weight(
            (column_count, columns.CODE_COUNT), keras.initializers.RandomNormal(0, 1)
        )
        is_category = np.arange(columns.CODE_COUNT) > 0
        self.embeddings.assign(self.embeddings * is_category.astype(np.float32))

        # Half of the hidden features make the decision, and half compute the next mask.
        hidden_size = 2 * width
        glu_size = 2 * hidden_size  # values and gates
        glu_count = SHARED_GLU_COUNT + STEP_GLU_COUNT
        transformer_count = steps + 1  # the first one reads the unmasked columns

        # Saved files depend on the order of these attributes, and on the names `attention`,
        # `attention_norms`, `head` and `input_norm`.
        self.input_norm = _build_norm(column_count)
        self.shared_layers = [
            _build_dense(column_count if depth == 0 else hidden_size, glu_size)
            for depth in range(SHARED_GLU_COUNT)
        ]
        self.step_layers = [
            [_build_dense(hidden_size, glu_size) for _ in range(STEP_GLU_COUNT)]
            for _ in range(transformer_count)
        ]
        self.step_norms = [
            [_build_norm(glu_size) for _ in range(glu_count)] for _ in range(transformer_count)
        ]
        self.attention = [_build_dense(width, column_count) for _ in range(steps)]
        self.attention_norms = [_build_norm(column_count, attention_scale) for _ in range(steps)]
        if include_top:
            self.head = _build_dense(width, classes)
        self.built = True

    def call(self, x: Tensor, training: bool = False) -> Any:
        embedding, masks, entropy = self.compute_embedding(x, training)
        self.add_loss(self.sparsity * entropy)
        return self.head(embedding) if self.include_top else (embedding, masks)

    def compute_embedding(self, x: Tensor, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """Run the decision steps.

        Parameters
        ----------
        x : tensor of shape (n_samples, n_columns)
            From `encode`.
        training : bool, default=False
            Whether to normalize by the statistics of this batch.

        Returns
        -------
        embedding : tensor of shape (n_samples, width)
            The sum of the steps' decisions.
        masks : tensor of shape (n_samples, n_columns)
            The sum of the steps' masks, each weighted by the size of its decision.
        entropy : scalar tensor
            The mean entropy of a step's mask, in nats.
        """
        batch_size = ops.shape(x)[0]
        whole_batch = split_ghost_batches(batch_size, _UNLIMITED_SIZE) if training else None
        ghost_batches = split_ghost_batches(batch_size, self.ghost_size) if training else None

        x = self.input_norm(self._embed_categories(x), whole_batch)
        _, attention_features = self._transform_features(x, 0, ghost_batches)

        prior = 1.0
        embedding = 0.0
        summed_masks = 0.0
        entropy = 0.0
        for step in range(self.steps):
            logits = self.attention[step](attention_features)
            mask = ops.sparsemax(prior * self.attention_norms[step](logits, ghost_batches))
            prior = prior * (self.relaxation - mask)

            decision, attention_features = self._transform_features(
                mask * x, step + 1, ghost_batches
            )
            decision = ops.relu(decision)
            embedding += decision
            summed_masks += mask * ops.sum(decision, axis=1, keepdims=True)
            entropy -= ops.mean(ops.sum(mask * ops.log(mask + _LOG_EPSILON), axis=1))
        return embedding, summed_masks, entropy / self.steps

    def encode(self, table: pd.DataFrame) -> NDArray:
        """Encode a table as the model's input.

        Parameters
        ----------
        table : DataFrame
            Rows with the columns of `schema`.

        Returns
        -------
        x : ndarray of shape (n_samples, n_columns)
        """
        return columns.encode(table, self.schema)

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Compute each column's share of each row's masks.

        Parameters
        ----------
        table : DataFrame
            Rows with the columns of `schema`.

        Returns
        -------
        masks : DataFrame of shape (n_samples, n_columns)
            Each row sums to 1. The mean over the rows explains the whole model.
        """
        _, masks, _ = self.compute_embedding(ops.convert_to_tensor(self.encode(table)))
        fractions = columns.normalize_rows(np.asarray(masks))
        return pd.DataFrame(fractions, table.index, list(self.schema))

    fit = _accept_tables(keras.Model.fit)
    evaluate = _accept_tables(keras.Model.evaluate)
    predict = _accept_tables(keras.Model.predict)
    train_on_batch = _accept_tables(keras.Model.train_on_batch)
    test_on_batch = _accept_tables(keras.Model.test_on_batch)
    predict_on_batch = _accept_tables(keras.Model.predict_on_batch)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        batch_size, column_count = input_shape
        if self.include_top:
            return (batch_size, self.classes)
        return (batch_size, self.width), (batch_size, column_count)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            # A copy, without the containers in which Keras tracks attributes.
            "schema": keras.tree.map_structure(lambda value: value, dict(self.schema)),
            "classes": self.classes,
            "width": self.width,
            "steps": self.steps,
            "relaxation": self.relaxation,
            "sparsity": self.sparsity,
            "ghost_size": self.ghost_size,
            "attention_scale": self.attention_scale,
            "include_top": self.include_top,
        }

    def _embed_categories(self, x: Tensor) -> Tensor:
        """Replace each category code, and each missing number, with its trainable number."""
        is_missing = ops.isnan(x)
        x = ops.where(is_missing, 0.0, x)
        codes = ops.cast(x * self._is_text, "int32")
        column_offsets = np.arange(len(self._is_text), dtype=np.int32) * columns.CODE_COUNT
        flat_embeddings = ops.reshape(self.embeddings, (-1,))
        embedded = ops.take(flat_embeddings, codes + column_offsets)
        return ops.where(ops.logical_or(is_missing, self._is_text), embedded, x)

    def _transform_features(
        self, x: Tensor, index: int, ghost_batches: GhostBatches | None
    ) -> list[Tensor]:
        """Apply feature transformer `index`. Return the decision and the attention features."""
        dense_layers = [*self.shared_layers, *self.step_layers[index]]
        for depth, dense in enumerate(dense_layers):
            normalized = self.step_norms[index][depth](dense(x), ghost_batches)
            values, gates = ops.split(normalized, 2, axis=1)
            gated = values * ops.sigmoid(gates)
            x = gated if depth == 0 else (x + gated) * RESIDUAL_SCALE
        return ops.split(x, 2, axis=1)


def _build_dense(input_size: int, units: int) -> layers.Dense:
    """Build a dense layer without a bias."""
    layer = layers.Dense(units, use_bias=False)
    layer.build((None, input_size))
    return layer


def _build_norm(size: int, initial_scale: float = 1.0) -> GhostBatchNorm:
    """Build a normalization layer for `size` features."""
    layer = GhostBatchNorm(initial_scale)
    layer.build((None, size))
    return layer
