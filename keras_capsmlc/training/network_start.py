from typing import Any

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.text.encoder import Encoder, load_encoder
from keras_capsmlc.text.pieces import Pieces
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.word_vectors import read_vectors, vector_size
from keras_capsmlc.training.encoder_states import cache_states, with_encoder
from keras_capsmlc.training.options import arguments_for
from keras_capsmlc.training.progress import Progress
from keras_capsmlc.training.reading import ReadTexts
from keras_capsmlc.training.settings import Settings
from keras_capsmlc.training.split import Split, token_rows
from keras_capsmlc.training.spool import Rows
from keras_capsmlc.training.svd_start import svd_vectors
from keras_capsmlc.training.warm_start import copy_network

_ENOUGH_TO_BE_COMMON = 200


class NetworkStart:
    """Builds the untrained network on its starting point: an encoder, vectors, a model or none.

    It opens that starting point at once, so that a wrong one fails before any text is read.
    """

    def __init__(
        self, settings: Settings, recipe: Recipe, source: TrainedModel | None, progress: Progress
    ) -> None:
        self.settings, self.recipe, self.source, self.progress = settings, recipe, source, progress
        self.arguments = arguments_for(recipe.network, recipe)
        self.encoder: Encoder | None = None
        if settings.vectors:
            self.arguments["embedding_dim"] = vector_size(settings.vectors)
        if settings.encoder:
            self.encoder = load_encoder(settings.encoder, recipe.max_length)
        if source is not None and (old := source.pipeline.network) is not None:
            widths = ("embedding_dim", "capsule_dim")
            self.arguments |= {k: v for k, v in old.get_config().items() if k in widths}
            if isinstance(source.pipeline.tokenizer, Pieces):
                self.encoder = Encoder(source.pipeline.tokenizer, old.get_layer("encoder"))
        self.cached = self.encoder is not None and not self.arguments.get("fine_tune")
        if self.encoder is not None:
            self.arguments |= {"encoder": self.encoder.sizes, "cached_states": self.cached}

    def build(
        self,
        pipeline: Pipeline,
        texts: tuple[ReadTexts, ReadTexts],
        splits: tuple[Split, Split],
        classes: list[str],
        levels: list[int],
    ) -> None:
        """Gives the pipeline its tokeniser and its network, and the splits their tokens."""
        tokenizer = self.encoder.pieces if self.encoder else self._vocabulary(texts[0])
        pipeline.tokenizer = tokenizer
        tokens = [part.pieces if self.encoder else token_rows(part, tokenizer) for part in texts]
        splits[0].tokens, splits[1].tokens = tokens
        seed = self.settings.seed
        task = Task(splits[0].labels, levels, tokenizer.size, self.recipe.max_length, seed)
        network = pipeline.network = self._network(task)

        if self.encoder is not None and self.cached:
            for split in splits:
                cache_states(self.encoder, split, self.progress)
        elif self.encoder is not None:
            network.get_layer("encoder").set_weights(self.encoder.transformer.get_weights())
        if self.source is not None:
            copy_network(self.source, network, tokenizer, classes)
        elif self.settings.vectors:
            self._fill_from_file(pipeline, self.settings.vectors, tokens[0])
        elif self.recipe.svd_start and self.encoder is None:
            table = network.get_layer("embedding").embeddings
            table.assign(svd_vectors(tokens[0], table.numpy(), seed))

    def finish(self, pipeline: Pipeline) -> None:
        """Puts the encoder before a network that was trained on its cached states."""
        if self.encoder is not None and self.cached:
            pipeline.network = with_encoder(pipeline.network, self.encoder)

    def _vocabulary(self, texts: ReadTexts) -> Vocabulary:
        recipe, known = (
            self.recipe,
            self.source.pipeline.tokenizer.keys.numpy() if self.source else (),
        )
        limits = (recipe.max_length, recipe.max_vocabulary, recipe.min_count, recipe.stop_words)
        max_count = max(recipe.max_share * len(texts.labels), _ENOUGH_TO_BE_COMMON)
        return Vocabulary.fit(texts.word_texts, *limits, known, max_count)

    def _network(self, task: Task) -> Any:
        try:
            return self.recipe.network.for_task(task, **self.arguments)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            options = dict(self.settings.options)
            raise InputError(f"Cannot build the network with options {options}: {error}") from error

    def _fill_from_file(self, pipeline: Pipeline, path: str, tokens: Rows) -> None:
        ids, vectors = read_vectors(path, pipeline.tokenizer)
        if not len(ids):
            raise InputError(f"{path}: has a vector for none of the training texts' words.")
        table = pipeline.network.get_layer("embedding").embeddings
        value = table.numpy()
        value[ids] = vectors
        table.assign(value)
        share = np.bincount(tokens.values, minlength=len(value))[ids].sum() / len(tokens.values)
        self.progress.say(
            f"{path} covers {len(ids):,} of the vocabulary's {len(value) - 1:,} words, "
            f"and {share:.1%} of the training tokens."
        )
