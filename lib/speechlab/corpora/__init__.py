"""Load a corpus, a directory or a table as one table of recordings."""

from speechlab.corpora.catalog import SAMPLE
from speechlab.corpora.file_tree import escape_surrogates
from speechlab.corpora.loading import (
    DEMO,
    compute_fingerprint,
    fetch_sample,
    get_data_sources,
    is_public_source,
    is_sample_source,
    listing,
    load,
    resolve_data_path,
)
from speechlab.corpora.recordings import Recordings, SkipReason, format_skipped, report_skipped

__all__ = [
    "DEMO",
    "SAMPLE",
    "Recordings",
    "SkipReason",
    "compute_fingerprint",
    "escape_surrogates",
    "fetch_sample",
    "format_skipped",
    "get_data_sources",
    "is_public_source",
    "is_sample_source",
    "listing",
    "load",
    "report_skipped",
    "resolve_data_path",
]
