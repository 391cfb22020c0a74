"""Decides what is trained, from the corpus' statistics and the user's options, and says why.

Every rule that depends on a corpus' size is here. All of a run's fits follow the one plan.
"""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.pipeline.label_counts import ALL_SCORED
from keras_capsmlc.sources.source import Source
from keras_capsmlc.support.options import declared_by, filled
from keras_capsmlc.text.key_passages import DOCUMENT
from keras_capsmlc.training.fine_tuning import TuningOptions
from keras_capsmlc.training.settings import CheckedSettings, TrainerOptions

FEW_TEXTS = 2_000
"""Up to this many labelled texts are a small corpus."""

MANY_LABELS = 1_000
"""More labels than this are a whole vocabulary."""

_SHORT_TEXT, _LONG_TEXT = 50, 100
_MANY_WORDS = 2_000_000
_FOLDS, _SLOW_FOLDS = 5, 3
# The blend's network would like this many held-out labels, needs this many, and folds give them up
# to this many texts.
_LABELS_TO_RANK, _LEAST_TO_RANK, _MOST_FOLDED = 5_000, 100, 10_000
_CAPSULE_TEXTS, _CAPSULE_LABELS = 600, 10_000
# Many labels with at most this many texts each, on average, suit a ridge, up to so many texts.
_FEW_A_LABEL, _RIDGE_TEXTS = 10, 6_000
_MOST_CELLS = 50_000_000
# These make a network smaller, so they bring none in.
_SHRINKING = ("compact", "max_vocabulary")


@dataclasses.dataclass(frozen=True)
class Statistics:
    """All that a plan knows of a corpus.

    Attributes:
        texts: The labelled texts, less any that the user set aside.
        words: Their words.
        given: Their labels, counted once for each text.
        validation: The labels, counted so, of the texts set aside, or None with no such split.
        labels: The model's labels.
        trained: Those that have texts.
        encoder: The name of the encoder, if there is one.
    """

    texts: int
    words: int
    given: int
    validation: int | None
    labels: int
    trained: int
    encoder: str | None = None

    @property
    def mean_words(self) -> float:
        return self.words / max(self.texts, 1)

    @property
    def is_thin(self) -> bool:
        """Whether a few thousand texts are spread over a whole vocabulary."""
        is_small = self.labels > MANY_LABELS and self.texts <= _RIDGE_TEXTS
        return is_small and self.given <= _FEW_A_LABEL * self.trained


class Choice(NamedTuple):
    """A value, and the reason for it."""

    value: Any
    reason: str


class Plan(NamedTuple):
    """What is trained.

    Attributes:
        sources: The classes of those that take part, by name.
        options: The plan's own, the recipe's over them, and the user's over those.
        folds: The number of folds of the training texts, or 0.
        sets_aside: Whether some of the training texts become the validation split.
        choices: Each decision, by the name of its option.
    """

    sources: Mapping[str, type[Source]]
    options: Mapping[str, Any]
    folds: int
    sets_aside: bool
    choices: Mapping[str, Choice]

    @property
    def trainer(self) -> TrainerOptions:
        return filled(TrainerOptions, self.options)

    def to_json(self) -> dict[str, Any]:
        return {name: choice._asdict() for name, choice in self.choices.items()}

    def describe(self, in_full: bool) -> str:
        """Returns the sources that take part or, `in_full`, every decision as its option."""
        if in_full:
            lines = [f"{x}={str(value).lower()}: {why}" for x, (value, why) in self.choices.items()]
        else:
            lines = [f"{name}: {self.choices[name].reason}" for name in self.sources]
        title = "The plan:" if in_full else "The model's sources (--full_plan shows every choice):"
        return "\n".join([title, *(f"  {line}." for line in lines)])


def choose_parents(asked: str | None, is_thesaurus: bool, share_with_parents: float) -> Choice:
    """Returns whether a label's parents are "implied" by it, or only "related" to it."""
    if asked:
        return Choice(asked, "you asked for it")
    if not is_thesaurus:
        return Choice("implied", "the labels are a taxonomy, so an answer has every ancestor")
    if share_with_parents > 0.5:
        return Choice("implied", "the texts carry their labels' broader terms")
    return Choice("related", "in a thesaurus, broader terms are evidence and no part of an answer")


