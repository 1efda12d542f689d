"""Train the network that locates stops, and write it into the package.

EMO-DB and simulated syllables supply exact times. English word onsets supply more speakers and
more sounds that are not stops, but an aligner only bounds their times. The corpora `autovot` and
`deepvot` have no data licence, and are not used.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from speechlab import corpora
from speechlab.nn.backend import Tensor
from speechlab.nn.trainer import Batch, Trainer
from speechlab.storage.arrays import save_arrays
from speechlab.wavegan import validation
from speechlab.wavegan.measurement import network
from speechlab.weights import get_pretrained_path
from vot_network import examples
from vot_network.augmentation import augment_example
from vot_network.examples import Example

SEED = 0
CHANNEL_COUNT = 40
EPOCH_COUNT = 9
STEPS_PER_EPOCH = 400
PEAK_LEARNING_RATE = 4e-3
WARMUP_FRACTION = 0.04
WEIGHT_DECAY = 0.05
INITIAL_OUTPUT_BIAS = -6.0  # so that an event starts about as probable as its absence

LIBRISPEECH_RECORDING_COUNT = 600
ARCTIC_RECORDING_COUNT = 300
SIMULATED_COUNT = 2000
# The number of examples in a batch from each pool.
BATCH_COUNTS = {
    "manual stops": 11,
    "manual others": 2,
    "aligned stops": 7,
    "aligned others": 8,
    "simulated": 4,
}

LABEL_DEVIATION_MS = 1.5
APPROXIMATE_DEVIATION_MS = 3
ALIGNER_TOLERANCE_MS = 40
ANCHOR_DEVIATIONS_MS = (8, 12, 28)
MAX_ANCHOR_ERROR_MS = 70


def collect_pools() -> dict[str, list[Example]]:
    """Collect the examples of the training speakers, under the keys of `BATCH_COUNTS`."""
    emodb = corpora.listing("emodb").select_split("train")
    librispeech = corpora.listing("librispeech")
    librispeech = librispeech.subset(librispeech.table.speaker.isin(validation.TUNED_ON))
    librispeech = librispeech.sample(LIBRISPEECH_RECORDING_COUNT, seed=SEED)
    is_validation = librispeech.table.speaker.isin(validation.LIBRISPEECH_VALIDATION_SPEAKERS)
    arctic = corpora.listing("arctic").sample(ARCTIC_RECORDING_COUNT, seed=SEED)

    manual = list(examples.collect_manual_examples(emodb))
    aligned = list(examples.collect_aligned_examples(librispeech.subset(~is_validation)))
    aligned += examples.collect_aligned_examples(arctic)
    rng = np.random.default_rng(SEED)
    pools = {"simulated": [examples.simulate_example(rng) for _ in range(SIMULATED_COUNT)]}
    pools["manual stops"], pools["manual others"] = examples.split_by_release(manual)
    pools["aligned stops"], pools["aligned others"] = examples.split_by_release(aligned)
    return pools


def make_targets(example: Example, anchor_ms: int) -> tuple[NDArray, NDArray]:
    """Return two (len(EVENTS), WINDOW_MS + 1) arrays for `compute_loss`.

    The first is the target distribution of each exactly known event, and is otherwise 0.
    The second is 1 for each class that the event may have.
    """
    times_ms = anchor_ms - network.ANCHOR_MS + np.arange(network.WINDOW_MS)
    distributions = np.zeros((len(network.EVENTS), network.WINDOW_MS + 1), np.float32)
    allowed = np.ones_like(distributions)

    def set_time(event: str, time_ms: float, deviation_ms: float = LABEL_DEVIATION_MS) -> None:
        distribution = distributions[network.EVENTS.index(event)]
        if isnan(time_ms):
            distribution[-1] = 1
        elif times_ms[0] <= time_ms <= times_ms[-1]:
            density = np.exp(-0.5 * ((times_ms - time_ms) / deviation_ms) ** 2)
            distribution[:-1] = density / density.sum()

    def set_range(event: str, start_ms: float, end_ms: float) -> None:
        is_inside = (times_ms >= start_ms) & (times_ms <= end_ms)
        allowed[network.EVENTS.index(event)] = np.append(is_inside, False)

    is_stop = not isnan(example.release_ms)
    latest_vowel_ms = example.vowel_ms + ALIGNER_TOLERANCE_MS
    if example.is_exact or not is_stop:
        set_time("release", example.release_ms)
    else:
        latest_release_ms = example.vowel_ms if example.has_refined_vowel else latest_vowel_ms
        set_range("release", example.release_ms, latest_release_ms)
    if example.is_exact and is_stop:
        set_time("vowel", example.vowel_ms)
    elif example.has_refined_vowel:
        set_time("vowel", example.vowel_ms, APPROXIMATE_DEVIATION_MS)
    else:
        set_range("vowel", example.vowel_ms - ALIGNER_TOLERANCE_MS, latest_vowel_ms)
    if is_stop and (example.is_exact or not example.is_voiced_stop):
        set_time("prevoicing", example.prevoicing_ms, APPROXIMATE_DEVIATION_MS)
    return distributions, allowed


def make_batch(pools: Mapping[str, Sequence[Example]], rng: np.random.Generator) -> Batch:
    """Draw and augment examples, and return their features and `make_targets`."""
    rows = []
    for name, pool in pools.items():
        for index in rng.integers(len(pool), size=BATCH_COUNTS[name]):
            example = augment_example(pool[index], rng)
            error_ms = rng.normal(0, rng.choice(ANCHOR_DEVIATIONS_MS))
            error_ms = np.clip(error_ms, -MAX_ANCHOR_ERROR_MS, MAX_ANCHOR_ERROR_MS)
            anchor_ms = max(0, round(example.vowel_ms + error_ms))
            features = network.extract_features(example.signal, anchor_ms)
            rows.append((features, *make_targets(example, anchor_ms)))
    return tuple(map(np.stack, zip(*rows, strict=True)))


def compute_loss(logits: Tensor, distributions: Tensor, allowed: Tensor) -> Tensor:
    """Add the cross-entropy of exact times to the negative log-likelihood of the allowed ranges."""
    log_probabilities = ops.log_softmax(logits)
    cross_entropy = -ops.sum(distributions * log_probabilities, axis=-1)
    range_loss = -ops.log(ops.sum(allowed * ops.exp(log_probabilities), axis=-1) + 1e-6)
    return ops.mean(cross_entropy + range_loss)


def build_model(feature_count: int) -> keras.Layer:
    """Create the weights of `network.compute_logits`, as the Dense layers `dense_layers`."""
    model = keras.Layer()
    model.dense_layers = []

    def add_layer(input_count: int, output_count: int, gain: float, bias: float = 0) -> None:
        layer = keras.layers.Dense(
            output_count,
            kernel_initializer=keras.initializers.VarianceScaling(gain),
            bias_initializer=keras.initializers.Constant(bias),
        )
        layer.build((None, input_count))
        model.dense_layers.append(layer)

    add_layer(feature_count, CHANNEL_COUNT, gain=1)
    for _ in network.DILATIONS:
        add_layer(network.KERNEL_SIZE * CHANNEL_COUNT, CHANNEL_COUNT, gain=0.3)
    output_count = network.STEP_MS * len(network.EVENTS)
    add_layer(CHANNEL_COUNT, output_count, gain=0.05, bias=INITIAL_OUTPUT_BIAS)
    return model


def train_network(
    pools: Mapping[str, Sequence[Example]], *, epoch_count: int, steps_per_epoch: int
) -> list[NDArray]:
    """Train from scratch, and return each layer's kernel and bias in turn."""
    keras.utils.set_random_seed(SEED)
    features, *_ = make_batch(pools, np.random.default_rng(SEED))
    model = build_model(features.shape[-1])

    def loss(features: Tensor, *targets: Tensor, training: bool) -> Tensor:
        layers = [(layer.kernel, layer.bias) for layer in model.dense_layers]
        return compute_loss(network.compute_logits(features, layers, ops), *targets)

    def make_batches(rng: np.random.Generator) -> Iterator[Batch]:
        return (make_batch(pools, rng) for _ in range(steps_per_epoch))

    step_count = epoch_count * steps_per_epoch
    schedule = keras.optimizers.schedules.CosineDecay(
        PEAK_LEARNING_RATE / 10,
        step_count,
        warmup_target=PEAK_LEARNING_RATE,
        warmup_steps=max(1, round(WARMUP_FRACTION * step_count)),
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY, global_clipnorm=1)
    trainer = Trainer(model, optimizer, loss, static_shapes=True)
    trainer.fit(make_batches, data_key=features, epochs=epoch_count, seed=SEED)
    return model.get_weights()


def main() -> None:
    """Train the network, and replace the pretrained file."""
    pools = collect_pools()
    weights = train_network(pools, epoch_count=EPOCH_COUNT, steps_per_epoch=STEPS_PER_EPOCH)
    metadata = {"example_counts": {name: len(pool) for name, pool in pools.items()}}
    path = get_pretrained_path(network.WEIGHTS_NAME)
    save_arrays(path, weights, metadata, kind=network.WEIGHTS_KIND)


if __name__ == "__main__":
    main()
