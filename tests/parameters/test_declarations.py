import pytest

from speechlab import parameters
from speechlab.errors import InputError
from speechlab.parameters.declarations import read_declarations
from toy_study import edit_cell


@pytest.fixture
def notebook_path(toy_studies):
    return toy_studies / "notebooks" / "6_toy.ipynb"


def test_read_declarations_returns_type_default_and_comment(notebook_path):
    assert read_declarations(notebook_path)["gain"] == (float, 1.0, "a factor")


def test_read_declarations_infers_deleted_annotations(notebook_path):
    edit_cell(notebook_path, "parameters", 'data: Data = "demo"', 'data = "mine"')
    edit_cell(notebook_path, "parameters", "gain: float = 1.0", "gain = 1")
    types = {name: entry.type for name, entry in read_declarations(notebook_path).items()}
    assert types["data"] == parameters.Data
    assert parameters.validate_parameters(types, {"gain": "0.5"}) == {"gain": 0.5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('      "parameters"\n', '      "other"\n', "has no cell tagged 'parameters'"),
        ('"cells"', "cells", "is not a valid notebook"),
        ("gain: float = 1.0", "gain: float = ", "line 3 of the parameters cell"),
        ("gain: float = 1.0", "gain: float = 2 * seed", r"gain=2 \* seed must be a literal"),
        ("gain: float", "gain: Flaot", "the parameter type Flaot"),
    ],
)
def test_read_declarations_explains_an_unusable_notebook(notebook_path, old, new, message):
    text = notebook_path.read_text()
    notebook_path.write_text(text.replace(old.strip(" "), new.strip(" ")))
    with pytest.raises(InputError, match=message):
        read_declarations(notebook_path)
