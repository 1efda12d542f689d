"""Loading, saving and monitoring the notebook's generators, and detecting edited networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation.confounders import AuditWarning
from speechlab.nn.architecture import hash_architecture
from speechlab.wavegan import training
from speechlab.wavegan.discriminator_inputs import compute_discriminator_inputs
from speechlab.wavegan.experiment.quality import compute_log_mel, compute_progress_metrics
from speechlab.wavegan.generator import (
    PRETRAINED_NAMES,
    Generator,
    build_default_generator,
    draw_latents,
    load_pretrained_generator,
)
from speechlab.wavegan.recipes import RECIPES, GANConfig

MIN_TRAINING_CLIP_COUNT = 20
_EVALUATION_OUTPUT_COUNT = 512
_MIN_TRAINING_DATA_FRACTION = 0.75  # of a pretrained generator's clips
_COMPARISON_WIDTH = 4  # networks are compared at this width, which is quick to build


def load_pretrained_runs(name: str, max_count: int) -> list[Generator]:
    """Load the training runs of a pretrained generator.

    Parameters
    ----------
    name : {"waveform", "vocoder", "small_vocoder"}
    max_count : int
        "vocoder" has one run, and the others have three.

    Returns
    -------
    generators : list of Generator
    """
    run_count = min(max_count, len(PRETRAINED_NAMES[name]))
    return [load_pretrained_generator(name, index) for index in range(run_count)]


def save_generators(generators: Sequence[Generator], directory: Path) -> None:
    """Save generators as generator.npz, generator_2.npz and so on.

    Parameters
    ----------
    generators : sequence of Generator
    directory : Path
    """
    for number, generator in enumerate(generators, start=1):
        name = "generator.npz" if number == 1 else f"generator_{number}.npz"
        generator.save(directory / name)


def validate_training_clips(clips: NDArray) -> None:
    """Raise `InputError` if there are fewer than 20 clips to train on.

    Parameters
    ----------
    clips : ndarray of shape (n_clips, n_samples)
    """
    if len(clips) < MIN_TRAINING_CLIP_COUNT:
        raise InputError(
            f"retrain=True needs at least {MIN_TRAINING_CLIP_COUNT} onsets, "
            f"but the data has {len(clips)}."
        )


def make_evaluation_callback(clips: NDArray, *, seed: int) -> Callable[[Generator], dict]:
    """Make the callback that records `compute_progress_metrics` during training.

    Parameters
    ----------
    clips : ndarray of shape (n_clips, n_samples)
        The training data.
    seed : int
        Seed of the fixed latents that are evaluated.

    Returns
    -------
    callback : callable
    """
    reference_features = compute_log_mel(clips)
    latents = draw_latents(_EVALUATION_OUTPUT_COUNT, np.random.default_rng(seed))
    return lambda generator: compute_progress_metrics(generator(latents), reference_features)


def is_training_data(generator: Generator, recordings: Recordings, clips: NDArray) -> bool:
    """Return whether the onsets are most of those that a pretrained generator learned from.

    Parameters
    ----------
    generator : Generator
    recordings : Recordings
    clips : ndarray of shape (n_clips, n_samples)
        The onsets of `recordings`.

    Returns
    -------
    is_training_data : bool
    """
    min_clip_count = _MIN_TRAINING_DATA_FRACTION * generator.metadata["clips"]
    return recordings.name == generator.metadata["data"] and len(clips) > min_clip_count


def find_edited_networks(builders: Mapping[str, tuple[Callable, Callable]]) -> dict[str, list[str]]:
    """Find the notebook's networks whose architecture differs from the library's.

    Parameters
    ----------
    builders : mapping of str to (callable, callable)
        By recipe, the functions that build the generator and a discriminator.

    Returns
    -------
    edits : dict of str to list of str
        The names of the edited functions, for each recipe that has any.
    """
    edits: dict[str, list[str]] = {}
    for recipe, (build_generator, build_discriminator) in builders.items():
        config = replace(RECIPES[recipe], width=_COMPARISON_WIDTH)
        if _differs(build_generator, build_default_generator, config):
            edits.setdefault(recipe, []).append(build_generator.__name__)

        batch = np.zeros((1, config.output_length, config.channel_count), np.float32)
        shapes = [tuple(x.shape[1:]) for x in compute_discriminator_inputs(batch, config, 0)]
        build_default = training.build_default_discriminator
        if any(_differs(build_discriminator, build_default, config, shape) for shape in shapes):
            edits.setdefault(recipe, []).append(build_discriminator.__name__)
    return edits


def _differs(build: Callable, build_default: Callable, config: GANConfig, *arguments: Any) -> bool:
    """Return whether two functions build different architectures."""
    expected = hash_architecture(build_default(config, *arguments))
    try:
        return hash_architecture(build(config, *arguments)) != expected
    except Exception:  # an edit for one recipe need not work for the others
        return True


def list_unused_edits(edits: Mapping[str, list[str]], recipe: str | None) -> list[AuditWarning]:
    """Warn of each edited network that the results do not come from.

    Parameters
    ----------
    edits : mapping of str to list of str
        The result of `find_edited_networks`.
    recipe : str or None
        The recipe that this run trains, if any.

    Returns
    -------
    warnings : list of AuditWarning
    """
    used_names = edits.get(recipe or "", [])
    recipes_by_name = {name: other for other, names in edits.items() for name in names}
    return [
        AuditWarning(
            "unused edit",
            f"The edit of {name} is NOT in these results. To train and probe it, set "
            f'retrain = True and recipe = "{other}", and leave trained empty.',
        )
        for name, other in recipes_by_name.items()
        if name not in used_names
    ]
