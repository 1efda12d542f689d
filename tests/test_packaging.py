"""The wheel, the declared dependencies, the pinned versions and the installed commands."""

import ast
import shutil
import subprocess
import sys
import tomllib

import pandas as pd
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

# Distribution names that differ from the name of the imported package.
DISTRIBUTION_BY_PACKAGE = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "distributed": "dask",  # through its extra
    "parselmouth": "praat-parselmouth",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
# Imported only by sweeps, and with KERAS_BACKEND=jax.
OPTIONAL_DISTRIBUTIONS = {"dask", "jax"}
# Used without an import: the kernel, `make lab`, pandas' Excel engine and TensorFlow's CPU build.
INDIRECTLY_USED_DISTRIBUTIONS = {"ipykernel", "jupyterlab", "openpyxl", "tensorflow-cpu"}


@pytest.fixture(scope="module")
def project(root):
    return tomllib.loads((root / "pyproject.toml").read_text())["project"]


def read_requirements(path):
    lines = path.read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def list_package_files(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*.*"))
    excluded_parts = {"bundled", "__pycache__", ".ipynb_checkpoints", "outputs"}
    return {path for path in paths if excluded_parts.isdisjoint(path.parts)}


def test_wheel_is_complete_and_runs_in_empty_directory(root, command, tmp_path, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, root], check=True, capture_output=True)
    environment = {"PYTHONPATH": str(site)}

    package = site / "speechlab"
    assert {path.name for path in site.iterdir() if not path.suffix} <= {"bin", "speechlab"}
    assert list_package_files(package) == list_package_files(root / "lib" / "speechlab")
    assert len(list(package.glob("*/claims.yaml"))) == 5
    assert (package / "runner/templates/page.html.j2").exists()
    assert {path.name for path in (package / "bundled").iterdir()} == {"notebooks", "params"}
    for name in ("notebooks", "params"):
        assert list_package_files(package / "bundled" / name) == list_package_files(root / name)

    process = command("run", "wavegan", **environment)
    assert process.returncode == 0, process.stderr

    (package / "bundled/params/lpc/marker.yaml").touch()  # The clone has no such file.
    assert command("init", "project", **environment).returncode == 0
    assert (tmp_path / "project/params/lpc/marker.yaml").exists()
    assert len(list((tmp_path / "project").glob("notebooks/*.ipynb"))) == 5


def test_dependencies_match_imports_of_library(root, project):
    package_names = set()
    for path in root.glob("lib/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                package_names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package_names.add(node.module.partition(".")[0])
    package_names -= {"speechlab", *sys.stdlib_module_names}

    imported = {
        canonicalize_name(DISTRIBUTION_BY_PACKAGE.get(name, name)) for name in package_names
    }
    declared = {Requirement(line).name for line in project["dependencies"]}
    assert imported - OPTIONAL_DISTRIBUTIONS == declared - INDIRECTLY_USED_DISTRIBUTIONS


def test_pins_satisfy_declared_bounds(root, project):
    pins = read_requirements(root / "requirements.txt")
    for line in [*project["dependencies"], *project["optional-dependencies"]["test"]]:
        requirement = Requirement(line)
        if requirement.marker and not requirement.marker.evaluate():
            continue
        (pin,) = (
            pin
            for pin in pins
            if pin.name == canonicalize_name(requirement.name)
            and (pin.marker is None or pin.marker.evaluate())
        )
        (specifier,) = pin.specifier
        assert specifier.version in requirement.specifier, line


def test_gpu_constraints_pin_cuda_and_same_tensorflow(root):
    gpu_pins = {pin.name: pin.specifier for pin in read_requirements(root / "requirements-gpu.txt")}
    pins = {pin.name: pin.specifier for pin in read_requirements(root / "requirements.txt")}
    assert gpu_pins["tensorflow"] == pins["tensorflow-cpu"]
    assert any(name.startswith("nvidia-cudnn") for name in gpu_pins)
    assert all(str(specifier).startswith("==") for specifier in gpu_pins.values())


def test_conda_environment_has_newest_supported_python(root, project):
    """CI relies on this environment to test that version."""
    dependencies = yaml.safe_load((root / "environment.yml").read_text())["dependencies"]
    minor_version = int(dependencies[0].removeprefix("python=3."))
    supported_versions = SpecifierSet(project["requires-python"])
    assert f"3.{minor_version}" in supported_versions
    assert f"3.{minor_version + 1}" not in supported_versions


def test_commands_read_real_recordings(sample, command, tmp_path):
    utterance_path = min(sample.glob("librispeech/*/*/*/*.flac"))
    transcript_path = next(utterance_path.parent.glob("*.trans.txt"))
    texts = dict(line.split(" ", 1) for line in transcript_path.read_text().splitlines())
    shutil.copy(utterance_path, tmp_path / "speech.flac")
    shutil.copy(min(sample.glob("covid19-cough/raw/*.mp3")), tmp_path / "cough.mp3")
    (tmp_path / "speech.csv").write_text(f"path,text\nspeech.flac,{texts[utterance_path.stem]}\n")

    for command_line in (
        "cough features cough.mp3 features.xlsx",
        "defects assess speech.csv assessment",
        "wavegan vot speech.csv vot.csv",
        "retrieval add speech.index speech.csv",
        "retrieval query speech.index speech.flac -k 1",
    ):
        process = command(*command_line.split())
        assert process.returncode == 0, process.stderr

    assert "\tfound" in process.stdout
    assert pd.read_excel(tmp_path / "features.xlsx").select_dtypes("number").shape[1] >= 44
    assert len(pd.read_csv(tmp_path / "assessment/words.csv")) == len(
        texts[utterance_path.stem].split()
    )
    assert pd.read_csv(tmp_path / "vot.csv").vot_ms.notna().any()
