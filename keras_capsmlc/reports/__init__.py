"""Figures in; terminal text and pages out. Nothing here imports Keras."""

from keras_capsmlc.reports.explanation_views import format_explanation, write_explanation
from keras_capsmlc.reports.report_page import write_comparison, write_report
from keras_capsmlc.reports.terminal import (
    format_comparison,
    format_figures,
    format_report,
    report_json,
)

__all__ = [
    "format_comparison",
    "format_explanation",
    "format_figures",
    "format_report",
    "report_json",
    "write_comparison",
    "write_explanation",
    "write_report",
]
