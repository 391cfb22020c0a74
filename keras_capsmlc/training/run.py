"""One training run, as a line of steps: read, plan, split, fit, stack, self-train and validate."""

import contextlib
import dataclasses
import functools
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.choice import AUTO, choose_encoder
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.evaluation import Ranking, Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import build_network
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.sources.linear import RankerSource
from keras_capsmlc.sources.network import NetworkSource
from keras_capsmlc.sources.source import Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.options import among, filled
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.word_vectors import vector_size
from keras_capsmlc.training import label_set, validation
from keras_capsmlc.training.blanks import without_unlabelled
from keras_capsmlc.training.fine_tuning import fine_tuned
from keras_capsmlc.training.folds import Fits, fit_sources, folds_of, set_aside
from keras_capsmlc.training.label_set import with_parents
from keras_capsmlc.training.plan import FEW_TEXTS, Plan, Statistics, choose_parents, make_plan
from keras_capsmlc.training.reading import Material, ReadTexts, read
from keras_capsmlc.training.self_training import pseudo_labelled
from keras_capsmlc.training.settings import Settings, TrainerOptions
from keras_capsmlc.training.stacking import HeldOut, stack
from keras_capsmlc.training.strategy import is_chief
from keras_capsmlc.training.typos import refuse_typos, warn_of_typos
from keras_capsmlc.training.updating import from_vocabulary
from keras_capsmlc.training.validation import Validated

_MANY_UNANSWERED = 0.25


class Outcome(NamedTuple):
    """A model, with its answers for the held-out texts, and their labels."""

    model: TrainedModel
    ranking: Ranking | None = None
    truth: Truth | None = None


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds Keras, which reseeds Python and NumPy too, and then gives the caller theirs back.

    Otherwise each `fit` in a shuffled cross-validation would be followed by the same shuffle.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    keras.utils.set_random_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@dataclasses.dataclass
