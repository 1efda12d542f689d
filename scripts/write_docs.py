"""Regenerate the API reference, and the marked sections of the README and docs/parameters.md."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from speechlab.evaluation.intervals import Estimate
from speechlab.runner import studies
from speechlab.storage import directories
from write_reference import render_reference

ROOT = Path(__file__).parent.parent
PROFILES = ("demo", "sample", "own", "open", "paper")
GENERATED_SECTION = re.compile(
    r"(?P<marker><!-- generated (?P<name>\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL
)


class ResultRow(NamedTuple):
    """One row of the README's table of results. Each `*_metric` is a key in results.json."""

    study_name: str
    measure: str
    baseline: str
    baseline_metric: str
    paper_metric: str | None
    our_metric: str
    difference_metric: str  # paired: ours minus the baseline
    decimal_count: int = 2


RESULT_ROWS = (
    ResultRow(
        "lpc",
        "Prediction gain, dB",
        "three-tap pitch predictor",
        baseline_metric="three_tap_gain_db",
        paper_metric="frls_gain_db",
        our_metric="improved_gain_db",
        difference_metric="improved_minus_three_tap_db",
        decimal_count=1,
    ),
    ResultRow(
        "lpc",
        "SNR of one coder at 16 kbit/s, dB",
        "three-tap pitch predictor",
        baseline_metric="three_tap_codec_16k_snr_db",
        paper_metric="frls_codec_16k_snr_db",
        our_metric="codec_16k_snr_db",
        difference_metric="codec_minus_three_tap_db",
        decimal_count=1,
    ),
    ResultRow(
        "defects",
        "Correlation with experts' phone ratings",
        "goodness of pronunciation (GOP)",
        baseline_metric="gop_phones_r",
        paper_metric=None,
        our_metric="assess_phones_r",
        difference_metric="assess_phones_r_gain",
    ),
    ResultRow(
        "cough",
        "AUC from the cough, matched on date, age and sex",
        "recording conditions",
        baseline_metric="baseline_matched_auc",
        paper_metric="network_cough_matched_auc",
        our_metric="cough_matched_auc",
        difference_metric="baseline_matched_gain",
    ),
    ResultRow(
        "cough",
        "The same, with symptoms",
        "symptoms alone",
        baseline_metric="symptoms_matched_auc",
        paper_metric="network_fused_matched_auc",
        our_metric="fused_matched_auc",
        difference_metric="fusion_matched_gain",
    ),
    ResultRow(
        "retrieval",
        "Sentence retrieval, mean average precision",
        "dynamic time warping (DTW)",
        baseline_metric="time_warping_map",
        paper_metric="published_map",
        our_metric="improved_map",
        difference_metric="improved_minus_time_warping_map",
    ),
)


def load_committed_results(study_name: str) -> dict[str, Any]:
    """Read a study's results.json from outputs/open/."""
    directory = ROOT / "outputs" / "open" / study_name
    results = directories.read_results(directory)
    if results is None:
        raise FileNotFoundError(f"directory={directory} has no readable results.json")
    return results


def format_table(header: list[str], rows: list[list[str]]) -> str:
    """Format a Markdown table."""
    header_line, *row_lines = (f"| {' | '.join(row)} |" for row in [header, *rows])
    separator_line = f"|{'---|' * len(header)}"
    return "\n".join([header_line, separator_line, *row_lines])


def render_findings_table() -> str:
    """Tabulate each study's paper and first finding."""
    rows = []
    for study in studies.select_studies([]):
        results = load_committed_results(study.name)
        link = f"[{study.name}](notebooks/{study.notebook_path.name})"
        rows.append([link, results["page"]["paper"], results["findings"][0]])
    return format_table(["Notebook", "Paper", "What we found"], rows)


def render_results_table() -> str:
    """Tabulate the metrics of `RESULT_ROWS`, with their intervals."""
    rows = []
    for row in RESULT_ROWS:
        metrics = load_committed_results(row.study_name)["metrics"]
        baseline_score, paper_score, our_score, difference = (
            f"{Estimate(**metrics[name]):z.{row.decimal_count}f}" if name else ""
            for name in (
                row.baseline_metric,
                row.paper_metric,
                row.our_metric,
                row.difference_metric,
            )
        )
        outcome = "Improved" if metrics[row.difference_metric]["low"] > 0 else "No gain"
        baseline_text = f"{row.baseline}: {baseline_score}"
        difference_text = f"{outcome}: {difference}"
        rows.append(
            [row.study_name, row.measure, baseline_text, paper_score, our_score, difference_text]
        )
    header = [
        "Study",
        "Measure",
        "Baseline",
        "The paper's method",
        "Ours",
        "Ours minus the baseline",
    ]
    return format_table(header, rows)


def render_parameter_tables() -> str:
    """Tabulate each study's parameters, with their defaults and their values in each profile."""
    header = ["Name", "Default", *(f"`{name}`" for name in PROFILES), "Meaning"]
    sections = []
    for study in studies.select_studies([]):
        profiles = [study.read_profile(name) for name in PROFILES]
        rows = []
        for name, parameter in study.parameters.items():
            overrides = [profile[name].value if name in profile else "" for profile in profiles]
            values = [str(value).replace("'", "") for value in [parameter.default, *overrides]]
            rows.append([f"`{name}`", *values, parameter.comment])
        sections.append(f"## {study.name}\n\n{format_table(header, rows)}")
    return "\n\n".join(sections)


def render_section(match: re.Match[str]) -> str:
    """Return the replacement for a match of `GENERATED_SECTION`."""
    renderers = {
        "findings": render_findings_table,
        "results": render_results_table,
        "parameters": render_parameter_tables,
    }
    render_content = renderers[match["name"]]
    return f"{match['marker']}{render_content()}\n"


def render_pages() -> Iterator[tuple[Path, str]]:
    """Yield the path and the expected text of each page that has generated content."""
    yield ROOT / "docs" / "reference.md", render_reference()
    for path in (ROOT / "README.md", ROOT / "docs" / "parameters.md"):
        yield path, GENERATED_SECTION.sub(render_section, path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page_path, text in render_pages():
        page_path.write_text(text, encoding="utf-8")
