"""One training run, as a line of steps: read, plan, split, fit the sources, blend, and judge."""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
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
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving.model_folder import presets
from keras_capsmlc.saving.storage import load_model
from keras_capsmlc.sources.job import Job, Split
from keras_capsmlc.sources.ranker import RankerSource
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.options import among, filled
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.sketch import sketch_of
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.word_vectors import vector_size
from keras_capsmlc.training import hints
from keras_capsmlc.training.amending import amended
from keras_capsmlc.training.blanks import without_unlabelled
from keras_capsmlc.training.blending import fit_blend
from keras_capsmlc.training.fine_tuning import fine_tuned
from keras_capsmlc.training.held_out import HeldOut
from keras_capsmlc.training.judging import Judged, gated, judge, measured
from keras_capsmlc.training.label_set import model_labels, share_with_parents, with_parents
from keras_capsmlc.training.plan import (
    Choice,
    Plan,
    Statistics,
    choose_parents,
    choose_start,
    make_plan,
)
from keras_capsmlc.training.reading import Material, Read, read
from keras_capsmlc.training.settings import AUTO, Settings, TrainerOptions
from keras_capsmlc.training.source_fitting import Fits, fit_rounds
from keras_capsmlc.training.splitting import rounds_of, set_aside
from keras_capsmlc.training.strategy import is_chief
from keras_capsmlc.training.teaching import taught_rounds
from keras_capsmlc.training.updating import from_vocabulary

_TruthOf = Callable[[np.ndarray], Truth]


class Outcome(NamedTuple):
    """A model, with its answers for the texts that judged it, and their labels."""

    model: TrainedModel
    ranking: Ranking | None = None
    truth: Truth | None = None


