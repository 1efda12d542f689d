"""Mixed precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras


@contextmanager
def use_precision(mixed_precision: bool) -> Iterator[None]:
    """Make the layers built in this block compute in bfloat16 if `mixed_precision`, else float32.

    Their weights stay float32. bfloat16 has the range of float32, so it needs no loss scaling.
    """
    previous_policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed_precision else "float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous_policy)
