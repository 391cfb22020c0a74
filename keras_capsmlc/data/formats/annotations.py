"""What tools for labelling export: Label Studio's tasks, Prodigy's answers, annotators' copies."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from statistics import multimode
from typing import Any

from more_itertools import map_reduce, spy

from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.read_options import ReadContext
from keras_capsmlc.data.record import Fields, Items, Row
from keras_capsmlc.errors import InputError

_ANNOTATIONS = ("annotations", "completions")
_ANSWERS = ("accept", "reject", "ignore")
_PRODIGY_KEYS = {"label", "accept", "_input_hash", "_task_hash", "_view_id"}
_IS_COPY = "they repeat a text for other annotators. It is read once, by their majority vote"


def flattened(records: Items, source: str, context: ReadContext) -> tuple[Items, ReadContext]:
    """Returns a tool's records as flat ones, and a context that knows where their labels are."""
    first, records = spy(records)
    fields = first[0][1] if first else {}
    if is_task(fields):
        return _from_tasks(records, source, context), context.with_labels_in(_ANNOTATIONS[0])
    if context.labelled and fields.get("answer") in _ANSWERS and _PRODIGY_KEYS & fields.keys():
        return _from_answers(list(records), source, context)
    return records, context


def is_task(fields: Fields) -> bool:
    """Tells a record of Label Studio's, which has its text under `data`, beside its annotations."""
    has_lists = any(isinstance(fields.get(key), list) for key in (*_ANNOTATIONS, "predictions"))
    return isinstance(fields.get("data"), dict) and (has_lists or fields.keys() <= {"id", "data"})


def _from_tasks(tasks: Items, source: str, context: ReadContext) -> Items:
    """The labels are the choices of all controls, or of the one that `label_column` names."""
    skipped = chosen = 0
    for where, task in tasks:
        try:
            fields, answers = {"id": task.get("id")} | task["data"], _choices(task)
        except (AttributeError, LookupError, TypeError):
            raise InputError(f"{where}: expected a task with 'data' and 'annotations'.") from None
        picks = [list(chain(*answer.values())) for answer in answers]
        chosen += any(answers)
        if not context.labelled:
            best = picks[_agreed(picks, where, context) or 0] if picks else []
            yield where, ({"labels": best} | fields) if best else fields
        elif answers and (place := _agreed(picks, where, context)) is not None:
            is_named = context.options.label_column not in (None, _ANNOTATIONS[0])
            yield where, fields | (answers[place] if is_named else {_ANNOTATIONS[0]: picks[place]})
        else:
            skipped += 1
    if context.labelled and not chosen:
        raise InputError(f"{source}: no task has an annotation of Choices or Taxonomy.")
    if skipped:
        warn(f"{source}: tasks left out, as disputed, skipped or not yet annotated: {skipped:,}.")


def _choices(task: Fields) -> list[dict[str, list[Any]]]:
    """Returns, for each annotation that counts, what was chosen in each control."""
    given = [each for key in _ANNOTATIONS for each in task.get(key) or ()]
    given = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    answers = []
    for annotation in [each for each in given if each.get("ground_truth")] or given:
        chosen: dict[str, list[Any]] = {}
        for result in annotation.get("result") or ():
            value = result.get("value") or {}
            # A choice that has a `start` is about one span of the text.
            for kind in ("choices", "taxonomy") if "start" not in value else ():
                if kind in value:
                    picks = [{kind: [pick]} for pick in value[kind]]
                    chosen.setdefault(str(result.get("from_name")), []).extend(picks)
        answers.append(chosen)
    return answers


def _from_answers(
    answered: list[tuple[str, Fields]], source: str, context: ReadContext
) -> tuple[Items, ReadContext]:
    """Keeps the labels that Prodigy accepted. A text that was asked about often is one record."""
    has_options = any("accept" in fields for _, fields in answered)
    key = context.options.label_column or ("accept" if has_options else "label")
    records: dict[object, tuple[str, dict[str, Any]]] = {}
    verdicts: dict[object, dict[str, bool]] = defaultdict(dict)
    for place, (where, fields) in enumerate(answered):
        if (answer := (record := dict(fields)).pop("answer", None)) not in _ANSWERS:
            raise InputError(f"{where}: expected an answer of {_ANSWERS}, found {answer!r:.60}.")
        if answer == "ignore":
            continue
        if key in ("label", "accept") and "accept" not in fields and "label" in fields:
            label, verdict = record.pop("label"), verdicts[text := str(fields.get("text", place))]
            for name in label if isinstance(label, list) else [label or ""]:
                verdict[str(name)] = answer == "accept"
            records[text] = where, record | {key: [name for name in verdict if verdict[name]]}
        else:
            records[place] = where, record | {key: []} if answer == "reject" else record
    if ignored := sum(fields["answer"] == "ignore" for _, fields in answered):
        warn(f"{source}: records left out, since their answer is 'ignore': {ignored:,}.")
    return iter(records.values()), context.with_labels_in(key)


def once_each(
    rows: Iterable[Row], annotator_of: Callable[..., str], context: ReadContext
) -> Iterator[Row]:
    """Keeps one of a text's rows from several annotators, with the labels that most gave it."""
    found = list(rows)
    copies = map_reduce(range(len(found)), lambda n: n if found[n].left_out else found[n].text)
    for places in copies.values():
        if len({annotator_of(found[place]) for place in places}) > 1:
            # doccano gives each annotator every text, also those that they never saw.
            own = [found[place] for place in places]
            voters = [row for row in own if row.labels] or own
            best = _agreed([row.labels for row in voters], own[0].where, context)
            for place in places:
                if best is None or found[place] is not voters[best]:
                    found[place] = found[place]._replace(left_out=_IS_COPY)
    return iter(found)


def _agreed(answers: Sequence[object], where: str, context: ReadContext) -> int | None:
    """Returns the commonest answer's place, in any order of labels, or `None` to skip a tie."""
    votes = [frozenset(map(str.strip, re.split(r"[|;,#\[\]\n]", str(each)))) for each in answers]
    best, *others = multimode(votes)
    if (is_tied := others and context.labelled) and not context.options.skip_disputed:
        raise InputError(
            f"{where}: its annotators are tied. Keep one answer or, in Label Studio, mark one as "
            "ground truth. To leave such texts out, pass --skip_disputed."
        )
    return None if is_tied else votes.index(best)
