import os
import time

import pytest

from speechlab.storage import source_hashes

SOURCES = {
    "__init__.py": "",
    "training.py": "from speechlab.nn import layers\nfrom speechlab.audio import RATE\n"
    "def train():\n    import speechlab.weights",
    "nn/__init__.py": "",
    "nn/layers.py": "from speechlab.errors import InputError",
    "nn/whisper.py": "",
    "errors.py": "import speechlab.training",
    "audio/__init__.py": "",
    "audio/decoding.py": "",
    "weights/__init__.py": "",
    "weights/model.npz": "",
    "plots.py": "from speechlab import training",
}


@pytest.fixture
def hash_after_edit(tmp_path, monkeypatch):
    package = tmp_path / "speechlab"
    monkeypatch.setattr(source_hashes, "PACKAGE_DIRECTORY", package)
    monkeypatch.setattr(source_hashes, "_WEIGHTS_DIRECTORY", package / "weights")

    def compute_hash(edited_name=None, addition="EDITED = True", modification_time=0):
        for name, source in SOURCES.items():
            path = package / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{addition}\n{source}" if name == edited_name else source)
            os.utime(path, (modification_time, modification_time))
        source_hashes._read_source_file.cache_clear()
        return source_hashes.hash_module.__wrapped__("speechlab.training")

    return compute_hash


@pytest.mark.parametrize(
    "name", ["training.py", "nn/layers.py", "errors.py", "audio/decoding.py", "weights/model.npz"]
)
def test_hash_module_depends_on_direct_and_indirect_imports(hash_after_edit, name):
    assert hash_after_edit(name) != hash_after_edit()


@pytest.mark.parametrize("name", ["plots.py", "nn/whisper.py"])
def test_hash_module_ignores_modules_that_are_not_imported(hash_after_edit, name):
    assert hash_after_edit(name) == hash_after_edit()


def test_hash_module_ignores_comments_and_docstrings(hash_after_edit):
    assert hash_after_edit("training.py", '"""Docstring."""\n# comment') == hash_after_edit()


def test_hash_module_differs_in_a_process_that_started_before_an_edit(hash_after_edit):
    assert hash_after_edit(modification_time=time.time()) != hash_after_edit()
