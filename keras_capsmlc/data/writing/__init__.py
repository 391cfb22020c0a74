"""A user's file back with new columns, and predictions for a terminal or a program."""
