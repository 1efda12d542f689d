"""The notebook's bookkeeping: model inputs, score tables, controls, and agreement with experts."""

from speechlab.defects.experiment.agreement import (
    ExpertAgreement,
    correlate_with_experts,
    evaluate_agreement,
    join_expert_ratings,
    list_test_readings,
    select_example_reading,
    transfer_ratings,
)
from speechlab.defects.experiment.claims import (
    describe_small_class,
    describe_substitute,
    estimate_lead_over_chance,
    estimate_recall_gap,
    format_recalls,
    select_positive_controls,
)
from speechlab.defects.experiment.gains import (
    GAINS_CAPTION,
    format_gains,
    tabulate_gains,
)
from speechlab.defects.experiment.inputs import (
    SCORES_CAPTION,
    ModelInputs,
    assess_if_readings,
    cross_validate_whisper,
    locate_words,
    make_rating_evaluator,
    prepare_inputs,
)
from speechlab.defects.experiment.miscue_detection import MiscueDetection, evaluate_miscue_detection
from speechlab.defects.experiment.scores import (
    collect_metrics,
    collect_warnings,
    get_data_key,
    select_held_out,
    tabulate_answers,
    tabulate_recalls,
    tabulate_scores,
)
from speechlab.defects.experiment.word_evaluation import (
    WordEvaluation,
    cross_validate_words,
    scale_logits,
)

__all__ = [
    "GAINS_CAPTION",
    "SCORES_CAPTION",
    "ExpertAgreement",
    "MiscueDetection",
    "ModelInputs",
    "WordEvaluation",
    "assess_if_readings",
    "collect_metrics",
    "collect_warnings",
    "correlate_with_experts",
    "cross_validate_whisper",
    "cross_validate_words",
    "describe_small_class",
    "describe_substitute",
    "estimate_lead_over_chance",
    "estimate_recall_gap",
    "evaluate_agreement",
    "evaluate_miscue_detection",
    "format_gains",
    "format_recalls",
    "get_data_key",
    "join_expert_ratings",
    "list_test_readings",
    "locate_words",
    "make_rating_evaluator",
    "prepare_inputs",
    "scale_logits",
    "select_example_reading",
    "select_held_out",
    "select_positive_controls",
    "tabulate_answers",
    "tabulate_gains",
    "tabulate_recalls",
    "tabulate_scores",
    "transfer_ratings",
]
