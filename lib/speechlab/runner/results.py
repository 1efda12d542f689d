"""Load and check the stored results of a study, and redact them for a page."""

import io
import json
import re
import shlex
from pathlib import Path
from typing import Any

from PIL import Image

from speechlab.storage import directories
from speechlab.storage.directories import PAGE_FILE, RESULTS_FILE

PRIVATE_PLACEHOLDER = "YOUR_DATA"
_REQUIRED_KEYS = {"data", "other_data", "claims", "metrics"}


def load_results(directory: Path) -> dict[str, Any]:
    """Read an intact `results.json` of any release, in the current release's form."""
    return _upgrade_results(directories.read_results(directory) or {})


def _upgrade_results(results: dict[str, Any]) -> dict[str, Any]:
    """Add the keys that releases 0.2.0 and 0.3.0 did not store."""
    for data in list_data_sets(results):
        data.setdefault("title", data["name"])
        data.setdefault("public", True)  # 0.2.0 showed every name
        data.setdefault("duplicate_pairs", [])
    for key in ("findings", "warnings"):
        results.setdefault(key, [])
    for claim in results["claims"]:
        for key in ("direction", "size", "rule", "rule_change"):
            claim.setdefault(key, "")
    results.setdefault("reused_training_s", 0)
    private_names = results.get("run", {}).get("private", [])
    execution = {"id": "", "settings": "", "private": private_names, "has_real_audio": False}
    results.setdefault("execution", execution)
    return results


def list_data_sets(results: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the entries of the main data and of the other data."""
    return [results["data"], *results["other_data"]]


def redact_private_values(text: str, results: dict[str, Any]) -> str:
    """Remove the names of the user's files from a command or from a cell of parameters."""
    for name in results["execution"]["private"]:
        argument = shlex.quote(results["parameters"][name])
        text = text.replace(f"{name} {argument}", f"{name} {PRIVATE_PLACEHOLDER}")
        # A default such as "demo", which papermill's cell overrides, is left as it is.
        target = rf"(?m)^({name} *(?::[^=\n]+)?= *+)"
        assignment = target + r"""(?!["'](?:demo|auto|)["'])(\([^)]*\)|.*)"""
        text = re.sub(assignment, rf'\1"{PRIVATE_PLACEHOLDER}"', text)
    return text


def describe_damage(directory: Path) -> str:
    """Return what is wrong with a study's output directory, or "" if its page can be built."""
    results = directories.read_results(directory)
    if not results or not set(results) >= _REQUIRED_KEYS:
        return f"its {RESULTS_FILE} is missing or damaged"
    for name in directories.list_missing_files(directory, results):
        if name != PAGE_FILE and not name.startswith("models/"):  # No page shows a model.
            return f"{name} is missing"
    for name in results.get("files", []):
        try:
            if name.endswith(".png"):
                Image.open(io.BytesIO((directory / name).read_bytes())).verify()
            elif name.endswith(".ipynb"):
                json.loads((directory / name).read_bytes())
        except (OSError, SyntaxError, ValueError):
            return f"{name} is damaged"
    return ""
