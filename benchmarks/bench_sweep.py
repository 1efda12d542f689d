"""A sweep on two workers, against one worker that is pinned to one core (Linux)."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import measure_once_s, report_timing


def time_sweep(cores: set[int]) -> float:
    """Return the seconds that a sweep of four lpc points takes on `cores`."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "grid.yaml").write_text("seed: [1, 2, 3, 4]\n")

        def run_sweep() -> None:
            subprocess.run(
                [sys.executable, "-m", "speechlab", "sweep", "lpc", "grid.yaml"],
                cwd=directory,
                check=True,
                capture_output=True,
                preexec_fn=lambda: os.sched_setaffinity(0, cores),
            )

        return measure_once_s(run_sweep)


def main() -> None:
    first_core, second_core, *_ = sorted(os.sched_getaffinity(0))
    two_workers_s = time_sweep({first_core, second_core})
    one_worker_s = time_sweep({first_core})
    report_timing("sweep of 4 lpc points, 2 workers", two_workers_s, {"1 worker": one_worker_s})


if __name__ == "__main__":
    main()
