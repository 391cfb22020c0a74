"""One training run: read the texts, fit each source, and blend them."""

import dataclasses
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from keras_capsmlc.encoders.choice import choose_encoder
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.evaluation import Ranking, Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.pipeline.storage import load_model
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.sources.job import Job, Split
from keras_capsmlc.sources.ranker import RankerSource
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.options import among
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.sketch import sketch_of
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.word_vectors import vector_size
from keras_capsmlc.training import hints, rounds
from keras_capsmlc.training.fine_tuning import fine_tuned
from keras_capsmlc.training.fitting import Fits, fit_rounds, taking_part
from keras_capsmlc.training.material import Material, Read, read, warn_if_few
from keras_capsmlc.training.measuring import Judge, Judged, measured
from keras_capsmlc.training.settings import AUTO, Settings
from keras_capsmlc.training.strategy import is_chief
from keras_capsmlc.training.teaching import taught_rounds
from keras_capsmlc.training.textless import for_run
from keras_capsmlc.training.updating import from_vocabulary
from keras_capsmlc.training.vocabulary import model_labels, with_parents

_FOLDS, _SLOW_FOLDS = 5, 3


class Outcome(NamedTuple):
    """A model, with its answers for the texts that judged it, and their labels."""

    model: TrainedModel
    ranking: Ranking | None = None
    truth: Truth | None = None


