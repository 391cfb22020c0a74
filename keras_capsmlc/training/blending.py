"""Fits the blend on held-out scores."""

import json
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any, NamedTuple

import keras
import numpy as np
import scipy.special
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from keras_capsmlc.fitting.epochs import Learner
from keras_capsmlc.fitting.options import NetworkOptions
from keras_capsmlc.pipeline.blend import Blend
from keras_capsmlc.pipeline.blend_network import MEMBERS, BlendNetwork
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.label_counts import FREQUENCY, TEXTS, LabelCounts
from keras_capsmlc.pipeline.scoring import Scores, score_name
from keras_capsmlc.sources.job import hits
from keras_capsmlc.sources.source import Source
from keras_capsmlc.training.held_out import ENOUGH_ZERO_SHOT, HeldOut
from keras_capsmlc.training.settings import TrainerOptions

_RANKED_AMONG = 32
_LEAST_AREA = 0.6
# A candidate with a lower chance than this is sampled in proportion, but at least one in ten.
_EASY = 0.01
_STEPS, _BATCH = 1_200, 512
_TRAINING = NetworkOptions(epochs=1, min_steps=0, learning_rate=4e-3, weight_decay=0.1)


def fit_blend(
    held: HeldOut,
    sources: Mapping[str, Source],
    counts: LabelCounts,
    texts: int,
    options: TrainerOptions,
    is_alone: bool,
) -> Blend:
    """Returns the blend of a model's sources.

    Args:
        held: The sources' scores.
        sources: The sources.
        counts: The model's.
        texts: The number of its training texts.
        options: The plan's.
        is_alone: Whether the first source alone scores the labels that have texts.
    """
    (labels, scores), named = held.scores.shortlist, held.scores.named
    outputs = {name: name.split("/") for name in named if name not in (TEXTS, FREQUENCY)}
    details = [name for name, (x, output) in outputs.items() if output in sources[x].details]
    inputs, by_name = (
        [name for name in outputs if name not in details],
        name_outputs(sources, outputs),
    )
    ranked = score_name(next(iter(sources)))

    is_rich = options.rich_calibration and options.calibrate
    first, joint = Calibration([ranked], is_rich, _RANKED_AMONG * is_rich), None
    if options.calibrate or not is_alone:
        read = {ranked: scores, FREQUENCY: counts.read(labels)[FREQUENCY].numpy()}
        first.fit(read, hits(held.truth.matrix, labels), labels >= 0)
    if not is_alone:
        joint = Calibration(inputs, True, _RANKED_AMONG)
        counted = (held.scores.labels >= 0) & ((named[TEXTS] > 0) | (not by_name))
        joint.fit(named, held.hits, counted, held.scores.is_leading)
    without_texts = _fit_by_name(held, by_name, counts, texts) if by_name else None
    parts = {"first": first, "with_texts": joint, "without_texts": without_texts}
    if not options.blend_network:
        return Blend.of(**parts)
    needing = [name for name, (x, _) in outputs.items() if not sources[x].by_name]
    network, blend = BlendNetwork(inputs, details, needing), Blend.of(**parts)

    def read_pairs(some: Scores) -> tuple[tf.Tensor, tf.Tensor]:
        logits = blend.regression(some, counts, held.routed)
        return network.features(some, logits), logits

    _fit_network(network, held, *held.apply(read_pairs))
    return Blend.of(**parts, network=network)


def name_outputs(sources: Mapping[str, Source], outputs: Iterable[str]) -> list[str]:
    """Returns those of some `outputs` that hold for a label with no texts."""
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
        shortlisted = np.log(max(counts.trained / held.routed, 1)) / 4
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
