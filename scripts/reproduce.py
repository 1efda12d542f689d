"""Download the corpora, rerun the open profile with an empty cache, and list what changed.

A metric has changed if it left its committed 95% interval or, if it has none, moved by a tenth.
Arguments are passed on to `speechlab run`.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from speechlab.corpora import catalog, download
from speechlab.storage import directories
from speechlab.storage.cache import get_data_directory

COMMITTED_DIRECTORY = Path("outputs/open")
REPRODUCED_DIRECTORY = Path("outputs/reproduced")
RELATIVE_TOLERANCE = 0.1


def is_within_tolerance(committed: dict[str, Any], value: float | None) -> bool:
    """Return whether `value` agrees with the `committed` entry of a metric."""
    if committed["value"] is None or value is None:
        return committed["value"] == value
    if committed["low"] is None:
        return abs(value - committed["value"]) <= RELATIVE_TOLERANCE * abs(committed["value"])
    return committed["low"] <= value <= committed["high"]


def list_changes(committed: dict[str, Any], reproduced: dict[str, Any]) -> list[str]:
    """Return a line for each metric and verdict that differs between two results of a study."""
    changes = []
    for name, metric in committed["metrics"].items():
        value = reproduced["metrics"].get(name, {}).get("value")
        if not is_within_tolerance(metric, value):
            changes.append(f"{committed['study']} {name}: was {metric['value']}, now {value}")
    for old, new in zip(committed["claims"], reproduced["claims"], strict=True):
        if old["verdict"] != new["verdict"]:
            changes.append(f"{old['id']}: was {old['verdict']}, now {new['verdict']}")
    return changes


def main() -> None:
    for corpus in catalog.CORPORA.values():
        download.download_dataset(corpus)
    environment = {
        "SPEECHLAB_DATA": str(get_data_directory()),
        "SPEECHLAB_CACHE": str(REPRODUCED_DIRECTORY / ".cache"),  # No earlier training is reused.
    }
    command = [sys.executable, "-m", "speechlab", "run", "--profile", "open"]
    command += ["--out", str(REPRODUCED_DIRECTORY), *sys.argv[1:]]
    subprocess.run(command, env=os.environ | environment, check=True)

    changes = []
    for directory in sorted(REPRODUCED_DIRECTORY.iterdir()):
        committed = directories.read_results(COMMITTED_DIRECTORY / directory.name)
        reproduced = directories.read_results(directory)
        if committed and reproduced:
            changes += list_changes(committed, reproduced)
    print("\n".join(changes) or "Every metric is within its tolerance, and every verdict stands.")
    sys.exit(1 if changes else 0)


if __name__ == "__main__":
    main()
