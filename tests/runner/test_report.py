"""The pages that are built from committed results, and from those of earlier releases."""

import html
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from speechlab.runner import report, results


def test_front_page_links_every_claim_to_its_cell(open_report, claim_count):
    front_page = (open_report / "index.html").read_text(encoding="utf-8")
    links = re.findall(r'href="(\w+/index.html)#(\w+)"', front_page)
    assert len(links) == claim_count
    for page_name, claim_id in links:
        assert f'id="{claim_id}"' in (open_report / page_name).read_text(encoding="utf-8")


def test_study_pages_have_no_links_to_other_files(open_report):
    page_paths = list(open_report.glob("*/index.html"))
    assert len(page_paths) == 5
    for page_path in page_paths:
        links = re.findall(r'<a [^>]*href="([^"]{1,40})', page_path.read_text(encoding="utf-8"))
        assert [link for link in links if not link.startswith(("#", "data:", "https:"))] == []


def test_pages_load_no_external_resources(open_report):
    page_paths = list(open_report.rglob("index.html"))
    assert len(page_paths) == 6
    for page_path in page_paths:
        page = page_path.read_text(encoding="utf-8")
        assert not re.search(r"<script|<link|@import|url\(", page)
        assert not re.search(r'src="(?!data:)', page)
        assert all(re.search(r'alt="[^"]', tag) for tag in re.findall(r"<img[^>]+>", page))


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_report_shows_the_results_of_an_earlier_release(root, tmp_path, command, release):
    output_directory = shutil.copytree(
        root / "tests/stored" / release / "results", tmp_path / "old"
    )
    stored_text = (output_directory / "lpc/results.json").read_text()
    (output_directory / "lpc/index.html").unlink(missing_ok=True)
    process = command("report", output_directory)
    assert (process.returncode, process.stderr) == (0, "")

    stored_results = json.loads(stored_text)
    expected_texts = [claim["ours"] for claim in stored_results["claims"]]
    expected_texts += stored_results.get("findings", [])
    for page_name in ("index.html", "lpc/index.html"):
        page = html.unescape((output_directory / page_name).read_text())
        assert [text for text in expected_texts if text not in page] == []
        assert ("Simulated data" in page) == stored_results["data"]["simulated"]
    assert (output_directory / "lpc/results.json").read_text() == stored_text


@pytest.mark.parametrize("name", ["results.json", "notebook.ipynb", "figures/three_errors.png"])
@pytest.mark.parametrize("damage_file", [Path.unlink, lambda path: os.truncate(path, 300)])
def test_report_names_a_damaged_study(root, tmp_path, command, name, damage_file):
    directory = shutil.copytree(root / "tests/stored/0.2.0/results/lpc", tmp_path / "out/lpc")
    damage_file(directory / name)
    assert name in results.describe_damage(directory)
    assert "The results of lpc are damaged" in report.write_front_page(tmp_path / "out").read_text()
    if name == "results.json":
        process = command("report", "out")
        assert process.returncode == 1
        assert "lpc is damaged" in process.stderr
