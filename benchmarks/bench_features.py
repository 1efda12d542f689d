"""The 44 cough features against the same values from vectorized librosa and SciPy."""

from functools import partial

import numpy as np

from reference_features import compute_features
from speechlab import cough
from timing import measure_best_s, report_timing, synthesize_fresh_speech

REPEAT_COUNTS = {0.4: 100, 5: 100, 600: 3}  # by the signal's duration in seconds


def main() -> None:
    for duration_s, repeat_count in REPEAT_COUNTS.items():
        signal = synthesize_fresh_speech(duration_s)
        is_equal = np.isclose(cough.features(signal), compute_features(signal), 1e-3, 5e-3)
        assert is_equal.mean() > 0.999  # A near tie between two pitch periods can fall either way.
        report_timing(
            f"44 cough features, {duration_s} s of sound",
            measure_best_s(partial(cough.features, signal), repeat_count),
            {"librosa and scipy": measure_best_s(partial(compute_features, signal), repeat_count)},
        )


if __name__ == "__main__":
    main()
