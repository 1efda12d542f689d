"""The paper's two training stages, and the codes of a trained network.

The paper's schedule needs tens of thousands of updates. With `quick_start` there are a few hundred,
so both stages use Adam with a cosine schedule, hold no data out, and stage 2 starts from imprinted
weights.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from speechlab.nn import backend
from speechlab.nn.backend import Tensor
from speechlab.nn.checkpoints import DEFAULT_POLICY, CheckpointPolicy, History
from speechlab.nn.trainer import Batch, Trainer, split_into_batches
from speechlab.retrieval import batching, network
from speechlab.retrieval.network import HashNetworkConfig
from speechlab.retrieval.preprocessing import compute_mfccs, pad_sequences, round_up, stretch_mfccs

EncoderBuilder = Callable[[HashNetworkConfig], keras.Model]
NetworkBuilder = Callable[[HashNetworkConfig, keras.Model | None], keras.Model]
BatchFunction = Callable[[NDArray, np.random.Generator | None], Iterator[Batch]]

_MAX_GRADIENT_NORM = 5
_COSINE_LOGIT_SCALE = 10
_WHITENING_SHRINKAGE = 0.3  # fraction of the mean variance that is added to each
_INFERENCE_BATCH_SIZE = 250
_INFERENCE_FRAME_MULTIPLE = 256


def pretrain_encoder(
    log_mels: Sequence[NDArray],
    transcripts: Sequence[Sequence[str]],
    config: HashNetworkConfig,
    *,
    epochs: int,
    seed: int,
    build_encoder: EncoderBuilder = network.build_encoder,
    policy: CheckpointPolicy = DEFAULT_POLICY,
) -> tuple[keras.Model, History]:
    """Stage 1: train the encoder to transcribe, with the CTC loss.

    Parameters
    ----------
    log_mels : sequence of ndarray of shape (n_frames, 40)
        Log-mel spectrogram of each recording.
    transcripts : sequence of sequences of str
        Phonemes or characters of each recording.
    config : HashNetworkConfig
        Sizes and schedule.
    epochs : int
        Maximum number of epochs.
    seed : int
        Seed of the weights, the validation split and the batches.
    build_encoder : callable, optional
        ``build_encoder(config)`` returns a new encoder.
    policy : CheckpointPolicy
        Where and when to save checkpoints, and whether to reuse a finished training.

    Returns
    -------
    encoder : keras.Model
    history : list of dict
        Each epoch's loss per label.
    """
    symbols = sorted({symbol for transcript in transcripts for symbol in transcript})
    label_ids = {symbol: index for index, symbol in enumerate(symbols, start=1)}  # 0 is the blank
    labels = [np.array([label_ids[symbol] for symbol in text], np.int32) for text in transcripts]

    backend.set_seed(seed)
    encoder = build_encoder(config)
    output_layer = layers.Dense(len(symbols) + 1, dtype="float32")
    model = keras.Sequential([encoder, layers.ReLU(), output_layer])

    def compute_loss(
        mfccs: Tensor, targets: Tensor, frame_counts: Tensor, training: bool
    ) -> Tensor:
        losses = backend.compute_ctc_loss(targets, model(mfccs, training=training), frame_counts)
        label_count = ops.sum(ops.cast(targets > 0, "float32"))
        return ops.sum(losses) / ops.maximum(1.0, label_count)

    if config.full_length:
        mfccs = [compute_mfccs(log_mel) for log_mel in log_mels]
        make_batches = partial(batching.batch_padded_transcriptions, mfccs, labels)
    else:
        make_batches = partial(
            batching.batch_stretched_transcriptions, log_mels, labels, config.frame_step
        )
    if config.quick_start:
        update_count = epochs * len(log_mels) // batching.STRETCHED_CTC_BATCH_SIZE
        optimizer = _build_quick_optimizer(5e-3, update_count)
    else:
        optimizer = keras.optimizers.SGD(
            0.01, momentum=0.9, nesterov=True, global_clipnorm=_MAX_GRADIENT_NORM
        )
    history = _fit_with_validation_split(
        Trainer(model, optimizer, compute_loss),
        make_batches,
        len(log_mels),
        validation_fraction=0 if config.quick_start else 0.1,
        seed=seed,
        epochs=epochs,
        early_stopping_epochs=5,
        plateau_factor=0.2,
        policy=policy,
        description="Pre-training",
    )
    return encoder, history


def finetune_network(
    log_mels: Sequence[NDArray],
    sentences: Sequence[Hashable],
    config: HashNetworkConfig,
    pretrained_encoder: keras.Model | None,
    *,
    epochs: int,
    seed: int,
    build_encoder: EncoderBuilder = network.build_encoder,
    build_network: NetworkBuilder = network.build_hash_network,
    policy: CheckpointPolicy = DEFAULT_POLICY,
) -> tuple[keras.Model, History]:
    """Stage 2: train the whole network to classify sentences, then drop the classifier layer.

    Parameters
    ----------
    log_mels : sequence of ndarray of shape (n_frames, 40)
        Log-mel spectrogram of each recording.
    sentences : sequence
        Sentence label of each recording.
    config : HashNetworkConfig
        Sizes, variant and schedule.
    pretrained_encoder : keras.Model or None
        Encoder whose weights are copied, and left unchanged. None starts from random weights.
    epochs : int
        Number of epochs.
    seed : int
        Seed of the weights, the validation split and the batches.
    build_encoder : callable, optional
        ``build_encoder(config)`` returns a new encoder.
    build_network : callable, optional
        ``build_network(config, encoder)`` returns a new hash network.
    policy : CheckpointPolicy
        Where and when to save checkpoints, and whether to reuse a finished training.

    Returns
    -------
    model : keras.Model
        The hash network.
    history : list of dict
        Each epoch's cross-entropy.
    """
    class_indices = {sentence: index for index, sentence in enumerate(dict.fromkeys(sentences))}
    y = np.array([class_indices[sentence] for sentence in sentences], np.int32)

    backend.set_seed(seed)
    encoder = None if config.use_bilstm else build_encoder(config)
    if encoder is not None:
        encoder.trainable = not config.freeze_encoder
        if pretrained_encoder is not None:
            encoder.set_weights(pretrained_encoder.get_weights())
    model = build_network(config, encoder)
    output_layer = layers.Dense(len(class_indices), dtype="float32")

    if config.quick_start:
        classifier = keras.Sequential([model, layers.UnitNormalization(), output_layer])
        rng = np.random.default_rng(seed)
        _imprint_weights(model, output_layer, _stack_inputs(log_mels, model, rng), y, seed)
        optimizer = _build_quick_optimizer(1e-3, epochs * len(log_mels) // batching.BATCH_SIZE)
    else:
        classifier = keras.Sequential([model, output_layer])
        optimizer = keras.optimizers.Adam(1e-3)
    logit_scale = _COSINE_LOGIT_SCALE if config.quick_start else 1

    def compute_loss(mfccs: Tensor, targets: Tensor, training: bool) -> Tensor:
        logits = classifier(mfccs, training=training) * logit_scale
        return ops.mean(ops.sparse_categorical_crossentropy(targets, logits, from_logits=True))

    if config.frame_count is None:
        mfccs = [compute_mfccs(log_mel) for log_mel in log_mels]
        make_batches = partial(batching.batch_padded_sentences, mfccs, y)
    else:
        make_batches = partial(batching.batch_stretched_sentences, log_mels, y, config.frame_count)
    history = _fit_with_validation_split(
        Trainer(classifier, optimizer, compute_loss),
        make_batches,
        len(log_mels),
        validation_fraction=0 if config.quick_start else 0.2,
        seed=seed,
        epochs=epochs,
        policy=policy,
        description="Fine-tuning",
    )
    return model, history


def compute_codes(model: keras.Model, log_mels: Sequence[NDArray]) -> NDArray[np.uint8]:
    """Hash recordings with a trained network.

    Parameters
    ----------
    model : keras.Model
        Hash network.
    log_mels : sequence of ndarray of shape (n_frames, 40)
        Log-mel spectrogram of each recording.

    Returns
    -------
    ndarray of shape (n_recordings, bit_count / 8)
        Packed bits.
    """
    batches = split_into_batches((_stack_inputs(log_mels, model),), _INFERENCE_BATCH_SIZE)
    values = np.concatenate([np.asarray(model(mfccs)) for (mfccs,) in batches])
    return np.packbits(values > 0, axis=1)


def _stack_inputs(
    log_mels: Sequence[NDArray], model: keras.Model, rng: np.random.Generator | None = None
) -> NDArray:
    """Return the MFCCs that `model` reads: stretched to its length, or else padded."""
    frame_count = model.input_shape[1]
    if frame_count is not None:
        return np.stack([stretch_mfccs(log_mel, frame_count, rng) for log_mel in log_mels])
    frame_count = round_up(max(map(len, log_mels)), _INFERENCE_FRAME_MULTIPLE)
    return pad_sequences([compute_mfccs(log_mel) for log_mel in log_mels], frame_count)


def _fit_with_validation_split(
    trainer: Trainer,
    make_batches: BatchFunction,
    sample_count: int,
    *,
    validation_fraction: float,
    seed: int,
    **options: Any,
) -> History:
    """Hold out a random fraction of the recordings, and fit on the rest."""
    order = np.random.default_rng(seed).permutation(sample_count)
    validation_indices, training_indices = np.split(
        order, [int(validation_fraction * sample_count)]
    )
    validation_batches = list(make_batches(validation_indices, None))
    make_training_batches = partial(make_batches, training_indices)  # its arguments are the data
    return trainer.fit(make_training_batches, validation_batches, data_key=(), seed=seed, **options)


def _build_quick_optimizer(peak_rate: float, update_count: int) -> keras.optimizers.Adam:
    """Return Adam with a short warm-up and a cosine decay."""
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, update_count + 1, warmup_target=peak_rate, warmup_steps=10
    )
    return keras.optimizers.Adam(schedule, global_clipnorm=_MAX_GRADIENT_NORM)


def _imprint_weights(
    model: keras.Model, output_layer: layers.Dense, mfccs: NDArray, y: NDArray, seed: int
) -> None:
    """Initialize the last two dense layers from one pass over the data.

    The code projection whitens the variation between readings of one sentence. In the classifier,
    each sentence's weights are its mean code (weight imprinting; Qi, Brown and Lowe 2018).
    """
    projection = model.get_layer("code_projection")
    body = keras.Model(model.input, projection.input)
    predict_states = backend.compile_predictor(partial(body, training=True), body.variables)
    rng = np.random.default_rng(seed)
    states = np.empty((len(mfccs), projection.input.shape[-1]))
    for batch, rows in split_into_batches((mfccs, np.arange(len(mfccs))), 256, rng):
        states[rows] = predict_states(batch)

    mean_state = states.mean(axis=0)
    class_means = np.array([states[y == index].mean(axis=0) for index in range(y.max() + 1)])
    variances, axes = np.linalg.eigh(np.cov((states - class_means[y]).T))
    whitening = axes / np.sqrt(variances + _WHITENING_SHRINKAGE * variances.mean() + 1e-12)
    kernel = whitening @ rng.standard_normal(projection.kernel.shape) / np.sqrt(len(whitening))
    projection.set_weights([kernel, -mean_state @ kernel])

    class_codes = np.tanh((class_means - mean_state) @ kernel / (states @ kernel).std(axis=0))
    output_layer.kernel.assign(class_codes.T / (np.linalg.norm(class_codes, axis=1) + 1e-12))
