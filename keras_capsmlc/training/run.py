"""One training run, as a line of steps: read, plan, split, fit the sources, blend, and judge."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.choice import AUTO, choose_encoder
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.evaluation import Ranking, Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.sources.job import Job
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.options import filled
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.word_vectors import vector_size
from keras_capsmlc.training import hints
from keras_capsmlc.training.assembly import Assembly
from keras_capsmlc.training.blanks import without_unlabelled
from keras_capsmlc.training.fine_tuning import fine_tuned
from keras_capsmlc.training.judging import LEAST_FOR_A_GATE, can_gate
from keras_capsmlc.training.label_set import model_labels, share_with_parents, with_parents
from keras_capsmlc.training.plan import (
    Plan,
    Statistics,
    choose_parents,
    make_plan,
)
from keras_capsmlc.training.reading import Material, Read, read
from keras_capsmlc.training.settings import Settings, TrainerOptions
from keras_capsmlc.training.source_fitting import fit_rounds
from keras_capsmlc.training.splitting import rounds_of, set_aside
from keras_capsmlc.training.strategy import is_chief
from keras_capsmlc.training.typos import refuse_typos, warn_of_typos
from keras_capsmlc.training.updating import from_vocabulary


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
        self.settings, self.request = settings, settings.request()
        self.strategy, self.progress = strategy, progress
        self.checkpoints, self.resume = checkpoints, resume
        self.asked = filled(TrainerOptions, {**self.request.recipe.options, **self.request.options})
        self.encoder: Encoder | None = None
        if settings.vectors:
            vector_size(settings.vectors)
        if settings.encoder and settings.encoder != AUTO:
            self.encoder = load_encoder(settings.encoder, self.asked.max_length)
        if settings.distil and not settings.encoder:
            raise InputError("`distil` needs an `encoder`, whose model teaches the plain one.")

    def from_vocabulary(self, material: Material) -> Outcome:
        """Returns a model of the vocabulary alone."""
        if self.request.recipe.source or self.settings.start_from or self.settings.distil:
            raise InputError("With no texts, only a new default model can be made.")
        if material.unlabelled or material.off_topic:
            raise InputError("`unlabelled` and `off_topic` texts need labelled ones beside them.")
        parents = choose_parents(self.settings.parents, material.vocabulary.is_thesaurus, 0.0)
        hierarchy = material.find_hierarchy() or Hierarchy()
        labels = with_parents(material.vocabulary, hierarchy, parents.value)
        name = self._encoder_name(" ".join((*x.names, x.description)) for x in labels)
        has_parents = hierarchy.edges or material.vocabulary.hierarchy.edges
        corpus = Statistics(0, 0, 0, None, len(labels), 0, name)
        plan = make_plan(corpus, self.request, {"parents": parents} if has_parents else {})
        self.progress.say(str(plan))
        with tf.device("/CPU:0"):
            return Outcome(from_vocabulary(self._saved(plan), plan, labels, self._encoder(plan)))

    def train(self, material: Material) -> Outcome:
        """Returns the model.

        Raises:
            TrainingStopped: On Ctrl-C or a NaN loss. It holds the best model so far.
        """
        with tf.device("/CPU:0"):
            texts = read(material, Labels(), self.asked.folds is not None, self.progress)
            refuse_typos(texts, Labels())
            texts = texts.hiding_lone_words(texts.vocabulary, self.asked.refit)
            texts = without_unlabelled(texts, self.asked.blank_is_unlabelled, self.progress)
            plan, labels, trained = self._plan(texts)
            if plan.sets_aside:
                training, validation = set_aside(texts.training, self.settings.seed)
                texts = dataclasses.replace(texts, training=training, validation=validation)
            job = self._job(texts, plan, labels, trained)
            rounds = rounds_of(
                job.training,
                job.validation,
                plan.folds,
                plan.trainer.refit,
                job.seed,
                trained < len(labels),
            )
            fits = fit_rounds(plan.sources, job, rounds)
            assembly = Assembly(self._saved(plan), plan, texts)
            best = assembly.blend(job, fits, plan.trainer)
            if len(texts.unlabelled) and fits.stopped is None:
                best = assembly.teach(best)
            model = assembly.model(best)
        if best.fits.stopped is not None:
            raise TrainingStopped(model, best.fits.stopped)
        ranking = best.judged.ranking
        for hint in hints.hints(self.settings, plan, job.training, job.trained, ranking):
            self.progress.say(hint)
        if not model.training["validation"]:
            return Outcome(model)
        return Outcome(model, ranking, best.judged.held.truth)

    def _plan(self, texts: Read) -> tuple[Plan, Labels, int]:
        """Returns the plan, the model's labels, and how many of those have texts."""
        vocabulary, training = texts.vocabulary, texts.training
        asked = self.settings.parents
        warn_of_typos(training, vocabulary)
        graph = vocabulary.hierarchy | texts.hierarchy
        parents = choose_parents(
            asked, vocabulary.is_thesaurus, share_with_parents(training, graph)
        )
        labels, trained = model_labels(
            training, vocabulary, texts.hierarchy, parents.value, bool(asked)
        )
        corpus = Statistics(
            len(training),
            len(training.texts.words.values),
            training.given.nnz,
            None if texts.validation is None else texts.validation.given.nnz,
            len(labels),
            trained,
            self._encoder_name(training.texts.sample()),
        )
        decided = {"parents": parents} if graph.edges else {}
        return make_plan(corpus, self.request, decided), labels, trained

    def _job(self, texts: Read, plan: Plan, labels: Labels, trained: int) -> Job:
        """Returns what all the fits share, with the texts encoded."""
        own = labels.select(labels.codes[:trained])
        training = texts.training.split(own)
        validation = None if texts.validation is None else texts.validation.split(own)
        hints.require_trainable(self.settings, training, own, texts.unlabelled)
        has_label = np.diff((validation or training).labels.indptr) > 0
        if texts.off_topic and not can_gate(plan.trainer.handed_over, has_label):
            raise InputError(
                f"`off_topic` cannot be honoured: a gate needs {LEAST_FOR_A_GATE} held-out texts "
                "with labels, and `handed_over` above 0."
            )
        hints.warn_if_few(len(validation or training), validation is None)
        held = "cross-validated" if validation is None else f"{len(validation):,} validation texts"
        others = f" ({len(labels) - trained:,} with no texts)" if len(labels) > trained else ""
        self.progress.say(
            f"{len(training):,} training texts, {held}, {len(labels):,} labels{others}."
        )
        self.progress.say(str(plan))
        identity = {**texts.identity(), **self._saved(plan).to_json()}
        checkpoint = Checkpoint(self.checkpoints, identity, self.resume, is_chief(self.strategy))
        parts = self.request.recipe, plan.options, self._encoder(plan), self.settings.seed
        job = Job(training, validation, labels, *parts, self.strategy, checkpoint, self.progress)
        if plan.trainer.fine_tune and job.encoder is not None:
            tuning = dataclasses.replace(job, checkpoint=job.checkpoint.within("encoder"))
            job = dataclasses.replace(job, encoder=fine_tuned(tuning))
        # Names are matched on the held-out texts alone, which spares a large corpus the encoder.
        is_read = any(x.needs_encoder or x.reads_vectors for x in plan.sources.values())
        if is_read or plan.folds or not (validation and validation.labels.nnz):
            training = training.encoded(job.encoder, self.progress)
        validation = validation and validation.encoded(job.encoder, self.progress)
        return dataclasses.replace(job, training=training, validation=validation)

    def _encoder_name(self, texts: Iterable[str]) -> str | None:
        if self.settings.encoder == AUTO:
            self.progress.say(f"Chose the encoder {(name := choose_encoder(texts))}.")
            return name
        return self.settings.encoder

    def _encoder(self, plan: Plan) -> Encoder | None:
        return (
            self.encoder
            or (plan.encoder and load_encoder(plan.encoder, self.asked.max_length))
            or None
        )

    def _saved(self, plan: Plan) -> Settings:
        """Returns the settings with which the same model would be trained again."""
        return dataclasses.replace(self.settings, encoder=self.settings.encoder and plan.encoder)
