"""What only the notebook needs: baselines, scores, and tests of sentence and phrase search."""

from speechlab.retrieval.experiment.ablations import ABLATIONS, AblationStudy, select_ablations
from speechlab.retrieval.experiment.baselines import (
    compute_dtw_distances,
    hash_by_random_projection,
)
from speechlab.retrieval.experiment.conversation import (
    ConversationBenchmark,
    score_detections,
    score_tasks,
    tabulate_conversation,
)
from speechlab.retrieval.experiment.isolated_words import score_isolated_words
from speechlab.retrieval.experiment.models import (
    NetworkRun,
    has_library_architecture,
    load_external_runs,
    train_sentence_encoder,
)
from speechlab.retrieval.experiment.noise import NoiseStudy
from speechlab.retrieval.experiment.phrases import (
    PhraseBenchmark,
    assign_speakers,
    check_pretrained_models,
    score_whole_recordings,
)
from speechlab.retrieval.experiment.pretrained_wavenet import load_wavenet
from speechlab.retrieval.experiment.reporting import (
    describe_gains,
    describe_substitute,
    explain_no_verdict,
    list_findings,
    name_conversation_metrics,
    name_phrase_metrics,
    name_sentence_metrics,
)
from speechlab.retrieval.experiment.scores import (
    QueryScores,
    compute_average_precision,
    score_rankings,
    tabulate_scores,
)
from speechlab.retrieval.experiment.sentences import SentenceBenchmark, compare_with_baselines
from speechlab.retrieval.phrase_search.pretrained import load_hasher

__all__ = [
    "ABLATIONS",
    "AblationStudy",
    "ConversationBenchmark",
    "NetworkRun",
    "NoiseStudy",
    "PhraseBenchmark",
    "QueryScores",
    "SentenceBenchmark",
    "assign_speakers",
    "check_pretrained_models",
    "compare_with_baselines",
    "compute_average_precision",
    "compute_dtw_distances",
    "describe_gains",
    "describe_substitute",
    "explain_no_verdict",
    "has_library_architecture",
    "hash_by_random_projection",
    "list_findings",
    "load_external_runs",
    "load_hasher",
    "load_wavenet",
    "name_conversation_metrics",
    "name_phrase_metrics",
    "name_sentence_metrics",
    "score_detections",
    "score_isolated_words",
    "score_rankings",
    "score_tasks",
    "score_whole_recordings",
    "select_ablations",
    "tabulate_conversation",
    "tabulate_scores",
    "train_sentence_encoder",
]
