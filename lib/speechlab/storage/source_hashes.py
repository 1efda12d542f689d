"""Hashes of the library's source, limited to the modules that one module depends on."""

import ast
import functools
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from speechlab.storage.cache import compute_sha256

PACKAGE_DIRECTORY = Path(__file__).parent.parent

_WEIGHTS_DIRECTORY = PACKAGE_DIRECTORY / "weights"
_DOCUMENTED_NODE_TYPES = (ast.Module, ast.ClassDef, ast.FunctionDef)
_IMPORT_TIME = time.time()


class _SourceFile(NamedTuple):
    """The hash of one file's content, and the library files that it depends on directly."""

    digest: str
    dependencies: list[Path]


@functools.cache
def hash_module(name: str) -> str:
    """Return a hash of a library module and of every library module that it imports, recursively.

    Comments, docstrings and formatting have no effect. A package stands for all of its modules,
    and ``speechlab.weights`` also for the pretrained weights.

    Parameters
    ----------
    name : str
        Absolute name of the module. All names outside the library have the same hash.
    """
    digests = {}
    pending_paths = _list_module_files(name)
    while pending_paths:
        path = pending_paths.pop()
        if path not in digests:
            digests[path], dependencies = _read_source_file(path)
            pending_paths += dependencies
    content = " ".join(digests[path] for path in sorted(digests))
    return hashlib.sha256(content.encode()).hexdigest()


@functools.cache
def _read_source_file(path: Path) -> _SourceFile:
    """Hash a module's syntax tree, or the bytes of a weights file."""
    if path.suffix != ".py":
        return _SourceFile(compute_sha256(path), [])
    tree = ast.parse(path.read_bytes())
    dependencies = list(_list_imported_files(tree))
    if path.parent == _WEIGHTS_DIRECTORY:
        dependencies += _WEIGHTS_DIRECTORY.glob("*.npz")

    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED_NODE_TYPES) and ast.get_docstring(node):
            del node.body[0]
    content = ast.dump(tree)

    # After an edit, this process may still run the file's earlier code. Its hash must then differ
    # from that of a process which has imported the edited file.
    modification_time = path.stat().st_mtime
    if modification_time > _IMPORT_TIME:
        content += str(modification_time)
    return _SourceFile(hashlib.sha256(content.encode()).hexdigest(), dependencies)


def _list_imported_files(tree: ast.Module) -> Iterator[Path]:
    """Yield the library files that the import statements of `tree` name, in functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _list_module_files(alias.name)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule_files = _list_module_files(f"{node.module}.{alias.name}")
                yield from submodule_files or _list_module_files(str(node.module))


def _list_module_files(name: str) -> list[Path]:
    """Return a library module's file, all files of a library package, or else an empty list."""
    package_name, *parts = name.split(".")
    if package_name != PACKAGE_DIRECTORY.name:
        return []
    path = PACKAGE_DIRECTORY.joinpath(*parts)
    if path.is_dir():
        return list(path.rglob("*.py"))
    module_path = path.with_suffix(".py")
    return [module_path] if module_path.is_file() else []
