"""The public API: its reference, its docstrings, and the names that release 0.3.0 documented."""

import ast
import inspect
import pkgutil
import re

import pytest

import api_index
import write_reference

DOCUMENTED_PATHS = api_index.DOCUMENTED_NAMES_PATH.read_text(encoding="utf-8").split()


@pytest.fixture(scope="module")
def reference():
    return write_reference.render_reference()


@pytest.fixture(scope="module")
def listed_paths(reference):
    """The dotted paths in the reference's headings, and their aliases."""
    paths = set(re.findall(r"Also `([\w.]+)`", reference))
    for section in reference.split("\n## ")[1:]:
        module_name = section.partition("\n")[0]
        names = re.findall(r"^#+ `([\w.]+)", section, re.MULTILINE)
        paths |= {f"{module_name}.{name}" for name in names}
    return paths


def import_path(path):
    """Return the object at a dotted path, or the description of a dataclass's field."""
    parent_path, _, name = path.rpartition(".")
    fields = getattr(pkgutil.resolve_name(parent_path), "__dataclass_fields__", {})
    return fields[name] if name in fields else pkgutil.resolve_name(path)


def get_defining_path(value):
    function = value.fget if isinstance(value, property) else getattr(value, "func", value)
    return f"{function.__module__}.{function.__qualname__}"


def parse_definition(source):
    (node,) = ast.parse(source).body
    docstring = ast.get_docstring(node) or ""
    return api_index.Definition(
        f"speechlab.errors.{node.name}", "speechlab.errors", node, docstring
    )


def test_reference_is_current(root, reference):
    committed = (root / "docs" / "reference.md").read_text(encoding="utf-8")
    assert committed == reference, "run scripts/write_docs.py"


def test_public_docstrings_are_complete():
    assert write_reference.list_problems() == []


def test_documented_names_import_at_their_released_paths():
    assert len(DOCUMENTED_PATHS) > 70
    for path in DOCUMENTED_PATHS:
        assert import_path(path) is not None, path


def test_reference_lists_every_name_that_notebooks_use(listed_paths):
    """Python's own import system resolves the names, independently of `api_index`."""
    from speechlab.notebook import Run

    expected_paths = set()
    for tree in api_index.list_notebook_trees():
        for path in api_index.list_used_paths(tree):
            parent = pkgutil.resolve_name(path.rpartition(".")[0])
            if inspect.ismodule(parent) and not inspect.ismodule(pkgutil.resolve_name(path)):
                expected_paths.add(path)
            elif inspect.isclass(parent):
                expected_paths.add(get_defining_path(pkgutil.resolve_name(path)))
        for name in re.findall(r"\brun\.(\w+)\(", ast.unparse(tree)):
            expected_paths.add(get_defining_path(getattr(Run, name)))
    assert len(expected_paths) > 200
    assert expected_paths <= listed_paths


def test_reference_lists_methods_of_returned_objects(listed_paths):
    assert "speechlab.evaluation.predictions.Predictions.fuse" in listed_paths
    assert "speechlab.wavegan.probing.LatentProbe.detect_s" in listed_paths


@pytest.mark.parametrize(
    ("docstring", "expected_problems"),
    [
        ("", ["no docstring"]),
        ("Add.", ["left is undocumented", "right is undocumented", "no Returns section"]),
        ("Add.\n\nParameters\n---\nleft, right : int\n\nReturns\n---\nint", []),
        (
            "Add.\n\nParameters\n---\nleft : int\n    right\nother : int\n\nReturns\n---\nint",
            ["other is not a parameter", "right is undocumented"],
        ),
    ],
)
def test_list_docstring_problems_compares_docstring_with_signature(docstring, expected_problems):
    definition = parse_definition(f"def add(left, *, right=0) -> int: {docstring!r}")
    assert write_reference.list_docstring_problems(definition) == expected_problems
