"""Query-by-example and typed search for a phrase in recordings of any length.

`hasher` gives frame-level codes, `dtw` matches them, and `index` keeps them for a collection of
files. See docs/search.md.
"""
