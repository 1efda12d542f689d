"""Coughs and symptoms, fused. Research, not diagnosis. See notebooks/3_cough.ipynb.

The paper's method is in `feature_extraction`, `tabnet` and `fusion`, and ours is in `embeddings`.
Importing this package does not import Keras.
"""

from speechlab.cough.feature_extraction import NAMES, feature_table, features

__all__ = ["NAMES", "feature_table", "features"]
