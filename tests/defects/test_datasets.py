import pandas as pd

from speechlab import corpora
from speechlab.defects import datasets, experiment


def test_load_recordings_splits_ordered_labels(tmp_path, write_audio, simulate_child, rng):
    paths = [f"{index}.wav" for index in range(6)]
    for path in paths:
        write_audio(tmp_path / path, simulate_child("typical", rng))
    columns = {"path": paths, "speaker": list("abcdef"), "label": [6, 7, 8, 9, 10, 10]}
    pd.DataFrame(columns).to_csv(tmp_path / "mine.csv", index=False)

    recordings = datasets.load_recordings(str(tmp_path / "mine.csv"))

    assert list(recordings.table.rating) == [6, 7, 8, 9, 10, 10]
    assert list(recordings.table.label) == ["below 9"] * 3 + ["from 9 up"] * 3
    assert experiment.get_data_key(recordings) == "data"


def test_load_recordings_labels_learners_by_their_ratings(sample):
    table = datasets.load_recordings(str(sample / "speechocean")).table

    typical, mispronounced, disfluent = (
        table[table.label == label] for label in ("typical", "mispronounced", "disfluent")
    )
    assert typical[["accuracy", "fluency"]].min(axis=None) >= 9
    assert (mispronounced.fluency - mispronounced.accuracy).min() >= 0.5
    assert (disfluent.accuracy - disfluent.fluency).min() >= 0.5
    children = corpora.listing(str(sample / "speechocean")).table.query("age <= 15")
    clear_condition = (
        "(accuracy >= 9 and fluency >= 9) "
        "or ((accuracy <= 7.5 or fluency <= 7.5) and abs(accuracy - fluency) >= 0.5)"
    )
    assert set(table.index) == set(children.query(clear_condition).index)


def test_list_other_sources_adds_no_corpus_to_own_data():
    assert datasets.list_other_sources("speechocean", "", adult_voices=True) == ["voiced", "svd"]
    assert datasets.list_other_sources("mine.csv", "", adult_voices=True) == []
    assert datasets.list_other_sources("mine.csv", "svd", adult_voices=True) == ["svd"]
