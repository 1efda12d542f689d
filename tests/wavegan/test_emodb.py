"""EMO-DB's label files."""

from speechlab.wavegan import emodb

LABELS = [
    (0.10, "_t"),
    (0.15, "!t\t+asp"),
    (0.17, "tasp"),
    (0.20, "E6\t\t2"),
    (0.22, "\t+lar"),
    (0.30, "m"),
    (0.35, "a"),
    (0.40, "k"),
    (0.45, "!k"),
    (0.50, "X"),
    (0.55, "a"),
    (1.80, "d"),
    (1.84, "!d"),
    (1.90, "I"),
    (2.00, "."),
]


def test_read_syllables_skips_diacritics_clusters_and_late_labels(tmp_path):
    lines = ["signal a", "#", *(f"    {time_s:.6f}   -1 {label}" for time_s, label in LABELS)]
    (tmp_path / "lablaut").mkdir()
    (tmp_path / "lablaut" / "03a01Fa.lablaut").write_text("\n".join(lines))

    stop, nasal = emodb.read_syllables(tmp_path / "wav" / "03a01Fa.wav")

    assert stop == ("t", 0.10, 0.15, 0.20, 0.30)
    assert (nasal.consonant, nasal.vowel_start_s) == ("m", 0.35)
