"""Limits on input. They lie above real use, so that only a wrong or broken file meets one."""

from keras_capsmlc.errors import InputError

MAX_RECORD_CHARACTERS = 16_000_000
MAX_LABEL_CHARACTERS = 1_000
MAX_LABELS_PER_TEXT = 50_000
MAX_DISTINCT_LABELS = 1_000_000
MAX_PATH_DEPTH = 100
MAX_TERM_ROWS = 5_000_000
# A JSON document or a workbook is held in memory whole, unlike a file of lines.
MAX_DOCUMENT_SIZE = 1_000_000_000


def exceeded(where: str, what: str, limit: int, advice: str) -> InputError:
    """Returns the error for input at `where` that has more than `limit` of `what`."""
    return InputError(f"{where}: over the limit of {limit:,} {what}. {advice}")


def record_too_long(where: str) -> InputError:
    """Returns the error for a line, cell or text past `MAX_RECORD_CHARACTERS`."""
    advice = "Shorten it, or check that the file holds separate records."
    return exceeded(where, "characters in one record", MAX_RECORD_CHARACTERS, advice)
