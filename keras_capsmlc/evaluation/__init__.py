"""Scores and true labels in; figures, tables and pages out. Nothing here imports Keras."""

from keras_capsmlc.evaluation.counts import MicroScores
from keras_capsmlc.evaluation.headline import figures, format_figures
from keras_capsmlc.evaluation.operating_point import OperatingPoint
from keras_capsmlc.evaluation.rank_metrics import (
    head_and_tail,
    ndcg_at_k,
    precision_at_k,
    propensity_scored_precision,
)
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.thresholds import best_threshold, precision_curve
from keras_capsmlc.evaluation.truth import Truth

__all__ = [
    "MicroScores",
    "OperatingPoint",
    "Ranking",
    "Truth",
    "best_threshold",
    "figures",
    "format_figures",
    "head_and_tail",
    "ndcg_at_k",
    "precision_at_k",
    "precision_curve",
    "propensity_scored_precision",
]