class _Trained(NamedTuple):
    """What fitting and blending one set of sources gives."""

    job: Job
    fits: Fits
    judged: Judged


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
        self.previous = load_model(settings.start_from) if settings.start_from else None
        self.encoder = self.previous.pipeline.encoder if self.previous else None
        if self.previous is not None:
            settings.require_like(self.previous.settings)
        if settings.vectors:
            vector_size(settings.vectors)
        if settings.encoder and settings.encoder != AUTO:
            self.encoder = load_encoder(settings.encoder, self.asked.max_length)
        if settings.distil and not (settings.encoder or self.encoder):
            raise InputError("`distil` needs an `encoder`, whose model teaches the plain one.")

    def from_vocabulary(self, material: Material) -> Outcome:
        """Returns a model of the vocabulary alone."""
        if self.request.recipe.source or self.previous or self.settings.distil:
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
            earlier = self.previous.labels if self.previous else Labels()
            texts = read(material, earlier, self.asked.folds is not None, self.progress)
            texts = without_unlabelled(texts, self.asked.blank_is_unlabelled, self.progress)
            start = self._start(texts)
            if start is not None and start.value == "corrected":
                return self._amend(texts, start)
            plan, labels, trained = self._plan(texts, start)
            if plan.sets_aside:
                training, validation = set_aside(texts.training, self.settings.seed)
                texts = dataclasses.replace(texts, training=training, validation=validation)
            job = self._job(texts, plan, labels, trained)
            truth_of = functools.partial(_truth, texts, job)
            rounds = rounds_of(
                job.training, job.validation, plan.folds, plan.trainer.refit, job.seed
            )
            fits = fit_rounds(plan.sources, job, rounds, self.previous)
            best = self._blend(job, fits, plan.trainer, truth_of)
            if len(texts.unlabelled) and fits.stopped is None:
                best = self._teach(best, plan, self._encoded(texts.unlabelled, job), truth_of)
            model = self._model(best, plan, texts, truth_of)
        if best.fits.stopped is not None:
            raise TrainingStopped(model, best.fits.stopped)
        ranking = best.judged.ranking
        for hint in hints.hints(self.settings, plan, job.training, job.trained, ranking):
            self.progress.say(hint)
        return Outcome(model, ranking, best.judged.held.truth)

    def _start(self, texts: Read) -> Choice | None:
        if self.previous is None:
            return None
        old, record = self.previous.labels, self.previous.training
        is_given = np.isin(old.codes, list(old.hierarchy.close(texts.training.codes)))
        counts, is_linear = (
            np.array(record["label_counts"]),
            self.previous.pipeline.first[1].is_linear,
        )
        covered = counts[is_given].sum() / counts.sum() if counts.any() else 1.0
        is_preset = self.settings.start_from in presets()
        return choose_start(
            len(texts.training) / max(record["texts"], 1), covered, is_preset, is_linear
        )

    def _amend(self, texts: Read, start: Choice) -> Outcome:
        assert self.previous is not None
        self.progress.say(f"The earlier model is {start.value}: {start.reason}.")
        earlier = self.previous.settings["options"]  # What it was trained with still holds.
        given = [x for x, value in self.request.options.items() if earlier.get(x, False) != value]
        given += ["unlabelled"] * bool(texts.unlabelled) + ["off_topic"] * bool(texts.off_topic)
        if unread := [x for x in given if x not in ("epochs", "min_steps", "blank_is_unlabelled")]:
            raise InputError(
                f"`{unread[0]}` cannot be honoured, since the earlier model is only corrected: "
                f"{start.reason}. Give the earlier texts too, as another --data."
            )
        model = amended(self.previous, texts, self.progress)
        model.settings = model.settings | {"start_from": self.settings.start_from}
        return Outcome(model)

    def _plan(self, texts: Read, start: Choice | None) -> tuple[Plan, Labels, int]:
        """Returns the plan, the model's labels, and how many of those have texts."""
        vocabulary, training = texts.vocabulary, texts.training
        asked = self.settings.parents
        if self.previous is not None and start is not None and start.value == "retrained":
            vocabulary = self.previous.labels | vocabulary
            asked = asked or self.previous.training.get("plan", {}).get("parents", {}).get("value")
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
            tuple(self.previous.pipeline.sources if self.previous else ()),
            len(texts.unlabelled),
        )
        decided = ({"parents": parents} if graph.edges else {}) | (
            {"start": start} if start else {}
        )
        return make_plan(corpus, self.request, decided), labels, trained

    def _job(self, texts: Read, plan: Plan, labels: Labels, trained: int) -> Job:
        """Returns what all the fits share, with the texts encoded."""
        own = labels.select(labels.codes[:trained])
        training = texts.training.split(own)
        validation = None if texts.validation is None else texts.validation.split(own)
        self._check(training, validation, own, texts.unlabelled)
        held = "cross-validated" if validation is None else f"{len(validation):,} validation texts"
        others = f" ({len(labels) - trained:,} with no texts)" * (len(labels) > trained)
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
            training = dataclasses.replace(training, texts=self._encoded(training.texts, job))
        if validation is not None:
            validation = dataclasses.replace(validation, texts=self._encoded(validation.texts, job))
        return dataclasses.replace(job, training=training, validation=validation)

    def _check(
        self, training: Split, validation: Split | None, labels: Labels, unlabelled: Texts
    ) -> None:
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
        hints.warn_if_few(len(validation or training), validation is None)
        if self.previous and validation and self.previous.trained_share(validation.texts.sample()):
            warnings.warn(
                f"{self.settings.start_from} has learned from some of the validation texts, so "
                "their figures will be too high. Give it a validation split that it has not seen.",
                stacklevel=2,
            )

    def _blend(self, job: Job, fits: Fits, options: TrainerOptions, truth_of: _TruthOf) -> _Trained:
        """Fits the blend and the threshold on the held-out texts."""
        sources, texts = fits.sources[-1], len(job.training)
        held = HeldOut.of(fits, truth_of, len(job.labels), options.routed)
        counts = LabelCounts.of(job.training.counts, texts, len(job.labels))
        is_alone = job.recipe.source is not None or len(sources) == 1
        blend = fit_blend(held, sources, counts, texts, options, is_alone)
        correction = Correction.of(job.labels, options.correction)
        pipeline = Pipeline(sources, counts, blend, held.routed, job.encoder, correction)
        return _Trained(
            job, fits, self._judge(pipeline, held.judges(), job, is_alone and not options.calibrate)
        )

    def _judge(self, pipeline: Pipeline, held: HeldOut, job: Job, is_raw: bool) -> Judged:
        counts = held.truth.train_counts[: len(job.labels)].tolist()
        return judge(
            pipeline, held, job.labels, counts if self.settings.single_label else None, is_raw
        )

    def _teach(
        self, teacher: _Trained, plan: Plan, unlabelled: Texts, truth_of: _TruthOf
    ) -> _Trained:
        """Fits again with the unlabelled texts, as the teacher labels them. Keeps the better."""
        rounds = taught_rounds(teacher.fits, teacher.judged, unlabelled, self.progress)
        job = dataclasses.replace(teacher.job, checkpoint=teacher.job.checkpoint.within("taught"))
        kinds, previous = plan.sources, self.previous
        if self.settings.distil:
            job, previous = dataclasses.replace(job, encoder=None), None
            kinds = {name: kind for name, kind in kinds.items() if not kind.needs_encoder}
        student = self._blend(job, fit_rounds(kinds, job, rounds, previous), plan.trainer, truth_of)
        if (
            self.settings.distil
            or student.fits.stopped
            or student.judged.quality > teacher.judged.quality
        ):
            return student
        self.progress.say("They did not help on the held-out texts, so the model is without them.")
        return teacher

    def _model(self, best: _Trained, plan: Plan, texts: Read, truth_of: _TruthOf) -> TrainedModel:
        job, fits, judged = best
        record = measured(judged, self._baseline(best, plan, truth_of))
        learned = fits.rounds[-1].training.texts
        earlier = self.previous.training.get("sketches", []) if self.previous else []
        record |= {
            "texts": len(job.training),
            "label_counts": judged.held.truth.train_counts[: len(job.labels)].tolist(),
            "folds": 0 if job.validation else len(fits.rounds) - 1,
            "plan": plan.to_json(),
            "history": fits.history,
            "finished": fits.stopped is None,
            "columns": texts.columns,
            "sketches": [*earlier, sketch_of(learned.sample(len(learned) + 1))],
        }
        pipeline = gated(
            judged, plan.trainer.handed_over, learned, self._encoded(texts.off_topic, job)
        )
        return TrainedModel(self._saved(plan).to_json(), pipeline, job.labels, judged.point, record)

    def _baseline(self, model: _Trained, plan: Plan, truth_of: _TruthOf) -> Judged | None:
        """Returns a linear model to compare with: the model's own first source, if that is one."""
        job, fits, (pipeline, held) = (
            model.job,
            model.fits,
            (model.judged.pipeline, model.judged.held),
        )
        if pipeline.first[1].is_linear:
            return pipeline.blend.with_texts and self._judge(
                pipeline.first_alone(), held, job, False
            )
        if fits.stopped is not None:
            return None
        linear = dataclasses.replace(
            job,
            recipe=Recipe.of_ranker(LabelTree),
            options=among(job.options, ("max_features", "stop_words", "tuned_on_validation")),
            checkpoint=job.checkpoint.within("baseline"),
        )
        platt = dataclasses.replace(plan.trainer, calibrate=True, rich_calibration=False)
        try:
            fitted = fit_rounds({"ranker": RankerSource}, linear, fits.rounds)
            return self._blend(linear, fitted, platt, truth_of).judged
        except (InputError, KeyboardInterrupt) as error:
            # The model is trained by now, and a mere comparison must not cost it.
            warnings.warn(f"The linear baseline was skipped. {error}", stacklevel=2)
            return None

    def _encoder_name(self, texts: Iterable[str]) -> str | None:
        if self.settings.encoder == AUTO:
            self.progress.say(f"Chose the encoder {(name := choose_encoder(texts))}.")
            return name
        return self.settings.encoder or (self.encoder and self.settings.start_from)

    def _encoder(self, plan: Plan) -> Encoder | None:
        return (
            self.encoder
            or (plan.encoder and load_encoder(plan.encoder, self.asked.max_length))
            or None
        )

    def _saved(self, plan: Plan) -> Settings:
        """Returns the settings with which the same model would be trained again."""
        return dataclasses.replace(self.settings, encoder=self.settings.encoder and plan.encoder)

    def _encoded(self, texts: Texts, job: Job) -> Texts:
        return (
            texts if job.encoder is None or not texts else texts.encoded(job.encoder, self.progress)
        )


def _truth(texts: Read, job: Job, rows: np.ndarray) -> Truth:
    """Returns the labels at some places among the training and then the validation texts."""
    count, close = len(texts.training), job.labels.hierarchy.close
    parts = [(texts.training, rows[rows < count]), (texts.validation, rows[rows >= count] - count)]
    lists = itertools.chain(*(part.lists(own) for part, own in parts if part is not None))
    counts = np.pad(job.training.counts, (0, len(job.labels) - len(job.trained)))
    return Truth.of(map(close, lists), job.labels.codes, counts)
