"""Training on another machine: the file of training features, and the codes that come back.

The trained network has 30 million weights, so the codes of the test recordings return instead.
"""

import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from speechlab.errors import InputError
from speechlab.nn.backend import get_device_name
from speechlab.nn.checkpoints import CheckpointPolicy, History
from speechlab.nn.precision import use_precision
from speechlab.retrieval.network import HashNetworkConfig
from speechlab.retrieval.preprocessing import compute_mfccs
from speechlab.retrieval.training import compute_codes, finetune_network, pretrain_encoder
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.storage.fingerprints import hash_data

TRAINING_SET_KIND = "retrieval training set"
CODES_KIND = "retrieval codes"
# Pause removal can differ by a frame in a few recordings on another processor.
MIN_MATCHING_LENGTH_FRACTION = 0.98

_STEPS_PER_STD = 16  # of the 8-bit MFCCs
_MAX_INT8 = np.iinfo(np.int8).max


@dataclass(frozen=True)
class TrainingSet:
    """Everything that the two training stages and the test need.

    Parameters
    ----------
    config : HashNetworkConfig
        Network to train. It must have `full_length`.
    pretraining_log_mels : sequence of ndarray of shape (n_frames, 40)
        Recordings of stage 1.
    transcripts : sequence of sequences of str
        Their labels.
    finetuning_log_mels : sequence of ndarray of shape (n_frames, 40)
        Recordings of stage 2.
    sentences : sequence
        Their sentence labels.
    test_log_mels : mapping of str to sequence of ndarray
        Test recordings in each noise condition. They are only hashed.
    pretraining_epochs, epochs : int
        Maximum epochs of stage 1, and epochs of stage 2.
    """

    config: HashNetworkConfig
    pretraining_log_mels: Sequence[NDArray]
    transcripts: Sequence[Sequence[str]]
    finetuning_log_mels: Sequence[NDArray]
    sentences: Sequence[Hashable]
    test_log_mels: Mapping[str, Sequence[NDArray]]
    pretraining_epochs: int
    epochs: int

    def list_groups(self) -> list[Sequence[NDArray]]:
        """Return the recordings of stage 1, of stage 2 and of each test condition."""
        return [self.pretraining_log_mels, self.finetuning_log_mels, *self.test_log_mels.values()]

    def count_frames(self) -> list[list[int]]:
        """Return the length of each recording in each of `list_groups`."""
        return [[len(log_mel) for log_mel in group] for group in self.list_groups()]

    def get_settings(self) -> dict[str, Any]:
        """Return what a trained run must agree on exactly."""
        return asdict(self.config) | {
            "pretraining_epochs": self.pretraining_epochs,
            "epochs": self.epochs,
            "test_conditions": {name: len(group) for name, group in self.test_log_mels.items()},
            "transcripts": hash_data([" ".join(labels) for labels in self.transcripts]),
            "sentences": hash_data([str(sentence) for sentence in self.sentences]),
        }


@dataclass(frozen=True)
class TrainedRun:
    """The result of training with one seed.

    Parameters
    ----------
    codes : dict of str to ndarray of shape (n_recordings, bit_count / 8)
        Packed codes of the test recordings in each noise condition.
    pretraining_history, finetuning_history : list of dict
        Losses of each epoch.
    weight_count : int
        Size of the network.
    device : str
        Processor that trained it.
    wall_s : float
        Duration of the call that finished it, in seconds.
    """

    codes: dict[str, NDArray]
    pretraining_history: History
    finetuning_history: History
    weight_count: int
    device: str
    wall_s: float


def save_training_set(path: str | Path, training_set: TrainingSet) -> None:
    """Write a training set, with each distinct recording's MFCCs as compressed 8-bit differences.

    Parameters
    ----------
    path : str or Path
        Output file.
    training_set : TrainingSet
        Data and recipe.
    """
    if not training_set.config.full_length:
        raise InputError(
            "full_length=False augments the spectrograms, which a training set does not hold. "
            "Use the paper profile, or train in the notebook."
        )
    recordings = [log_mel for group in training_set.list_groups() for log_mel in group]
    digests = [hash_data(log_mel) for log_mel in recordings]
    distinct = dict(zip(digests, recordings, strict=True))
    positions = {digest: position for position, digest in enumerate(distinct)}

    mfccs = np.concatenate([compute_mfccs(log_mel) for log_mel in distinct.values()])
    quantized = np.round(mfccs * _STEPS_PER_STD).clip(-_MAX_INT8, _MAX_INT8).astype(np.int8)
    arrays = [
        np.diff(quantized.T, axis=1, prepend=np.int8(0)),  # wraps around
        np.array([len(log_mel) for log_mel in distinct.values()]),
        np.array([positions[digest] for digest in digests]),
    ]
    metadata = {
        "config": asdict(training_set.config),
        "settings": training_set.get_settings(),
        "transcripts": training_set.transcripts,
        "sentences": [str(sentence) for sentence in training_set.sentences],
    }
    save_arrays(path, arrays, metadata, kind=TRAINING_SET_KIND, compress=True)


