"""Scores one model on labelled texts."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from keras_capsmlc.evaluation import Report
from keras_capsmlc.pipeline.reporting import report_of
from keras_capsmlc.review import inputs


def evaluate(
    model: inputs.Model,
    data: inputs.Data,
    split: str | None = None,
    name: str | None = None,
    exclude: Iterable[str] | None = None,
    **rule: Any,
) -> Report:
    """Ranks labelled texts with a model and with its baseline.

    `format_report`, `report_json` and `write_report` in `keras_capsmlc.evaluation` show the result.

    Args:
        model: A fitted classifier, a model's folder or a preset's name. It is left as it is.
        data: Files, a folder or a `Corpus`.
        split: A folder's split. The default is `test`.
        name: What the page calls the model.
        exclude: Labels to leave out of the answers, and out of the true labels too.
        **rule: `threshold`, `top_k`, `allow_empty` or `precision`, as `set_operating_point` takes
            them. The rule holds for the baseline too.
    """
    opened, name = inputs.trained(model), name or inputs.name_of(model, "The model")
    point = opened.point.changed(**rule, curve=opened.training["precision_curve"])
    point = point if exclude is None else point.without(exclude, opened.classes)
    records, data_name = inputs.read_split(data, split, opened)
    changed = dataclasses.replace(opened, point=point)
    texts, labels = [record.text for record in records], inputs.true_labels(records, changed)
    report = report_of(changed, texts, labels, name, data_name, **rule)
    inputs.warn_of_training_texts(name, report.trained_share)
    return report
