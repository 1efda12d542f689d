import json
import os
from pathlib import Path

import pytest

from speechlab.errors import InputError
from speechlab.storage import directories

RESULTS = {"format": 1, "study": "toy"}


def write_run(directory, text):
    with directories.replace_directory(directory) as staging_directory:
        (staging_directory / "tables").mkdir()
        for name in ("notebook.ipynb", "tables/a.csv", "tables/b.csv"):
            (staging_directory / name).write_text(text)
        directories.write_results(staging_directory, RESULTS)


@pytest.mark.parametrize("has_checksums", [False, True], ids=["0.2.0", "current"])
def test_replace_directory_preserves_edits_links_and_directories(tmp_path, capsys, has_checksums):
    directory = tmp_path / "toy"
    write_run(directory, "first")
    if not has_checksums:
        results = directories.read_results(directory)
        del results["checksums"]
        (directory / "results.json").write_text(json.dumps(results))
    for name in ("notebook.ipynb", "tables/a.csv"):
        (directory / name).write_text("edited")
        os.utime(directory / name, (0, (directory / "results.json").stat().st_mtime + 60))
    (directory / "empty" / "inner").mkdir(parents=True)
    (directory / "link").symlink_to(tmp_path)
    (directory / "dangling").symlink_to("nowhere")

    write_run(directory, "second")
    message = f"your tables/a.csv is kept as {directory / 'tables/a-yours.csv'}"
    assert message in capsys.readouterr().out
    (directory / "notebook.ipynb").write_text("edited again")
    os.utime(directory / "notebook.ipynb", (0, 0))
    write_run(directory, "third")

    paths = [*directory.glob("*.ipynb"), *directory.glob("tables/*")]
    expected = ["edited", "edited", "edited again", "third", "third", "third"]
    assert sorted(path.read_text() for path in paths) == expected
    assert os.readlink(directory / "link") == str(tmp_path)
    assert os.readlink(directory / "dangling") == "nowhere"
    assert (directory / "empty" / "inner").is_dir()


def test_replace_directory_keeps_new_results_if_the_old_directory_is_in_use(tmp_path, monkeypatch):
    directory = tmp_path / "toy"
    write_run(directory, "first")
    rename = Path.rename

    def rename_as_on_windows(path, destination):
        if path == directory:
            raise PermissionError("in use")
        return rename(path, destination)

    monkeypatch.setattr(Path, "rename", rename_as_on_windows)
    with pytest.raises(InputError, match=r"finished results are in .*toy-new"):
        write_run(directory, "second")
    assert (tmp_path / "toy" / "notebook.ipynb").read_text() == "first"
    assert (tmp_path / "toy-new" / "notebook.ipynb").read_text() == "second"


def test_replace_directory_recovers_from_a_kill_between_the_renames(tmp_path):
    (tmp_path / ".toy.old").mkdir()
    directories.write_results(tmp_path / ".toy.old", RESULTS)
    with pytest.raises(RuntimeError), directories.replace_directory(tmp_path / "toy"):
        raise RuntimeError
    assert directories.read_results(tmp_path / "toy")["study"] == "toy"


def test_write_results_with_added_files_leaves_user_files_unlisted(tmp_path):
    directory = tmp_path / "toy"
    write_run(directory, "first")
    (directory / "notes.txt").write_text("mine")
    (directory / "extra.csv").write_text("generated")
    results = directories.read_results(directory)
    directories.write_results(directory, results, added_files=["extra.csv"])
    write_run(directory, "second")
    assert (directory / "notes.txt").read_text() == "mine"
    assert not (directory / "extra.csv").exists()


def test_check_replaceable_rejects_a_path_below_a_file(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(InputError, match="notes is a file"):
        directories.check_replaceable(tmp_path / "notes" / "results" / "toy")
