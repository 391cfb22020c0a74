"""Capsule networks for multi-label and hierarchical text classification."""
