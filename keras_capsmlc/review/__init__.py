"""The Python call behind each command that works on a user's files with a trained model."""

from keras_capsmlc.review.comparing import compare
from keras_capsmlc.review.evaluating import evaluate
from keras_capsmlc.review.tagging import Tagged, tag_file

__all__ = ["Tagged", "compare", "evaluate", "tag_file"]
