"""Makes a zero-shot model of a vocabulary, and gives a model a newer one, with no texts."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.vocabulary.languages import in_language_of
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.pipeline.blend import Blend
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.correction import HierarchyRule, lineages
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.scoring import score, score_name
from keras_capsmlc.pipeline.trained_model import TrainedModel, TrainingRecord
from keras_capsmlc.sources.mentions.name_index import mentioning_shares
from keras_capsmlc.sources.source import Source
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import as_tensor, split_words
from keras_capsmlc.training.label_set import with_parents
from keras_capsmlc.training.plan import Plan, Statistics, choose_parents, make_plan
from keras_capsmlc.training.settings import Settings
from keras_capsmlc.training.stacking import name_outputs, usual_calibration

# With no texts, nothing measures this. F1 is best near half of its own value.
_THRESHOLD = 0.25


def from_vocabulary(
    settings: Settings, plan: Plan, labels: Labels, encoder: Encoder | None
) -> TrainedModel:
    """Returns a model that knows the labels by their words alone."""
    kinds = plan.sources.items()
    sources = {name: kind.of_names(labels, encoder, plan.options, None) for name, kind in kinds}
    counts = LabelCounts.of(np.zeros(0), 0, len(labels))
    blend = Blend.of(without_texts=_usual(sources, len(labels), encoder))
    correction = HierarchyRule.of(labels, plan.trainer.correction)
    pipeline = Pipeline(sources, counts, blend, plan.trainer.routed, encoder, correction)
    training: TrainingRecord = {
        "texts": 0,
        "label_counts": [0] * len(labels),
        "finished": True,
        "history": [],
        "validation": {},
        "precision_curve": [],
        "plan": plan.to_json(),
    }
    return TrainedModel(settings.to_json(), pipeline, labels, OperatingPoint(_THRESHOLD), training)


def updated(
    model: TrainedModel, newer: Labels | None, whole_vocabulary: bool | None = False
) -> TrainedModel:
    """Returns a model that also knows the new labels, names and parents of a vocabulary.

    `whole_vocabulary` is as for `TextClassifier.update`.
    """
    if not isinstance(newer, Labels):
        raise InputError(f"Expected `Labels`, such as `Labels.read` gives. Received: {newer!r:.80}")
    newer = newer if newer.language else in_language_of(model.labels, newer)
    if whole_vocabulary is None:
        _require_choice(model.labels, newer)
    merged = _as_released(model.labels, newer) if whole_vocabulary else model.labels | newer
    pipeline, record = model.pipeline, model.training.copy()
    earlier = record.get("plan", {}).get("parents", {}).get("value")
    earlier = "implied" if model.hierarchy else model.settings["parents"] or earlier
    parents = choose_parents(earlier, newer.is_thesaurus, 0.0)
    labels = with_parents(_with_heirs(merged), Hierarchy(), parents.value)
    if labels == model.labels and list(labels.retired) == list(model.labels.retired):
        return model
    if newer.hierarchy.edges:
        record["plan"] = record.get("plan", {}) | {"parents": parents._asdict()}
    record["label_counts"] = _moved_counts(record["label_counts"], model.labels, labels)
    with tf.device("/CPU:0"):
        mentioning = _mentioning(model, labels) * (np.array(record["label_counts"]) == 0)
        counts = pipeline.counts.extended(mentioning, record["texts"])
        sources, blend = _with_names(pipeline, labels, counts)
    method = pipeline.correction.method if pipeline.correction else "extension"
    parts: dict = {"counts": counts, "blend": blend, "correction": HierarchyRule.of(labels, method)}
    pipeline = dataclasses.replace(pipeline, sources=sources, **parts)
    model = dataclasses.replace(model, pipeline=pipeline, labels=labels, training=record)
    # What replaces an excluded label is excluded too.
    return dataclasses.replace(model, point=model.point_for(model.point.exclude or None))


def _lacking(old: Labels, newer: Labels) -> list[Label]:
    """Returns the labels in use that `newer` does not list, retire or refer to."""
    # A file with no parents at all leaves them to the model's hierarchy.
    graph = newer.hierarchy if newer.hierarchy.edges else old.hierarchy
    referred = {*graph.close(newer.codes), *newer.resolve(x.code for x in newer.retired)}
    return [x for x in old if not (x.deprecated or x.code in newer or x.code in referred)]


def _require_choice(old: Labels, newer: Labels) -> None:
    """Refuses a vocabulary that may be a whole release, or may be a long list of changes."""
    lacking = [label.code for label in _lacking(old, newer)]
    in_use = sum(not label.deprecated for label in old)
    if 0 < 2 * len(lacking) < in_use:
        raise InputError(
            f"The vocabulary has most of the model's {in_use:,} labels, but lacks "
            f"{listed(lacking)}. To retire what it lacks, pass --whole_vocabulary. To keep that in "
            "use, pass --nowhole_vocabulary. In Python, pass `whole_vocabulary=True` or `False`."
        )


def _as_released(old: Labels, release: Labels) -> Labels:
    """Returns the labels of both, with just those of the `release` in use.

    One that it lacks is replaced by the label that now has its name, if that name is unambiguous.
    """
    retired = []
    for label in _lacking(old, release):
        name = label.name or label.code
        is_its_own = old.resolve([name]) == [label.code]
        heirs = [code for code in release.resolve([name]) if is_its_own and code in release]
        retired.append(dataclasses.replace(label, deprecated=True, replaced_by=tuple(heirs)))
    in_use = {label.code for label in release if not label.deprecated}
    restore = functools.partial(dataclasses.replace, deprecated=False, replaced_by=())
    restored = Labels((restore(x) if x.code in in_use else x for x in old), retired=old.retired)
    merged = restored | release | Labels(retired)
    if not merged.resolve(old.codes):
        raise InputError(
            "The vocabulary has none of the model's labels, so --whole_vocabulary would retire "
            f"them all. It has {listed(release.codes, 3)}, and the model {listed(old.codes, 3)}."
        )
    return merged


def _with_heirs(labels: Labels) -> Labels:
    """Adds each replacement that is not listed, in the place of the label that it replaces."""
    heirs = {
        heir: Label(heir, parents=label.parents)
        for label in labels
        if label.deprecated
        for heir in labels.resolve([label.code])
        if heir not in labels
    }
    return labels | Labels(heirs.values())


def _moved_counts(counts: list[int], old: Labels, new: Labels) -> list[int]:
    """Returns each label's texts, with those of the labels that it now replaces or stands above."""
    count_of = dict(zip(old.codes, counts, strict=True))
    moved = np.pad(counts, (0, len(new) - len(old)))
    for code, before, after in zip(old.codes, lineages(old), lineages(new), strict=False):
        below = (x for x in old.hierarchy.children(code) if not old[x].deprecated)
        own = count_of[code] - sum(count_of[x] for x in below)
        if own > 0 and not old[code].deprecated:
            was, now = set(before.tolist()), set(after.tolist()) - {-1}
            moved[list(now - was)] += own
            moved[list(was - now)] -= 0 if new[code].deprecated else own
    return moved.clip(0).tolist()