def train_and_save(
    arrays: Sequence[NDArray],
    metadata: dict[str, Any],
    output_directory: Path,
    *,
    seed: int,
    mixed_precision: bool,
    policy: CheckpointPolicy,
) -> Path:
    """Train on the contents of a training set, and return the path of the saved test codes."""
    start_time = time.monotonic()
    data = _decode_training_set(arrays, metadata)
    with use_precision(mixed_precision):
        encoder, pretraining_history = pretrain_encoder(
            data.pretraining_log_mels,
            data.transcripts,
            data.config,
            epochs=data.pretraining_epochs,
            seed=seed,
            policy=policy,
        )
        model, finetuning_history = finetune_network(
            data.finetuning_log_mels,
            data.sentences,
            data.config,
            encoder,
            epochs=data.epochs,
            seed=seed,
            policy=policy,
        )
    codes = [compute_codes(model, log_mels) for log_mels in data.test_log_mels.values()]
    run_metadata = {
        "seed": seed,
        "settings": metadata["settings"],
        "frame_counts": data.count_frames(),
        "pretraining_history": pretraining_history,
        "finetuning_history": finetuning_history,
        "weight_count": model.count_params(),
        "device": get_device_name(),
        "wall_s": time.monotonic() - start_time,
    }
    path = output_directory / f"codes_{seed}.npz"
    save_arrays(path, codes, run_metadata, kind=CODES_KIND)
    return path


def load_trained_runs(directory: str | Path, training_set: TrainingSet) -> list[TrainedRun]:
    """Load the codes that ``python -m speechlab.train`` wrote, checking their origin.

    Parameters
    ----------
    directory : str or Path
        Directory of ``codes_SEED.npz`` files.
    training_set : TrainingSet
        Data and recipe that each run must have come from.

    Returns
    -------
    list of TrainedRun
        One for each seed, in ascending order.
    """
    paths = sorted(Path(directory).expanduser().glob("codes_*.npz"))
    if not paths:
        raise InputError(f"trained='{directory}' has no codes_SEED.npz file")
    runs = {}
    for path in paths:
        codes, metadata = load_arrays(path, kind=CODES_KIND)
        _check_origin(path, metadata, training_set)
        runs[metadata["seed"]] = TrainedRun(  # a copy is not another run
            codes=dict(zip(metadata["settings"]["test_conditions"], codes, strict=True)),
            pretraining_history=metadata["pretraining_history"],
            finetuning_history=metadata["finetuning_history"],
            weight_count=metadata["weight_count"],
            device=metadata["device"],
            wall_s=metadata["wall_s"],
        )
    return [runs[seed] for seed in sorted(runs)]


def _check_origin(path: Path, metadata: dict[str, Any], training_set: TrainingSet) -> None:
    """Raise InputError unless a run's settings and recordings are those of `training_set`."""
    for name, expected in training_set.get_settings().items():
        actual = metadata["settings"][name]
        if actual != expected:
            raise InputError(
                f"{path.name} was trained with {name}={actual!r}, "
                f"but this run has {name}={expected!r}"
            )
    for frame_counts in zip(metadata["frame_counts"], training_set.count_frames(), strict=True):
        is_equal = np.equal(*frame_counts)
        if is_equal.mean() < MIN_MATCHING_LENGTH_FRACTION:
            raise InputError(
                f"{path.name} was made from other recordings or other noise: "
                f"{np.sum(~is_equal)} of {len(is_equal)} differ in length from this run's"
            )


def _decode_training_set(arrays: Sequence[NDArray], metadata: dict[str, Any]) -> TrainingSet:
    """Invert `save_training_set`. Each spectrogram has 13 bands, and gives the stored MFCCs."""
    differences, frame_counts, positions = arrays
    mfccs = np.cumsum(differences, axis=1, dtype=np.int8).T / np.float32(_STEPS_PER_STD)
    distinct = np.split(scipy.fft.idct(mfccs, norm="ortho"), frame_counts.cumsum()[:-1])
    recordings = [distinct[position] for position in positions]

    settings = metadata["settings"]
    test_counts = settings["test_conditions"]
    group_sizes = [len(metadata["transcripts"]), len(metadata["sentences"]), *test_counts.values()]
    boundaries = pairwise(np.cumsum([0, *group_sizes]))
    pretraining, finetuning, *tests = (recordings[start:end] for start, end in boundaries)
    return TrainingSet(
        config=HashNetworkConfig(**metadata["config"]),
        pretraining_log_mels=pretraining,
        transcripts=metadata["transcripts"],
        finetuning_log_mels=finetuning,
        sentences=metadata["sentences"],
        test_log_mels=dict(zip(test_counts, tests, strict=True)),
        pretraining_epochs=settings["pretraining_epochs"],
        epochs=settings["epochs"],
    )
