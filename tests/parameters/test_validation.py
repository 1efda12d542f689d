from pathlib import Path

import numpy as np
import pytest

from speechlab import parameters
from speechlab.errors import InputError
from speechlab.parameters.profiles import read_parameter_file


def test_validate_parameters_converts_tuples_arrays_and_paths():
    types = {"a": list[float], "b": list[float], "c": str, "d": int}
    values = {"a": (1, 2), "b": np.array([0.5]), "c": Path("x"), "d": np.int64(3)}
    expected = {"a": [1, 2], "b": [0.5], "c": "x", "d": 3}
    assert parameters.validate_parameters(types, values) == expected


def test_yaml_values_take_their_declared_types(tmp_path):
    types = {"rate": float, "data": str, "flag": bool, "list": list[float], "name": str}
    path = tmp_path / "values.yaml"
    path.write_text("\ufeffrate: 1e-4\r\ndata: 007\nflag: No\nlist: [1, 2e1]\nname: no\n")
    values = parameters.validate_parameters(types, read_parameter_file(path))
    assert values == {"rate": 1e-4, "data": "007", "flag": False, "list": [1, 20], "name": "no"}


@pytest.fixture
def validate_line(tmp_path):
    types = {
        "seed": parameters.Seed,
        "second_data": parameters.Data,
        "not_inputs": list[parameters.Column],
        "since": parameters.Day,
        "folds": parameters.Folds,
    }

    def validate_second_line(line):
        (tmp_path / "values.yaml").write_text(f"seed: 1\n{line}\n", encoding="utf-8")
        return parameters.validate_parameters(types, read_parameter_file(tmp_path / "values.yaml"))

    return validate_second_line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("second_data: ~", {"second_data": ""}),
        ("second_data: '~'", {"second_data": "~"}),
        ("not_inputs: [Date, ' Test Result']", {"not_inputs": ["date", "test_result"]}),
    ],
)
def test_parameter_file_accepts_typed_variants(validate_line, line, expected):
    assert validate_line(line) == {"seed": 1} | expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seed: 2", "line 2: seed is set twice"),
        ("since: 01/02/2024", "values.yaml, line 2: The parameter since .* as 2024-01-31"),
        ("folds:", "values.yaml, line 2: The parameter folds cannot be ''"),
        ("folds:\xa05\nepochs: 1", r"(?s)line 2.*folds:\[no-break space\]5"),
    ],
)
def test_parameter_file_error_names_the_line(validate_line, line, message):
    with pytest.raises(InputError, match=message):
        validate_line(line)


def test_redact_path_is_relative_to_working_directory_or_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    monkeypatch.chdir(tmp_path)
    assert parameters.redact_path(str(tmp_path / "alice" / "a" / "t.csv")) == "~/a/t.csv"
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    values = [str(tmp_path / "work/in/t.csv"), "../alice/t.csv", "/mnt/bob/t.csv", "in/t.csv", 3]
    expected = ["in/t.csv", "~/t.csv", "t.csv", "in/t.csv", 3]
    assert list(map(parameters.redact_path, values)) == expected
