"""`speechlab report` after plain papermill."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("toy_studies")


def test_report_builds_the_page_after_plain_papermill(command, tmp_path, write_audio, speech):
    write_audio(tmp_path / "smith clinic" / "Jane Roe.wav", speech)
    (tmp_path / "a" / "b").mkdir(parents=True)
    arguments = ["notebooks/6_toy.ipynb", "a/b/out.ipynb", "-p", "flag", "false"]
    arguments += ["-p", "data", tmp_path / "smith clinic", "-p", "action", "progress"]
    process = command(*arguments, module="papermill", OMP_NUM_THREADS="7")
    assert process.returncode == 0, process.stderr
    directory = tmp_path / "outputs/notebook/toy"
    metrics = json.loads((directory / "results.json").read_text())["metrics"]
    assert [metrics[name]["value"] for name in ("flag", "repeats", "threads")] == [0, 3, 1]

    process = command("report")
    assert process.returncode == 0
    assert "name it with --notebook" in process.stderr
    assert not (directory / "index.html").exists()

    (tmp_path / "a/b/out.ipynb").rename(tmp_path / "out.ipynb")
    process = command("report")
    assert (process.returncode, process.stderr) == (0, "")
    page = (directory / "index.html").read_text()
    assert "<title>Your toy recordings" in page
    assert "toy&lt;/i&gt; findings" in page.partition("<details")[0]
    assert not any(word in page for word in ("Roe", "smith", "data:audio"))
    assert "Counting:" not in page
    assert "UserWarning: did not converge" in page
    assert str(tmp_path) not in (directory / "notebook.ipynb").read_text()
    assert 'href="toy/index.html"' in (tmp_path / "outputs/notebook/index.html").read_text()


def test_plain_papermill_rejects_an_unknown_parameter(command):
    arguments = ["notebooks/6_toy.ipynb", "out.ipynb", "-f", "params/toy/demo.yaml"]
    process = command(*arguments, "-p", "sed", "1", module="papermill")
    assert process.returncode != 0
    assert "Did you mean 'seed'?" in process.stderr
