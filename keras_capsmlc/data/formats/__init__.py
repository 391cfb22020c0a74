"""One file for each format or tool, whose reader yields rows."""
