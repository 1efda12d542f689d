"""Render docs/reference.md from the library's numpydoc docstrings.

Run this script to list the public names whose docstrings are incomplete.
"""

import ast
import copy
import itertools
import re
import sys
from collections.abc import Iterator

import api_index
from api_index import Definition

INTRODUCTION = """\
# API reference

Every name that the docs or a notebook use, under the module that defines it. [The library](api.md) has examples.
`scripts/write_docs.py` generates this page from the docstrings, which `help(name)` shows in full."""  # noqa: E501
MAX_VALUE_LENGTH = 100
RENDERED_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields")
SECTION_HEADER = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)
# An unindented line, and the indented lines that follow it.
SECTION_ENTRY = re.compile(r"^(\S.*)((?:\n(?: +.*)?$)*)", re.MULTILINE)
CODE_SPAN = re.compile(r"(`+[^`]+`+)")


def parse_docstring(docstring: str) -> tuple[str, dict[str, dict[str, str]]]:
    """Return the summary, and each section as a mapping from entry headers to descriptions."""
    description, *parts = SECTION_HEADER.split(docstring)
    sections = {}
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        entries = SECTION_ENTRY.findall(body)
        sections[title] = {header: " ".join(text.split()) for header, text in entries}
    first_paragraph = description.partition("\n\n")[0]
    return " ".join(first_paragraph.split()), sections


def get_arguments(definition: Definition) -> ast.arguments | None:
    """Return the arguments of a function or constructor, without `self` and annotations."""
    if isinstance(definition.node, ast.ClassDef):
        constructor = api_index.list_members(definition).get("__init__")
        return get_arguments(constructor) if constructor else _get_field_arguments(definition)
    if not isinstance(definition.node, ast.FunctionDef) or _is_property(definition):
        return None
    arguments = copy.deepcopy(definition.node.args)
    arguments.args = [item for item in arguments.args if item.arg not in ("self", "cls")]
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return arguments


def list_docstring_problems(definition: Definition) -> list[str]:
    """Describe what the docstring of a public definition lacks."""
    if _is_field(definition):
        return []  # The docstring of its class describes it.
    summary, sections = parse_docstring(definition.docstring)
    if not summary and not _format_value(definition):
        return ["no docstring"]
    arguments = get_arguments(definition)
    if arguments is None:
        return []

    parameter_names = {node.arg for node in ast.walk(arguments) if isinstance(node, ast.arg)}
    documented_names = _list_entry_names(sections.get("Parameters", {}))
    problems = [f"{name} is not a parameter" for name in sorted(documented_names - parameter_names)]
    if isinstance(definition.node, ast.ClassDef):
        documented_names |= _list_entry_names(sections.get("Attributes", {}))
    problems += [f"{name} is undocumented" for name in sorted(parameter_names - documented_names)]
    if _returns_value(definition) and not {"Returns", "Yields"} & set(sections):
        problems.append("no Returns section")
    return problems


def render_reference() -> str:
    """Return the text of docs/reference.md."""
    api = api_index.collect_public_api()
    definitions = [
        definition
        for definition in api
        if not isinstance(definition.node, ast.Module) and not _is_field(definition)
    ]
    definitions.sort(key=lambda definition: (definition.module_name, definition.path))

    blocks = [INTRODUCTION]
    for module_name, members in itertools.groupby(definitions, lambda item: item.module_name):
        module_summary, _ = parse_docstring(api_index.load_module(module_name).docstring)
        blocks += [f"## {module_name}", _escape_markdown(module_summary)]
        for definition in members:
            blocks += _render_definition(definition, api[definition])
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_definition(definition: Definition, used_paths: set[str]) -> Iterator[str]:
    """Yield the Markdown blocks of one definition."""
    signature = definition.path.removeprefix(f"{definition.module_name}.")
    is_class_member = "." in signature
    if arguments := get_arguments(definition):
        signature += f"({ast.unparse(arguments)})"
    elif value := _format_value(definition):
        signature += f" = {value}"
    yield f"{'####' if is_class_member else '###'} `{signature}`"

    summary, sections = parse_docstring(definition.docstring)
    sentences = [_escape_markdown(summary)]
    if not is_class_member:
        sentences += [f"Also `{path}`." for path in sorted(used_paths - {definition.path})]
    yield " ".join(filter(None, sentences))

    items = []
    for title in RENDERED_SECTIONS:
        label = "" if title == "Parameters" else f"*{title.replace('Attributes', 'Attribute')}* "
        for header, description in sections.get(title, {}).items():
            items.append(f"- {label}{_render_entry(header, description, title)}")
    yield "\n".join(items)


def _render_entry(header: str, description: str, section_title: str) -> str:
    """Format one parameter, attribute or return value on one line."""
    names, separator, type_text = header.partition(" : ")
    if separator:
        text = f"`{names}` ({_escape_markdown(type_text)})"
    elif section_title in ("Returns", "Yields"):
        text = _escape_markdown(header)
    else:
        text = f"`{header}`"
    return f"{text}: {_escape_markdown(description)}" if description else text


def _format_value(definition: Definition) -> str:
    """Return the source of a variable's value if it is short, and otherwise an empty string."""
    if not isinstance(definition.node, ast.Assign | ast.AnnAssign):
        return ""
    source = ast.unparse(definition.node.value)
    return source if len(source) <= MAX_VALUE_LENGTH else ""


def _escape_markdown(text: str) -> str:
    """Escape emphasis markers and HTML tags outside code spans."""
    parts = CODE_SPAN.split(text)
    parts[::2] = [re.sub(r"([*<])", r"\\\1", part) for part in parts[::2]]
    return "".join(parts)


def _list_entry_names(entries: dict[str, str]) -> set[str]:
    """Return the names in entry headers such as "training, test : Recordings"."""
    return {name for header in entries for name in re.findall(r"\w+", header.partition(":")[0])}


def _get_field_arguments(definition: Definition) -> ast.arguments | None:
    """Return the fields of a dataclass or named tuple as its constructor's arguments."""
    parameters = []
    for name, member in api_index.list_members(definition).items():
        if not isinstance(member.node, ast.AnnAssign):
            continue
        source = ast.unparse(member.node)
        if "ClassVar" in source or "init=False" in source or name.startswith("_"):
            continue
        default = member.node.value
        if default is None:
            parameters.append(name)
        else:
            is_computed = isinstance(default, ast.Call)
            parameters.append(f"{name}={'...' if is_computed else ast.unparse(default)}")
    if not parameters:
        return None
    return ast.parse(f"lambda {', '.join(parameters)}: None", mode="eval").body.args


def _is_field(definition: Definition) -> bool:
    """Return whether `definition` is a variable of a class."""
    is_variable = isinstance(definition.node, ast.Assign | ast.AnnAssign)
    return is_variable and definition.path != f"{definition.module_name}.{definition.name}"


def _is_property(definition: Definition) -> bool:
    """Return whether a function is a property or a cached property."""
    return any(ast.unparse(node).endswith("property") for node in definition.node.decorator_list)


def _returns_value(definition: Definition) -> bool:
    """Return whether `definition` is a function whose annotated result is not None."""
    node = definition.node
    return isinstance(node, ast.FunctionDef) and ast.unparse(node.returns) != "None"


def list_problems() -> list[str]:
    """Return one line for each public definition whose docstring is incomplete."""
    return sorted(
        f"{definition.path}: {', '.join(problems)}"
        for definition in api_index.collect_public_api()
        if (problems := list_docstring_problems(definition))
    )


if __name__ == "__main__":
    sys.exit("\n".join(list_problems()) or None)
