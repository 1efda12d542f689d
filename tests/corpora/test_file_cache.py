"""How often a recording is decoded."""

import os

import pytest

from speechlab import audio, corpora
from speechlab.corpora import file_cache, file_tree
from speechlab.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def decoded_stems(tmp_path, write_audio, speech, monkeypatch):
    """Write a.wav, b.wav and c.wav, and return the list of the stems decoded so far."""
    for stem, gain in zip("abc", (1, 0.5, 0.25), strict=True):
        write_audio(tmp_path / f"{stem}.wav", gain * speech)
    stems = []
    decode = audio.decode

    def decode_and_record(path, **options):
        stems.append(path.stem)
        return decode(path, **options)

    monkeypatch.setattr(audio, "decode", decode_and_record)
    return stems


def test_screen_decodes_only_selected_files_once(tmp_path, decoded_stems):
    recordings = corpora.listing(tmp_path).subset(["b.wav"]).screen()
    recordings.signal("b.wav")[:] = 0  # This must modify only the caller's copy.
    assert recordings.signal("b.wav").any()
    assert decoded_stems == ["b"]


def test_load_decodes_only_changed_files_in_new_process(tmp_path, decoded_stems, monkeypatch):
    original_table = corpora.load(tmp_path).table
    fingerprint = corpora.compute_fingerprint(tmp_path)
    monkeypatch.setattr(file_cache, "signal_cache", file_cache.SignalCache())
    assert corpora.load(tmp_path).table.equals(original_table)
    assert corpora.compute_fingerprint(tmp_path) == fingerprint

    # Change the content, but neither the size nor the modification time.
    stat = (tmp_path / "a.wav").stat()
    (tmp_path / "a.wav").write_bytes((tmp_path / "c.wav").read_bytes())
    os.utime(tmp_path / "a.wav", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert corpora.load(tmp_path).table.audio_id["a.wav"] == original_table.audio_id["c.wav"]
    assert corpora.compute_fingerprint(tmp_path) != fingerprint
    assert decoded_stems == ["a", "b", "c", "a"]


def test_load_tolerates_damaged_or_unwritable_cache(tmp_path, decoded_stems, monkeypatch):
    monkeypatch.setenv("SPEECHLAB_CACHE", str(tmp_path / ".cache"))
    expected = corpora.load(tmp_path).table
    (cache_path,) = (tmp_path / ".cache").rglob("*.json")
    cache_path.write_text("{broken")
    assert corpora.load(tmp_path).table.equals(expected)
    monkeypatch.setenv("SPEECHLAB_CACHE", str(cache_path))
    assert corpora.load(tmp_path).table.equals(expected)


def test_signal_cache_is_bounded(tmp_path, write_audio, speech, decoded_stems, monkeypatch):
    monkeypatch.setattr(file_cache, "MAX_CACHE_BYTES", 10 * speech.nbytes)
    cache = file_cache.SignalCache()
    paths = [write_audio(tmp_path / str(index), speech) for index in range(12)]
    for path in paths * 2:
        cache.decode(path)
    assert 12 + 2 <= len(decoded_stems) < 24  # At least two were evicted, and some were cached.


def test_compute_fingerprint_rejects_unusable_data_without_decoding(
    tmp_path, decoded_stems, monkeypatch
):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="0 recordings"):
        corpora.compute_fingerprint(tmp_path / "empty")
    monkeypatch.setattr(file_tree, "MAX_RECORDING_COUNT", 2)
    with pytest.raises(InputError, match="more than 2 recordings"):
        corpora.compute_fingerprint(tmp_path)
    assert not decoded_stems