class Run:
    """Trains one model. What can be refused without reading the texts is refused here.

    Args:
        settings: What the user chose.
        strategy: Where Keras models train. The other sources are fitted on each worker's CPU.
        progress: Where to report.
        checkpoints: A folder for what each stage has finished.
        resume: Whether to continue from them.
    """

    def __init__(
        self,
        settings: Settings,
        strategy: tf.distribute.Strategy,
        progress: Progress,
        checkpoints: Path | None = None,
        resume: bool = False,
    ) -> None:
        self.settings, self.plan = settings, settings.plan()
        self.strategy, self.progress = strategy, progress
        self.checkpoints, self.resume = checkpoints, resume
        self.previous = load_model(settings.start_from) if settings.start_from else None
        self.encoder = self.previous.pipeline.encoder if self.previous else None
        if self.previous is not None:
            settings.require_like(self.previous.settings)
        if settings.vectors:
            vector_size(settings.vectors)
        if settings.encoder and settings.encoder != AUTO:
            self.encoder = self._load_encoder(settings.encoder)
        if settings.distil and not (settings.encoder or self.encoder):
            raise InputError("`distil` needs an `encoder`, whose model teaches the plain one.")

    def from_vocabulary(self, material: Material) -> Outcome:
        """Returns a model of the vocabulary alone."""
        if self.plan.recipe.source or self.previous or self.settings.distil:
            raise InputError("With no texts, only a new default model can be made.")
        if material.unlabelled:
            raise InputError("`unlabelled` texts need some labelled ones beside them.")
        labels = with_parents(material.vocabulary, material.find_hierarchy())
        encoder = self._encoder_for(" ".join((*x.names, x.description)) for x in labels)
        return Outcome(from_vocabulary(self.settings, labels, encoder))

    def train(self, material: Material) -> Outcome:
        """Returns the model.

        Raises:
            TrainingStopped: On Ctrl-C or a NaN loss. It holds the best model so far.
        """
        with tf.device("/CPU:0"):
            texts = read(material, self.plan, self.settings.seed, self.progress)
            hierarchy = material.find_hierarchy() or Hierarchy()
            earlier = self.previous.labels if self.previous else None
            labels, trained = model_labels(texts.training, material.vocabulary, hierarchy, earlier)
            job = self._job(texts, labels, trained)
            counts = job.training.counts.tolist() + [0] * (len(labels) - trained)
            truth = (texts.validation or texts.training).truth(labels, counts)
            judge = Judge(labels, truth, self.plan.trainer, self.settings.single_label)

            fits = self._fit(job)
            if len(texts.unlabelled) and fits.stopped is None:
                job, fits = self._teach(job, fits, judge, self._encoded(texts.unlabelled, job))
            textless, name_calibration = for_run(job, labels)
            judged = judge.blended(fits, job, textless)
            training: dict[str, Any] = {
                "texts": len(job.training),
                "label_counts": counts,
                "folds": 0 if job.validation else len(fits.rounds) - 1,
                **measured(judged, self._baseline(job, fits, judge, judged)),
                "history": fits.history,
                "finished": fits.stopped is None,
                "name_calibration": name_calibration,
                "columns": material.find_columns(),
                "sketch": self._sketch(fits.rounds[-1].training.texts),
            }
        model = TrainedModel(
            self.settings.to_json(), judged.pipeline, labels, judged.point, training
        )
        if fits.stopped is not None:
            raise TrainingStopped(model, fits.stopped)
        for hint in hints.hints(job, self.settings, judged.ranking):
            self.progress.say(hint)
        return Outcome(model, judged.ranking, truth)

    def _job(self, texts: Read, labels: Labels, trained: int) -> Job:
        """Returns what all the fits share, with the texts encoded."""
        own, plan = labels.select(labels.codes[:trained]), self.plan
        training = texts.training.split(own)
        validation = texts.validation.split(own) if texts.validation else None
        self._check(training, own, texts.unlabelled)
        self.progress.say(texts.summary(len(labels), trained))
        warn_if_few(len(validation or training), validation is None)
        if self.previous and validation and self.previous.trained_share(validation.texts.sample()):
            warnings.warn(
                f"{self.settings.start_from} has learned from some of the validation texts, so "
                "their figures will be too high. Give it a validation split that it has not seen.",
                stacklevel=2,
            )
        encoder = self._encoder_for(training.texts.sample())
        identity = {**texts.identity(labels), **self.settings.to_json()}
        job = Job(
            training=training,
            validation=validation,
            labels=own,
            recipe=plan.recipe,
            options=plan.options,
            given=plan.given,
            encoder=encoder,
            vectors=self.settings.vectors,
            routed=plan.trainer.routed,
            seed=self.settings.seed,
            strategy=self.strategy,
            checkpoint=Checkpoint(self.checkpoints, identity, self.resume, is_chief(self.strategy)),
            progress=self.progress,
            cross_validated=validation is None or plan.trainer.refit,
        )
        if plan.trainer.fine_tune and encoder is not None:
            tuning = dataclasses.replace(job, checkpoint=job.checkpoint.within("encoder"))
            job = dataclasses.replace(job, encoder=fine_tuned(tuning))
        splits = {
            name: dataclasses.replace(split, texts=self._encoded(split.texts, job))
            for name, split in (("training", training), ("validation", validation))
            if split is not None
        }
        return dataclasses.replace(job, **splits)  # type: ignore[arg-type]

    def _check(self, training: Split, labels: Labels, unlabelled: Texts) -> None:
        if self.settings.distil and not len(unlabelled):
            raise InputError("`distil` needs `unlabelled` texts, on which the encoder teaches.")
        if self.settings.single_label and len(
            several := hints.texts_with_several(training, labels)
        ):
            raise InputError(
                f"`single_label` gives a text one label, or one path of the hierarchy, but "
                f"{len(several):,} training texts have more, such as "
                f"{training.texts.string(several[0])[:60]!r}."
            )

    def _fit(self, job: Job) -> Fits:
        known = self.previous.pipeline.sources if self.previous else ()
        kinds = taking_part(self.plan.sources, job, known)
        if job.validation is not None:
            make = rounds.refitted if self.plan.trainer.refit else rounds.held_out
            return fit_rounds(kinds, job, make(job.training, job.validation), self.previous)
        is_slow = any(kind.is_slow for kind in kinds.values())
        folds = self.plan.trainer.folds or (_SLOW_FOLDS if is_slow else _FOLDS)
        return fit_rounds(
            kinds, job, rounds.cross_validation(job.training, folds, job.seed), self.previous
        )

    def _teach(self, job: Job, fits: Fits, judge: Judge, unlabelled: Texts) -> tuple[Job, Fits]:
        """Fits again, with the unlabelled texts as the model so far labels them."""
        teacher = judge.blended(fits, job, None)
        self.progress.say(f"Learning from {len(unlabelled):,} unlabelled texts.")
        taught = taught_rounds(fits, teacher.pipeline, teacher.point, unlabelled, self.progress)
        student = dataclasses.replace(job, checkpoint=job.checkpoint.within("taught"))
        kinds = {name: self.plan.sources[name] for name in fits.sources[-1]}
        if self.settings.distil:
            student = dataclasses.replace(student, encoder=None)
            return student, fit_rounds(taking_part(self.plan.sources, student), student, taught)
        return student, fit_rounds(kinds, student, taught, self.previous)

    def _baseline(self, job: Job, fits: Fits, judge: Judge, model: Judged) -> Judged | None:
        """Returns a linear model to compare with: the model's own first source, if that is one."""
        if model.pipeline.first[1].is_linear:
            alone = model.pipeline.blend is None
            return None if alone else judge.judged(model.pipeline.first_alone(), model.held)
        if fits.stopped is not None:
            return None
        linear = dataclasses.replace(
            job,
            recipe=Recipe.of_ranker(LabelTree),
            options=among(job.options, ("max_features", "stop_words")),
            checkpoint=job.checkpoint.within("baseline"),
        )
        try:
            fitted = fit_rounds({"ranker": RankerSource}, linear, fits.rounds)
            return judge.with_platt_scaling().blended(fitted, linear, None)
        except (InputError, KeyboardInterrupt) as error:
            # The model is trained by now, and a mere comparison must not cost it.
            warnings.warn(f"The linear baseline was skipped. {error}", stacklevel=2)
            return None

    def _encoder_for(self, texts: Iterable[str]) -> Encoder | None:
        if self.settings.encoder == AUTO:
            name = choose_encoder(texts)
            self.progress.say(f"Chose the encoder {name}.")
            self.settings = dataclasses.replace(self.settings, encoder=name)
            self.encoder = self._load_encoder(name)
        return self.encoder

    def _load_encoder(self, name: str) -> Encoder:
        return load_encoder(name, self.plan.trainer.max_length)

    def _encoded(self, texts: Texts, job: Job) -> Texts:
        return texts if job.encoder is None else texts.encoded(job.encoder, self.progress)

    def _sketch(self, texts: Texts) -> list[int]:
        earlier = self.previous.training.get("sketch", ()) if self.previous else ()
        return sketch_of(map(texts.string, range(len(texts))), earlier)
