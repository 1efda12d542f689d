"""python benchmarks/run.py [NAME ...]: run each bench_NAME.py, or all, in its own process."""

import subprocess
import sys
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parent
GPU_BENCHMARKS = {"gan_update"}  # run only when named


def main() -> None:
    """Run the benchmarks, and exit with status 1 if any fails."""
    paths = sorted(BENCHMARK_DIRECTORY.glob("bench_*.py"))
    all_names = [path.stem.removeprefix("bench_") for path in paths]
    names = sys.argv[1:] or [name for name in all_names if name not in GPU_BENCHMARKS]
    print("| Task | speechlab | Peers (their time over ours) |\n|---|---|---|", flush=True)
    exit_statuses = [
        subprocess.call([sys.executable, BENCHMARK_DIRECTORY / f"bench_{name}.py"])
        for name in names
    ]
    sys.exit(any(exit_statuses))


if __name__ == "__main__":
    main()
