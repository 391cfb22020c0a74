"""Scores and true labels in; figures, tables and pages out. Nothing here imports Keras."""

from keras_capsmlc.evaluation.bootstrap import paired_intervals
from keras_capsmlc.evaluation.breakdowns import (
    by_combination,
    by_label_count,
    by_level,
    hierarchical_scores,
    micro_scores,
)
from keras_capsmlc.evaluation.comparison import Answers, Comparison
from keras_capsmlc.evaluation.comparison_page import write_comparison
from keras_capsmlc.evaluation.comparison_text import format_comparison
from keras_capsmlc.evaluation.confusion import ConfusionMatrix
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
from keras_capsmlc.evaluation.report_text import format_report, report_json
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
    "Ranking",
    "Report",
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
