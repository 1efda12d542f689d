import itertools
import os
import shutil
from types import SimpleNamespace

import keras
import numpy as np
import pytest

from speechlab.nn import checkpoints
from speechlab.nn.checkpoints import Checkpoint


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(checkpoints, "reuse_state", checkpoints.ReuseState())


def run_steps(key):
    checkpoint = Checkpoint(key, [])
    if checkpoint.restore_result():
        return []
    steps = list(checkpoint.iterate_steps(2, "Training", "CPU"))
    checkpoint.save_result()
    return steps


def test_result_is_reused_only_when_enabled_and_by_the_same_library(monkeypatch):
    assert [run_steps("key"), run_steps("key")] == [[0, 1], [0, 1]]
    checkpoints.set_reuse(True)
    assert [run_steps("key"), run_steps("key"), run_steps("other")] == [[0, 1], [], [0, 1]]
    monkeypatch.setattr(checkpoints, "hash_module", lambda name: "edited")
    assert run_steps("key") == [0, 1]


def test_set_reuse_deletes_the_least_recently_used_results(monkeypatch):
    checkpoints.set_reuse(True)
    for key in ("old", "new"):
        run_steps(key)
    old_path = Checkpoint("old", []).result_path
    os.utime(old_path, (0, 0))
    monkeypatch.setattr(checkpoints, "MAX_CACHE_BYTES", 1.5 * old_path.stat().st_size)
    checkpoints.set_reuse(True)
    assert [run_steps("new"), run_steps("old")] == [[], [0, 1]]


def test_checkpoint_of_release_0_2_0_resumes(root):
    variable = keras.Variable(np.zeros(3, np.float32))
    checkpoint = Checkpoint("key", [variable])
    checkpoint.progress_path.parent.mkdir()
    shutil.copy(root / "tests/stored/0.2.0/checkpoint.npz", checkpoint.progress_path)
    assert list(checkpoint.iterate_steps(4, "Training", "CPU")) == [2, 3]
    assert variable.numpy().tolist() == [0, 1, 2]
    assert checkpoint.history == [{"training": 0.5}]


def test_long_training_logs_its_device_speed_and_duration_once(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock.now))
    steps = Checkpoint("long", []).iterate_steps(1082, "Training", "CPU")
    for step in itertools.islice(steps, 9):
        clock.now += 500 if step < 2 else 10  # the first steps each trace a graph
    expected = "Training: 4 of 1082 done, at 10 s each on the CPU. Up to about 3 hours left."
    assert capsys.readouterr().err.count(expected) == 1
