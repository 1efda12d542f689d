import shutil
import subprocess

import numpy as np
import pytest

from speechlab import retrieval
from speechlab.retrieval.phrase_search.serialization import lock_index


def test_commands_add_query_and_prune(project, command, sentence_readings):
    assert (
        "holds 3"
        in command(
            "retrieval", "add", "my.index", project / "voice01", "--hasher", "compact"
        ).stdout
    )

    text = sentence_readings.table.text["voice01-sentence03"]
    for query in ([project / "voice02/sentence03.wav"], ["--text", text]):
        fields = command("retrieval", "query", "my.index", *query, "-k", 1).stdout.split("\t")
        assert fields[2] == str(project / "voice01/sentence03.wav")
        assert fields[5:] == ["found\n"]

    shutil.rmtree(project)
    assert command("retrieval", "prune", "my.index").returncode == 2
    assert "holds 0" in command("retrieval", "prune", "my.index", "--force").stdout


def test_query_command_reads_terms_and_writes_outputs(project, tmp_path, command):
    command("retrieval", "add", "my.index", project / "voice01", "--hasher", "compact")
    (tmp_path / "terms.txt").write_text("yellow boats \r\n\r\ncafé\r\n", encoding="utf-16")
    outputs = ["--csv", "out.csv", "--textgrids", "grids", "--page", "out.html"]

    result = command("retrieval", "query", "my.index", "--terms", "terms.txt", "-k", 1, *outputs)

    assert [line.split("\t")[0] for line in result.stdout.splitlines()] == ["yellow boats", "café"]
    assert len((tmp_path / "out.csv").read_bytes().splitlines()) == 3
    assert list((tmp_path / "grids").glob("sentence*.TextGrid"))
    assert (tmp_path / "out.html").read_bytes().count(b"<audio") == 4


def test_query_command_names_channel_and_missing_file(
    tmp_path, command, write_audio, sentence_readings
):
    left = sentence_readings.signal("voice01-sentence01")
    right = sentence_readings.signal("voice02-sentence02")
    channels = np.stack([np.pad(left, (0, len(right))), np.pad(right, (len(left), 0))])
    index = retrieval.Index(hasher="compact")
    index.add(write_audio(tmp_path / "interview.wav", channels))
    index.save(tmp_path / "my.index")
    (tmp_path / "interview.wav").unlink()

    text = sentence_readings.table.text["voice02-sentence02"]
    output = command("retrieval", "query", "my.index", "--text", text, "-k", 1).stdout

    assert output.endswith("\tfound\tchannel 2, file missing\n")


def test_add_command_through_link_waits_for_other_add(project, tmp_path, command):
    path = project / "my.index"
    (tmp_path / "link.index").symlink_to(path)

    with lock_index(path):
        process = command("retrieval", "add", "link.index", project / "voice02", wait=False)
        index = retrieval.Index(hasher="compact")
        index.add(project / "voice01")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(timeout=3)
        index.save(path)
    process.communicate()

    assert len(retrieval.Index.open(path)) == 6
    assert (tmp_path / "link.index").is_symlink()


def test_lock_is_shared_through_links(tmp_path):
    (tmp_path / "link.index").symlink_to(tmp_path / "my.index")

    assert lock_index(tmp_path / "link.index") is lock_index(tmp_path / "my.index")
