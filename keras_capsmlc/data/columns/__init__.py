"""Which column of a table is what, and what a cell holds."""
