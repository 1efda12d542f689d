import numpy as np
import pandas as pd
import pytest

from speechlab.cough.datasets import simulate_recordings


@pytest.fixture(scope="session")
def simulated_recordings():
    """Speakers 1 to 10 are healthy, 11 to 20 are positive, and 10 more have other illnesses."""
    return simulate_recordings(seed=0, class_size=5)


@pytest.fixture
def tabular_dataset(rng):
    """The class depends on a number with missing values and on a text; six columns are noise."""
    X = pd.DataFrame(rng.standard_normal((1500, 7)), columns=list("abcdefx"))
    X["color"] = rng.choice(["red", "green", "blue", None], len(X))
    y = (X.x + 2 * (X.color == "red") > 0.5).to_numpy(int)
    X.loc[::20, "x"] = np.nan
    return X, y
