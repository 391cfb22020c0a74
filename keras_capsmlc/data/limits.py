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
# A packed file may unpack to this many times its size, or else to this many bytes.
MAX_SWELLING, ALWAYS_UNPACKED = 100, 32_000_000
ALWAYS_UNPACKED_PARQUET = 100_000_000
MAX_DOCUMENT_BYTES, MAX_MARKUP_BYTES, MAX_PAGES = 200_000_000, 50_000_000, 5_000
# Excel saves as many empty rows as a sheet has, if they are formatted.
MAX_BLANKS = 1_048_576
MAX_EMPTY_RECORDS = 100_000


def exceeded(where: str, what: str, limit: int, advice: str) -> InputError:
    """Returns the error for input at `where` that has more than `limit` of `what`."""
    return InputError(f"{where}: over the limit of {limit:,} {what}. {advice}")


def record_too_long(where: str) -> InputError:
    """Returns the error for a line, cell or text past `MAX_RECORD_CHARACTERS`."""
    advice = "Shorten it, or check that the file holds separate records."
    return exceeded(where, "characters in one record", MAX_RECORD_CHARACTERS, advice)


def too_many_blanks(where: str) -> InputError:
    """Returns the error for more than `MAX_BLANKS` lines with nothing on them."""
    return exceeded(where, "blank lines or rows", MAX_BLANKS, "Is this the right file?")
