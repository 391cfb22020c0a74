"""Stacking: fits the blend of the sources on their scores for held-out texts."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import scipy.special
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.evaluation import Truth
from keras_capsmlc.fitting.epochs import Learner
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.blend import MEMBERS, Blend, BlendNetwork
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.correction import HierarchyRule
from keras_capsmlc.pipeline.label_counts import FREQUENCY, TEXTS, LabelCounts
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.scoring import Scores, score, score_name
from keras_capsmlc.sources.source import Source
from keras_capsmlc.sources.split import Split, hits
from keras_capsmlc.support.progress import Advance, Progress, advancing
from keras_capsmlc.support.threads import overlapped
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.settings import TrainerOptions

ENOUGH_ZERO_SHOT = 50
"""So many true labels with no training text show how good such labels' scores are."""

_SCORED_AT_ONCE = 512
_RANKED_AMONG = 32
_LEAST_AREA = 0.6
# A candidate with a lower chance than this is sampled in proportion, but at least one in ten.
_EASY = 0.01
_STEPS, _BATCH = 1_200, 512
_TRAINING = NetworkOptions(epochs=1, min_steps=0, learning_rate=4e-3, weight_decay=0.1)


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """The out-of-fold scores.

    Attributes:
        scores: Each text's, from the sources of the fold that held it out.
        truth: Their true labels.
        is_validation: `[texts]`: whether each is in the validation split.
        selected: The leading labels among the candidates.
    """

    scores: Scores
    truth: Truth
    is_validation: np.ndarray
    selected: int

    @staticmethod
    def score(
        folds: Sequence[tuple[Mapping[str, Source], LabelCounts, Split]],
        selected: int,
        progress: Progress,
    ) -> tuple[Scores, np.ndarray, int]:
        """Scores each fold's held-out texts by its sources and its counts.

        Returns:
            The scores, the texts' sorted `rows`, and how many leading labels every fold has.
        """
        _, probe = next(folds[0][2].texts.take(np.zeros(1, int)).batches())
        # Folds with different clusters can give shortlists of different widths.
        firsts = (next(iter(sources.values())) for sources, *_ in folds)
        selected = min(selected, *(first.rank(probe).labels.shape[1] for first in firsts))
        rows = np.sort(np.concatenate([held.rows for *_, held in folds]))
        parts = []
        with progress.bar("Scoring", total=len(rows)) as bar:
            for own, counts, held in folds:
                function = functools.partial(score, own, counts, selected=selected)
                parts.append((held.rows, scored(held.texts, function, advance=bar.update)))
        scores = _joined(parts)
        members = np.eye(MEMBERS, dtype=np.float32)[np.arange(len(rows)) % MEMBERS]
        return scores._replace(members=members), rows, selected

    @functools.cached_property
    def hits(self) -> np.ndarray:
        """`[texts, k]`: whether each candidate is true."""
        return hits(self.truth.matrix, self.scores.labels)

    @property
    def zero_shot_hits(self) -> int:
        """The true candidates that had no training text."""
        return int(np.count_nonzero(self.hits & (self.scores.named[TEXTS] == 0)))

    def reported(self) -> Self:
        """Returns those that give the figures: the validation texts, if any are among these."""
        if self.is_validation.all() or not (rows := self.is_validation).any():
            return self
        truth = dataclasses.replace(self.truth, matrix=self.truth.matrix[rows])
        return type(self)(_mapped(lambda x: x[rows], self.scores), truth, rows[rows], self.selected)

    def apply(self, function: Callable[[Scores], Any]) -> Any:
        """Returns the arrays that a function makes of the scores, a batch at a time."""
        places = np.arange(len(self.truth))
        return _joined(
            (rows, function(_mapped(lambda x, rows=rows: tf.constant(x[rows]), self.scores)))
            for rows in np.split(places, range(_SCORED_AT_ONCE, len(places), _SCORED_AT_ONCE))
        )


def scored(
    texts: Texts, function: Callable[..., Any], *others: np.ndarray, advance: Advance | None = None
) -> Any:
    """Returns the arrays that a function makes of each `Batch` and its rows of `others`."""

    def run(batch: tuple[np.ndarray, Any]) -> tuple[np.ndarray, Any]:
        with tf.device("/CPU:0"):
            return batch[0], _mapped(np.asarray, function(batch[1], *(x[batch[0]] for x in others)))

    return _joined(advancing(overlapped(run, texts.batches(), at_once=2), advance))


def _joined(parts: Iterable[tuple[np.ndarray, Any]]) -> Any:
    """Returns the arrays of several sets of rows, in the order of the rows."""
    rows, found = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(rows))

    def stacked(*arrays: Any) -> np.ndarray:
        width = min(array.shape[1] for array in arrays)
        return np.concatenate([array[:, :width] for array in arrays])[order]

    return _mapped(stacked, *found)


def _mapped(function: Callable[..., Any], *structures: Any) -> Any:
    return tf.nest.map_structure(lambda *a: None if a[0] is None else function(*a), *structures)


