"""Checks a manifest before anything is built from it, so that a wrong one gets a message."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import CorrectionMethod


def _object(**fields: Any) -> Any:
    """Returns the type of a JSON object that has just these keys."""
    return msgspec.defstruct("Object", list(fields.items()), forbid_unknown_fields=True)


_COUNT, _SHARE = Annotated[int, msgspec.Meta(ge=1)], Annotated[float, msgspec.Meta(ge=0, le=1)]
_MANIFEST = _object(
    format_version=int,
    settings=_object(
        **dict.fromkeys(("architecture", "recipe"), str),
        **dict.fromkeys(("vectors", "encoder", "start_from", "parents"), str | None),
        **dict.fromkeys(("single_label", "distil"), bool),
        epochs=int | None,
        seed=int,
        options=dict,
    ),
    operating_point=_object(
        **dict.fromkeys(("allow_empty", "only_familiar"), bool),
        threshold=_SHARE,
        top_k=_COUNT | None,
        exclude=list[str],
        max_doubt=float,
        asked=dict,
    ),
    classes=list[str],
    **dict.fromkeys(("vocabulary", "retired", "training"), dict),
    hierarchy=list[tuple[str, str]] | None,
    pipeline=_object(
        sources=list[_object(name=str, kind=str, config=dict)],  # type: ignore[misc]
        **dict.fromkeys(("encoder", "gate"), dict | None),
        **dict.fromkeys(("counts", "blend"), dict),
        **dict.fromkeys(("most_words", "routed"), _COUNT),
        correction=CorrectionMethod,
        plain_i=bool,
    ),
)


def check_manifest(manifest: Mapping[str, Any]) -> None:
    """Raises `InputError` unless each key is known, and its value agrees with the others."""
    try:
        found = msgspec.convert({k: v for k, v in manifest.items() if k != "weights"}, _MANIFEST)
    except msgspec.ValidationError as error:
        raise InputError(f"the manifest is not valid: {error}") from error
    counts = {found.pipeline.counts["num_labels"], len(found.training["label_counts"])}
    if counts != {len(found.classes)}:
        raise InputError(
            f"`classes` lists {len(found.classes):,} labels, and the weights are for "
            f"{max(counts):,}. Use `capsmlc update` to add labels, and --exclude to retire them"
        )
    named = {*found.vocabulary, *found.operating_point.exclude}.union(*found.hierarchy or ())
    if unknown := named - set(found.classes):
        raise InputError(f"the manifest names the label {min(unknown)!r}, which `classes` lacks")
