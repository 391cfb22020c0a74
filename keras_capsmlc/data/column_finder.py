"""Gives each column its role: by the user's flags, a model's memory, or the usual names."""

from keras_capsmlc.data import label_columns, label_studio
from keras_capsmlc.data.columns import Columns
from keras_capsmlc.data.header import Header, Repeated
from keras_capsmlc.data.names import plain_name
from keras_capsmlc.data.request import Request
from keras_capsmlc.data.usual_names import (
    ID,
    TEXT,
    TITLE,
    header_score,
    is_unnamed,
    suggests_text,
)


def find_columns(header: Header, request: Request) -> Columns:
    """Returns the roles of a header's columns. There may be none for the labels.

    Raises:
        InputError: The text has no column, or a role could have several.
    """
    options, remembered = request.options, request.remembered
    text = header.take_given("text_columns", options.text_columns or ())
    ids = header.take_given("id_column", [options.id_column] if options.id_column else [])
    labels = label_columns.given(header, options) if request.labelled else Columns()
    known = [] if text else header.take_remembered(remembered.text)
    ids = ids or header.take_remembered([remembered.id] if remembered.id else [])
    if request.labelled and not labels.labels:
        labels = label_columns.remembered(header, remembered)
    ids = ids or header.take_usual(ID, "id_column")
    header.take(label_studio.bookkeeping(header.names))
    if not text:
        is_whole = 0 < len(known) == len(remembered.text)
        text = known if is_whole else _usual_text(header, known, request.labelled)
    if request.labelled and not labels.labels:
        labels = label_columns.usual(header, has_text=bool(text))
    text = text or _last_column(header, request)
    if request.labelled:
        labels = label_columns.completed(header, labels, options)
    singles = [*(() if options.text_columns else text), *ids]
    for name in [*singles, *(labels.labels if labels.indicators or labels.levels else ())]:
        if isinstance(header.sample[0].get(name), Repeated):
            raise header.error(f"two columns are called {name!r}", "Rename one of them.")
    used = {*text, *labels.labels, *ids}
    ignored = (
        name
        for name in header.names
        if name not in used and (not is_unnamed(name) or header.values(name))
    )
    identifier = ids[0] if ids else None
    kinds = labels.indicators, labels.levels
    return Columns(tuple(text), labels.labels, identifier, tuple(ignored), *kinds)


def _usual_text(header: Header, known: list[str], labelled: bool) -> list[str]:
    # In a table of indicators, `question` or `review` may be a label's name.
    words = {
        name
        for name in (header.free if labelled else ())
        if label_columns.holds_marks(header, name) and "1" in map(str, header.values(name))
    }
    text = header.take_usual(TEXT, "text_columns", words)
    if not text:
        likely = [name for name in header.free if suggests_text(name) and name not in words]
        text = header.take(likely if len(likely) == 1 else [])
    if not known and (not text or plain_name(text[0]) not in TEXT[0]):
        text = header.take_usual(TITLE, "text_columns", words) + text
    return sorted(known + text, key=lambda name: plain_name(name) not in TITLE[0])


def _last_column(header: Header, request: Request) -> list[str]:
    if not request.labelled or len(header.free) > 1:
        header.take([name for name in header.free if header_score([name], request)])
    # With no name recognised, the supposed header may be the first record.
    if len(header.free) != 1 or len(header.names) == 1:
        advice = "Name it with --text_columns or, if the file has no header, add one."
        raise header.error("no text column", advice)
    return header.take(header.free)