def make_plan(corpus: Statistics, request: CheckedSettings, parents: Choice | None = None) -> Plan:
    """Returns the plan, which also records the choice of `parents` where there is a hierarchy.

    Raises:
        InputError: An option cannot be used.
    """
    asked = {**request.recipe.options, **request.options}
    first = next(iter(request.sources))
    is_quick = not (request.sources[first].is_slow or asked.get("fine_tune"))
    is_quick &= getattr(request.recipe.model, "is_linear", True)
    is_few = corpus.texts <= FEW_TEXTS
    sets_aside = corpus.validation is None and not (asked.get("folds") or (is_few and is_quick))
    folded = _folded(corpus, request, sets_aside, is_quick)

    choices = {name: _taking_part(name, corpus, request) for name in request.sources}
    sources = {name: request.sources[name] for name, choice in choices.items() if choice.value}
    _require_honoured(request, sources, choices)
    choices |= {"linear_ridge": _ridge(corpus, asked, sources)}
    is_slow = corpus.labels > MANY_LABELS and not choices["linear_ridge"].value
    is_slow |= any(source.is_slow for source in sources.values())
    folds = asked.get("folds") or ((_SLOW_FOLDS if is_slow else _FOLDS) if folded.value else 0)
    choices["folds"] = Choice(folds, folded.reason)
    sized = _sized(corpus, sources, bool(folds), "vectors" in asked)
    sized = {name: choice for name, choice in sized.items() if name not in asked}
    options = {name: choice.value for name, choice in sized.items()} | asked
    options["linear_ridge"] = choices["linear_ridge"].value
    options["routed"] = filled(TrainerOptions, options).routed
    options["tuned_on_validation"] = not (folds or asked.get("refit"))
    made = (({"parents": parents} if parents else {}) | choices | sized).items()
    shown = {
        name: choice for name, choice in made if choice.reason and (choice.value or corpus.texts)
    }
    return Plan(sources, MappingProxyType(options), folds, sets_aside, shown)


def _folded(
    corpus: Statistics, request: CheckedSettings, sets_aside: bool, is_quick: bool
) -> Choice:
    if not corpus.texts:
        return Choice(False, "")
    if request.options.get("folds"):
        return Choice(True, "you asked for it")
    if corpus.validation is None and not sets_aside:
        return Choice(True, "there are too few texts to set a validation split aside")
    held = corpus.given // 10 if corpus.validation is None else corpus.validation
    wants_more = corpus.labels > MANY_LABELS and held < _LABELS_TO_RANK
    can_fold = is_quick and corpus.texts <= _MOST_FOLDED and not request.options.get("refit")
    if wants_more and can_fold and not request.recipe.source:
        return Choice(True, "the validation texts alone are too few to train the blend's network")
    which = "a tenth of the" if sets_aside else "the validation"
    return Choice(False, f"{which} texts are held out to measure the model")


def _taking_part(name: str, corpus: Statistics, request: CheckedSettings) -> Choice:
    """Returns whether a source takes part. The reason is empty where it goes without saying."""
    source, asked = request.sources[name], request.options
    lacks = None
    if source.needs_encoder and not corpus.encoder:
        lacks = "it needs an encoder"
    elif corpus.texts > source.most_texts:
        lacks = f"it takes at most {source.most_texts:,} texts"
    elif not (corpus.texts or source.by_name):
        lacks = "it needs texts"
    if lacks and asked.get(name):
        raise InputError(f"`{name}=true` cannot be used: {lacks}.")
    if lacks:
        return Choice(False, "" if source.needs_encoder else lacks)
    if name == next(iter(request.sources)):
        return Choice(True, "it proposes and scores the labels that have texts")
    if name in asked:
        return Choice(asked[name], "you asked for it")
    if source.is_capsules and "capsules" in asked:
        return Choice(asked["capsules"], "you set `capsules`")
    if own := [x for x in _own_options(source, request) if x in asked and x not in _SHRINKING]:
        return Choice(True, f"you set `{own[0]}`")
    return _suits(name, corpus, request.recipe.source is not None)


def _suits(name: str, corpus: Statistics, is_alone: bool) -> Choice:
    is_few, has_encoder = corpus.texts <= FEW_TEXTS, corpus.encoder is not None
    is_whole = corpus.labels > MANY_LABELS
    match name:
        case "opening":
            # Over a thin vocabulary, `mentions` already finds what a record's title says.
            least = _SHORT_TEXT if is_whole and not corpus.is_thin else DOCUMENT
            is_long = corpus.mean_words > least
            return Choice(is_long, "long texts would outweigh their titles" if is_long else "")
        case "names" if is_whole and not has_encoder:
            return Choice(False, f"with over {MANY_LABELS:,} labels, `mentions` matches the names")
        case "names" | "mentions" if corpus.trained < corpus.labels:
            return Choice(True, "some labels have no texts, so only their names can find them")
        case "names" | "mentions" if is_alone:
            return Choice(False, "")
        case "names" | "mentions" if is_whole or (is_few and name == "names"):
            reason = "many labels" if is_whole else "few texts"
            return Choice(True, f"with so {reason}, the labels' names help")
        case "mentions" if is_few or has_encoder:
            return Choice(False, "with so few labels, `names` is enough to match the names")
        case "names" if has_encoder:
            return Choice(True, "the encoder reads what the names mean")
        case "names" | "mentions":
            return Choice(False, "the texts say more than the labels' names")
        case "near_in_words" | "label_capsules" if corpus.trained > MANY_LABELS:
            return Choice(False, f"it is too slow for over {MANY_LABELS:,} labels")
        case "near_in_words" if corpus.mean_words > _SHORT_TEXT:
            return Choice(False, f"the texts have over {_SHORT_TEXT} words on average")
        case "near_in_words":
            return Choice(is_few, f"it helps with up to {FEW_TEXTS:,} short texts")
        case "near_in_meaning" if corpus.trained * (corpus.texts + corpus.trained) > _MOST_CELLS:
            return Choice(False, "it is too slow for so many texts and labels")
        case "near_in_meaning" | "label_capsules":
            return Choice(True, "it learns from the encoder's output")
        case "word_capsules" if corpus.trained > _CAPSULE_LABELS:
            return Choice(False, f"it is too slow for over {_CAPSULE_LABELS:,} labels")
        case "word_capsules":
            least = _CAPSULE_TEXTS
            return Choice(corpus.texts >= least, f"it learns well from {least:,} texts or more")
    return Choice(True, "it takes part unless you leave it out")


