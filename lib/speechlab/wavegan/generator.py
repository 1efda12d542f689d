"""A trained generator: synthesis from latents, and its file format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechlab.errors import InputError
from speechlab.nn.architecture import deserialize_architecture, serialize_architecture
from speechlab.nn.backend import compile_predictor, set_seed
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.wavegan import compact_networks, networks
from speechlab.wavegan.constants import CLIP_LENGTH
from speechlab.wavegan.recipes import LATENT_COUNT, GANConfig
from speechlab.weights import get_pretrained_path

FORMAT_VERSION = 2  # format 1 has no architecture, which then follows from the recipe
PRETRAINED_NAMES = {
    "vocoder": ["generator"],
    "waveform": ["waveform_0", "waveform_1", "waveform_2"],
    "small_vocoder": ["small_vocoder_0", "small_vocoder_1", "small_vocoder_2"],
}
_BATCH_SIZE = 16  # larger batches outgrow the processor's cache, and are slower


def build_default_generator(config: GANConfig) -> keras.Model:
    """Build the generator that `config` describes: the compact one, or else WaveGAN's."""
    module = compact_networks if config.upsampling_layers else networks
    return module.build_generator(config)


@dataclass
class Generator:
    """A generator network, which turns latents into clips when it is called.

    Parameters
    ----------
    config : GANConfig
        Recipe that it was trained with.
    network : keras.Model
        Maps (n_clips, 100) latents to samples or vocoder frames.
    metadata : dict
        Record of the training: ``"clips"``, ``"steps"``, ``"seed"`` and ``"history"``.
    """

    config: GANConfig
    network: keras.Model
    metadata: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a generator that `save` wrote.

        Parameters
        ----------
        path : str or Path
            An ``.npz`` file.

        Returns
        -------
        generator : Generator
        """
        weights, metadata = load_arrays(path, kind="generator", max_format_version=FORMAT_VERSION)
        config = GANConfig.from_metadata(metadata["recipe"])
        network = _build_stored_network(config, metadata)
        network.set_weights(weights)
        return cls(config, network, metadata["card"])

    def save(self, path: str | Path, dtype: type = np.float32) -> None:
        """Write the architecture, the recipe, the metadata, and the weights as `dtype`."""
        weights = [weight.astype(dtype) for weight in self.network.get_weights()]
        metadata = {
            "recipe": self.config.to_metadata(),
            "card": self.metadata,
            "architecture": serialize_architecture(self.network),
        }
        save_arrays(path, weights, metadata, kind="generator", format_version=FORMAT_VERSION)

    def clone_untrained(self, *, seed: int) -> Self:
        """Return a generator of the same architecture, with random weights from `seed`.

        Parameters
        ----------
        seed : int
            Seed of the initial weights.

        Returns
        -------
        generator : Generator
        """
        set_seed(seed)
        return type(self)(self.config, _clone_with_new_weights(self.network))

    def __call__(self, latents: ArrayLike) -> NDArray[np.float32]:
        """Synthesize one clip for each row of `latents`, independently of the other rows.

        Parameters
        ----------
        latents : array-like of shape (n_clips, 100)

        Returns
        -------
        ndarray of shape (n_clips, 6144)
            Samples at 16 kHz. A longer output is cut to the length of the training clips.
        """
        latents = np.asarray(latents, np.float32)
        if latents.ndim != 2 or latents.shape[1] != LATENT_COUNT:
            raise InputError(f"latents.shape={latents.shape} must be (n, {LATENT_COUNT})")
        if not np.isfinite(latents).all():
            raise InputError("latents must be finite, but contain NaN or infinity")

        clips = np.zeros((len(latents), CLIP_LENGTH), np.float32)
        for start in range(0, len(latents), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            samples = self._synthesize(latents[rows])[:, :CLIP_LENGTH]
            clips[rows, : samples.shape[1]] = samples
        return clips

    def __getstate__(self) -> dict[str, Any]:
        """Omit the compiled function, which cannot be pickled and belongs to this `network`."""
        return {name: value for name, value in vars(self).items() if name != "_predict"}

    @cached_property
    def _predict(self) -> Callable[[NDArray], NDArray]:
        return compile_predictor(lambda latents: self.network(latents), self.network.variables)

    def _synthesize(self, latents: NDArray) -> NDArray:
        # JAX compiles once for each shape, so every batch is padded to the full size.
        batch = np.pad(latents, [(0, _BATCH_SIZE - len(latents)), (0, 0)])
        outputs = self._predict(batch)[: len(latents)]
        if not self.config.use_vocoder:
            return outputs[..., 0]
        from speechlab.wavegan import vocoder  # needs Praat, which training does without

        return vocoder.synthesize_clips(outputs, latents)


def _build_stored_network(config: GANConfig, metadata: dict[str, Any]) -> keras.Model:
    """Build the network of a generator file of any format."""
    if metadata["format"] == 1:
        return build_default_generator(config)
    return deserialize_architecture(metadata["architecture"])


def _clone_with_new_weights(network: keras.Model) -> keras.Model:
    """Clone `network`, drawing each layer's initial weights from the global seed."""
    return keras.models.clone_model(network, recursive=True)


@cache
def load_pretrained_generator(generator: str = "vocoder", run_index: int = 0) -> Generator:
    """Return one of the pretrained generators.

    Parameters
    ----------
    generator : {"vocoder", "waveform", "small_vocoder"}, default="vocoder"
        The generator of vocoder frames, that of samples, or the first at a third of its width.
    run_index : int, default=0
        Which training run. ``"vocoder"`` has one, and the others have three.

    Returns
    -------
    generator : Generator
    """
    if generator not in PRETRAINED_NAMES:
        raise InputError(f"generator={generator!r} must be one of {list(PRETRAINED_NAMES)}")
    names = PRETRAINED_NAMES[generator]
    if not 0 <= run_index < len(names):
        raise InputError(
            f"generator={generator!r} has {len(names)} pretrained run(s), so there is no "
            f"run_index={run_index}. Set `retrain` for more."
        )
    return Generator.load(get_pretrained_path(names[run_index]))


def generate(latents: ArrayLike, *, generator: str = "vocoder") -> NDArray[np.float32]:
    """Synthesize word onsets with a pretrained generator.

    Parameters
    ----------
    latents : array-like of shape (n_clips, 100)
        Inputs of the generator. In training they are uniform in ±1.
    generator : {"vocoder", "waveform", "small_vocoder"}, default="vocoder"
        ``"waveform"`` emits samples, as the paper's does. The others emit vocoder frames.

    Returns
    -------
    ndarray of shape (n_clips, 6144)
        Samples at 16 kHz.
    """
    return load_pretrained_generator(generator)(latents)


def draw_latents(count: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Draw latents as in training, uniform in ±1.

    Parameters
    ----------
    count : int
        Number of clips.
    rng : numpy.random.Generator
        Source of randomness.

    Returns
    -------
    ndarray of shape (count, 100)
    """
    return rng.uniform(-1, 1, (count, LATENT_COUNT)).astype(np.float32)
