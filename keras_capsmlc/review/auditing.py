"""Finds the training rows whose labels are probably wrong, and writes them out for correction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from keras_capsmlc.data import Corpus
from keras_capsmlc.data.columns.own_columns import AUDITED
from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.data.record import Record
from keras_capsmlc.data.writing.sheet import CorpusSheet, LabelList
from keras_capsmlc.data.writing.sheet_writer import check_output, write_sheet
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Ranking, Truth
from keras_capsmlc.evaluation.label_errors import doubts, suggested_labels
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.review import inputs
from keras_capsmlc.review.copies import first_copies

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier

FOLDS = 5
_LEAST_TEXTS = 10
_COLUMNS = dict(zip(AUDITED, (float, str, LabelList, LabelList, str, str), strict=True))
WRONG, MISSING, DISAGREES, LEAKS = PROBLEMS = (
    "wrong label",
    "missing label",
    "copies disagree",
    "copy is held out",
)
# When copies disagree, this often the more doubtful one is simply wrong.
_COPY_IS_WRONG = 0.4


@dataclass(frozen=True, slots=True)
class Finding:
    """The verdict on one text.

    Args:
        place: The text's place among those audited, from 0.
        doubt: From 0 to 1: roughly, the chance that a label is wrong or missing.
        problems: Any of `PROBLEMS`.
        add: Labels that it should probably have. They lack no ancestor.
        remove: Labels that it should probably lose, with those below them.
        copy: The place of a copy with other labels.
        held_copy: The place of a copy among the held-out texts.

    Example:

    >>> Finding(3, 0.8, ("missing label",), add=("grain",)).add
    ('grain',)
    """

    place: int
    doubt: float
    problems: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    copy: int | None = None
    held_copy: int | None = None


def audit(
    data: inputs.Data,
    output: PathLike | None = None,
    classifier: "TextClassifier | None" = None,
    overwrite: bool = False,
) -> list[Finding]:
    """Finds likely label errors, by judging each training row on its out-of-fold prediction.

    Validation and test rows are only searched for copies of training rows. They are not written,
    so the corrected output can take the training split's place.

    Args:
        data: Labelled texts, or their `Corpus`, which can be given reading options.
        output: An `.xlsx`, `.csv`, `.jsonl` or `.parquet` file for every row with its own cells,
            and `doubt`, `problem`, `to_add`, `to_remove`, `copy_of` and `found_at`.
        classifier: The settings to train with. It is left as it is.
        overwrite: Whether to replace a file that is at `output`.

    Returns:
        A finding for each row, the most doubtful first. Rows that training leaves out are last.
    """
    corpus = data if isinstance(data, Corpus) else Corpus(data)
    if output is not None:
        check_output(output, *corpus.paths, overwrite=overwrite)
    sheet = CorpusSheet(corpus)
    rows = list(sheet)
    held = [
        (record.text, _name(record, f"{split} split", row.where))
        for split in corpus.splits
        if split != "train"
        for record, row in corpus._rows(split)
        if not row.left_out
    ]
    records = [row.record for row in rows]
    found = _judged(corpus, records, sheet.left_out, [text for text, _ in held], classifier)

    def cells(finding: Finding) -> dict[str, Any]:
        copies = [] if finding.held_copy is None else [held[finding.held_copy][1]]
        if finding.copy is not None:
            copies.insert(0, _name(rows[finding.copy].record, "", sheet.places[finding.copy]))
        return {
            "doubt": round(finding.doubt, 4),
            "problem": "; ".join(finding.problems),
            "to_add": finding.add,
            "to_remove": finding.remove,
            "copy_of": "; ".join(copies),
            "found_at": sheet.places[finding.place],
        }

    if output is not None:
        ordered = ((rows[each.place], cells(each)) for each in found)
        write_sheet(output, sheet, ordered, _COLUMNS, overwrite)
    return found


def _name(record: Record, split: str, where: str) -> str:
    return where if record.id is None else f"{record.id} ({split})" if split else str(record.id)


def _judged(
    corpus: Corpus,
    records: Sequence[Record],
    left_out: Sequence[str],
    held_texts: Sequence[str],
    classifier: "TextClassifier | None",
) -> list[Finding]:
    from keras_capsmlc.classifier import TextClassifier  # Here, as it imports TensorFlow.

    judge = TextClassifier() if classifier is None else clone(classifier)
    options = _options(judge)
    # Training skips the rows that nobody has labelled yet, and so does the audit.
    skips = options.get("blank_is_unlabelled")
    places = [n for n, x in enumerate(records) if (x.labels or not skips) and not left_out[n]]
    if len(distinct := {records[place].text for place in places}) < _LEAST_TEXTS:
        raise InputError(
            f"{corpus.name}: an audit needs at least {_LEAST_TEXTS} different labelled texts, so "
            f"that each is judged by a model trained on others. Found {len(distinct)}."
        )
    judge.set_params(options=options).fit_corpus(corpus)
    # The validation texts are cross-validated too, after the training texts.
    whole, own, model = judge.out_of_fold_, slice(len(places)), judge.model_
    if whole is None:
        raise InputError(f"{corpus.name}: an audit needs a label with two texts or more.")
    found = findings(
        [records[place].text for place in places],
        [model.labels.resolve(records[place].labels) for place in places],
        Ranking(whole.labels[own], whole.scores[own], whole.selected[own]),
        model.classes,
        model.hierarchy or Hierarchy(),
        held_texts,
        model.single_label,
    )
    found = [
        replace(f, place=places[f.place], copy=None if f.copy is None else places[f.copy])
        for f in found
    ]
    return found + [Finding(place, 0.0) for place in sorted({*range(len(records))} - {*places})]


def _options(classifier: "TextClassifier") -> dict[str, Any]:
    options = dict(classifier.options or {})
    is_default = (classifier.architecture, classifier.recipe) == ("hypercaps", "default")
    if is_default and not (classifier.vectors or classifier.epochs or "capsules" in options):
        # It takes most of training's time, and here it would do so once for each fold.
        options.setdefault("word_capsules", False)
    return options | {"folds": options.get("folds") or FOLDS}


def findings(
    texts: Sequence[str],
    label_lists: Sequence[Sequence[str]],
    ranking: Ranking,
    classes: Sequence[str],
    hierarchy: Hierarchy,
    held_texts: Iterable[str] = (),
    single_label: bool = False,
) -> list[Finding]:
    """Returns one finding for each text, the most doubtful first.

    Args:
        texts: The texts.
        label_lists: Their labels as given.
        ranking: Each text's labels by a model that did not learn from it.
        classes: The labels that the ranking numbers.
        hierarchy: The label graph, which may be empty.
        held_texts: Validation and test texts, of which training should have no copy.
        single_label: Whether a correction must be one label, or one path.
    """
    given = [hierarchy.close(labels) for labels in label_lists]
    truth = Truth.of(given, classes, np.zeros(len(classes)))
    doubt = doubts(ranking, truth)
    better = suggested_labels(ranking, truth, doubt, hierarchy, single_label)
    found = [
        _corrected(Finding(row, float(doubt[row])), given[row], better.get(row, given[row]))
        for row in range(len(texts))
    ]
    members = defaultdict(list)
    for place, group in enumerate(first_copies(chain(texts, held_texts)).tolist()):
        if 0 <= group < len(texts):
            members[group].append(place)
    for places in members.values():
        own = [found[place] for place in places if place < len(texts)]
        held = places[len(own)] - len(texts) if len(own) < len(places) else None
        for each in _compared(own, given):
            problems = each.problems if held is None else (*each.problems, LEAKS)
            found[each.place] = replace(each, problems=problems, held_copy=held)
    return sorted(found, key=lambda each: -each.doubt)


def _corrected(finding: Finding, given: Sequence[str], better: Sequence[str]) -> Finding:
    add = tuple(label for label in better if label not in given)
    remove = tuple(label for label in given if label not in better)
    problems = (WRONG,) if remove else (MISSING,) if add else ()
    return replace(finding, problems=problems, add=add, remove=remove)


def _compared(copies: Sequence[Finding], given: Sequence[Sequence[str]]) -> list[Finding]:
    """Suggests for each copy the labels that most of them have or, in a tie, the least doubted."""
    votes = defaultdict(list)
    for each in copies:
        votes[frozenset(given[each.place])].append(each)
    if len(votes) == 1:
        return list(copies)
    agreed, *others = sorted(votes.values(), key=lambda v: (-len(v), min(f.doubt for f in v)))
    model, other = agreed[0].place, others[0][0].place
    compared = [replace(f, problems=(*f.problems, DISAGREES), copy=other) for f in agreed]
    for each in chain(*others):
        each = _corrected(each, given[each.place], given[model])
        doubt = 1 - (1 - each.doubt) * (1 - _COPY_IS_WRONG)
        compared.append(replace(each, doubt=doubt, problems=(DISAGREES,), copy=model))
    return compared
