"""Prodigy's annotations, in which `answer` says whether a record's labels hold."""

from typing import Any

from keras_capsmlc.data.columns.header import Fields, Items
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

_ANSWERS = ("accept", "reject", "ignore")
_KEYS = ("label", "accept", "_input_hash", "_task_hash", "_view_id")


def is_answered(fields: Fields) -> bool:
    """Tells a record that Prodigy has saved."""
    return fields.get("answer") in _ANSWERS and any(key in fields for key in _KEYS)


def accepted(items: Items, source: str, request: Request) -> tuple[Items, Request]:
    """Returns the records with their accepted labels, and a request that knows where those are.

    A text that was asked about once for each label becomes one record, so the file is held whole.
    """
    answered = list(items)
    has_options = any("accept" in fields for _, fields in answered)
    key = request.options.label_column or ("accept" if has_options else "label")
    records: dict[object, tuple[str, dict[str, Any]]] = {}
    verdicts: dict[object, dict[str, bool]] = {}
    ignored = 0
    for place, (where, fields) in enumerate(answered):
        if (answer := fields.get("answer")) not in _ANSWERS:
            raise InputError(
                f"{where}: expected Prodigy's accept, reject or ignore. "
                f"Received: answer={answer!r:.60}"
            )
        # `answer` has been read, so it is not among the ignored keys.
        record = {name: fields[name] for name in fields if name != "answer"}
        if answer == "ignore":
            ignored += 1
        elif key in ("label", "accept") and "accept" not in fields and "label" in fields:
            label = record.pop("label")
            text = str(fields.get("text", place))
            verdict = verdicts.setdefault(text, {})
            for name in label if isinstance(label, list) else [label or ""]:
                verdict[str(name)] = answer == "accept"
            records[text] = (where, record | {key: [name for name in verdict if verdict[name]]})
        else:
            is_rejected = answer == "reject" and key in record
            records[place] = (where, record | {key: []} if is_rejected else record)
    if ignored:
        warn(f"{source}: records left out, since their answer is 'ignore': {ignored:,}.")
    return iter(records.values()), request.with_labels_in(key)
