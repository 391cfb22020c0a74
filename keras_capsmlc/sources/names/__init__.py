"""Scores labels by their own words, which needs no labelled text."""

from keras_capsmlc.sources.names.names_source import Names

__all__ = ["Names"]
