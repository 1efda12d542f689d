"""`data get` and `data add`, against a server on loopback."""

import hashlib
import io
import signal
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from speechlab import corpora
from speechlab.corpora import catalog, download
from speechlab.errors import InputError

FILES = {"a.wav": b"first" * 999, "sub/b.wav": b"second" * 999, "c.wav": b"zipped" * 999}
ARCHIVE_URL = "/o/r/tar.gz/abc"
FIRST_URL = "/o/r/abc/x/a 1.wav"
SECOND_URL = "/o/r/abc/b.wav"


class MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        url = unquote(self.path)
        server.requested_urls.append(url)
        status, retry_after = server.refusals.pop(0) if server.refusals else (200, None)
        content = server.get_content(url) if status == 200 else b""
        if content is None:
            status = 404
            content = b""
        if server.supports_ranges and "Range" in self.headers:
            status = 206
            content = content[int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) :]

        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if url in server.interrupted_urls:
            server.interrupted_urls.remove(url)
            content = content[: len(content) // 2]
        self.wfile.write(content[: server.max_response_bytes])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A mirror on loopback, and an empty data directory."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler)
    server.requested_urls = []
    server.refusals = []  # The status and Retry-After of the next responses.
    server.interrupted_urls = []  # Each entry truncates one response.
    server.max_response_bytes = None
    server.supports_ranges = False
    server.files = {}
    server.get_content = server.files.get
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(download, "BACKOFF_FACTOR_S", 0)
    monkeypatch.setenv("SPEECHLAB_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("SPEECHLAB_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("SPEECHLAB_SAMPLE", raising=False)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def manifest(monkeypatch, server):
    """The manifest of every corpus, replaced by FILES, which the server has."""
    paths = {"a.wav": "x/a 1.wav", "sub/b.wav": "b.wav", "c.wav": "pack.zip!in/c.wav"}
    entries = [create_entry(file, content, paths[file]) for file, content in FILES.items()]
    server.files[FIRST_URL] = FILES["a.wav"]
    server.files[SECOND_URL] = FILES["sub/b.wav"]
    server.files["/o/r/abc/pack.zip"] = create_zip({"in/c.wav": FILES["c.wav"]})
    monkeypatch.setattr(catalog.Corpus, "read_manifest", lambda self: entries)
    return entries


@pytest.fixture
def corpus(manifest):
    return catalog.CORPORA["svd"]


@pytest.fixture
def serve_archive(server, monkeypatch):
    """Serve the repository's archive too, with the content of some URLs replaced."""
    monkeypatch.setattr(download, "MAX_REQUEST_COUNT", 2)

    def serve(replacements=()):
        files = server.files | {"/o/r/abc/other": b"x"} | dict(replacements)
        members = {url.replace("/o/r/abc", "r-abc"): content for url, content in files.items()}
        server.files[ARCHIVE_URL] = create_tar(members)

    return serve


def create_entry(file, content, path):
    return catalog.ManifestEntry(file, hashlib.sha256(content).hexdigest(), "o/r@abc", path)


def create_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")
    }


def get_url(entry):
    return f"/{entry.source.replace('@', '/')}/{entry.path}"


def test_download_resumes_after_failure(corpus, server):
    server.interrupted_urls = [SECOND_URL] * download.MAX_TRANSFER_ATTEMPTS
    with pytest.raises(InputError, match=r"dropped 8 times.*speechlab data get svd"):
        download.download_dataset(corpus)
    assert "sub/b.wav" not in read_files(corpus.directory)
    server.requested_urls = []
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert FIRST_URL not in server.requested_urls


def test_download_replaces_damaged_file_and_rejects_wrong_checksum(corpus, server):
    download.download_dataset(corpus)
    (corpus.directory / "a.wav").write_bytes(b"damaged")
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    (corpus.directory / "a.wav").unlink()
    server.files[FIRST_URL] = b"altered"
    with pytest.raises(InputError, match="SHA-256"):
        download.download_dataset(corpus)
    assert corpus.count_missing_files() == 1


def test_download_streams_one_archive_for_many_files(corpus, server, serve_archive):
    serve_archive()
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert server.requested_urls == [ARCHIVE_URL]


def test_download_requests_file_that_archive_has_altered(corpus, server, serve_archive):
    serve_archive({SECOND_URL: b"other line endings"})
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert server.requested_urls == [ARCHIVE_URL, SECOND_URL]


def test_download_requests_only_files_added_to_coswara(server, monkeypatch):
    corpus = catalog.CORPORA["coswara"]
    # The real names and sources, with each file's name as its content.
    entries = [
        entry._replace(sha256=hashlib.sha256(entry.file.encode()).hexdigest())
        for entry in corpus.read_manifest()
    ]
    released_entries = entries[:1293]  # The manifest of release 0.3.0.
    added_entries = entries[1293::5]
    monkeypatch.setattr(
        catalog.Corpus, "read_manifest", lambda self: released_entries + added_entries
    )
    server.files.update({get_url(entry): entry.file.encode() for entry in entries})
    for entry in released_entries:
        (corpus.directory / entry.file).parent.mkdir(parents=True, exist_ok=True)
        (corpus.directory / entry.file).write_text(entry.file)
    with pytest.raises(InputError, match=r"lacks 171 of its 1464 files\. Download only those"):
        corpora.load("coswara")

    download.download_dataset(corpus)

    assert sorted(server.requested_urls) == sorted(map(get_url, added_entries))
    assert corpus.count_missing_files() == 0


def test_download_accepts_mirror_without_archives(corpus, server, serve_archive):
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert len(server.requested_urls) == 1 + len(FILES)


@pytest.mark.parametrize("url", [ARCHIVE_URL, SECOND_URL])
def test_download_survives_one_interruption(corpus, server, serve_archive, url):
    if url == ARCHIVE_URL:
        serve_archive()
    server.interrupted_urls = [url]
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert server.interrupted_urls == []


def test_download_falls_back_to_files_if_archive_always_breaks(corpus, server, serve_archive):
    serve_archive()
    server.interrupted_urls = [ARCHIVE_URL] * 100 + [FIRST_URL, SECOND_URL] * 3
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert server.requested_urls.count(ARCHIVE_URL) == 1


def test_download_resumes_file_that_no_connection_outlasts(corpus, manifest, server, rng):
    content = rng.bytes(500_000)
    manifest.append(create_entry("long.wav", content, "long.wav"))
    server.files["/o/r/abc/long.wav"] = content
    server.supports_ranges = True
    server.max_response_bytes = 40_000
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES | {"long.wav": content}
    assert server.requested_urls.count("/o/r/abc/long.wav") > download.MAX_TRANSFER_ATTEMPTS


def test_download_honors_and_logs_retry_after(corpus, server, monkeypatch, capsys):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    server.refusals = [(429, "7"), (403, "30"), (502, None)]
    download.download_dataset(corpus)
    assert read_files(corpus.directory) == FILES
    assert delays == [7, 30]
    assert "answered 429. Trying again in 7 s" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("refusals", "message", "request_count"),
    [([(503, None)] * 9, "503", 5), ([(404, None)], "404", 1), ([(429, "3600")], "60 minutes", 1)],
)
def test_download_reports_persistent_refusal(corpus, server, refusals, message, request_count):
    server.refusals = list(refusals)
    with pytest.raises(InputError, match=f"{message}.*speechlab data get svd"):
        download.download_dataset(corpus)
    assert len(server.requested_urls) == request_count


