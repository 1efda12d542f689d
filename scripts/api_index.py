"""Find the library's definitions that the docs and notebooks use, without importing the library."""

import ast
import functools
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE_DIRECTORY = ROOT / "lib"
PACKAGE = "speechlab"
DOCUMENTED_NAMES_PATH = Path(__file__).with_name("documented_names.txt")


@dataclass(frozen=True)
class Definition:
    """A module, class, function or variable.

    Attributes
    ----------
    path : str
        The dotted path at which it is defined.
    module_name : str
        The module that defines it.
    node : ast.AST
    docstring : str
        For a variable, the comment above or beside its assignment. Empty if there is none.
    """

    path: str
    module_name: str = field(compare=False)
    node: ast.AST = field(compare=False)
    docstring: str = field(compare=False)

    @property
    def name(self) -> str:
        """The last component of `path`."""
        return self.path.rpartition(".")[2]


@functools.cache
def load_module(module_name: str) -> Definition | None:
    """Parse a module of the library, or return None if there is no such module."""
    path = _list_module_paths().get(module_name)
    if path is None:
        return None
    node = ast.parse(path.read_text(encoding="utf-8"))
    return Definition(module_name, module_name, node, ast.get_docstring(node) or "")


def list_imports(tree: ast.AST) -> dict[str, str]:
    """Map each name that `tree` imports from the library to its dotted path."""
    return {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(PACKAGE)
        for alias in node.names
    }


@functools.cache
def list_members(parent: Definition) -> dict[str, Definition]:
    """Return what a module or class defines, including what a class inherits from the library."""
    members: dict[str, Definition] = {}
    for base in reversed(list_bases(parent)):
        members |= list_members(base)
    if not isinstance(parent.node, ast.Module | ast.ClassDef):
        return members

    for node in parent.node.body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                docstring = ast.get_docstring(node) or ""
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                docstring = _get_comment(parent.module_name, node)
            case _:
                continue
        members[name] = Definition(f"{parent.path}.{name}", parent.module_name, node, docstring)
    return members


def list_bases(definition: Definition) -> list[Definition]:
    """Return the base classes that the library defines."""
    if not isinstance(definition.node, ast.ClassDef):
        return []
    return list(_resolve_annotations(definition.node.bases, definition.module_name))


def resolve_path(path: str) -> Definition | None:
    """Return the definition at a dotted path, following imports, or None if there is none."""
    package_name, *names = path.split(".")
    definition = load_module(package_name)
    for name in names:
        definition = definition and _resolve_member(definition, name)
    return definition


def list_notebook_trees() -> list[ast.Module]:
    """Parse the code cells of each notebook as one module."""
    trees = []
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        trees.append(ast.parse("\n".join(sources)))
    return trees


def list_used_paths(tree: ast.AST) -> set[str]:
    """Return the dotted paths that `tree` imports from the library or reaches from an import."""
    imports = list_imports(tree)
    paths = set(imports.values())
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first_name, _, attributes = ast.unparse(node).partition(".")
            if first_name in imports and attributes.replace(".", "").isidentifier():
                paths.add(f"{imports[first_name]}.{attributes}")
    return paths


def collect_public_api() -> dict[Definition, set[str]]:
    """Return each public definition, with the dotted paths by which it is used.

    Public are the documented names, the names that a notebook reaches from its imports, and the
    classes in their annotations. Variables have no declared types, so a member of one of these
    classes is public if the same notebook uses an attribute of that name.
    """
    documented_paths = DOCUMENTED_NAMES_PATH.read_text(encoding="utf-8").split()
    for path in documented_paths:
        if resolve_path(path) is None:
            raise LookupError(f"path={path!r} in {DOCUMENTED_NAMES_PATH.name} is not defined")

    usages = [(set(documented_paths), set())]
    for tree in list_notebook_trees():
        attribute_names = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        usages.append((list_used_paths(tree), attribute_names))

    api: dict[Definition, set[str]] = {}
    for paths, attribute_names in usages:
        # An attribute of a value, such as RECIPES.items, has no definition.
        definitions = {path: resolve_path(path) for path in paths if resolve_path(path)}
        for definition in _collect_reachable(definitions.values(), attribute_names):
            api.setdefault(definition, set())
        for path, definition in definitions.items():
            api[definition].add(path)
    return api


def _collect_reachable(roots: Iterable[Definition], attribute_names: set[str]) -> set[Definition]:
    """Return `roots` and everything that `_list_reachable` yields from them, transitively."""
    visited = set()
    pending = list(roots)
    while pending:
        definition = pending.pop()
        if definition not in visited:
            visited.add(definition)
            pending += _list_reachable(definition, attribute_names)
    return visited


def _list_reachable(definition: Definition, attribute_names: set[str]) -> Iterator[Definition]:
    """Yield a class's bases and used members, or the classes that a name evaluates to."""
    node = definition.node
    if isinstance(node, ast.ClassDef):
        yield from list_bases(definition)
        for name, member in list_members(definition).items():
            if name in attribute_names or name == "__call__":
                yield member
    elif isinstance(node, ast.FunctionDef) and node.returns:
        yield from _resolve_annotations([node.returns], definition.module_name)
    elif isinstance(node, ast.AnnAssign):
        yield from _resolve_annotations([node.annotation], definition.module_name)


def _resolve_annotations(annotations: Iterable[ast.expr], module_name: str) -> Iterator[Definition]:
    """Yield the library's public classes that `annotations` name, directly or in a type alias."""
    for annotation in annotations:
        for node in ast.walk(annotation):
            match node:
                case ast.Constant(value=str(name)):
                    definition = resolve_path(f"{module_name}.{name}")
                case ast.Name() | ast.Attribute():
                    definition = resolve_path(f"{module_name}.{ast.unparse(node)}")
                case _:
                    continue
            if definition is None or definition.name.startswith("_"):
                continue
            match definition.node:
                case ast.ClassDef():
                    yield definition
                case ast.Assign(value=ast.Subscript() | ast.BinOp() as aliased_type):
                    yield from _resolve_annotations([aliased_type], definition.module_name)


@functools.cache
def _resolve_member(parent: Definition, name: str) -> Definition | None:
    """Look up `name` among the definitions, the submodules and the imports of `parent`."""
    if member := list_members(parent).get(name):
        return member
    if not isinstance(parent.node, ast.Module) or not name.isidentifier():
        return None
    if submodule := load_module(f"{parent.path}.{name}"):
        return submodule
    imported_path = list_imports(parent.node).get(name)
    return resolve_path(imported_path) if imported_path else None


def _get_comment(module_name: str, node: ast.stmt) -> str:
    """Return the comment lines directly above an assignment, and the comment that follows it."""
    lines = _list_module_paths()[module_name].read_text(encoding="utf-8").splitlines()
    preceding_lines = reversed(lines[: node.lineno - 1])
    comments = list(itertools.takewhile(lambda line: line.startswith("#"), preceding_lines))
    comments.reverse()
    comments.append(lines[node.end_lineno - 1].encode()[node.end_col_offset :].decode())
    return " ".join(comment.strip("# ") for comment in comments).strip()


@functools.cache
def _list_module_paths() -> dict[str, Path]:
    """Map the name of each module of the library to its source file."""
    paths = {}
    for path in SOURCE_DIRECTORY.rglob("*.py"):
        dotted_path = ".".join(path.relative_to(SOURCE_DIRECTORY).with_suffix("").parts)
        paths[dotted_path.removesuffix(".__init__")] = path
    return paths
