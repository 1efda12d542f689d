"""Check that outputs/open/ comes from the current notebooks, library and open profile.

Any edit to the library fails this check until the open profile is rerun, which takes about an
hour. So it is a step of a release (`make release-check`), and not one of the tests.
"""

import sys
from pathlib import Path

import nbformat

from speechlab.runner import notebooks, results, studies
from speechlab.storage.directories import NOTEBOOK_FILE

COMMITTED_DIRECTORY = Path(__file__).parent.parent / "outputs" / "open"


def list_problems(study: studies.Study, directory: Path) -> list[str]:
    """Return each way in which the run in `directory` differs from a current open run."""
    if damage := results.describe_damage(directory):
        return [damage]
    stored = results.load_results(directory)
    executed_cells = nbformat.read(directory / NOTEBOOK_FILE, as_version=4).cells
    current_cells = nbformat.read(study.notebook_path, as_version=4).cells

    problems = []
    if stored["run"].get("method") != study.method_hash:
        problems.append("the library or the code cells have changed")
    executed_sources = [
        cell.source
        for cell in executed_cells
        if not notebooks.has_tag(cell, notebooks.INJECTED_TAG)
    ]
    if executed_sources != [cell.source for cell in current_cells]:
        problems.append("the notebook's cells differ from those that were executed")
    expected_values = study.defaults | study.resolve_parameters("open", {})
    del expected_values["output_dir"]
    if stored["parameters"] != expected_values:
        problems.append("the parameters are not those of the open profile")
    return problems


def main() -> None:
    is_current = True
    for study in studies.select_studies([]):
        if problems := list_problems(study, COMMITTED_DIRECTORY / study.name):
            print(f"{study.name}: {'; '.join(problems)}.")
            is_current = False
    if not is_current:
        sys.exit(
            "Run `speechlab run --profile open` with an empty SPEECHLAB_CACHE, then "
            "`make notebooks`, and commit both."
        )
    print("outputs/open/ comes from the current code.")


if __name__ == "__main__":
    main()
