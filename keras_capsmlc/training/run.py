"""One training run: read, fit the ranker, train the network, calibrate."""

import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_capsmlc.data import Record
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.models.ranker import Examples
from keras_capsmlc.pipeline import parts
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.storage import load_model
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.text.ngrams import CHARACTERS
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.training import warm_start
from keras_capsmlc.training.batches import Batches
from keras_capsmlc.training.checkpoint import Checkpoint
from keras_capsmlc.training.feature_weights import weigh_by_labels
from keras_capsmlc.training.holdout import Holdout
from keras_capsmlc.training.network_fit import Outcome, fit_network
from keras_capsmlc.training.network_start import NetworkStart
from keras_capsmlc.training.options import arguments_for
from keras_capsmlc.training.progress import Progress, duration
from keras_capsmlc.training.reading import ReadTexts, read_texts
from keras_capsmlc.training.settings import Settings
from keras_capsmlc.training.shortlists import held_out_shortlist, shortlist
from keras_capsmlc.training.split import Split, feature_matrix, label_matrix, name_matrix
from keras_capsmlc.training.strategy import is_chief
from keras_capsmlc.training.validation import Validation, linear_baseline


class Run:
    """Trains one model.

    Args:
        settings: What the user chose.
        strategy: Where the network trains. The ranker is fitted on each worker's CPU.
        progress: Where to report.
    """

    def __init__(
        self, settings: Settings, strategy: tf.distribute.Strategy, progress: Progress
    ) -> None:
        self.source = load_model(settings.start_from) if settings.start_from else None
        self.settings, self.recipe = settings, settings.resolve()
        self.strategy, self.progress = strategy, progress
        settings.require_compatible(self.recipe, self.source.settings if self.source else None)
        self.start = NetworkStart(settings, self.recipe, self.source, progress)

    def train(
        self,
        records: Iterable[Record],
        validation_records: Iterable[Record] | None,
        find_hierarchy: Callable[[], Hierarchy | None],
        checkpoints: Path | None = None,
        resume: bool = False,
    ) -> TrainedModel:
        """Returns the model.

        Args:
            records: The training texts. They are read once.
            validation_records: If None, some of `records` are set aside.
            find_hierarchy: Called once `records` are read, since their labels may imply it.
            checkpoints: A folder for what each stage has finished.
            resume: Whether to continue from them.

        Raises:
            TrainingStopped: On Ctrl-C or a NaN loss. It holds the best model so far.
        """
        texts = self._read(records, validation_records)
        classes, hierarchy = _classes(texts[0], find_hierarchy() or Hierarchy())
        self.progress.say(
            f"{len(texts[0].labels):,} training texts, {len(texts[1].labels):,} validation texts, "
            f"{len(classes):,} labels."
        )
        identity = {
            "texts": [part.digest for part in texts],
            "hierarchy": hierarchy.edges,
            **self.settings.to_json(),
        }
        checkpoint = Checkpoint(checkpoints, identity, resume, is_chief(self.strategy))

        with tf.device("/CPU:0"):
            pipeline, training, held = self._prepare(texts, classes, hierarchy)
            validation = Validation(held, texts[1], training, classes, hierarchy, pipeline)
            del texts
            if self.recipe.ranker is not None:
                self._fit_ranker(pipeline, training, held, classes, checkpoint)
        outcome = Outcome([])
        if pipeline.network is not None:
            batches = Batches(training, self.recipe, self.settings.seed)
            outcome = fit_network(
                pipeline.network, batches, validation.ndcg, self.strategy, checkpoint, self.progress
            )
        with tf.device("/CPU:0"):
            if self.recipe.compact and isinstance(pipeline.tokenizer, Vocabulary):
                parts.make_compact(pipeline)
                validation.retrace()
            point, measured = validation.calibrate(self.recipe.rich_calibration)
            if "baseline" not in measured["validation"] and outcome.stopped is None:
                measured["validation"]["baseline"] = self._baseline(validation)
            self.start.finish(pipeline)

        measured |= {"history": outcome.history, "finished": outcome.stopped is None}
        kept = hierarchy if hierarchy.edges else None
        model = TrainedModel(self.settings.to_json(), pipeline, classes, kept, point, measured)
        if outcome.stopped is not None:
            raise TrainingStopped(model, outcome.stopped)
        return model

    def _read(
        self, records: Iterable[Record], validation_records: Iterable[Record] | None
    ) -> tuple[ReadTexts, ReadTexts]:
        holdout = Holdout(self.settings.seed)
        if validation_records is None:
            records = holdout.training(records)
        known = self.source.pipeline.features if self.source else None
        characters = known.shares[CHARACTERS] > 0 if known else None
        texts = read_texts(records, self.recipe, self.progress, characters, self.start.encoder)
        if not texts.names:
            raise InputError("Training needs texts with labels, and none has any.")
        records = holdout.validation() if validation_records is None else validation_records
        held = read_texts(records, self.recipe, self.progress, texts.characters, self.start.encoder)
        if set(held.names).isdisjoint(texts.names):
            warnings.warn(
                "No validation text has a training label, so the training texts stand in. The "
                "probabilities and the validation figures will be too high: add more texts.",
                stacklevel=2,
            )
            return texts, texts
        return texts, held

    def _prepare(
        self, texts: tuple[ReadTexts, ReadTexts], classes: list[str], hierarchy: Hierarchy
    ) -> tuple[Pipeline, Split, Split]:
        """Chooses the features and the vocabulary, and builds the untrained network."""
        recipe = self.recipe
        shares = [1.0, recipe.bigrams, recipe.characters * texts[0].characters]
        count, known = len(texts[0].labels), warm_start.reused_features(self.source, classes)
        features = TfIdf.fit(
            texts[0].ngram_texts, count, shares, recipe.max_features, known, recipe.stop_words
        )
        training, held = (
            Split(label_matrix(part, classes, hierarchy), feature_matrix(part, features))
            for part in texts
        )
        if recipe.relevance:
            weigh_by_labels(features, [training, held], recipe.relevance, known)
        pipeline = Pipeline(len(classes), recipe.routed)
        pipeline.features = features if recipe.ranker is not None else None
        if hierarchy.edges:
            pipeline.correction = Correction(classes, hierarchy, recipe.correction)
        if recipe.network is not None:
            levels = [hierarchy.depth(name) for name in classes]
            self.start.build(pipeline, texts, (training, held), classes, levels)
        return pipeline, training, held

    def _baseline(self, validation: Validation) -> dict[str, Any] | None:
        """The model is trained by now, and a mere comparison must not cost it."""
        try:
            return linear_baseline(validation, self.settings.seed, self.progress)
        except (InputError, KeyboardInterrupt) as error:
            warnings.warn(f"The linear baseline was skipped. {error}", stacklevel=2)
            return None

    def _fit_ranker(
        self,
        pipeline: Pipeline,
        training: Split,
        held: Split,
        classes: list[str],
        checkpoint: Checkpoint,
    ) -> None:
        recipe, since = self.recipe, time.monotonic()
        if saved := checkpoint.read("ranker"):
            ranker = recipe.ranker(**saved[0])
            ranker.set_weights(saved[1])
        else:
            options: dict[str, Any] = arguments_for(recipe.ranker.fit, recipe)
            if self.source is not None and recipe.ranker.is_linear and pipeline.features:
                options["start"] = warm_start.linear_start(self.source, pipeline.features, classes)
            if recipe.label_names and recipe.ranker.is_linear and pipeline.features:
                options["names"] = recipe.label_names * name_matrix(classes, pipeline.features)
            examples = (Examples(split.features, split.labels) for split in (training, held))
            ranker = recipe.ranker.fit(
                *examples, self.settings.seed, self.progress.track, **options
            )
            checkpoint.write("ranker", ranker.get_config(), ranker.get_weights())
        pipeline.ranker = ranker
        held.shortlist = shortlist(ranker, held.features, self.progress)
        if pipeline.network is not None:
            few = len(classes) <= min(recipe.routed, held.shortlist[0].shape[1])
            width = len(classes) if few else recipe.routed_in_training - recipe.drawn_in_training
            training.shortlist = held_out_shortlist(ranker, training, held, width, self.progress)
        self.progress.say(
            f"Fitted on {training.features.shape[1]:,} tf-idf features "
            f"({duration(time.monotonic() - since)})"
        )


def _classes(texts: ReadTexts, hierarchy: Hierarchy) -> tuple[list[str], Hierarchy]:
    """Returns the training labels with their ancestors, and the hierarchy among them."""
    classes = set(hierarchy.close(texts.names))
    if hierarchy.edges and classes.isdisjoint(hierarchy.labels):
        warnings.warn("The hierarchy names none of the training labels.", stacklevel=2)
    return sorted(classes), Hierarchy(edge for edge in hierarchy.edges if edge[1] in classes)
