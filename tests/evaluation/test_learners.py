import numpy as np
import pandas as pd

from speechlab.evaluation import learners


def test_learner_selector_selects_informative_candidate(rng):
    y = np.arange(60) % 2
    X = pd.DataFrame({"noise": rng.standard_normal(60), "signal": rng.normal(3 * y)})
    selector = learners.LearnerSelector({name: learners.logistic(columns=[name]) for name in X})
    selector(X, y, np.arange(60))
    assert selector.selected_names == ["signal"]
