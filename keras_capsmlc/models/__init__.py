"""The zoo: one file for each architecture, listed in `registry`."""
