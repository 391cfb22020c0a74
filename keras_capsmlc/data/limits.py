"""Limits on input. They lie above real use, so that only a wrong or broken file meets one."""

from dataclasses import dataclass

from keras_capsmlc.errors import InputError


@dataclass
class Limit:
    """The `most` of `what` that is read, and `advice` for whoever has more."""

    most: int
    what: str
    advice: str = "Is this the right file?"

    def check(self, count: float, where: str) -> None:
        """Raises `InputError` if the input at `where` has too many."""
        if count > self.most:
            raise InputError(f"{where}: over the limit of {self.most:,} {self.what}. {self.advice}")


_WRONG_COLUMN = "Check --label_column and --label_separator."

RECORD = Limit(16_000_000, "characters in one record", "Shorten it, or separate its records.")
LABEL = Limit(1_000, "characters in a label", _WRONG_COLUMN)
LABELS_ON_A_TEXT = Limit(50_000, "labels on one text", _WRONG_COLUMN)
DISTINCT_LABELS = Limit(1_000_000, "distinct labels", _WRONG_COLUMN)
PATH = Limit(100, "names in a path", "Check --path_separator.")
TERM_LINES = Limit(5_000_000, "lines")
HELD = Limit(1_000_000_000, "bytes to hold", "Split it, or save it as a CSV or JSON Lines file.")
SWELLING = Limit(100, "times its own size, when unpacked", "If it is sound, unpack it.")
# Any packed file may unpack to this many bytes. Parquet stores a repeated value only once.
ALWAYS_UNPACKED, ALWAYS_UNPACKED_PARQUET = 32_000_000, 100_000_000
# Excel saves as many empty rows as a sheet has, if they are formatted.
BLANKS = Limit(1_048_576, "blank lines or rows")
EMPTY_RECORDS = Limit(100_000, "empty records in a row")
FOLDERS = Limit(20, "folders in a path", "Is a link in a loop?")
DOCUMENT = Limit(200_000_000, "bytes in a document", "Split it.")
MARKUP = Limit(50_000_000, "bytes of markup", "Split it.")
PAGES = Limit(5_000, "pages", "Split it.")
