"""Training on another machine: the file of training clips, and the generators that come back."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechlab.errors import InputError
from speechlab.nn.checkpoints import CheckpointPolicy
from speechlab.storage.arrays import save_arrays
from speechlab.wavegan.generator import Generator
from speechlab.wavegan.recipes import GANConfig
from speechlab.wavegan.training import train_gan

TRAINING_SET_KIND = "wavegan training set"
# Forced alignment can cut a few onsets differently on another processor.
MIN_SHARED_CLIP_FRACTION = 0.98

_FULL_SCALE = np.iinfo(np.int16).max
_HISTORY_LENGTH = 50


def save_training_set(path: str | Path, clips: NDArray, config: GANConfig, *, steps: int) -> None:
    """Write the clips, as compressed 16-bit differences, with the recipe to train on them.

    Parameters
    ----------
    path : str or Path
        Output file.
    clips : ndarray of shape (n_clips, n_samples)
        Training data at 16 kHz, within ±1.
    config : GANConfig
        Sizes and schedule.
    steps : int
        Number of generator updates.
    """
    if config.use_vocoder:
        raise InputError(
            "A vocoder recipe needs the audio packages, and takes minutes on a CPU: set `retrain` "
            "in the notebook, or choose recipe='published' or 'waveform'."
        )
    differences = np.diff(_quantize(clips), axis=1, prepend=np.int16(0))  # wraps around
    metadata = {"recipe": config.to_metadata(), "steps": steps}
    save_arrays(path, [differences], metadata, kind=TRAINING_SET_KIND, compress=True)


def train_and_save(
    arrays: Sequence[NDArray],
    metadata: dict[str, Any],
    output_directory: Path,
    *,
    seed: int,
    mixed_precision: bool,
    policy: CheckpointPolicy,
) -> Path:
    """Train on the contents of a training set, and return the path of the saved generator."""
    (differences,) = arrays
    clips = np.cumsum(differences, axis=1, dtype=np.int16) / np.float32(_FULL_SCALE)
    config = GANConfig.from_metadata(metadata["recipe"])
    generator = train_gan(
        clips,
        config,
        steps=metadata["steps"],
        seed=seed,
        evaluation_count=_HISTORY_LENGTH,
        # The compact networks were tuned in float32 only.
        mixed_precision=mixed_precision and not config.upsampling_layers,
        policy=policy,
    )
    generator.metadata["clip_checksums"] = _compute_checksums(clips)
    path = output_directory / f"generator_{seed}.npz"
    generator.save(path, np.float16)
    return path


def load_trained_generators(
    directory: str | Path, clips: NDArray, config: GANConfig, *, steps: int
) -> list[Generator]:
    """Load the generators that ``python -m speechlab.train`` wrote, checking their origin.

    Parameters
    ----------
    directory : str or Path
        Directory of ``generator_SEED.npz`` files.
    clips : ndarray of shape (n_clips, n_samples)
        Clips that each generator must have been trained on.
    config : GANConfig
        Recipe that each must have been trained with.
    steps : int
        Number of updates that each must have had.

    Returns
    -------
    list of Generator
        One for each seed, in ascending order.
    """
    paths = sorted(Path(directory).expanduser().glob("generator_*.npz"))
    if not paths:
        raise InputError(f"trained='{directory}' has no generator_SEED.npz file")
    expected_settings = config.to_metadata() | {"steps": steps}
    expected_checksums = set(_compute_checksums(clips))
    generators = {}
    for path in paths:
        generator = Generator.load(path)
        settings = generator.config.to_metadata() | {"steps": generator.metadata["steps"]}
        for name, expected in expected_settings.items():
            if settings[name] != expected:
                raise InputError(
                    f"{path.name} was trained with {name}={settings[name]!r}, "
                    f"but this run has {name}={expected!r}"
                )
        checksums = set(generator.metadata.get("clip_checksums", ()))
        shared_count = len(checksums & expected_checksums)
        if shared_count < MIN_SHARED_CLIP_FRACTION * len(checksums | expected_checksums):
            raise InputError(
                f"{path.name} was trained on other data: {shared_count} of its {len(checksums)} "
                f"clips are among the {len(expected_checksums)} of this run"
            )
        generators[generator.metadata["seed"]] = generator  # a copy is not another run
    return [generators[seed] for seed in sorted(generators)]


def _quantize(clips: NDArray) -> NDArray[np.int16]:
    return np.round(clips * _FULL_SCALE).astype(np.int16)


def _compute_checksums(clips: NDArray) -> list[int]:
    """Return the CRC-32 of each clip's 16-bit samples."""
    return [zlib.crc32(clip.tobytes()) for clip in _quantize(clips)]
