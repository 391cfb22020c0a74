"""Scores and true labels in; figures out. Nothing here imports Keras."""

import importlib
from typing import Any

from keras_capsmlc.evaluation.bootstrap import Interval, paired_intervals, t_interval
from keras_capsmlc.evaluation.comparison import Answers, Comparison
from keras_capsmlc.evaluation.confusion import ConfusionMatrix
from keras_capsmlc.evaluation.counts import (
    MicroScores,
    by_combination,
    by_label_count,
    by_level,
    hierarchical_scores,
    micro_scores,
)
from keras_capsmlc.evaluation.explanation import Explanation, LabelEvidence, SimilarRecord
from keras_capsmlc.evaluation.measures import (
    figures,
    head_and_tail,
    ndcg_at_k,
    precision_at_k,
    propensity_scored_precision,
)
from keras_capsmlc.evaluation.operating_point import OperatingPoint
from keras_capsmlc.evaluation.passages import Passage
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.evaluation.thresholds import best_threshold, precision_curve
from keras_capsmlc.evaluation.truth import Truth

__all__ = [
    "Answers",
    "Comparison",
    "ConfusionMatrix",
    "Explanation",
    "Interval",
    "LabelEvidence",
    "MicroScores",
    "OperatingPoint",
    "Passage",
    "Ranking",
    "Report",
    "SimilarRecord",
    "Truth",
    "best_threshold",
    "by_combination",
    "by_label_count",
    "by_level",
    "figures",
    "format_comparison",
    "format_explanation",
    "format_figures",
    "format_report",
    "head_and_tail",
    "hierarchical_scores",
    "micro_scores",
    "ndcg_at_k",
    "paired_intervals",
    "precision_at_k",
    "precision_curve",
    "propensity_scored_precision",
    "report_json",
    "t_interval",
    "write_comparison",
    "write_explanation",
    "write_report",
]


def __getattr__(name: str) -> Any:
    """The functions of `reports`, which show these figures, can be imported from here too."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("keras_capsmlc.reports"), name)
