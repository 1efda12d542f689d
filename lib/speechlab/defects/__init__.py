"""Speech disorders from spectrograms (Pronina and Piatykop 2023), and pronunciation assessment.

The paper's method is in `preprocessing` and `cnn`. This is research, not diagnosis.
"""

from typing import Any

__all__ = ["assess"]


def __getattr__(name: str) -> Any:
    """Import `assess` on first use, so that importing one submodule does not load the others."""
    if name != "assess":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from speechlab.defects.assessment import assess

    return assess
