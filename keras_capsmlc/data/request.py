"""What a reader of texts is asked for."""

from dataclasses import dataclass, replace

from keras_capsmlc.data.columns import Columns, OnRead
from keras_capsmlc.data.options import ReadOptions


@dataclass(frozen=True)
class Request:
    """The same for every format.

    Args:
        options: The user's choices, which come first.
        labelled: Whether labels are wanted.
        remembered: The columns that a model was trained on, which come before the usual names.
        on_read: Is told how the file is read, as soon as that is known.
        whole: Whether each row of a table brings its `original` cells.
    """

    options: ReadOptions
    labelled: bool = True
    remembered: Columns = Columns()
    on_read: OnRead = lambda reading: None
    whole: bool = False

    def with_labels_in(self, name: str) -> "Request":
        """Returns this request for a tool's format, whose labels are known to be under `name`."""
        columns = replace(self.remembered, labels=(name,), indicators=False, levels=False)
        return replace(self, remembered=columns)
