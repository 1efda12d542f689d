import shutil

import pytest

from speechlab.runner import pages, report, results


@pytest.fixture(scope="session")
def open_report(root, tmp_path_factory):
    """A copy of the committed results, with pages that the current code has built."""
    output_directory = tmp_path_factory.mktemp("open")
    ignore = shutil.ignore_patterns("index.html", "models")
    shutil.copytree(root / "outputs/open", output_directory, ignore=ignore, dirs_exist_ok=True)
    for directory in report.find_study_directories(output_directory):
        pages.rebuild_page(directory, [])
    report.write_front_page(output_directory)
    return output_directory


@pytest.fixture(scope="session")
def claim_count(open_report):
    directories = report.find_study_directories(open_report)
    return sum(len(results.load_results(directory)["claims"]) for directory in directories)
