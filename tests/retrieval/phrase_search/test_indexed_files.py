"""An index as its files, its directories and the index itself are moved, deleted or unplugged."""

import shutil
from pathlib import Path

import pytest

from speechlab import retrieval
from speechlab.errors import InputError
from speechlab.retrieval.phrase_search.hasher import PhraseHasher


@pytest.fixture
def index(project):
    index = retrieval.Index(hasher="compact")
    index.add(project)
    return index


@pytest.fixture
def elsewhere(tmp_path):
    """A directory in which the index does not look for renamed directories."""
    directory = tmp_path / "some" / "where" / "else"
    directory.mkdir(parents=True)
    return directory


@pytest.fixture
def forbid_encoding(index, monkeypatch):
    monkeypatch.setattr(PhraseHasher, "encode_recording", None)


def list_names(index, directory):
    return sorted(Path(path).relative_to(directory).as_posix() for path in index.paths)


def assert_finds_itself(index, path):
    best = index.query(path).iloc[0]
    assert Path(best.path) == path
    assert best.file_status == "ok"


def test_add_follows_deleted_moved_and_emptied_files(index, project, forbid_encoding):
    (project / "voice01/sentence01.wav").write_bytes(b"")
    (project / "voice01/sentence02.wav").unlink()
    (project / "voice02/sentence01.wav").rename(project / "moved.wav")

    index.add(project)
    remaining = ["voice01/sentence03.wav", "voice02/sentence02.wav", "voice02/sentence03.wav"]
    assert list_names(index, project) == ["moved.wav", *remaining]

    (project / "moved.wav").write_bytes(b"")
    index.add(project / "moved.wav")
    assert list_names(index, project) == remaining


def test_index_moved_alone_finds_and_keeps_its_files(index, project, elsewhere):
    index.save(project / "my.index")
    index = retrieval.Index.open((project / "my.index").rename(elsewhere / "my.index"))

    assert_finds_itself(index, project / "voice01/sentence02.wav")
    index.prune()
    assert len(list_names(index, project)) == 6


def test_index_moved_alone_ignores_other_files_with_same_names(index, project, elsewhere):
    index.save(project / "my.index")
    shutil.copytree(project / "voice02", elsewhere / "voice01")
    index = retrieval.Index.open((project / "my.index").rename(elsewhere / "my.index"))

    assert_finds_itself(index, project / "voice01/sentence02.wav")


def test_index_copied_with_its_files_uses_the_copies(index, project, elsewhere):
    index.save(project / "my.index")
    copy = shutil.copytree(project, elsewhere / "copy")

    assert_finds_itself(retrieval.Index.open(copy / "my.index"), copy / "voice01/sentence02.wav")


def test_index_moved_and_saved_while_disk_is_unplugged_loses_nothing(index, project, elsewhere):
    index.save(project / "my.index")
    path = (project / "my.index").rename(elsewhere / "my.index")
    unplugged = project.rename(elsewhere.parent / "unplugged")

    retrieval.Index.open(path).save(path)
    unplugged.rename(project)

    assert_finds_itself(retrieval.Index.open(path), project / "voice01/sentence02.wav")


def test_query_and_prune_follow_renamed_directory(index, project, forbid_encoding):
    renamed = project.rename(project.with_name("renamed"))

    assert_finds_itself(index, renamed / "voice01/sentence02.wav")
    index.prune()
    assert len(list_names(index, renamed)) == 6


def test_add_relinks_moved_directory_without_duplicates(index, project, elsewhere, forbid_encoding):
    moved = project.rename(elsewhere / "moved")
    assert set(index.query(moved / "voice01/sentence02.wav").file_status) == {"missing"}
    with pytest.raises(InputError, match="nothing was pruned"):
        index.prune()

    index.add(moved)

    assert len(list_names(index, moved)) == 6


@pytest.mark.parametrize(
    "mount_point", ["removed", "empty", "leftover file", "other disk", "broken link"]
)
def test_unplugged_disk_loses_nothing_until_pruned(
    project, elsewhere, write_audio, speech, mount_point
):
    disk = project / "voice02"
    if mount_point == "broken link":
        disk = disk.rename(project.with_name("disk"))
        (project / "voice02").symlink_to(disk)
    index = retrieval.Index(hasher="compact")
    index.add(project)
    original_paths = set(index.paths)

    disk.rename(elsewhere / "unplugged")
    if mount_point in ("empty", "leftover file"):
        disk.mkdir()
    if mount_point == "leftover file":
        (disk / ".DS_Store").touch()
    if mount_point == "other disk":
        write_audio(disk / "other.wav", speech)
    index.add(project)

    assert original_paths <= set(index.paths)
    index.prune()
    assert len(original_paths & set(index.paths)) == 3


def test_add_of_unplugged_disk_raises_and_keeps_entries(index, project, elsewhere):
    (project / "voice02").rename(elsewhere / "unplugged")
    (project / "voice02").mkdir()

    with pytest.raises(InputError):
        index.add(project / "voice02")
    assert len(index) == 6


def test_copy_of_one_file_does_not_replace_entry_on_unplugged_disk(index, project, elsewhere):
    shutil.copy(project / "voice02/sentence01.wav", project / "copy.wav")
    (project / "voice02").rename(elsewhere / "unplugged")

    index.add(project)

    assert "voice02/sentence01.wav" in list_names(index, project)


def test_query_marks_changed_file(index, project, write_audio, speech):
    path = write_audio(project / "voice01/sentence02.wav", speech)

    matches = index.query(project / "voice02/sentence02.wav", k=2)

    assert matches.set_index("path").file_status[str(path)] == "changed"


@pytest.mark.parametrize("is_sibling", [True, False])
def test_add_follows_file_edited_in_moved_directory(
    index, project, elsewhere, write_audio, speech, is_sibling
):
    moved = project.rename((project.parent if is_sibling else elsewhere) / "moved")
    write_audio(moved / "voice01/sentence01.wav", speech)

    index.add(moved)

    assert len(list_names(index, moved)) == 6
    assert_finds_itself(index, moved / "voice01/sentence01.wav")
