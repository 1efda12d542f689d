"""Hashes of data and of code, for cache keys that are the same in every process."""

import dataclasses
import functools
import hashlib
import inspect
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from speechlab.storage.source_hashes import PACKAGE_DIRECTORY, hash_module

_INSTALLED_DIRECTORIES = (
    str(PACKAGE_DIRECTORY),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)
_SCALAR_TYPES = (type(None), int, float, complex, str, bytes, slice, range, Path, np.generic)


def hash_data(value: object) -> str:
    """Return a hash of nested containers, dataclasses, arrays, scalars and functions.

    Raises
    ------
    TypeError
        If `value` contains another type, whose content the hash would omit.
    """
    return _Hasher(strict=True).compute_digest(value)


def hash_code(value: object) -> str:
    """Return a hash of functions or classes, with the values that they capture.

    Code outside installed packages, such as a notebook's, also contributes the global variables
    and functions that it names. A function, class or module of the library contributes
    `hash_module` of its module. Objects that `hash_data` rejects contribute only their class.
    """
    return _Hasher(strict=False).compute_digest(value)


class _Hasher:
    """Serialize a value into a SHA-256 digest."""

    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._visited_ids: set[int] = set()

    def compute_digest(self, value: object) -> str:
        digest = hashlib.sha256()
        for chunk in self._serialize(value):
            digest.update(len(chunk).to_bytes(8))
            digest.update(chunk)
        return digest.hexdigest()

    def _serialize(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, _SCALAR_TYPES):
            yield repr(value).encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield f"{value.dtype}{value.shape}".encode()
            yield value.tobytes()
        elif isinstance(value, list | tuple):
            yield f"sequence of {len(value)}".encode()
            for item in value:
                yield from self._serialize(item)
        else:
            yield from self._serialize(self._decompose(value))

    def _decompose(self, value: Any) -> object:
        """Return the simpler values that define `value`."""
        if isinstance(value, np.ndarray):
            return value.tolist()
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if hasattr(type(value), "to_numpy"):
            return [list(getattr(value, "columns", [])), value.to_numpy()]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, type(value.__self__)]
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        if isinstance(value, property):
            return value.fget
        if isinstance(value, SimpleNamespace):
            return vars(value)
        if isinstance(value, ModuleType):
            return [value.__name__, hash_module(value.__name__)]
        if isinstance(value, FunctionType | type):
            return [self._decompose_definition(value), _hash_defining_modules(value)]
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return fields if self._strict else [fields, _hash_defining_modules(type(value))]
        if self._strict:
            raise TypeError(f"cannot hash a value of type={type(value).__qualname__}")
        # A decorator such as `functools.cache` or `numba.njit` replaces a function with an object.
        return [type(value), inspect.getattr_static(value, "__wrapped__", None)]

    def _decompose_definition(self, definition: FunctionType | type) -> object:
        """Return the parts of a function or class, or only its name if it was visited before."""
        if id(definition) in self._visited_ids:
            return definition.__name__
        self._visited_ids.add(id(definition))
        if isinstance(definition, type):
            user_classes = filter(_is_user_class, definition.__mro__)
            return [definition.__name__, [_get_members(cls) for cls in user_classes]]

        variables = _get_closure_variables(definition)
        if _is_user_function(definition):
            names = sorted(_list_names(definition.__code__) & definition.__globals__.keys())
            variables = {**variables, **{name: definition.__globals__[name] for name in names}}
        return [definition.__code__, definition.__defaults__, definition.__kwdefaults__, variables]


def _hash_defining_modules(definition: FunctionType | type) -> list[str]:
    """Hash the module of a function, or those of a class and its base classes."""
    definitions = definition.__mro__ if isinstance(definition, type) else [definition]
    return [hash_module(str(item.__module__)) for item in definitions]


def _get_closure_variables(function: FunctionType) -> dict[str, object]:
    """Return the variables of enclosing functions that `function` uses, by name."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable is not assigned yet
            variables[name] = cell.cell_contents
    return variables


def _get_members(cls: type) -> dict[str, object]:
    """Return the methods and class attributes that `cls` itself defines, without Python's own."""
    return {
        name: member
        for name, member in vars(cls).items()
        if _is_user_function(member) or not name.startswith("__")
    }


def _is_user_class(cls: type) -> bool:
    """Return whether `cls` is defined outside the installed packages, as in a notebook."""
    if any(map(_is_user_function, vars(cls).values())):
        return True
    return cls.__module__ == "__main__"


def _is_user_function(value: object) -> bool:
    """Return whether `value` is a function that is defined outside the installed packages."""
    if not isinstance(value, FunctionType):
        return False
    return not value.__code__.co_filename.startswith(_INSTALLED_DIRECTORIES)


def _list_names(code: CodeType) -> set[str]:
    """Return the names that `code` and the functions nested in it refer to."""
    nested_code = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*map(_list_names, nested_code))
