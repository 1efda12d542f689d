"""Adversarial training: alternating updates of the discriminators and the generator."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from speechlab.nn import backend
from speechlab.nn.architecture import hash_architecture
from speechlab.nn.backend import Tensor
from speechlab.nn.checkpoints import DEFAULT_POLICY, Checkpoint, CheckpointPolicy
from speechlab.nn.precision import use_precision
from speechlab.progress import show_progress
from speechlab.storage.source_hashes import hash_module
from speechlab.wavegan import compact_networks, losses, networks
from speechlab.wavegan.discriminator_inputs import MAX_DELAY, compute_discriminator_inputs
from speechlab.wavegan.generator import Generator, build_default_generator, draw_latents
from speechlab.wavegan.recipes import GANConfig

GeneratorBuilder = Callable[[GANConfig], keras.Model]
DiscriminatorBuilder = Callable[[GANConfig, tuple[int, int]], keras.Model]

_EMA_WARMUP_STEPS = 10


def build_default_discriminator(config: GANConfig, input_shape: tuple[int, int]) -> keras.Model:
    """Build the discriminator that `config` describes: a compact one, or else WaveGAN's."""
    module = compact_networks if config.discriminator_inputs else networks
    return module.build_discriminator(config, input_shape)


def train_gan(
    clips: NDArray,
    config: GANConfig,
    *,
    steps: int,
    seed: int,
    build_generator: GeneratorBuilder = build_default_generator,
    build_discriminator: DiscriminatorBuilder = build_default_discriminator,
    evaluation_callback: Callable[[Generator], dict[str, float]] | None = None,
    evaluation_count: int = 10,
    mixed_precision: bool = False,
    policy: CheckpointPolicy = DEFAULT_POLICY,
) -> Generator:
    """Train a GAN on clips, without labels. An interrupted identical call is resumed.

    Parameters
    ----------
    clips : ndarray of shape (n_clips, n_samples)
        Training data at 16 kHz.
    config : GANConfig
        Sizes and schedule.
    steps : int
        Number of generator updates.
    seed : int
        Seed of the initial weights, the batches and the latents.
    build_generator : callable, optional
        ``build_generator(config)`` returns a new generator network.
    build_discriminator : callable, optional
        ``build_discriminator(config, input_shape)`` returns a new discriminator network.
    evaluation_callback : callable, optional
        Returns metrics of the generator so far, for ``metadata["history"]``. It does not affect
        the weights.
    evaluation_count : int, default=10
        Entries in the history. They are closest at first, where the generator changes fastest.
    mixed_precision : bool, default=False
        Compute in bfloat16, with float32 weights. This is for a GPU.
    policy : CheckpointPolicy
        Where and when to save checkpoints, and whether to reuse a finished training.

    Returns
    -------
    Generator
        The moving average of the trained generator, in float32.
    """
    examples = _prepare_examples(clips, config)
    backend.set_seed(seed)
    averaged = Generator(config, build_generator(config))
    with use_precision(mixed_precision):
        generator = build_generator(config)
        discriminators = [build_discriminator(config, shape) for shape in _get_input_shapes(config)]
    averaged.network.set_weights(generator.get_weights())
    gan = GANUpdater(config, generator, discriminators, averaged.network, examples, steps)

    architectures = [hash_architecture(model) for model in (generator, *discriminators)]
    initial_weights = [model.get_weights() for model in (generator, *discriminators)]
    history_key = (evaluation_count, evaluation_callback is None)
    code_key = (architectures, hash_module(__name__), backend.VERSIONS)
    key = (clips, config, steps, seed, code_key, initial_weights, history_key)
    cpu_s = keras.Variable(0.0, trainable=False)
    checkpoint = Checkpoint(key, averaged.network.weights, [cpu_s, *gan.variables], policy)

    device = backend.get_device_name()
    if not checkpoint.restore_result():
        fractions = np.linspace(0, 1, evaluation_count + 1)[1:] ** 2
        evaluation_steps = set(np.ceil(steps * fractions).astype(int))
        for step in checkpoint.iterate_steps(steps, "Training the GAN", device):
            start_cpu_s = time.process_time()
            score_gap = gan.update(step, np.random.default_rng([seed, step]))
            cpu_s.assign_add(time.process_time() - start_cpu_s)
            if step + 1 in evaluation_steps:
                metrics = {"step": step + 1, "cpu_s": float(cpu_s), "score_gap": float(score_gap)}
                metrics["wall_s"] = checkpoint.elapsed_s
                if evaluation_callback:
                    metrics |= evaluation_callback(averaged)
                checkpoint.history.append(metrics)
        checkpoint.save_result()

    averaged.metadata = {
        "clips": len(clips),
        "steps": steps,
        "seed": seed,
        "device": device,
        "mixed_precision": mixed_precision,
        "history": checkpoint.history,
    }
    return averaged


