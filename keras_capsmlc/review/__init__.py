"""The Python call behind each command that works on a user's files with a trained model."""

from keras_capsmlc.review.auditing import Finding, audit
from keras_capsmlc.review.evaluating import compare, evaluate
from keras_capsmlc.review.explanations import explain
from keras_capsmlc.review.suggesting import suggest, suggest_texts
from keras_capsmlc.review.tagging import Tagged, tag_documents, tag_file

__all__ = [
    "Finding",
    "Tagged",
    "audit",
    "compare",
    "evaluate",
    "explain",
    "suggest",
    "suggest_texts",
    "tag_documents",
    "tag_file",
]
