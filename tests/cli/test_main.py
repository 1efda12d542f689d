import re
import subprocess
import sys

import pytest


def run_python(source, **options):
    command_line = [sys.executable, "-c", source]
    return subprocess.run(command_line, capture_output=True, text=True, check=False, **options)


def test_help_lists_every_command(command):
    help_text = command("--help").stdout
    names = "run sweep report init data retrieval defects cough wavegan".split()
    assert [name for name in names if not re.search(rf"^  {name} +\w", help_text, re.M)] == []
    assert "speechlab wavegan vot [OPTIONS]" in command("wavegan", "vot", "--help").stdout


@pytest.mark.parametrize(
    ("modules", "heavy_module"),
    [
        ("speechlab.cli", "numpy"),
        ("speechlab.runner.batch, speechlab.runner.execution, speechlab.runner.pages", "keras"),
        ("speechlab.lpc, speechlab.notebook", "keras"),
        ("speechlab.cough", "keras"),
        ("speechlab.retrieval", "keras"),
    ],
)
def test_import_does_not_load_a_heavy_dependency(modules, heavy_module):
    loaded = f"{{{heavy_module!r}, 'tensorflow'}} & set(sys.modules)"
    process = run_python(f"import sys, {modules}; print(sorted({loaded}))")
    assert process.stdout == "[]\n", process.stderr


def test_tensorflow_import_prints_no_log_lines(monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")  # The default on recent processors.
    source = "import speechlab, keras, sys; keras.ops.ones(2) + 1; sys.stderr.write('visible')"
    assert run_python(source).stderr == "visible"


def test_init_copies_the_studies_and_never_overwrites(command, tmp_path):
    assert command("init", "new").returncode == 0
    assert len(list((tmp_path / "new" / "notebooks").glob("*.ipynb"))) == 5
    assert (tmp_path / "new" / "params" / "lpc" / "open.yaml").is_file()
    assert "would be overwritten" in command("init", "new").stderr


def test_data_list_includes_the_sample(command):
    assert re.search(r"^sample +absent +\d+ MB", command("data", "list").stdout, re.MULTILINE)
