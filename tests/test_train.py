"""Prepare, train and load: `python -m speechlab.train`, with only NumPy, SciPy, Keras and JAX."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from speechlab.errors import InputError
from speechlab.retrieval import portable as retrieval_portable
from speechlab.retrieval.network import HashNetworkConfig
from speechlab.wavegan import portable as wavegan_portable
from speechlab.wavegan.recipes import GANConfig

BLOCKED_PACKAGES = (
    "tensorflow av soxr librosa parselmouth pocketsphinx numba pandas sklearn matplotlib "
    "pydantic typer tqdm joblib platformdirs yaml requests"
)
PROGRAM = f"""
import runpy
import sys

sys.modules.update(dict.fromkeys({BLOCKED_PACKAGES.split()}))
runpy.run_module("speechlab.train", run_name="__main__")
"""


def run_training(*arguments):
    return subprocess.run(
        [sys.executable, "-c", PROGRAM, *map(str, arguments)],
        env=os.environ | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
        check=False,
    )


def test_wavegan_stops_at_the_time_limit_resumes_and_is_checked_on_loading(rng, tmp_path):
    clips = rng.uniform(-1, 1, (20, 200)).astype(np.float32)
    config = GANConfig(output_length=256, layer_count=2, width=2, batch_size=4)
    wavegan_portable.save_training_set(tmp_path / "onsets.npz", clips, config, steps=3)

    stopped = run_training(tmp_path / "onsets.npz", tmp_path, "--time-limit", 0)
    assert stopped.returncode == 75, stopped.stderr
    assert "each on the CPU" in stopped.stderr
    resumed = run_training(tmp_path / "onsets.npz", tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert "with 1 of 3 done" in resumed.stderr

    load = wavegan_portable.load_trained_generators
    (generator,) = load(tmp_path, clips, config, steps=3)
    assert [entry["step"] for entry in generator.metadata["history"]] == [1, 2, 3]
    assert generator(np.ones((1, 100))).any()
    with pytest.raises(InputError, match="steps=3, but this run has steps=4"):
        load(tmp_path, clips, config, steps=4)
    with pytest.raises(InputError, match="width=2, but this run has width=4"):
        load(tmp_path, clips, replace(config, width=4), steps=3)
    with pytest.raises(InputError, match="10 of its 20 clips"):
        load(tmp_path, clips[:10], config, steps=3)


def test_retrieval_returns_test_codes_that_are_checked_on_loading(rng, tmp_path):
    log_mels = [rng.standard_normal((length, 40), np.float32) for length in range(40, 52)]
    training_set = retrieval_portable.TrainingSet(
        config=HashNetworkConfig(width=4, stack_count=1, bit_count=24),
        pretraining_log_mels=log_mels[:8],
        transcripts=[["A", "B"]] * 8,
        finetuning_log_mels=log_mels[:4],
        sentences=list("abab"),
        test_log_mels={"clean": log_mels[8:], "10 dB": log_mels[:7:-1]},
        pretraining_epochs=2,
        epochs=2,
    )
    retrieval_portable.save_training_set(tmp_path / "features.npz", training_set)
    process = run_training(tmp_path / "features.npz", tmp_path)
    assert process.returncode == 0, process.stderr

    (run,) = retrieval_portable.load_trained_runs(tmp_path, training_set)
    assert run.pretraining_history[1]["training"] < run.pretraining_history[0]["training"]
    assert run.codes["clean"].shape == (4, 3)
    np.testing.assert_array_equal(run.codes["10 dB"], run.codes["clean"][::-1])
    with pytest.raises(InputError, match="trained with sentences="):
        retrieval_portable.load_trained_runs(tmp_path, replace(training_set, sentences="aabb"))
    other_test = {"clean": log_mels[8:], "10 dB": log_mels[:4]}
    with pytest.raises(InputError, match="other recordings"):
        retrieval_portable.load_trained_runs(
            tmp_path, replace(training_set, test_log_mels=other_test)
        )