def _ridge(corpus: Statistics, asked: Mapping[str, Any], sources: Mapping[str, Any]) -> Choice:
    """Returns whether the linear layer is a ridge regression, in place of SVMs."""
    of_svms = sorted(asked.keys() & LabelTree.option_types())
    if "linear_ridge" in asked:
        if asked["linear_ridge"] and of_svms:
            raise InputError(f"`linear_ridge=true` cannot be used: `{of_svms[0]}` needs the SVMs.")
        return Choice(asked["linear_ridge"], "you asked for it")
    suits = "linear" in sources and corpus.is_thin and not of_svms
    reason = "with many labels and few texts, it ranks better than SVMs"
    return Choice(suits, reason if suits else "")


def _sized(
    corpus: Statistics, sources: Mapping[str, Any], is_folded: bool, is_started: bool
) -> dict[str, Choice]:
    """Returns the options whose usual value does not suit this corpus.

    A network that `is_started` from word vectors takes its width from them.
    """
    found, is_whole = {}, corpus.labels > MANY_LABELS
    if "linear" in sources and corpus.words > _MANY_WORDS and corpus.mean_words > _LONG_TEXT:
        found["characters"] = Choice(0.0, "on many long texts, they are slow and do not help")
        if is_whole:
            beam = min(max(int(6_000 / corpus.mean_words), 8), 16)
            found["beam"] = Choice(beam, "the longer a text, the slower each cluster is to score")
        if "word_capsules" in sources and not (corpus.encoder or is_whole):
            smaller = Choice(64, "on many long texts, a smaller network is as good and quicker")
            found |= {"max_length": smaller} | dict.fromkeys(("stems", "pairs"), Choice(0, ""))
            if not is_started:
                found |= {"embedding_dim": smaller, "capsule_dim": smaller}
    if "linear" in sources and corpus.mean_words > DOCUMENT and is_whole:
        found["bigrams"] = Choice(0.0, "in long documents, `mentions` finds the useful phrases")
    if "opening" in sources:
        words = min(max(int(corpus.mean_words / 12), 16), 150)
        found["opening_words"] = Choice(words, "longer texts have longer titles and summaries")
    if "linear" in sources and corpus.texts <= FEW_TEXTS:
        found["label_names"] = Choice(4.0, "with few texts, the labels' names count for more")
    if "mentions" in sources:
        found["spelled_acronyms"] = Choice(False, "")  # As `mentions` minds their case.
    if not is_whole and corpus.labels - corpus.trained <= ALL_SCORED:
        found |= {f"{name}_proposed": Choice(0, "") for name in ("names", "mentions")}
    if is_whole or corpus.mean_words > DOCUMENT:
        why = "texts on new subjects are usual here, so only 1% go to review as out-of-distribution"
        found["handed_over"] = Choice(0.01, why)
    if not is_whole:
        return found
    if "names" in sources:
        found["name_parts"] = Choice(False, "matching parts of so many names would be too slow")
    held = (corpus.given if is_folded else 0) + (corpus.validation or corpus.given // 10)
    if "linear" in sources and len(sources) > 1 and held >= _LEAST_TO_RANK:
        found["blend_network"] = Choice(True, "there are many labels, and enough held-out texts")
        found["routed"] = Choice(64, "")
    return found


def _own_options(source: type[Source], request: CheckedSettings) -> list[str]:
    """Returns the options that nothing but this source reads."""
    first = next(iter(request.sources.values())).option_types(request.recipe)
    shared = {*first, *declared_by(TrainerOptions)}
    own = [name for name in source.option_types(request.recipe) if name not in shared]
    return [*own, "vectors"] if source.reads_vectors else own


def _require_honoured(
    request: CheckedSettings, sources: Mapping[str, type[Source]], choices: Mapping[str, Choice]
) -> None:
    asked = request.options
    if not sources:
        raise InputError("With no texts, a model needs `names` or `mentions`.")
    if unread := asked.keys() & declared_by(TuningOptions) if not asked.get("fine_tune") else ():
        raise InputError(f"`{min(unread)}` cannot be used without `fine_tune=true`.")
    # With no network there are no passes, so a limit on them holds.
    harmless = {"epochs", "min_steps", *_SHRINKING}
    if asked.get("fine_tune"):
        harmless.add("mixed_precision")  # Fine-tuning reads it too.
    for name, source in request.sources.items():
        unread = (asked.keys() & _own_options(source, request)) - harmless
        if name not in sources and unread:
            raise InputError(
                f"`{min(unread)}` cannot be used, since `{name}` takes no part: "
                f"{choices[name].reason or 'it needs an encoder'}."
            )
