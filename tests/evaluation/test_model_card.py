import json

import pytest

from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.model_card import ModelCard


def test_model_card_round_trips_without_private_names(make_cohort):
    recordings = make_cohort(["a", "b"])
    recordings.name = "ward 7.csv"
    scores = {"the AUC": Estimate(0.8, 0.7, 0.9)}
    card = ModelCard.from_recordings(recordings, scores, depends_on={"recogniser": "abc"})
    stored = json.dumps(card.to_metadata())
    assert ModelCard.from_metadata(json.loads(stored)) == card
    assert "ward" not in stored
    assert "the AUC is 0.80 (0.70 to 0.90)" in str(card)
    assert "Warning" not in str(card)


def test_check_dependency_rejects_other_fingerprint():
    card = ModelCard("voiced", depends_on={"recogniser": "abc"})
    card.check_dependency("recogniser", "abc")
    with pytest.raises(InputError, match="another recogniser"):
        card.check_dependency("recogniser", "abd")


@pytest.mark.parametrize("score", [Estimate(0.55, 0.45, 0.65), Estimate(0.9)])
def test_model_card_warns_if_score_may_be_chance(score):
    assert "not clearly above chance" in str(ModelCard("voiced", {"the AUC": score}))


def test_from_metadata_upgrades_earlier_releases():
    card = ModelCard.from_metadata({"trained_on": "voiced"})
    assert "no held-out score" in str(card)
    assert not card.simulated
    simulated_card = ModelCard.from_metadata({"trained_on": "simulated speech"})
    assert "says nothing about real people" in str(simulated_card)
