import numpy as np
import pandas as pd
import pytest

from speechlab.storage import fingerprints
from speechlab.storage.fingerprints import hash_code, hash_data

DISTINCT_VALUES = [
    [[1, 2], [3]],
    [[1], [2, 3]],
    ["ab", "c"],
    ["a", "bc"],
    1,
    1.0,
    "1",
    np.zeros(6, np.int32),
    np.zeros(6, np.float32),
    np.zeros((2, 3), np.float32),
    pd.DataFrame({"age": [1, 2]}),
    pd.DataFrame({"sex": [1, 2]}),
    pd.DataFrame({"sex": ["f", "m"]}),
    {"key": None},
]


def test_hash_data_distinguishes_structure_types_and_values():
    assert len({hash_data(value) for value in DISTINCT_VALUES}) == len(DISTINCT_VALUES)


def test_hash_data_rejects_an_object_whose_content_it_cannot_read():
    with pytest.raises(TypeError, match="type=object"):
        hash_data([object()])


def test_hash_code_depends_on_captured_values():
    def make_loss(weight):
        return lambda error: weight * error

    assert hash_code(make_loss(1)) == hash_code(make_loss(1)) != hash_code(make_loss(-1))


@pytest.mark.parametrize(
    "template",
    [
        "class Scale:\n    gain = {}\n    def call(self, x): return x * self.gain",
        "class Base:\n    def call(self, x): return x * {}\nclass Scale(Base): pass",
        "class Scale:\n    @staticmethod\n    def call(x): return x * {}",
        "class Scale:\n    @property\n    def gain(self): return {}",
        "import types\nconfig = types.SimpleNamespace(gain={})\nScale = lambda x: x * config.gain",
    ],
)
def test_hash_code_depends_on_every_part_of_a_notebook_definition(template):
    def hash_cell(gain):
        namespace = {"__name__": "__main__"}
        exec(compile(template.format(gain), "<cell>", "exec"), namespace)
        return hash_code(namespace["Scale"])

    assert hash_cell(2) == hash_cell(2) != hash_cell(3)


@pytest.mark.parametrize(
    "source",
    [
        "from speechlab import audio\nloss = lambda: audio.RATE",
        "from speechlab.retrieval.preprocessing import round_up\nloss = lambda: round_up(1, 2)",
        "from speechlab.errors import InputError\nclass loss(InputError): pass",
        "from speechlab.evaluation.intervals import Estimate\nloss = Estimate(1)",
        "from speechlab.retrieval.sentence_encoder import load_pretrained_encoder as loss",
    ],
)
def test_hash_code_depends_on_the_library_modules_that_the_code_uses(source, monkeypatch):
    namespace = {"__name__": "__main__"}
    exec(compile(source, "<cell>", "exec"), namespace)
    monkeypatch.setattr(fingerprints, "hash_module", lambda name: "original")
    original_hash = hash_code(namespace["loss"])
    monkeypatch.setattr(
        fingerprints, "hash_module", lambda name: "edited" if "speechlab" in name else "original"
    )
    assert hash_code(namespace["loss"]) != original_hash
