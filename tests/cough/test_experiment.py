import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from speechlab.audio import RATE
from speechlab.corpora import Recordings
from speechlab.cough import experiment
from speechlab.evaluation import learners
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.predictions import Predictions

LABELS = np.array(["negative", "positive"])
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 1600).astype(np.float32)


def create_predictions(effect_size, rng):
    y = np.arange(200) % 2
    subjects = pd.DataFrame({"speaker": range(len(y)), "label": y})
    scores = expit(rng.normal(effect_size * y))
    return Predictions(subjects, [0, 1], np.column_stack([1 - scores, scores])[np.newaxis])


def create_audit(table):
    """Make an audit of noise recordings, one for each row and speaker."""
    rows = [
        {"name": f"p{index:03}", "speaker": f"p{index:03}", "signal": NOISE} | row
        for index, row in enumerate(table.to_dict("records"))
    ]
    return Audit(Recordings.from_simulation(rows), folds=2, repeats=1)


@pytest.mark.parametrize(("is_voiced", "expected_db"), [(True, -20), (False, np.nan)])
def test_energy_profile_finds_third_phase_by_voicing(rng, is_voiced, expected_db):
    noise = rng.standard_normal(8000)
    tone = np.sqrt(2) * np.sin(2 * np.pi * 300 * np.arange(2800) / RATE)
    parts = [noise[:800], 0.5 * noise[800:4800], *([0.1 * tone] if is_voiced else [])]
    signal = np.pad(np.concatenate(parts), 1600).astype(np.float32)
    recordings = Recordings.from_simulation([{"name": "a", "speaker": "a", "signal": signal}])

    profile = experiment.compute_energy_profiles(recordings).loc["a"]

    np.testing.assert_allclose(profile["phase"], [-6.02, expected_db], atol=0.6)
    assert profile["time"].idxmax() < 17.5


def test_energy_profile_peaks_at_frequency_of_tone():
    tone = np.sin(2 * np.pi * 2100 * np.arange(6400) / RATE)
    signal = np.pad(tone, 1600).astype(np.float32)
    recordings = Recordings.from_simulation([{"name": "a", "speaker": "a", "signal": signal}])

    assert experiment.compute_energy_profiles(recordings).loc["a", "frequency"].idxmax() == 2.125


def test_phase_levels_are_adjusted_and_shuffled():
    is_positive = np.arange(400) % 2 == 1
    ages = 20.0 + np.arange(400) % 37 + 10 * is_positive
    audit = create_audit(pd.DataFrame({"label": LABELS[1 * is_positive], "age": ages}))
    profiles = pd.DataFrame({("phase", 2): 0.2 * ages + is_positive}, audit.table.index)
    profiles.iloc[:6] = np.nan

    levels = experiment.average_phase_levels(profiles, audit, ["age"], phase=2)

    assert len(levels.levels_db) == 394
    assert experiment.compare_phase_levels(levels).value == pytest.approx(1, abs=1e-3)
    control = experiment.shuffle_phase_levels(levels, seed=0, added_db=-3)
    assert experiment.compare_phase_levels(control).value == pytest.approx(-3, abs=0.7)


class SumModel:
    """Adds up its columns. Its masks are the columns' sizes."""

    def __call__(self, X):
        probabilities = X.sum(axis=1).to_numpy()
        return np.column_stack([1 - probabilities, probabilities])

    def explain(self, X):
        return X.abs()


