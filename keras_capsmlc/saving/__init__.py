"""A model as files, in each format that a release has written."""
