"""The sections of the evaluation page. Each function takes a `Report` and returns HTML."""
