"""Finds the labels whose names a text mentions."""
