import numpy as np
import openpyxl
import pandas as pd
import pytest

from speechlab.errors import InputError
from speechlab.storage import files


def read_cells(path):
    with path.open("rb") as file:
        return list(openpyxl.load_workbook(file).active.iter_rows())


@pytest.mark.parametrize("name", ["table.csv", "table.txt", "table"])
def test_write_table_escapes_formulas_in_csv(tmp_path, name):
    table = pd.DataFrame({"=a": ["@b", "c"], "n": [-1.5, 2]}, ["+d", "e"])
    files.write_table(table, tmp_path / name)
    assert (tmp_path / name).read_text("utf-8-sig") == ",'=a,n\n'+d,'@b,-1.5\ne,c,2\n"


@pytest.mark.parametrize("name", ["table.xlsx", "TABLE.XLSX"])
def test_write_table_keeps_text_as_text_in_workbook(tmp_path, name):
    texts = ["=1+1", "#N/A", "007", "1-2", "Łódź"]
    table = pd.DataFrame({"=text": texts, "score": -1.5}, pd.Index(texts, name="recording"))
    files.write_table(table, tmp_path / name)
    header, *rows = read_cells(tmp_path / name)
    assert [cell.value for cell in header] == ["recording", "=text", "score"]
    assert [cell.data_type for cell in header] == ["s", "s", "s"]
    for text, row in zip(texts, rows, strict=True):
        assert [cell.value for cell in row] == [text, text, -1.5]
        assert [cell.data_type for cell in row] == ["s", "s", "n"]


def test_write_table_escapes_control_characters_in_workbook(tmp_path):
    files.write_table(pd.DataFrame({"text": ["a\x0bb"]}), tmp_path / "table.xlsx")
    assert read_cells(tmp_path / "table.xlsx")[1][1].value == "a_x000B_b"


@pytest.mark.parametrize(("name", "read"), [("t.csv", pd.read_csv), ("t.xlsx", pd.read_excel)])
def test_write_table_keeps_requested_decimals(tmp_path, name, read):
    table = pd.DataFrame({"start_s": [3600.12341, -0.5, np.nan]})
    files.write_table(table, tmp_path / name, decimals={"start_s": 4})
    np.testing.assert_array_equal(read(tmp_path / name).start_s, [3600.1234, -0.5, np.nan])


def test_write_table_rejects_table_too_long_for_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_WORKBOOK_ROWS", 2)
    with pytest.raises(InputError, match="has 3 rows"):
        files.write_table(pd.DataFrame({"n": range(3)}), tmp_path / "table.xlsx")
    assert not list(tmp_path.iterdir())
