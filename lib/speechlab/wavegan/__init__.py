"""What a GAN learns about aspiration (Beguš 2020). See notebooks/5_wavegan.ipynb.

`networks`, `losses`, `training` and `probing` hold the paper's method. `compact_networks` and
`vocoder` hold ours, and `measurement` is the tool that measures voice onset time.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from speechlab.wavegan.generator import (
        Generator,
        draw_latents,
        generate,
        load_pretrained_generator,
    )
    from speechlab.wavegan.losses import compute_gradient_penalty
    from speechlab.wavegan.measurement import measure
    from speechlab.wavegan.networks import PhaseShuffle
    from speechlab.wavegan.portable import load_trained_generators
    from speechlab.wavegan.recipes import RECIPES
    from speechlab.wavegan.training import train_gan

__all__ = [
    "RECIPES",
    "Generator",
    "PhaseShuffle",
    "compute_gradient_penalty",
    "draw_latents",
    "generate",
    "load_pretrained_generator",
    "load_trained_generators",
    "measure",
    "train_gan",
]

_MODULE_NAMES = {
    "RECIPES": "recipes",
    "Generator": "generator",
    "PhaseShuffle": "networks",
    "compute_gradient_penalty": "losses",
    "draw_latents": "generator",
    "generate": "generator",
    "load_pretrained_generator": "generator",
    "load_trained_generators": "portable",
    "measure": "measurement",
    "train_gan": "training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that measurement needs no Keras and training no audio package."""
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_NAMES[name]}"), name)
