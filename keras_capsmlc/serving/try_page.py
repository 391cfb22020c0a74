"""The page on which to try the served models, and what its script asks the server for."""

import base64
import hashlib
from collections.abc import Mapping
from http import HTTPStatus
from importlib import resources
from string import Template
from typing import Any
from urllib.parse import quote

from keras_capsmlc.pipeline.explaining import explain
from keras_capsmlc.reports.explanation_views import review_in_words
from keras_capsmlc.reports.page import counted, escape
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.model_version import ModelVersion
from keras_capsmlc.support.printable import printable, shortened
from keras_capsmlc.text.words import MAX_CHARACTERS

_RUNNERS_UP = 4
_LONGEST_WORD = 30

Answer = Mapping[str, Any]
"""The default signature's outputs for one text."""


def document(versions: Mapping[str, ModelVersion]) -> str:
    """Returns the page, which needs no other file."""
    package = resources.files("keras_capsmlc")
    own, report = package / "serving" / "assets", package / "reports" / "assets"
    script = (own / "try.js").read_text("utf-8")
    options = (
        f'<option value="{escape(name)}" data-path="v1/models/{quote(name)}:predict" '
        f'data-summary="{_summary(version)}">{escape(name)}</option>'
        for name, version in versions.items()
    )
    return Template((own / "try.html").read_text("utf-8")).substitute(
        options="".join(options),
        style=(report / "page.css").read_text("utf-8") + (own / "try.css").read_text("utf-8"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def labels(version: ModelVersion, answer: Answer) -> dict[str, Any]:
    """Returns the chosen labels and the next few, best first, each with its place in a tree.

    A label stands under its best parent, given as a place in the list. `also` names the others.
    """
    count = sum(answer["selected"]) + _RUNNERS_UP
    places = {label: place for place, label in enumerate(answer["labels"][:count]) if label}
    names = [printable(name) for name in answer["names"]]
    hierarchy, rows = version.model.hierarchy, []
    for label, place in places.items():
        every_parent = () if hierarchy is None else hierarchy.parents(label)
        parents = sorted(places[parent] for parent in every_parent if parent in places)
        rows.append(
            {
                "label": label,
                "name": names[place],
                "code": "" if names[place] == printable(label) else printable(label),
                "notation": printable(version.model.labels[label].notation),
                "score": answer["scores"][place],
                "shown": f"{answer['scores'][place]:.3f}",
                "selected": answer["selected"][place],
                "parent": parents[0] if parents else None,
                "also": [names[parent] for parent in parents[1:]],
            }
        )
    return {
        "summary": _summary(version),
        "edition": version.edition,
        "notice": review_in_words(answer["review_reason"]),
        "labels": rows,
    }


def words(version: ModelVersion, text: str, answer: Answer, label: str) -> dict[str, Any]:
    """Returns the text in shaded pieces, and its strongest words for and against `label`.

    The `explain` signature would not do: it stops at five labels, and not every model has it.
    """
    if label in answer["labels"]:
        # Labels whose scores tie may stand in another order there.
        top_k = answer["labels"].index(label) + 1 + _RUNNERS_UP
        explanation = explain(version.model, text[:MAX_CHARACTERS], top_k)
        for evidence in explanation.labels:
            if evidence.label == label:
                pieces, strongest = explanation.pieces(evidence), explanation.strongest(evidence)
                return {
                    "pieces": [(printable(piece), strength) for piece, strength in pieces],
                    "words": [(shortened(printable(w), _LONGEST_WORD), x) for w, x in strongest],
                }
    raise Refusal(
        f"Version {version.number} does not give the text this label. Label it again.",
        HTTPStatus.NOT_FOUND,
    )


def _summary(version: ModelVersion) -> str:
    return f"Version {version.number}, {counted(len(version.model.classes), 'label')}."