def stack(
    held: HeldOut,
    sources: Mapping[str, Source],
    counts: LabelCounts,
    texts: int,
    labels: Labels,
    encoder: Encoder | None,
    options: TrainerOptions,
    is_alone: bool,
) -> Pipeline:
    """Returns the pipeline of a model that has learned from so many `texts`, with its blend.

    If the first source `is_alone`, no other scores the labels that have texts.
    """
    (best, scores), named = held.scores.shortlist, held.scores.named
    outputs = {name: name.split("/") for name in named if name not in (TEXTS, FREQUENCY)}
    details = [name for name, (x, output) in outputs.items() if output in sources[x].details]
    inputs = [name for name in outputs if name not in details]
    by_name, ranked = name_outputs(sources, outputs), score_name(next(iter(sources)))

    is_rich = options.rich_calibration and options.calibrate
    first, joint = Calibration([ranked], is_rich, _RANKED_AMONG if is_rich else 0), None
    if options.calibrate or not is_alone:
        read = {ranked: scores, FREQUENCY: counts.read(best)[FREQUENCY].numpy()}
        first.fit(read, hits(held.truth.matrix, best), best >= 0)
    if not is_alone:
        joint = Calibration(inputs, True, _RANKED_AMONG)
        counted = (held.scores.labels >= 0) & ((named[TEXTS] > 0) | (not by_name))
        joint.fit(named, held.hits, counted, held.scores.is_leading)
    without_texts = _fit_by_name(held, by_name, counts, texts) if by_name else None
    blend = Blend.of(first=first, with_texts=joint, without_texts=without_texts)
    if options.blend_network:
        needing = [name for name, (x, _) in outputs.items() if not sources[x].by_name]
        network = BlendNetwork(inputs, details, needing)

        def read_pairs(some: Scores) -> tuple[tf.Tensor, tf.Tensor]:
            logits = blend.regression(some, counts, held.selected)
            return network.features(some, logits), logits

        _fit_network(network, held, *held.apply(read_pairs))
        blend.network = network
    rule = HierarchyRule.of(labels, options.correction)
    return Pipeline(sources, counts, blend, held.selected, encoder, rule)


def name_outputs(sources: Mapping[str, Source], outputs: Iterable[str]) -> list[str]:
    """Returns those of some `outputs` that are zero-shot: they hold for a label with no texts."""
    held = {score_name(name, x) for name, source in sources.items() for x in source.by_name}
    return [name for name in outputs if name in held]


def usual_calibration(inputs: list[str]) -> Calibration:
    """Returns the one that ships, for names that no text has tried."""
    shipped = json.loads(resources.files(__package__).joinpath("by_name.json").read_bytes())
    nearest = min(shipped, key=lambda each: len(each["weights"].keys() ^ set(inputs)))
    weights = np.transpose([nearest["weights"].get(name, [0, 0]) for name in inputs])
    calibration = Calibration(inputs, in_context=True, by_frequency=False)
    calibration.kernel.assign(np.append(weights, [nearest["frequency"], nearest["bias"]]))
    return calibration


def _fit_by_name(held: HeldOut, inputs: list[str], counts: LabelCounts, texts: int) -> Calibration:
    """Names learn nothing from texts, so to them each trained label is like one that is new."""
    calibration, named = usual_calibration(inputs), dict(held.scores.named)
    is_present, has_texts = held.scores.labels >= 0, named[TEXTS] > 0
    counted = is_present & ~has_texts
    if held.zero_shot_hits < ENOUGH_ZERO_SHOT:  # Labels that have texts stand in for them.
        # A label is likelier where it was shortlisted than it is in any text.
        shortlisted = np.log(max(counts.trained / held.selected, 1)) / 4
        as_new = np.float32(counts.of_new_label(texts) + shortlisted)
        named[FREQUENCY], counted = np.where(has_texts, as_new, named[FREQUENCY]), is_present
    truth, total = held.hits[counted], sum(named[name][counted] for name in inputs)
    # Codes that mean nothing say nothing about how a real name would do.
    if len(set(truth)) == 2 and roc_auc_score(truth, total) >= _LEAST_AREA:
        calibration.fit(named, held.hits, counted, is_present)
    return calibration


def _fit_network(network: BlendNetwork, held: HeldOut, features: Any, logits: Any) -> None:
    random = np.random.default_rng(np.random.randint(2**31))
    kept = np.where(held.hits, 1, np.clip(scipy.special.expit(logits) / _EASY, 0.1, 1))
    texts, places = np.nonzero((held.scores.labels >= 0) & (random.random(kept.shape) < kept))
    features, logits = features[texts, places], logits[texts, places, np.newaxis]
    centre, scale = features.mean(axis=0), 1 / (features.std(axis=0) + 0.05)
    network.centre.assign(centre)
    network.scale.assign(scale)
    weights = (1 - held.scores.members[texts]) / kept[texts, places, np.newaxis]
    targets = np.column_stack([held.hits[texts, places], weights]).astype(np.float32)

    def loss(targets: Any, found: Any) -> Any:
        truth = keras.ops.tile(targets[:, :1], (1, MEMBERS))
        return keras.ops.sum(targets[:, 1:] * keras.ops.binary_crossentropy(truth, found, True), 1)

    def build() -> keras.Model:
        inputs = keras.Input(centre.shape), keras.Input((1,))
        return keras.Model(inputs, network.members(inputs[0]) + inputs[1])

    tables = tf.nest.map_structure(tf.constant, (((features - centre) * scale, logits), targets))
    batches = _Pairs(tables, min(_STEPS, 12 * len(texts) // _BATCH + 1), random)
    trained = Learner(build, loss, _TRAINING).train((), batches)
    if trained.stopped is not None:
        raise trained.stopped


class _Pairs(NamedTuple):
    """One epoch of so many `steps`, through the rows of some `tables`, as often as it takes."""

    tables: Any
    steps: int
    random: np.random.Generator

    def epochs(self, first: int, stop: int) -> tf.data.Dataset:
        count, wanted = len(self.tables[1]), self.steps * _BATCH
        order = np.concatenate([self.random.permutation(count) for _ in range(wanted // count + 1)])
        batches = tf.data.Dataset.from_tensor_slices(order[:wanted].reshape(self.steps, _BATCH))
        return batches.map(lambda x: tf.nest.map_structure(lambda y: tf.gather(y, x), self.tables))
