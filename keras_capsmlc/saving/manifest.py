"""Checks a manifest before anything is built from it, so that a wrong one gets a message."""

from collections.abc import Collection, Mapping
from typing import Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import CORRECTIONS

NOTHING = type(None)
_MANIFEST: dict[str, Any] = {
    "format_version": int,
    "settings": dict,
    "operating_point": dict,
    "classes": list,
    "vocabulary": dict,
    "retired": dict,
    "hierarchy": (list, NOTHING),
    "pipeline": dict,
    "training": dict,
}
_PIPELINE: dict[str, Any] = {
    "sources": list,
    "encoder": (dict, NOTHING),
    "counts": dict,
    "blend": dict,
    "gate": (dict, NOTHING),
    "most_words": int,
    "routed": int,
    "correction": str,
    "plain_i": bool,
}
_SOURCE = {"name": str, "kind": str, "config": dict}
_POINT: dict[str, Any] = {
    "threshold": (int, float),
    "allow_empty": bool,
    "top_k": (int, NOTHING),
    "exclude": list,
}
_POINT |= {"only_familiar": bool, "max_doubt": (int, float), "asked": dict}
_SETTINGS = {
    "architecture": str,
    "recipe": str,
    **dict.fromkeys(("vectors", "encoder", "start_from", "parents"), (str, NOTHING)),
    "epochs": (int, NOTHING),
    "seed": int,
    "options": dict,
    "single_label": bool,
    "distil": bool,
}
_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "a string"}
_NAMES |= {list: "a list", dict: "an object", NOTHING: "null"}


def check_manifest(manifest: Mapping[str, Any]) -> None:
    """Raises `InputError` unless each key is known, and its value agrees with the others."""
    require_keys("the manifest", manifest, _MANIFEST, optional={"weights"})
    pipeline, point = manifest["pipeline"], manifest["operating_point"]
    require_keys("`pipeline`", pipeline, _PIPELINE)
    require_keys("`settings`", manifest["settings"], _SETTINGS)
    require_keys("`operating_point`", point, _POINT)
    for source in pipeline["sources"]:
        require_keys("a source", source, _SOURCE)

    classes = manifest["classes"]
    counts = {pipeline["counts"]["num_labels"], len(manifest["training"]["label_counts"])}
    named = {*manifest["vocabulary"], *(code for e in manifest["hierarchy"] or () for code in e)}
    faults = {
        "`threshold` must be from 0 to 1": not 0 <= point["threshold"] <= 1,
        "`top_k` must be at least 1": point["top_k"] is not None and point["top_k"] < 1,
        "`routed` must be at least 1": pipeline["routed"] < 1,
        "`most_words` must be at least 1": pipeline["most_words"] < 1,
        f"`correction` must be among {CORRECTIONS}": pipeline["correction"] not in CORRECTIONS,
        f"`classes` lists {len(classes):,} labels, and the weights are for {max(counts):,}. Use "
        "`capsmlc update` to add labels, and --exclude to retire them": counts != {len(classes)},
        "`exclude` has a label that `classes` lacks": set(point["exclude"]) - set(classes),
        "the hierarchy or the vocabulary has a label that `classes` lacks": named - set(classes),
    }
    for fault, found in faults.items():
        if found:
            raise InputError(fault)


def require_keys(
    name: str, found: Mapping[str, Any], types: Mapping[str, Any], optional: Collection[str] = ()
) -> None:
    """Raises `InputError` unless `found` has just the keys of `types`, each of its type."""
    if unknown := sorted(found.keys() - types.keys() - set(optional)):
        raise InputError(f"{name} has the unknown key `{unknown[0]}`")
    for key, kind in types.items():
        kinds = kind if isinstance(kind, tuple) else (kind,)
        if key not in found:
            raise InputError(f"{name} lacks the key `{key}`")
        if type(found[key]) not in kinds:
            expected = _NAMES[float if float in kinds else kinds[0]]
            raise InputError(f"`{key}` must be {expected}. Received: {key}={found[key]!r:.80}")
