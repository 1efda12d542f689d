import numpy as np
import pytest

from speechlab.errors import InputError
from speechlab.storage.arrays import load_arrays, save_arrays


@pytest.mark.parametrize("compress", [False, True])
def test_load_arrays_inverts_save_arrays(tmp_path, compress):
    arrays = [np.full((2, index), index, np.int16) for index in range(12)]
    save_arrays(tmp_path / "file", arrays, {"name": "Łódź"}, kind="model", compress=compress)
    loaded, metadata = load_arrays(tmp_path / "file", kind="model")
    np.testing.assert_equal(loaded, arrays)
    assert metadata == {"format": 1, "kind": "model", "name": "Łódź"}


def test_load_arrays_refuses_another_kind_a_later_format_and_a_truncated_file(tmp_path):
    path = tmp_path / "file"
    save_arrays(path, [np.arange(1000)], {}, kind="model", format_version=2)
    with pytest.raises(InputError, match="holds a model, not a search index"):
        load_arrays(path, kind="search index")
    with pytest.raises(InputError, match="format=2"):
        load_arrays(path, kind="model")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        load_arrays(path, kind="model", max_format_version=2)
