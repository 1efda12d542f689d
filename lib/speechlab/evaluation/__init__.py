"""Cross-validation by speaker, scores with intervals, the confounder audit and verdicts."""
