"""Find a study's notebook, and parse its `parameters` cell without executing it."""

import ast
import json
import typing
from pathlib import Path
from typing import Any, NamedTuple

from speechlab import parameters
from speechlab.errors import InputError

PACKAGE_DIRECTORY = Path(__file__).parent.parent
PARAMETERS_TAG = "parameters"

# Every study has these, so their types are known even where the annotation has been deleted.
COMMON_TYPES: dict[str, Any] = {
    "data": parameters.Data,
    "seed": parameters.Seed,
    "embed_audio": bool,
    "output_dir": str,
}


class Assignment(NamedTuple):
    """One top-level statement `name = value` or `name: annotation = value` of a cell."""

    annotation: ast.expr | None
    value: ast.expr
    comment: str

    @property
    def is_literal(self) -> bool:
        """Whether the value is a constant, or a container of constants."""
        try:
            ast.literal_eval(self.value)
        except (ValueError, TypeError):
            return False
        return True


class Declaration(NamedTuple):
    """The type, default value and comment of one parameter."""

    type: Any
    default: Any
    comment: str


def get_bundled_root() -> Path:
    """Return the directory that holds `notebooks/` and `params/`, in a wheel or in a clone."""
    wheel_directory = PACKAGE_DIRECTORY / "bundled"
    return wheel_directory if wheel_directory.is_dir() else PACKAGE_DIRECTORY.parent.parent


def find_notebooks(*roots: Path) -> dict[str, Path]:
    """Map each study's name to its notebook. A copy under `roots` replaces the bundled one."""
    notebooks = {}
    for root in (get_bundled_root(), *roots):
        for path in sorted(root.glob("notebooks/[0-9]*_*.ipynb")):
            study_name = path.stem.split("_", 1)[1]
            if (root / "params" / study_name).is_dir():
                notebooks[study_name] = path
    return notebooks


class Cell(NamedTuple):
    """The parts of a notebook's cell that determine what it does."""

    cell_type: str
    source: str
    tags: list[str]


def read_cells(notebook_path: Path) -> list[Cell]:
    """Read a notebook's cells. This is much quicker than importing nbformat."""
    try:
        return [
            Cell(cell["cell_type"], "".join(cell["source"]), cell["metadata"].get("tags", []))
            for cell in json.loads(notebook_path.read_bytes())["cells"]
        ]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{notebook_path} is not a valid notebook: {error}") from None


def parse_assignments(source: str) -> dict[str, Assignment]:
    """Return the top-level assignments of a cell, by name. Raises SyntaxError."""
    lines = source.splitlines()
    assignments = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.AnnAssign):
            targets: list[ast.expr] = [statement.target]
            annotation = statement.annotation
        elif isinstance(statement, ast.Assign):
            targets = statement.targets
            annotation = None
        else:
            continue
        last_line = lines[(statement.end_lineno or statement.lineno) - 1]
        comment = last_line.partition("  # ")[2]
        for target in targets:
            if isinstance(target, ast.Name) and statement.value:
                assignments[target.id] = Assignment(annotation, statement.value, comment)
    return assignments


def infer_type(name: str, value: Any) -> Any:
    """Return the type of a parameter that is assigned without an annotation."""
    if name in COMMON_TYPES:
        return COMMON_TYPES[name]
    if isinstance(value, bool | str):
        return type(value)
    if isinstance(value, int | float):
        return int | float
    if isinstance(value, list) and value:
        return list[infer_type("", value[0])]  # type: ignore[misc]
    return Any


def read_declarations(notebook_path: Path) -> dict[str, Declaration]:
    """Parse the lines `name: type = default  # comment` of the cell tagged `parameters`."""
    sources = [cell.source for cell in read_cells(notebook_path) if PARAMETERS_TAG in cell.tags]
    if not sources:
        raise InputError(
            f"{notebook_path} has no cell tagged {PARAMETERS_TAG!r}. In JupyterLab, select the "
            "cell that sets `data` and add the tag in the property inspector."
        )
    try:
        assignments = parse_assignments(sources[0])
    except SyntaxError as error:
        raise InputError(
            f"{notebook_path}: line {error.lineno} of the parameters cell is not plain Python "
            f"({error.msg})."
        ) from None

    declarations = {}
    for name, assignment in assignments.items():
        if assignment.is_literal:
            default = ast.literal_eval(assignment.value)
            if assignment.annotation:
                declared_type = _evaluate_annotation(assignment.annotation, notebook_path)
            else:
                declared_type = infer_type(name, default)
            declarations[name] = Declaration(declared_type, default, assignment.comment)
        elif assignment.annotation or name in COMMON_TYPES:
            raise InputError(
                f"{notebook_path}: the default {name}={ast.unparse(assignment.value)} must be a "
                "literal, such as a number, a quoted string or a list."
            )
    return declarations


def _evaluate_annotation(annotation: ast.expr, notebook_path: Path) -> Any:
    """Evaluate a type annotation against the built-in types and `speechlab.parameters`."""
    source = ast.unparse(annotation)
    try:
        # This trusts the notebook no more than executing it does.
        return eval(source, {**vars(parameters), "Literal": typing.Literal})
    except (NameError, AttributeError, TypeError) as error:
        raise InputError(
            f"{notebook_path}: the parameter type {source} is neither built in nor one of "
            f"speechlab.parameters ({error})."
        ) from None