def _mentioning(model: TrainedModel, labels: Labels) -> np.ndarray:
    """Returns each label's share of the training texts that mention a name which is new to it."""
    pipeline, shares = model.pipeline, np.zeros(len(labels))
    # Where no stems were counted, the linear layer's features tell the common words too.
    table = getattr(pipeline.sources.get("mentions"), "stems", None)
    table = table or getattr(pipeline.first[1], "features", None)
    known = {(label.code, name) for label in model.labels for name in label.names}
    fresh = {
        place: Label(label.code, names[0], tuple(names[1:]))
        for place, label in enumerate(labels)
        if (names := [name for name in label.names if (label.code, name) not in known])
    }
    if table and fresh:
        shares[[*fresh]] = mentioning_shares(Labels(fresh.values()), table)
    return shares


def _with_names(
    pipeline: Pipeline, labels: Labels, counts: LabelCounts
) -> tuple[dict[str, Source], Blend]:
    """Reads the names again and, if the blend cannot score a label by its name, lets it."""
    encoder, by_name, sources = pipeline.encoder, pipeline.blend.without_texts, {**pipeline.sources}
    corpus = Statistics(0, 0, 0, None, len(labels), counts.trained, encoder and "encoder")
    plan = make_plan(corpus, Settings().request())
    if by_name is not None and not name_outputs(sources, by_name.names):
        # These sources cannot read new names, so those of the plan take their place.
        sources = {x: each for x, each in sources.items() if score_name(x) not in by_name.names}
        by_name = None
    is_lacking = by_name is None and len(labels) > counts.trained
    kinds = {name: type(source) for name, source in sources.items() if source.by_name}
    kinds = {**plan.sources, **kinds} if is_lacking else kinds
    options = {**plan.options, "spelled_acronyms": "mentions" not in kinds}
    for name, kind in kinds.items():
        sources[name] = kind.of_names(labels, encoder, options, sources.get(name))
    if is_lacking:
        by_name = _usual({x: y for x, y in sources.items() if y.by_name}, len(labels), encoder)
    return sources, Blend.of(**pipeline.blend.parts() | {"without_texts": by_name})


def _usual(sources: Mapping[str, Source], num_labels: int, encoder: Encoder | None) -> Calibration:
    """Returns the shipped calibration of the outputs that these sources turn out to have."""
    batch, first = Batch(split_words(as_tensor([""])), encoder), tf.zeros([1, 1], tf.int32)
    found = score(sources, LabelCounts(num_labels, 0), batch, 0, first)
    return usual_calibration(name_outputs(sources, found.named))
