"""A stored result of stage 1, for runs that have too little speech to pre-train on."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.weights import get_pretrained_path

if TYPE_CHECKING:
    import keras

    from speechlab.nn.checkpoints import History
    from speechlab.retrieval.network import HashNetworkConfig

WEIGHTS_PATH = get_pretrained_path("wavenet")

_KIND = "wavenet"
_ENCODER_FIELDS = ("width", "stack_count", "full_length", "frame_step")


def save_wavenet(
    encoder: "keras.Model", history: "History", config: "HashNetworkConfig", path: Path
) -> None:
    """Write the result of `training.pretrain_encoder`, and the fields of `config` that it used."""
    settings = {name: getattr(config, name) for name in _ENCODER_FIELDS}
    save_arrays(path, encoder.get_weights(), {"config": settings, "history": history}, kind=_KIND)


def load_wavenet(
    config: "HashNetworkConfig",
    build_encoder: Callable[["HashNetworkConfig"], "keras.Model"],
    path: Path = WEIGHTS_PATH,
) -> "tuple[keras.Model, History] | None":
    """Load a pre-trained WaveNet encoder, if it is the one that `config` asks for.

    Parameters
    ----------
    config : HashNetworkConfig
    build_encoder : callable
        ``build_encoder(config)`` returns a new encoder.
    path : Path, optional
        File from `save_wavenet`. The default is distributed with the package.

    Returns
    -------
    result : tuple or None
        The encoder and its losses, as from `training.pretrain_encoder`. None if the stored encoder
        has another size, frame rate or architecture.
    """
    from speechlab.nn.architecture import hash_architecture
    from speechlab.retrieval import network

    weights, metadata = load_arrays(path, kind=_KIND)
    if replace(config, **metadata["config"]) != config:
        return None
    encoder = build_encoder(config)
    if hash_architecture(encoder) != hash_architecture(network.build_encoder(config)):
        return None
    encoder.set_weights(weights)
    return encoder, metadata["history"]
