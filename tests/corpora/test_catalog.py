import pytest

from speechlab import corpora
from speechlab.corpora import catalog
from speechlab.errors import InputError

# The corpora that are both in the sample and in the `sample` fixture.
SHARED_CORPORA = [name for name in catalog.SAMPLE_DATASET.list_corpora() if name != "arctic"]


@pytest.mark.parametrize("name", catalog.CORPORA)
def test_load_names_download_command_for_missing_corpus(name):
    with pytest.raises(InputError, match=f"speechlab data get {name}"):
        corpora.load(name)


def test_sample_takes_checksummed_single_files_from_licensed_corpora():
    entries = catalog.SAMPLE_DATASET.read_manifest()
    assert len({entry.file for entry in entries}) == len(entries) > 1000
    assert all(len(entry.sha256) == 64 and not entry.is_zip_member for entry in entries)
    for name in catalog.SAMPLE_DATASET.list_corpora():
        assert "no data licence" not in catalog.CORPORA[name].credit


@pytest.mark.parametrize("name", SHARED_CORPORA)
def test_sample_includes_every_file_of_test_sample(sample, name):
    paths = [path for path in (sample / name).rglob("*") if path.is_file()]
    files = {path.relative_to(sample).as_posix() for path in paths}
    assert files and files <= set(catalog.SAMPLE_DATASET.list_files())


@pytest.mark.parametrize("name", SHARED_CORPORA)
def test_sample_source_resolves_to_public_corpus(sample, monkeypatch, name):
    monkeypatch.setenv("SPEECHLAB_SAMPLE", str(sample))
    recordings = corpora.listing(f"sample/{name}")
    assert (recordings.name, recordings.public) == (name, True)
    assert "small sample" in recordings.notes[0]
    assert corpora.is_public_source(f"sample/{name}")


def test_listing_names_corpus_that_sample_directory_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHLAB_SAMPLE", str(tmp_path))
    with pytest.raises(InputError, match="has no subdirectory 'arctic'"):
        corpora.listing("sample/arctic")


@pytest.mark.parametrize("data", ["sample", "sample/coswarra", "sample/autovot"])
def test_load_lists_sample_corpora_for_unknown_part(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not corpora.is_public_source(data)
    with pytest.raises(InputError, match="sample/coswara, sample/covid19-cough"):
        corpora.load(data)
