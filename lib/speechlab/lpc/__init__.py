"""Linear and fuzzy prediction of speech by recursive least squares. See notebooks/1_lpc.ipynb.

The paper's method is in `adaptive_filter`, `basis` and `predictors`. Ours is in
`long_term_predictor` and `codec`.
"""

from speechlab.lpc.adaptive_filter import RLS, RLSResult, rls
from speechlab.lpc.basis import fit_batch_lpc, fuzzy_basis, lag_matrix
from speechlab.lpc.long_term_predictor import predict_long_term
from speechlab.lpc.predictors import Model, Predictor, predict

__all__ = [
    "RLS",
    "Model",
    "Predictor",
    "RLSResult",
    "fit_batch_lpc",
    "fuzzy_basis",
    "lag_matrix",
    "predict",
    "predict_long_term",
    "rls",
]
