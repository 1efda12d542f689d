"""What only the notebook needs: energy profiles, mask tests, cohorts, metrics and findings."""

from speechlab.cough.experiment.cohorts import (
    Cohort,
    build_cohort,
    compute_fusion_gain,
    compute_lowest_recall,
    select_cohorts,
)
from speechlab.cough.experiment.energy import (
    average_phase_levels,
    compare_phase_levels,
    compute_energy_profiles,
    shuffle_phase_levels,
)
from speechlab.cough.experiment.findings import (
    describe_difference,
    describe_matching,
    describe_missing_classes,
    describe_substitute,
    write_conclusion,
    write_findings,
)
from speechlab.cough.experiment.masks import (
    estimate_deletion_ratio,
    explain_with_shuffled_labels,
    run_deletion_test,
    swap_masks,
)
from speechlab.cough.experiment.models import (
    build_baseline_inputs,
    cross_validate_feature_sets,
    get_confounders,
    train_embedding_model,
)
from speechlab.cough.experiment.tables import (
    build_model_card,
    compute_metrics,
    get_second_corpus_metrics,
    join_names,
    tabulate_aucs,
    tabulate_cohort_aucs,
    tabulate_gains,
    tabulate_scores,
)
from speechlab.cough.experiment.transfer import Corpus, compare_corpora

__all__ = [
    "Cohort",
    "Corpus",
    "average_phase_levels",
    "build_baseline_inputs",
    "build_cohort",
    "build_model_card",
    "compare_corpora",
    "compare_phase_levels",
    "compute_energy_profiles",
    "compute_fusion_gain",
    "compute_lowest_recall",
    "compute_metrics",
    "cross_validate_feature_sets",
    "describe_difference",
    "describe_matching",
    "describe_missing_classes",
    "describe_substitute",
    "estimate_deletion_ratio",
    "explain_with_shuffled_labels",
    "get_confounders",
    "get_second_corpus_metrics",
    "join_names",
    "run_deletion_test",
    "select_cohorts",
    "shuffle_phase_levels",
    "swap_masks",
    "tabulate_aucs",
    "tabulate_cohort_aucs",
    "tabulate_gains",
    "tabulate_scores",
    "train_embedding_model",
    "write_conclusion",
    "write_findings",
]
