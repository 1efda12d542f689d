import os
import subprocess
import sys

import numpy as np
import pytest

from speechlab import lpc


@pytest.mark.parametrize("period", [17, 100, 272])
def test_predict_long_term_continues_periodic_signal(rng, period):
    signal = np.resize(rng.uniform(-1, 1, period), 1500)
    np.testing.assert_allclose(lpc.predict_long_term(signal)[-500:], signal[-500:], atol=1e-9)


def test_predict_long_term_misses_period_beyond_max_delay(rng):
    signal = np.resize(rng.uniform(-1, 1, 273), 1500)
    error = signal - lpc.predict_long_term(signal)
    assert error[-500:].var() > 0.9 * signal.var()


def test_predict_long_term_does_not_depend_on_what_numba_compiled_earlier(tmp_path):
    def predict_in_new_process(name, setup):
        program = (
            f"import sys, numba, numpy as np; from speechlab import lpc; {setup}; "
            "signal = np.random.default_rng(0).uniform(-1, 1, 1000); "
            "sys.stdout.buffer.write(lpc.predict_long_term(signal).tobytes())"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / name)}
        output = subprocess.check_output([sys.executable, "-c", program], env=environment)
        return np.frombuffer(output)

    # numba compiles its power routine once, with the flags of the first function that uses it.
    compile_square = "numba.vectorize(['float64(float64)'])(lambda x: x**2)"
    actual = predict_in_new_process("second", compile_square)
    expected = predict_in_new_process("first", "pass")
    assert len(expected) == 1000
    np.testing.assert_array_equal(actual, expected)