class Run:
    """Trains one model. What can be refused without reading the texts is refused when it is made.

    Attributes:
        settings: What the user chose.
        strategy: Where Keras models train. The other sources are fitted on each worker's CPU.
        progress: Where to report.
        checkpoints: A folder for what each stage has finished.
        resume: Whether to continue from them.
        full_plan: Whether to print all of the plan, and not just what takes part.
    """

    settings: Settings
    strategy: tf.distribute.Strategy
    progress: Progress
    checkpoints: Path | None = None
    resume: bool = False
    full_plan: bool = False

    def __post_init__(self) -> None:
        self.request, self.encoder = self.settings.request(), None
        self.asked = filled(TrainerOptions, {**self.request.recipe.options, **self.request.options})
        if self.settings.vectors:
            vector_size(self.settings.vectors)
        if self.settings.encoder and self.settings.encoder != AUTO:
            self.encoder = load_encoder(self.settings.encoder, self.asked.max_length)
        if self.settings.distil and not self.settings.encoder:
            raise InputError("`distil` needs an `encoder`, whose model gives the pseudo-labels.")

    def train(self, material: Material) -> Outcome:
        """Returns the model: a zero-shot one if there is only a vocabulary.

        Raises:
            TrainingStopped: On Ctrl-C or a NaN loss. It holds the best model so far.
        """
        with seeded(self.settings.seed), tf.device("/CPU:0"):
            if material.vocabulary and material.records == []:
                return self._from_vocabulary(material)
            texts = read(material, Labels(), self.asked.folds is not None, self.progress)
            refuse_typos(texts, Labels())
            texts = texts.hiding_lone_words(texts.vocabulary, self.asked.refit)
            texts = without_unlabelled(texts, self.asked.blank_is_unlabelled, self.progress)
            return self._from_texts(texts)

    def _from_vocabulary(self, material: Material) -> Outcome:
        if self.request.recipe.source or self.settings.start_from or self.settings.distil:
            raise InputError("With no texts, only a new default model can be made.")
        if material.unlabelled or material.off_topic:
            raise InputError("`unlabelled` and `off_topic` texts need labelled ones beside them.")
        parents = choose_parents(self.settings.parents, material.vocabulary.is_thesaurus, 0.0)
        graph = material.vocabulary.hierarchy | (material.find_hierarchy() or Hierarchy())
        labels = label_set.with_parents(material.vocabulary, graph, parents.value)
        self._choose_encoder(" ".join((*x.names, x.description)) for x in labels)
        corpus = Statistics(0, 0, 0, None, len(labels), 0, self.settings.encoder)
        plan = make_plan(corpus, self.request, parents if graph.edges else None)
        self.progress.say(plan.describe(self.full_plan))
        return Outcome(from_vocabulary(self.settings, plan, labels, self.encoder))

    def _from_texts(self, texts: ReadTexts) -> Outcome:
        plan, setup = self._plan(texts)
        if plan.sets_aside:
            kept, held = set_aside(texts.training, setup.seed)
            texts = texts._replace(training=kept, validation=held)
        whole = self._numbered(texts, plan, setup)
        if plan.trainer.fine_tune and setup.encoder is not None:
            setup = setup._replace(encoder=fine_tuned(whole, setup))
        whole = _encoded(whole, plan, setup)
        training, is_zero_shot = whole.training, len(setup.trained) < len(setup.labels)
        folds = folds_of(whole, plan.folds, plan.trainer.refit, setup.seed, is_zero_shot)

        fit = functools.partial(self._fit, texts, training)
        fits, best = fit(plan.sources, folds, setup, plan.trainer)
        if len(texts.unlabelled) and fits.stopped is None:
            unlabelled = texts.unlabelled.encoded(setup.encoder, self.progress)
            self.progress.say(f"Self-training on {len(unlabelled):,} unlabelled texts.")
            splits, kinds = pseudo_labelled(fits, best, unlabelled), plan.sources
            if self.settings.distil:
                setup = setup._replace(encoder=None)
                kinds = {name: kind for name, kind in kinds.items() if not kind.needs_encoder}
            again = fit(kinds, _within(folds, "self-training"), setup, plan.trainer, splits)
            if again[1].quality > best.quality or self.settings.distil or again[0].stopped:
                fits, best = again
            else:
                self.progress.say("Self-training did not help, so the first model is kept.")

        baseline = self._baseline(fit, fits, best, setup, plan.trainer)
        record = validation.record_of(best, baseline, len(training)) | {
            "folds": 0 if whole.validation else len(fits.folds) - 1,
            "plan": plan.to_json(),
            "history": fits.history,
            "finished": fits.stopped is None,
            "columns": texts.columns,
            "digests": texts.set_digests,
        }
        is_measured = folds[0].validation is not folds[0].training
        if not is_measured:  # Figures on its own training texts would flatter it.
            record |= {"validation": {}, "precision_curve": []}
        off_topic = texts.off_topic.encoded(setup.encoder, self.progress)
        learned = fits.folds[-1].training.texts
        pipeline = validation.gated(best, plan.trainer.handed_over, learned, off_topic)
        model = TrainedModel(self.settings.to_json(), pipeline, setup.labels, best.point, record)
        if fits.stopped is not None:
            raise TrainingStopped(model, fits.stopped)
        self._give_hints(plan, training, setup.trained, best.ranking)
        return Outcome(model, best.ranking, best.held.truth) if is_measured else Outcome(model)

    def _plan(self, texts: ReadTexts) -> tuple[Plan, Setup]:
        vocabulary, training, asked = texts.vocabulary, texts.training, self.settings.parents
        warn_of_typos(training, vocabulary)
        graph = vocabulary.hierarchy | texts.hierarchy
        share = label_set.share_with_parents(training, graph)
        parents = choose_parents(asked, vocabulary.is_thesaurus, share)
        labels, trained = label_set.model_labels(
            training, vocabulary, texts.hierarchy, parents.value, bool(asked)
        )
        self._choose_encoder(training.texts.sample())
        sizes = len(training), len(training.texts.words.values), training.labels.nnz
        held = None if texts.validation is None else texts.validation.labels.nnz
        corpus = Statistics(*sizes, held, len(labels), trained, self.settings.encoder)
        plan = make_plan(corpus, self.request, parents if graph.edges else None)
        own, recipe = labels.select(labels.codes[:trained]), self.request.recipe
        encoder, seed = self.encoder, self.settings.seed
        return plan, Setup(labels, own, recipe, plan.options, encoder, seed, self.strategy)

    def _choose_encoder(self, texts: Iterator[str]) -> None:
        """Settles "auto", so that the saved settings would train the same model again."""
        if self.settings.encoder == AUTO:
            self.progress.say(f"Chose the encoder {(name := choose_encoder(texts))}.")
            self.settings = dataclasses.replace(self.settings, encoder=name)
            self.encoder = load_encoder(name, self.asked.max_length)

    def _numbered(self, texts: ReadTexts, plan: Plan, setup: Setup) -> Fold:
        """Checks that the texts suit the settings, and announces the run. Returns all its texts."""
        training, held = texts.training.numbered(setup.trained), texts.validation
        held = None if held is None else held.numbered(setup.trained, len(training))
        if self.settings.distil and not len(texts.unlabelled):
            raise InputError("`distil` needs `unlabelled` texts, for the encoder's model to label.")
        if self.settings.single_label:
            label_set.require_single_labels(training, setup.trained)
        has_label = ~(held or training).is_blank
        if texts.off_topic and not validation.can_gate(plan.trainer.handed_over, has_label):
            raise InputError(
                "`off_topic` cannot be used: rejecting such texts needs `handed_over` above 0, "
                f"and {validation.LEAST_FOR_A_GATE} held-out texts that have labels."
            )
        validation.warn_if_few(len(has_label), held is None)
        how = "cross-validated" if held is None else f"{len(held):,} validation texts"
        count, untrained = len(setup.labels), len(setup.labels) - len(setup.trained)
        others = f" ({untrained:,} with no texts)" if untrained else ""
        self.progress.say(f"{len(training):,} training texts, {how}, {count:,} labels{others}.")
        self.progress.say(plan.describe(self.full_plan))
        identity = texts.identity() | self.settings.to_json()
        checkpoint = Checkpoint(self.checkpoints, identity, self.resume, is_chief(self.strategy))
        return Fold(training, held, checkpoint, self.progress)

    def _fit(
        self,
        texts: ReadTexts,
        training: Split,
        kinds: Mapping[str, type[Source]],
        folds: list[Fold],
        setup: Setup,
        options: TrainerOptions,
        enlarged: list[Split] | None = None,
    ) -> tuple[Fits, Validated]:
        """Fits the sources in each fold, and then their blend on the held-out texts."""
        fits, labels = fit_sources(kinds, training, folds, setup, enlarged), setup.labels
        self.progress.say("Scoring the held-out texts.")
        parts = [
            (sources, LabelCounts.of(own.counts, len(own), len(labels)), held)
            for (own, held, *_), sources in zip(fits.folds, fits.sources, strict=True)
            if held
        ]
        scores, rows, selected = HeldOut.score(parts, options.routed, self.progress)
        self.progress.say("Calibrating the model on those scores.")
        truth = texts.truth(rows, labels, training.counts)
        held_out = HeldOut(scores, truth, rows >= len(training), selected)
        is_alone = setup.recipe.source is not None or len(fits.sources[-1]) == 1
        counts = LabelCounts.of(training.counts, len(training), len(labels))
        sources, size, encoder = fits.sources[-1], len(training), setup.encoder
        pipeline = stack(held_out, sources, counts, size, labels, encoder, options, is_alone)
        is_single, is_raw = self.settings.single_label, is_alone and not options.calibrate
        return fits, validation.validate(pipeline, held_out.reported(), labels, is_single, is_raw)

    def _baseline(
        self, fit: Callable, fits: Fits, model: Validated, setup: Setup, options: TrainerOptions
    ) -> Validated | None:
        """Returns a linear model to compare with: the model's own first source, if that is one."""
        pipeline, is_single = model.pipeline, self.settings.single_label
        if pipeline.first[1].is_linear and pipeline.blend.with_texts is not None:
            return validation.validate(pipeline.first_alone(), model.held, setup.labels, is_single)
        if pipeline.first[1].is_linear or fits.stopped is not None:
            return None
        shared = among(setup.options, ("max_features", "stop_words", "tuned_on_validation"))
        setup = setup._replace(recipe=Recipe.of_ranker(LabelTree), options=shared)
        platt = dataclasses.replace(options, calibrate=True, rich_calibration=False)
        folds = _within(fits.folds, "baseline")
        try:
            return fit({"ranker": RankerSource}, folds, setup, platt, fits.enlarged)[1]
        except (InputError, KeyboardInterrupt) as error:
            # The model is trained by now, and a mere comparison must not cost it.
            warnings.warn(f"The linear baseline was skipped. {error}", stacklevel=2)
            return None

    def _give_hints(self, plan: Plan, split: Split, labels: Labels, held: Ranking) -> None:
        """Says how the user could get a better model, given its answers for the held-out texts."""
        say = self.progress.say
        if "linear" in plan.sources and not self.encoder and len(split) <= FEW_TEXTS:
            say(
                "With so few texts, --encoder=auto often adds several points of micro-F1, "
                "and about 10 if they are short. It downloads a model, and predicts more slowly."
            )
        may_be_single = len(labels) > 1 and not (split.is_blank.any() or self.settings.single_label)
        if may_be_single and not label_set.with_several(split, labels).size:
            say("Every text has one label. With --single_label, every answer would have one too.")
        unanswered = np.mean(~held.selected.any(axis=1))
        if not plan.trainer.calibrate and unanswered > _MANY_UNANSWERED:
            say(
                f"{unanswered:.0%} of the held-out texts got no label, since raw scores are cut at "
                "0.5. --options=calibrate=true would choose a threshold for these texts."
            )


