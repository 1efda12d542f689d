import pytest

from speechlab.errors import InputError
from speechlab.runner import batch, studies
from toy_study import edit_cell


@pytest.fixture(autouse=True)
def _enter_toy_directory(toy_studies, monkeypatch):
    monkeypatch.chdir(toy_studies)


def make_job(study_name="toy", profile=None, **overrides):
    (job,) = batch.make_jobs(studies.select_studies([study_name]), profile, overrides)
    return job


@pytest.mark.parametrize(
    ("profile", "overrides", "expected_profile", "expected_values"),
    [
        (None, {}, "demo", {"repeats": 1}),
        (None, {"data": "mine"}, "own", {"data": "mine", "repeats": 3}),
        (None, {"data": "sample/clinic"}, "own", {"data": "sample/clinic", "repeats": 3}),
        (None, {"data": "mine", "repeats": "1"}, "own", {"data": "mine", "repeats": 1}),
        (None, {"data": "mine", "repeats": "auto"}, "own", {"data": "mine", "repeats": 3}),
        (None, {"data": "sample"}, "sample", {"data": "sample/arabic", "repeats": 2}),
        (None, {"data": "sample/voiced"}, "sample", {"data": "sample/voiced", "repeats": 2}),
        ("sample", {}, "sample", {"data": "sample/arabic", "repeats": 2}),
        ("demo", {"data": "mine"}, "demo", {"data": "mine", "repeats": 1}),
        ("open", {"data": "mine"}, "open", {"data": "mine", "gain": 2, "repeats": 3}),
    ],
)
def test_data_selects_the_profile_and_explicit_values_win(
    profile, overrides, expected_profile, expected_values
):
    job = make_job(profile=profile, **overrides)
    assert (job.profile, job.values) == (expected_profile, expected_values)


@pytest.mark.parametrize(
    ("profile", "overrides", "expected_name"),
    [
        (None, {}, "demo"),
        (None, {"data": "mine"}, "own"),
        ("demo", {"data": "mine"}, "demo"),
        ("open", {"data": "voiced"}, "open"),
        ("open", {"data": "mine"}, "own"),
    ],
)
def test_select_directory_name_keeps_own_data_out_of_the_committed_results(
    profile, overrides, expected_name
):
    assert batch.select_directory_name([make_job(profile=profile, **overrides)]) == expected_name


def test_value_in_the_cell_wins_unless_a_profile_is_named():
    notebook_path = make_job().study.notebook_path
    edit_cell(notebook_path, "parameters", '"auto"', "7")
    assert make_job().values == {}
    assert make_job(profile="demo").values == {"repeats": 1}


def test_data_in_the_cell_selects_the_profile():
    edit_cell(make_job().study.notebook_path, "parameters", 'data: Data = "demo"', 'data = "mine"')
    job = make_job()
    assert (job.profile, job.values) == ("own", {"repeats": 3})
    assert job.study.list_data_sources(job.values) == ["mine"]


def test_edited_demo_profile_applies_without_being_named(toy_studies):
    (toy_studies / "params/toy/demo.yaml").write_text("repeats: 4\nseed: 5")
    assert make_job().values == {"repeats": 4, "seed": 5}


def test_fingerprint_follows_cells_and_parameters():
    original = make_job().fingerprint
    assert make_job(seed=0).fingerprint == original
    other_seed = make_job(seed=1).fingerprint
    edit_cell(make_job().study.notebook_path, "measure", "gain * ", "2 * gain * ")
    assert len({original, other_seed, make_job().fingerprint}) == 3


@pytest.mark.parametrize(
    ("path", "changes_code", "changes_method"),
    [
        ("audio/signals.py", True, True),
        ("weights/encoder.npz", True, True),
        ("lpc/claims.yaml", True, True),
        ("runner/templates/style.css", True, False),
        ("cough/tabnet.py", False, False),
        ("audio/__pycache__/signals.pyc", False, False),
    ],
)
def test_hashes_follow_the_library_files(tmp_path, monkeypatch, path, changes_code, changes_method):
    monkeypatch.setattr(studies, "PACKAGE_DIRECTORY", tmp_path / "package")
    file_path = tmp_path / "package" / path
    file_path.parent.mkdir(parents=True)

    def compute_hashes(content):
        file_path.write_text(content)
        (study,) = studies.select_studies(["lpc"])
        return study.code_hash, study.method_hash

    old_code, old_method = compute_hashes("old")
    new_code, new_method = compute_hashes("new")
    assert (new_code != old_code, new_method != old_method) == (changes_code, changes_method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sed": "1"}, r"Did you mean 'seed'\?"),
        ({"seed": "1.5"}, "seed cannot be '1.5'"),
        ({"flag": "maybe"}, "flag cannot be 'maybe'"),
        ({"gain": "nan"}, "gain cannot be 'nan'"),
        ({"output_dir": "results"}, "Use --out"),
        ({"study_name": "lpc", "forgetting": "1.5"}, "less than or equal to 1"),
        ({"study_name": "wavegan", "outputs": "1000000"}, "less than or equal to 50000"),
        ({"study_name": "coff"}, r"Did you mean 'cough'\?"),
        ({"profile": "opne"}, "no profile 'opne'"),
    ],
)
def test_make_jobs_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        make_job(**arguments)


def test_own_data_needs_none_of_the_open_profiles_corpora():
    job = make_job("cough", "open")
    assert len(job.study.list_data_sources(job.values)) > 1
    job = make_job("cough", "open", data="mine.csv")
    assert job.study.list_data_sources(job.values) == ["mine.csv"]
