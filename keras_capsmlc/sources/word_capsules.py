import dataclasses
from typing import Annotated, Any

import tensorflow as tf

from keras_capsmlc.models.hypercaps_parts import LEAD
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.shortlist_caps import ShortlistCaps, ShortlistLoss
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network import NetworkOptions, NetworkSource
from keras_capsmlc.sources.network.candidate_batches import CandidateBatches
from keras_capsmlc.sources.network.epochs import fit_network
from keras_capsmlc.sources.network.network_inputs import Inputs
from keras_capsmlc.sources.network.start import choose_vocabulary, start_word_table, untrained
from keras_capsmlc.sources.network.validation import validator
from keras_capsmlc.sources.source import Candidates, Fitted
from keras_capsmlc.support.look_up import at_places
from keras_capsmlc.support.options import AtLeast, declared_by, filled
from keras_capsmlc.text.batch import Batch

_ROUTED_IN_TRAINING = 64
_WITH_ENCODER = {"max_length": 200, "epochs": 4, "min_steps": 450, "learning_rate": 2e-3}


class WordCapsules(NetworkSource):
    """HyperCaps in its fast form, on the candidates: see `ShortlistCaps`.

    Its outputs are "words", from the text alone, and "labels", which is the linear score plus
    the votes of the likeliest other labels.
    """

    @dataclasses.dataclass(frozen=True)
    class Options(NetworkOptions):
        max_length: int = 128
        max_share: float = 0.4
        svd_start: bool = True
        max_steps: int | None = 800
        epochs: int = 2
        min_steps: Annotated[int, AtLeast(0)] = 1_500
        learning_rate: Annotated[float, AtLeast(1e-12)] = 3e-3
        word_dropout: float = 0.4

    is_capsules = has_evidence = True
    adding_to_shortlist = ("labels",)

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return ShortlistCaps.option_types() | declared_by(cls.Options)

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        options = filled(cls.Options, {**(_WITH_ENCODER if job.encoder else {}), **job.options})
        vocabulary = None if job.encoder else choose_vocabulary(job, options)
        inputs = Inputs.of(job.training.texts.rearranged(), vocabulary)
        size, width = vocabulary.size if vocabulary else 1, job.encoder and job.encoder.width
        network = untrained(
            job, ShortlistCaps, size, options.max_length, lead_gain=True, state_width=width
        )
        if vocabulary is not None:
            table = network.get_layer("embedding")
            start_word_table(job, options, table, vocabulary, inputs.tokens)

        def summed(text: tf.Tensor, labels: tf.Tensor, linear: tf.Tensor) -> Candidates:
            logits = network([text, tf.maximum(labels, 0), linear], training=False)
            return Candidates(labels, linear + tf.reduce_sum(logits, axis=-1))

        validate = None
        if job.validation is not None and job.shortlists is not None:
            shortlist = (part[:, : job.options["routed"]] for part in job.shortlists.validation())
            held = Inputs.of(job.validation.texts.rearranged(), vocabulary)
            validate = validator(job, held, summed, *shortlist)
        lead = LEAD * network.arguments["lead_gain"]
        batches = CandidateBatches.of(job, inputs, options, _ROUTED_IN_TRAINING, lead)
        history, stopped = fit_network(job, network, ShortlistLoss, batches, validate)
        return Fitted(cls._of(vocabulary, network, options.compact), None, history, stopped)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        logits = self.network([self._input(batch)[0], *candidates], training=False)
        return {"words": logits[..., 0], "labels": logits[..., 1]}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        text, places = self._input(batch)
        return {"words": batch.tokens_to_words(self.network.evidence(text, labels), places)}

    def _input(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns what the network reads and, for token ids, their places among the words."""
        if not self.tokenizer:
            return batch.states, None
        keys = tf.gather(batch.words.keys, batch.order)
        ids, places = self.tokenizer.encode(batch.words._replace(keys=keys))
        return ids, at_places(batch.order, places)
