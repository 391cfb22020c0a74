"""Label Studio's exports: its tasks in JSON, and the flat CSV and JSON-MIN."""

from itertools import chain
from typing import Any

from keras_capsmlc.data.columns.header import Fields, Items
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

_ANNOTATIONS = ("annotations", "completions")
_CONTROLS = ("choices", "taxonomy")


def is_task(fields: Fields) -> bool:
    """Tells a record that has its text under `data`, beside its annotations."""
    lists = [fields.get(key) for key in (*_ANNOTATIONS, "predictions")]
    has_lists = any(isinstance(value, list) for value in lists)
    return isinstance(fields.get("data"), dict) and (has_lists or fields.keys() <= {"id", "data"})


def flatten(tasks: Items, source: str, request: Request) -> tuple[Items, Request]:
    """Returns the tasks as flat records, and a request that knows where their labels are.

    The labels are the choices of all controls, or of the one that `label_column` names.
    Predictions are not labels.
    """
    return _flat(tasks, source, request), request.with_labels_in(_ANNOTATIONS[0])


def _flat(tasks: Items, source: str, request: Request) -> Items:
    skipped = disputed = 0
    has_choices = False
    for where, task in tasks:
        try:
            fields = {"id": task.get("id")} | task["data"]
            answers = _answers(task) if request.labelled or request.whole else [{}]
        except (AttributeError, LookupError, TypeError):
            cause = "expected a Label Studio task, with 'data' and 'annotations'"
            raise InputError(f"{where}: {cause}.") from None
        if not request.labelled:
            picks = list(chain(*answers[-1].values())) if answers else []
            yield where, ({"labels": picks} | fields) if picks else fields
            continue
        if not answers:
            skipped += 1
            continue
        disputed += len({frozenset(map(str, chain(*each.values()))) for each in answers}) > 1
        has_choices |= bool(answers[-1])
        if request.options.label_column not in (None, _ANNOTATIONS[0]):
            fields |= answers[-1]
        else:
            fields[_ANNOTATIONS[0]] = list(chain(*answers[-1].values()))
        yield where, fields
    if request.labelled and not has_choices:
        raise InputError(f"{source}: no task has an annotation of Choices or Taxonomy.")
    if skipped:
        warn(f"{source}: tasks left out, as skipped or not yet annotated: {skipped:,}.")
    if disputed:
        warn(
            f"{source}: tasks whose annotations differ: {disputed:,}. The last of each is read, "
            "unless one is marked as ground truth."
        )


def _answers(task: Fields) -> list[dict[str, list[Any]]]:
    """Returns, for each annotation that counts, what was chosen in each control."""
    given = [each for key in _ANNOTATIONS for each in task.get(key) or ()]
    given = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    answers = []
    for annotation in [each for each in given if each.get("ground_truth")] or given:
        chosen: dict[str, list[Any]] = {}
        for result in annotation.get("result") or ():
            value = result.get("value") or {}
            # A choice that has a `start` is about one span of the text.
            for kind in _CONTROLS if "start" not in value else ():
                if kind in value:
                    picks = [{kind: [pick]} for pick in value[kind]]
                    chosen.setdefault(str(result.get("from_name")), []).extend(picks)
        answers.append(chosen)
    return answers