class GANUpdater:
    """The compiled updates of a GAN, with its training data on the device.

    Parameters
    ----------
    config : GANConfig
        Sizes and schedule.
    generator : keras.Model
    discriminators : sequence of keras.Model
        One for each of `compute_discriminator_inputs`.
    averaged_generator : keras.Model
        Receives the moving average of the generator's weights.
    examples : ndarray of shape (n_clips, n_steps, channel_count)
        Real data, at most `config.output_length` steps long.
    step_count : int
        Generator updates in the whole training, for the learning rate schedules.

    Attributes
    ----------
    variables : list of keras.Variable
        The state of the generator, the discriminators and their optimizers.
    """

    def __init__(
        self,
        config: GANConfig,
        generator: keras.Model,
        discriminators: Sequence[keras.Model],
        averaged_generator: keras.Model,
        examples: NDArray,
        step_count: int,
    ) -> None:
        self._config = config
        self._generator = generator
        self._discriminators = discriminators
        self._averaged_generator = averaged_generator
        self._examples = ops.convert_to_tensor(examples)
        self._discriminator_weights = [
            weight for model in discriminators for weight in model.trainable_variables
        ]
        self.generator_optimizer = _build_optimizer(
            config, generator.trainable_variables, step_count
        )
        self.discriminator_optimizer = _build_optimizer(
            config, self._discriminator_weights, step_count * config.discriminator_steps
        )
        owners = (
            generator,
            *discriminators,
            self.generator_optimizer,
            self.discriminator_optimizer,
        )
        self.variables = [variable for owner in owners for variable in owner.variables]

        # The transforms are costly, so with them one generated batch serves both updates.
        self._shares_batch = bool(config.discriminator_inputs)
        compile_update = partial(
            backend.compile_function,
            variables=[*self.variables, *averaged_generator.variables],
            static_shapes=True,
            # On a CPU, XLA speeds up the transforms and slows down WaveGAN's convolutions.
            use_xla=self._shares_batch,
        )
        batch_update = self._update_both if self._shares_batch else self._update_discriminators
        self._batch_updates = {
            use_penalty: compile_update(partial(batch_update, use_penalty))
            for use_penalty in (False, True)
        }
        self._generator_update = compile_update(self._update_generator)

    def update(self, step: int, rng: np.random.Generator) -> Tensor:
        """Run one step, and return the mean score of real minus generated clips."""
        config = self._config
        ema_decay = np.array(min(config.ema_decay, step / (step + _EMA_WARMUP_STEPS)), np.float32)
        batch_update = self._batch_updates[step % config.penalty_interval == 0]
        for _ in range(config.discriminator_steps):
            indices = rng.integers(len(self._examples), size=config.batch_size).astype(np.int32)
            mixing_weights = rng.random((config.batch_size, 1, 1), np.float32)
            delay = np.array(rng.integers(MAX_DELAY) if self._shares_batch else 0, np.int32)
            latents = draw_latents(config.batch_size, rng)
            arguments = (self._examples, indices, mixing_weights, delay, latents)
            if self._shares_batch:
                score_gap = batch_update(*arguments, ema_decay)
            else:
                score_gap = batch_update(*arguments)
        if not self._shares_batch:
            self._generator_update(draw_latents(config.batch_size, rng), ema_decay)
        return score_gap

    def _update_discriminators(
        self,
        use_penalty: bool,
        examples: Tensor,
        indices: Tensor,
        mixing_weights: Tensor,
        delay: Tensor,
        latents: Tensor,
    ) -> Tensor:
        real_inputs = self._get_real_inputs(examples, indices, delay)
        generated_inputs = self._generate_inputs(latents, delay)
        return self._step_discriminators(real_inputs, generated_inputs, mixing_weights, use_penalty)

    def _update_generator(self, latents: Tensor, ema_decay: Tensor) -> None:
        self._step_generator(lambda: (self._generate_inputs(latents, 0), None), ema_decay)

    def _update_both(
        self,
        use_penalty: bool,
        examples: Tensor,
        indices: Tensor,
        mixing_weights: Tensor,
        delay: Tensor,
        latents: Tensor,
        ema_decay: Tensor,
    ) -> Tensor:
        real_inputs = self._get_real_inputs(examples, indices, delay)

        def generate_and_update_discriminators() -> tuple[list[Tensor], Tensor]:
            generated_inputs = self._generate_inputs(latents, delay)
            constant_inputs = [ops.stop_gradient(inputs) for inputs in generated_inputs]
            score_gap = self._step_discriminators(
                real_inputs, constant_inputs, mixing_weights, use_penalty
            )
            return generated_inputs, score_gap

        return self._step_generator(generate_and_update_discriminators, ema_decay)

    def _get_real_inputs(self, examples: Tensor, indices: Tensor, delay: Tensor) -> list[Tensor]:
        batch = ops.take(examples, indices, axis=0)
        padding = self._config.output_length - batch.shape[1]
        batch = ops.pad(batch, [(0, 0), (0, padding), (0, 0)])
        return compute_discriminator_inputs(batch, self._config, delay)

    def _generate_inputs(self, latents: Tensor, delay: Tensor) -> list[Tensor]:
        batch = ops.cast(self._generator(latents, training=True), "float32")
        return compute_discriminator_inputs(batch, self._config, delay)

    def _step_discriminators(
        self,
        real_inputs: list[Tensor],
        generated_inputs: list[Tensor],
        mixing_weights: Tensor,
        use_penalty: bool,
    ) -> Tensor:
        """Take a gradient step on the sum of the discriminators' losses. Return the score gap."""

        def compute_loss() -> tuple[Tensor, Tensor]:
            results = [
                losses.compute_discriminator_loss(
                    *arguments, mixing_weights, self._config, use_penalty=use_penalty
                )
                for arguments in zip(
                    self._discriminators, real_inputs, generated_inputs, strict=True
                )
            ]
            loss_values, score_gaps = zip(*results, strict=True)
            return sum(loss_values), ops.mean(ops.stack(score_gaps))

        _, score_gap = backend.minimize(
            self.discriminator_optimizer, compute_loss, self._discriminator_weights, self.variables
        )
        return score_gap

    def _step_generator(
        self, generate_inputs: Callable[[], tuple[list[Tensor], Tensor]], ema_decay: Tensor
    ) -> Tensor:
        """Take a gradient step on the generator. Return the second result of `generate_inputs`."""

        def compute_loss() -> tuple[Tensor, Tensor]:
            generated_inputs, passed_through = generate_inputs()
            pairs = zip(self._discriminators, generated_inputs, strict=True)
            scores = ops.stack([model(inputs, training=True) for model, inputs in pairs])
            return losses.compute_generator_loss(scores, self._config), passed_through

        trainable_variables = self._generator.trainable_variables
        _, passed_through = backend.minimize(
            self.generator_optimizer, compute_loss, trainable_variables, self.variables
        )
        pairs = zip(self._averaged_generator.weights, self._generator.weights, strict=True)
        for average, weight in pairs:
            average.assign(ema_decay * average.value + (1 - ema_decay) * weight.value)
        return passed_through


def _prepare_examples(clips: NDArray, config: GANConfig) -> NDArray:
    """Return the clips as samples or vocoder frames, (n_clips, n_steps, channel_count)."""
    if not config.use_vocoder:
        return clips[:, : config.output_length, None].astype(np.float32)
    from speechlab.wavegan import vocoder  # needs Praat, which the other recipes do without

    frames = np.stack([vocoder.analyze_clip(clip) for clip in show_progress(clips, "Analyzing")])
    return frames[:, : config.output_length]


def _get_input_shapes(config: GANConfig) -> list[tuple[int, int]]:
    """Return the input shape of each discriminator."""
    batch = ops.zeros((1, config.output_length, config.channel_count))
    return [tuple(inputs.shape[1:]) for inputs in compute_discriminator_inputs(batch, config, 0)]


def _build_optimizer(
    config: GANConfig, variables: backend.Variables, update_count: int
) -> keras.optimizers.Optimizer:
    """Build Adam for `variables`, with a schedule that ends after `update_count` updates."""
    schedule = keras.optimizers.schedules.CosineDecay(
        config.learning_rate, update_count, config.final_rate_fraction
    )
    optimizer = keras.optimizers.Adam(schedule, *config.adam_betas)
    optimizer.build(variables)
    return optimizer
