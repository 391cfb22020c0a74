"""Finds the training rows whose labels are probably wrong, and writes them for a person to mend."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from keras_capsmlc.data import Corpus
from keras_capsmlc.data.columns.own_columns import AUDITED
from keras_capsmlc.data.opening import PathLike
from keras_capsmlc.data.record import Record
from keras_capsmlc.data.writing.sheet import CorpusSheet
from keras_capsmlc.data.writing.sheet_writer import check_output, write_sheet
from keras_capsmlc.data.writing.values import LabelList
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Ranking
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.review.audit_findings import Finding, findings

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier

FOLDS = 5
_LEAST_TEXTS = 10
_COLUMNS = dict(zip(AUDITED, (float, str, LabelList, LabelList, str, str), strict=True))


def audit(
    data: PathLike | Sequence[PathLike] | Corpus,
    output: PathLike | None = None,
    classifier: "TextClassifier | None" = None,
    overwrite: bool = False,
) -> list[Finding]:
    """Judges each training row by a model that did not learn from it.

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
    from sklearn.base import clone

    from keras_capsmlc.classifier import TextClassifier  # Here, as it imports TensorFlow.

    judge = TextClassifier() if classifier is None else clone(classifier)
    options = _options(judge)
    # Training passes over the rows that nobody has labelled yet, and so does the audit.
    skips = options.get("blank_is_unlabelled")
    places = [place for place, record in enumerate(records) if record.labels or not skips]
    places = [place for place in places if not left_out[place]]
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
