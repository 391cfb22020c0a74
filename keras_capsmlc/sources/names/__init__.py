"""Scores labels by their own words, which needs no labelled text."""

from keras_capsmlc.sources.names.source import Names

__all__ = ["Names"]
