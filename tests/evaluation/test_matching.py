import numpy as np
import pandas as pd

from speechlab.evaluation.confounders import matching


def test_match_subjects_respects_calipers_and_text():
    subjects = pd.DataFrame(
        {"label": list("aabbbb"), "age": [30, 60, 31, 61, 59, 90], "sex": list("fmffmm")}
    )
    is_matched = matching.match_subjects(subjects, ["age", "sex"])
    assert np.flatnonzero(is_matched).tolist() == [0, 1, 2, 4]