def test_download_suggests_data_add_without_server(corpus, server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="speechlab data add svd PATH"):
        download.download_dataset(corpus)


def test_download_leaves_only_complete_files_when_killed(sample, server, command, tmp_path):
    source_directory = sample / "voiced"
    entries = catalog.CORPORA["voiced"].read_manifest()
    served_files = {get_url(entry): entry.file for entry in entries[:9]}
    is_finished = threading.Event()

    def get_content(url):
        if url in served_files:
            return (source_directory / served_files[url]).read_bytes()
        if "/tar.gz/" not in url:
            is_finished.wait(60)
        return None

    server.get_content = get_content
    process = command("data", "get", "voiced", wait=False)
    output_directory = tmp_path / "data" / "voiced"
    deadline = time.monotonic() + 60
    while len(list(output_directory.glob("[!.]*"))) < 5 and time.monotonic() < deadline:
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    is_finished.set()

    paths = list(output_directory.glob("[!.]*"))
    assert len(paths) >= 5
    assert all(path.read_bytes() == (source_directory / path.name).read_bytes() for path in paths)
    assert "voiced         partial" in command("data", "list").stdout


def test_fetch_sample_downloads_single_files_once(sample, server, monkeypatch):
    files = [
        file
        for file in catalog.SAMPLE_DATASET.list_files()
        if file.startswith(("voiced", "arabic"))
    ]
    monkeypatch.setattr(catalog.Sample, "list_files", lambda self: files)
    for entry in catalog.SAMPLE_DATASET.read_manifest():
        server.files[get_url(entry)] = (sample / entry.file).read_bytes()
    with pytest.raises(InputError, match="speechlab data get sample"):
        corpora.listing("sample/voiced")

    assert corpora.fetch_sample() == corpora.fetch_sample()
    assert len(files) > download.MAX_REQUEST_COUNT
    assert sorted(server.requested_urls) == sorted(server.files)
    recordings = corpora.listing("sample/voiced")
    assert (recordings.name, len(recordings), recordings.public) == ("voiced", 40, True)


def test_fetch_sample_downloads_nothing_if_directory_is_given(server, monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHLAB_SAMPLE", str(tmp_path))
    assert corpora.fetch_sample() == tmp_path
    assert server.requested_urls == []


@pytest.mark.parametrize("create_archive", [None, create_zip, create_tar])
def test_install_identifies_files_by_content_not_name(corpus, tmp_path, create_archive):
    source = tmp_path / "input" / "source"
    source.parent.mkdir()
    if create_archive:
        names = ("../escaped.wav", "deep/x.wav", "y.bin")
        source.write_bytes(create_archive(dict(zip(names, FILES.values(), strict=True))))
    else:
        source.mkdir()
        for index, content in enumerate(FILES.values()):
            (source / f"{index}.wav").write_bytes(content)
    download.install_dataset(corpus, source)
    assert read_files(corpus.directory) == FILES
    assert not list(tmp_path.rglob("escaped.wav"))


def test_install_reports_missing_files(corpus, tmp_path):
    (tmp_path / "input").mkdir()
    (tmp_path / "input" / "a.wav").write_bytes(FILES["a.wav"])
    with pytest.raises(InputError, match="lacks 2 of svd's files"):
        download.install_dataset(corpus, tmp_path / "input")
