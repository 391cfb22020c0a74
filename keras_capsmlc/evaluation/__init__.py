"""Scores and true labels in; figures, tables and pages out. Nothing here imports Keras."""

from keras_capsmlc.evaluation.breakdowns import (
    by_combination,
    by_label_count,
    by_level,
    hierarchical_scores,
    micro_scores,
)
from keras_capsmlc.evaluation.counts import MicroScores
from keras_capsmlc.evaluation.explanation import Explanation, LabelEvidence
from keras_capsmlc.evaluation.explanation_views import format_explanation, write_explanation
from keras_capsmlc.evaluation.headline import figures, format_figures
from keras_capsmlc.evaluation.intervals import Interval, t_interval
from keras_capsmlc.evaluation.operating_point import OperatingPoint
from keras_capsmlc.evaluation.rank_metrics import (
    head_and_tail,
    ndcg_at_k,
    precision_at_k,
    propensity_scored_precision,
)
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.evaluation.report_page import write_report
from keras_capsmlc.evaluation.thresholds import best_threshold, precision_curve
from keras_capsmlc.evaluation.truth import Truth

__all__ = [
    "Explanation",
    "Interval",
    "LabelEvidence",
    "MicroScores",
    "OperatingPoint",
    "Ranking",
    "Report",
    "Truth",
    "best_threshold",
    "by_combination",
    "by_label_count",
    "by_level",
    "figures",
    "format_explanation",
    "format_figures",
    "head_and_tail",
    "hierarchical_scores",
    "micro_scores",
    "ndcg_at_k",
    "precision_at_k",
    "precision_curve",
    "propensity_scored_precision",
    "t_interval",
    "write_explanation",
    "write_report",
]
