import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechlab.defects import assessment, experiment
from speechlab.phonetics.lexicon import PHONES

pronunciations = st.lists(st.sampled_from(PHONES[1:5]), min_size=1, max_size=6)


@given(pronunciations, pronunciations)
def test_transfer_ratings_preserves_order(source_phones, target_phones):
    positions = range(len(source_phones))

    unchanged = experiment.transfer_ratings(positions, source_phones, source_phones)
    transferred = experiment.transfer_ratings(positions, source_phones, target_phones)

    np.testing.assert_array_equal(unchanged, positions)
    assert len(transferred) == len(target_phones)
    assert (np.diff(transferred[np.isfinite(transferred)]) >= 0).all()


def test_assess_agrees_with_experts(learner_recordings):
    assessments = assessment.assess_recordings(learner_recordings)

    pairs = experiment.join_expert_ratings(assessments, learner_recordings)

    assert len(learner_recordings.skipped) <= 0.05 * len(learner_recordings)
    correlations = experiment.correlate_with_experts(pairs)["everyone"]
    for level, minimum in [("phones", 0.45), ("words", 0.45), ("sentences", 0.5)]:
        rows = pairs[pairs.level == level].dropna()
        assert correlations[level].value > minimum
        assert np.isclose(
            correlations[level].value, np.corrcoef(rows.predicted, rows.reference)[0, 1]
        )


def test_evaluate_miscue_detection_finds_spliced_miscues(learner_recordings):
    detection = experiment.evaluate_miscue_detection(learner_recordings, reading_count=12)

    metrics = detection.collect_metrics()
    assert detection.rates.trials["repetition"] == 12
    assert metrics["miscue_early_stop_rate"].value > 0.5
    assert metrics["miscue_repetition_rate"].value > 0.4
    assert metrics["miscue_false_alarm_on_a_well_read_word_rate"].value < 0.1