def test_deletion_test_separates_personal_masks_from_swapped_ones(rng):
    audit = create_audit(pd.DataFrame({"label": LABELS[np.arange(400) % 2]}))
    # Each speaker has one of four symptoms, so a random deletion has a quarter of its effect.
    values = rng.choice([-0.4, 0.4], (400, 1)) * np.eye(4)[rng.integers(4, size=400)]
    X = pd.DataFrame(values, audit.table.index, list("abcd"))
    training_groups = []

    def fit(X, y, groups):
        training_groups.append(set(groups))
        return SumModel()

    masks, changes = experiment.run_deletion_test(audit, fit, X, X.columns, run_count=4)

    for run_index, groups in enumerate(training_groups):
        assert set(masks.loc[run_index].index.unique("speaker")) == set(X.index) - groups
    np.testing.assert_allclose(changes, masks, atol=0.05)
    assert experiment.estimate_deletion_ratio(masks, changes).value == pytest.approx(4, abs=0.4)
    swapped = experiment.estimate_deletion_ratio(experiment.swap_masks(masks, seed=0), changes)
    assert swapped.low < 1 < swapped.high < 2
    control = experiment.explain_with_shuffled_labels(audit, fit, X, run_count=4)
    assert control.index.equals(masks.index)


def test_deletion_test_averages_over_categories():
    audit = create_audit(pd.DataFrame({"label": LABELS[np.arange(200) % 2]}))
    X = pd.DataFrame({"sex": np.where(np.arange(200) < 50, "female", "male")}, audit.table.index)

    class SexModel:
        def __call__(self, X):
            return np.column_stack([X.sex == "male", X.sex == "female"]).astype(float)

        def explain(self, X):
            return X.notna()

    _, changes = experiment.run_deletion_test(audit, lambda *_: SexModel(), X, ["sex"], run_count=2)

    by_speaker = changes.sex.groupby("speaker").mean()
    np.testing.assert_allclose(by_speaker.groupby(X.sex).mean(), [0.75, 0.25], atol=0.05)


@pytest.mark.parametrize(
    ("start_date", "expected_count"), [("2020-01-01", 0), ("2020-01-16", 30), ("2021-01-01", 0)]
)
def test_select_cohorts_requires_dates_on_both_sides(start_date, expected_count):
    dates = pd.date_range("2020-01-01", periods=30).repeat(2).strftime("%Y-%m-%d")
    audit = create_audit(pd.DataFrame({"label": LABELS[np.arange(60) % 2], "date": dates}))
    predictions = audit.by_person(learners.make_constant(0), audit.table)

    cohorts = experiment.select_cohorts(
        audit, {("cough", "ours"): predictions}, ["date"], start_date=start_date
    )

    for name in ("later period", "later period, matched"):
        speakers = [
            speaker for scored in cohorts[name].values() for speaker in scored.subjects.speaker
        ]
        assert speakers == list(audit.table.speaker[60 - expected_count :])


@pytest.mark.parametrize(
    ("effect_size", "expected_opening", "expected_outcome"),
    [
        (0, "the sound does not clearly predict", "gives no clear gain over"),
        (1, "the sound predicts the label", "gives no clear gain over"),
        (4, "the sound predicts the label", "improves on"),
    ],
)
def test_conclusion_follows_strongest_baseline_of_matched_cohort(
    rng, effect_size, expected_opening, expected_outcome
):
    def create_cohort(effect_size):
        return {
            ("cough", "ours"): create_predictions(effect_size, rng),
            ("cough", "network"): create_predictions(0, rng),
            ("date", "alone"): create_predictions(0, rng),
            ("duration", "alone"): create_predictions(1.5, rng),
        }

    cohorts = {"everyone": create_cohort(4), "matched": create_cohort(effect_size)}
    metrics = experiment.compute_metrics(cohorts, ["date"])

    opening, comparison = experiment.write_conclusion(cohorts, metrics, ["date", "age", "sex"])
    assert opening.startswith(f"Among people matched on date, age and sex, {expected_opening}")
    assert comparison.endswith(f"{expected_outcome} the strongest simple baseline, the duration.")


@pytest.mark.parametrize(
    ("effect_sizes", "expected"),
    [
        ((3, 0), "is a clear difference"),
        ((1, 1), "is not a clear difference"),
        ((0, -3), "is not clearly above chance"),
    ],
)
def test_describe_difference_interprets_interval(rng, effect_sizes, expected):
    first, second = (create_predictions(effect_size, rng) for effect_size in effect_sizes)
    assert expected in experiment.describe_difference("It", first, "the other", second)
