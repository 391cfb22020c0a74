"""A trained model as one graph, from raw strings to ranked labels, and its files."""
