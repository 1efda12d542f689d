"""Train a paper's network from a file of ``speechlab prepare``: ``python -m speechlab.train``.

It needs only NumPy, SciPy, Keras and a backend, so it runs on a cluster node or a rented machine
with a copy of the package on ``PYTHONPATH``.
"""

import argparse
import importlib
import sys
import time
from pathlib import Path

from speechlab.errors import run_command
from speechlab.nn.checkpoints import CheckpointPolicy, TimeLimitError
from speechlab.progress import log_message
from speechlab.storage.arrays import load_arrays

STUDY_BY_KIND = {"wavegan training set": "wavegan", "retrieval training set": "retrieval"}
UNFINISHED_EXIT_STATUS = 75  # EX_TEMPFAIL: the same command can be run again
CHECKPOINT_INTERVAL_S = 60


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(
        prog="python -m speechlab.train",
        description="Train on a file that `speechlab prepare` wrote. Run it again to resume. "
        "KERAS_BACKEND=jax selects JAX.",
    )
    parser.add_argument("training_set", type=Path, help="file from `speechlab prepare`")
    parser.add_argument("output_directory", type=Path, help="for the results and checkpoints")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="one run for each")
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help=f"save a checkpoint after this time, and exit with status {UNFINISHED_EXIT_STATUS}",
    )
    parser.add_argument("--float32", action="store_true", help="no mixed precision on a GPU")
    return parser.parse_args()


def train(arguments: argparse.Namespace) -> None:
    """Train one run for each seed, reusing any that is finished."""
    deadline = None if arguments.time_limit is None else time.monotonic() + arguments.time_limit
    arrays, metadata = load_arrays(arguments.training_set, kind=tuple(STUDY_BY_KIND))

    # These import Keras, so they come after the quick checks.
    backend = importlib.import_module("speechlab.nn.backend")
    study = importlib.import_module(f"speechlab.{STUDY_BY_KIND[metadata['kind']]}.portable")

    device = backend.get_device_name()
    mixed_precision = device != "CPU" and not arguments.float32
    log_message(f"Training on the {device}, with {'JAX' if backend.USES_JAX else 'TensorFlow'}.")
    policy = CheckpointPolicy(
        use_cache=True,
        directory=arguments.output_directory / "checkpoints",
        interval_s=CHECKPOINT_INTERVAL_S,
        deadline=deadline,
        use_log_lines=True,
    )
    try:
        for seed in arguments.seeds:
            path = study.train_and_save(
                arrays,
                metadata,
                arguments.output_directory,
                seed=seed,
                mixed_precision=mixed_precision,
                policy=policy,
            )
            log_message(str(path), use_stdout=True)
    except TimeLimitError as error:
        log_message(f"{error} Run the same command to resume.")
        sys.exit(UNFINISHED_EXIT_STATUS)


if __name__ == "__main__":
    run_command(lambda: train(parse_arguments()))