def _encoded(whole: Fold, plan: Plan, setup: Setup) -> Fold:
    """Gives the encoder's states to the texts that need them."""
    training, held, _, progress = whole
    # Names are matched on the held-out texts alone, which spares a large corpus the encoder.
    is_read = any(x.needs_encoder or x.reads_vectors for x in plan.sources.values())
    if is_read or plan.folds or not (held and held.labels.nnz):
        training = training.encoded(setup.encoder, progress)
    held = held and held.encoded(setup.encoder, progress)
    return whole._replace(training=training, validation=held)


def _within(folds: list[Fold], name: str) -> list[Fold]:
    """Returns the same folds, with checkpoints of their own."""
    return [fold._replace(checkpoint=fold.checkpoint.within(name)) for fold in folds]


def calibrated(network: TextModel, texts: ReadTexts, settings: Settings) -> Outcome:
    """Fits the probabilities, the threshold and the gate on texts that the network has not seen."""
    preprocessor, options = network.preprocessor, TrainerOptions()
    names, size, encoder = preprocessor.label_names, preprocessor.num_texts, preprocessor.encoder
    if set(names).isdisjoint(texts.training.codes):
        raise InputError("None of these texts has one of the model's labels.")
    validation.warn_if_few(len(texts.training), True)
    graph = preprocessor.hierarchy | texts.hierarchy
    labels = with_parents(texts.vocabulary.select(names), graph, "implied")
    counts = LabelCounts.of(preprocessor.label_counts, size, len(labels))
    with tf.device("/CPU:0"):
        copy = build_network(*network.described())  # Which refuses what could not be loaded.
        copy.set_weights(network.get_weights())
        sources = {"network": NetworkSource.of(preprocessor.vocabulary, copy)}

    split = texts.training.encoded(encoder, silent := Progress(False))
    scores, rows, selected = HeldOut.score([(sources, counts, split)], options.routed, silent)
    truth = texts.truth(rows, labels, preprocessor.label_counts)
    held = HeldOut(scores, truth, np.ones(len(rows), bool), selected)
    pipeline = stack(held, sources, counts, size, labels, encoder, options, is_alone=True)
    best = validation.validate(pipeline, held, labels, settings.single_label)
    pipeline = validation.gated(best, options.handed_over, split.texts, texts.off_topic)
    record = validation.record_of(best, None, size)
    model = TrainedModel(settings.to_json(), pipeline, labels, best.point, record)
    return Outcome(model, best.ranking, truth)
