import os
import re
import subprocess
import sys

import keras
import numpy as np
import pytest
from keras import ops

from speechlab.nn import backend

PYTEST_WITHOUT_TENSORFLOW = """
import sys

sys.modules["tensorflow"] = None
import pytest

sys.exit(pytest.main(sys.argv[1:]))
"""


def test_training_tests_pass_on_jax_without_tensorflow(root):
    marked_paths = [
        path
        for path in sorted((root / "tests").rglob("test_*.py"))
        if re.search(r"mark\.training\b", path.read_text(encoding="utf-8"))
    ]
    environment = {key: value for key, value in os.environ.items() if "PYTEST" not in key}
    process = subprocess.run(
        [sys.executable, "-c", PYTEST_WITHOUT_TENSORFLOW, "-q", "-m", "training", *marked_paths],
        cwd=root,
        env=environment | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stdout[-5000:] + process.stderr[-2000:]


@pytest.mark.training
def test_minimize_takes_a_gradient_step_and_keeps_assignments():
    weight = keras.Variable(3.0)
    call_count = keras.Variable(0.0, trainable=False)
    optimizer = keras.optimizers.SGD(0.1)
    optimizer.build([weight])

    def train_step(target):
        def compute_loss():
            call_count.assign_add(1.0)
            return (weight - target) ** 2, 2 * target

        return backend.minimize(optimizer, compute_loss, [weight], [weight, call_count])

    step = backend.compile_function(train_step, [weight, call_count, *optimizer.variables])
    loss, passed_through = step(np.array(1, np.float32))
    step(np.array(1, np.float32))

    assert (float(loss), float(passed_through)) == (4, 2)
    assert float(weight) == pytest.approx(1 + 2 * 0.8**2)
    assert float(call_count) == 2


@pytest.mark.training
def test_compute_ctc_loss_counts_paths_and_ignores_padding():
    labels = np.array([[1, 0], [1, 2]], np.int32)
    uniform_logits = np.zeros((2, 4, 3), np.float32)
    losses = backend.compute_ctc_loss(labels, uniform_logits, np.array([2, 3], np.int32))
    # "a" has 3 of the 9 paths of two frames, and "ab" has 5 of the 27 paths of three.
    np.testing.assert_allclose(ops.convert_to_numpy(losses), -np.log([3 / 9, 5 / 27]), rtol=1e-4)


@pytest.mark.training
def test_compute_ctc_loss_accepts_more_than_255_labels():
    labels = np.resize(np.array([1, 2], np.int32), (1, 300))
    losses = backend.compute_ctc_loss(labels, np.zeros((1, 300, 3), "f"), np.array([300], np.int32))
    assert float(losses[0]) == pytest.approx(300 * np.log(3), rel=1e-4)
