"""One training run: read the texts, fit each source, and blend them."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_capsmlc.data import Record
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.evaluation import Truth, figures, precision_curve
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.storage import load_model
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.ranker import RankerSource
from keras_capsmlc.sources.source import Fitted
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.encoders.loading import load_encoder
from keras_capsmlc.training.blending import HeldOut, scores_of
from keras_capsmlc.training.holdout import Holdout
from keras_capsmlc.training.reading import Labelled
from keras_capsmlc.training.settings import Settings
from keras_capsmlc.training.strategy import is_chief


class Run:
    def __init__(
        self, settings: Settings, strategy: tf.distribute.Strategy, progress: Progress
    ) -> None:
        self.settings, self.plan = settings, settings.plan()
        self.strategy, self.progress = strategy, progress
        self.previous = load_model(settings.start_from) if settings.start_from else None
        self.encoder = self.previous and self.previous.pipeline.encoder
        if self.previous is not None:
            settings.require_like(self.previous.settings)
        if settings.encoder:
            self.encoder = load_encoder(settings.encoder, self.plan.trainer.max_length)

    def train(
        self,
        records: Iterable[Record],
        validation_records: Iterable[Record] | None,
        find_hierarchy: Callable[[], Hierarchy | None],
        checkpoints: Path | None = None,
        resume: bool = False,
    ) -> TrainedModel:
        with tf.device("/CPU:0"):
            texts = self._read(records, validation_records)
            labels = _labels(texts[0], find_hierarchy() or Hierarchy())
            self.progress.say(
                f"{len(texts[0].texts):,} training texts, {len(texts[1].texts):,} validation "
                f"texts, {len(labels):,} labels."
            )
            identity = {
                "texts": [part.digest for part in texts],
                "hierarchy": labels.hierarchy.edges,
                **self.settings.to_json(),
            }
            checkpoint = Checkpoint(checkpoints, identity, resume, is_chief(self.strategy))
            splits = [part.split(labels) for part in texts]
            if self.encoder is not None:
                splits = [
                    dataclasses.replace(s, texts=s.texts.encoded(self.encoder, self.progress))
                    for s in splits
                ]
            plan = self.plan
            job = Job(
                *splits,
                labels,
                plan.recipe,
                plan.options,
                plan.given,
                self.encoder,
                self.settings.vectors,
                plan.trainer.routed,
                self.settings.seed,
                self.strategy,
                checkpoint,
                self.progress,
            )
            fitted: dict[str, Fitted] = {}
            for name, kind in plan.sources.items():
                own = dataclasses.replace(job, checkpoint=checkpoint.within(name))
                if self.previous is not None:
                    own = dataclasses.replace(
                        own,
                        previous=self.previous.pipeline.sources.get(name),
                        previous_labels=self.previous.labels,
                    )
                fitted[name] = kind.fit(own)
                job = dataclasses.replace(job, shortlists=job.shortlists or fitted[name].shortlists)
                if stopped := fitted[name].stopped:
                    break
            counts = job.training.counts
            truth = texts[1].truth(labels, counts)
            pipeline, held = self._blended(
                {n: f.source for n, f in fitted.items()}, job, truth, plan.trainer.rich_calibration
            )
            ranking, point = held.decided(pipeline)
            measured: dict[str, Any] = {
                "texts": len(job.training),
                "label_counts": counts.tolist(),
                "validation": {"model": figures(ranking, truth)},
                "precision_curve": precision_curve(ranking, truth),
                "history": [e for f in fitted.values() for e in f.history],
                "finished": stopped is None,
            }
            if pipeline.first[1].is_linear:
                alone, its_point = held.decided(pipeline.first_alone())
                measured["validation"]["baseline"] = figures(alone, truth)
                measured |= {
                    "baseline_threshold": its_point.threshold,
                    "candidate_recall": held.candidate_recall(pipeline.routed),
                }
            elif stopped is None:
                linear = RankerSource.fit(
                    dataclasses.replace(
                        job,
                        recipe=Recipe.of_ranker(LabelTree),
                        options={},
                        checkpoint=checkpoint.within("baseline"),
                    )
                )
                other, its_held = self._blended({"ranker": linear.source}, job, truth, False)
                measured["validation"]["baseline"] = figures(its_held.decided(other)[0], truth)
        model = TrainedModel(self.settings.to_json(), pipeline, labels, point, measured)
        if stopped is not None:
            raise TrainingStopped(model, stopped)
        return model

    def _blended(
        self, sources: Any, job: Any, truth: Truth, in_context: bool
    ) -> tuple[Pipeline, HeldOut]:
        held = HeldOut(scores_of(sources, job.validation.texts, job.routed), truth)
        correction = Correction.of(job.labels, self.plan.trainer.correction)
        return Pipeline(
            len(job.labels),
            sources,
            *held.calibrations(job.training.counts, in_context),
            job.routed,
            self.encoder,
            correction,
        ), held

    def _read(
        self, records: Iterable[Record], validation_records: Iterable[Record] | None
    ) -> tuple[Labelled, Labelled]:
        holdout = Holdout(self.settings.seed)
        if validation_records is None:
            records = holdout.training(records)
        texts = Labelled.read(records, self.progress)
        if not texts.codes:
            raise InputError("Training needs texts with labels, and none has any.")
        records = holdout.validation() if validation_records is None else validation_records
        held = Labelled.read(records, self.progress)
        if set(held.codes).isdisjoint(texts.codes):
            warnings.warn(
                "No validation text has a training label, so the training texts stand in. The "
                "probabilities and the validation figures will be too high: add more texts.",
                stacklevel=2,
            )
            return texts, texts
        return texts, held


def _labels(texts: Labelled, hierarchy: Hierarchy) -> Labels:
    """Returns the training labels with their ancestors."""
    codes = set(hierarchy.close(texts.codes))
    if hierarchy.edges and codes.isdisjoint(hierarchy.labels):
        warnings.warn("The hierarchy names none of the training labels.", stacklevel=2)
    return Labels(Label(code, parents=hierarchy.parents(code)) for code in sorted(codes))
