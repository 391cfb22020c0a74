"""An explanation, for the terminal and as a page."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from keras_capsmlc.evaluation.explanation import Explanation, LabelEvidence, SimilarRecord
from keras_capsmlc.evaluation.passages import PAGE_BREAK, PASSAGE_WORDS, Passage
from keras_capsmlc.reports import page
from keras_capsmlc.support.printable import beside, printable, shortened

_FAINTEST = 0.08
_BAR = 20
_LONGEST_WORD = 30
# In characters: a text that is shown whole, a word or a gap in a passage, the text on each side of
# a passage, and a similar record's opening.
_LONGEST_WHOLE, _LONGEST_PIECE, _CONTEXT, _OPENING = 2_000, 80, 600, 200
# Backgrounds from the 256-colour palette, pale to strong. Blue and orange stay apart for
# colour-blind readers, and black type reads on them in a dark or a light terminal.
_FOR, _AGAINST = (195, 153, 75), (230, 223, 215)
_NO_LABELS = "No label was chosen."
_NO_WORDS = "No word moved this label's score."
_NO_PASSAGES = "No passage speaks for this label."
_SIMILAR, _NONE_SIMILAR = "Similar records", "No labelled record shares a word with this text."
_REVIEW_REASONS = {
    "no text": "it has no words to label",
    "cut": "a part of it was not read",
    "unfamiliar": "it is unlike the texts that the model learned from",
    "no label": "no label was sure enough",
    "doubtful": "the model is not sure of its answer",
    "unmeasured": (
        "nobody knows how often such an answer is right, since no validation text had one. "
        "That is so for a label with no training texts"
    ),
}


def review_in_words(reason: str) -> str:
    """Returns a `review_reason` as a sentence, or nothing for a text that needs no review."""
    return f"This text needs review: {_REVIEW_REASONS.get(reason, reason)}." if reason else ""


def format_explanation(explanation: Explanation, colour: bool) -> str:
    """Gives what `capsmlc explain` prints. A long text is shown by its best passages.

    Args:
        explanation: What `explain` returned.
        colour: Whether to shade the text word by word, for a terminal.

    Returns:
        Each label with its strongest words, with none of the text's control characters.
    """
    blocks = [_block(explanation, evidence, colour) for evidence in explanation.labels]
    blocks = blocks or [_NO_LABELS]
    if explanation.review_reason:
        blocks.insert(0, review_in_words(explanation.review_reason))
    if explanation.document:
        blocks[0] = f"{printable(explanation.document)}:\n{blocks[0]}"
    if explanation.similar is not None:
        lines = [
            f"  {x.similarity:.2f}  {printable('; '.join(_titles(x)))}\n        {_opening(x)}"
            for x in explanation.similar
        ]
        blocks.append("\n".join([_SIMILAR, *lines]) if lines else _NONE_SIMILAR)
    return "\n\n".join(blocks)


def write_explanation(path: str | os.PathLike[str], explanation: Explanation) -> None:
    """Writes `explanation` as one HTML page that needs no network and no other file.

    Of a long text, it holds only each label's best passages and what stands around them.

    Args:
        path: The file to write.
        explanation: What `explain` returned.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    heading = "The answer"
    for word, name in (("of", explanation.model_name), ("for", explanation.document)):
        if name:
            heading += f" {word} <bdi>{page.escape(name)}</bdi>"
    body = (
        f'<header><p class="kicker">Explanation</p><h1>{heading}</h1><p>Words are shaded by how '
        'much they speak <mark class="for">for</mark> or <mark class="against">against</mark> '
        "each label. A word's weight is what it adds to the label's log-odds.</p></header>"
    )
    if explanation.review_reason:
        body += page.caution(page.escape(review_in_words(explanation.review_reason)))
    numbered = list(enumerate(explanation.labels, 1))
    chosen = "\n".join(_section(explanation, *x) for x in numbered if x[1].selected)
    others = "\n".join(_section(explanation, *x) for x in numbered if not x[1].selected)
    if numbered:
        links = "".join(f'<li><a href="#label-{n}">{_title(x)}</a></li>' for n, x in numbered)
        body += f'<section><ol class="contents" aria-label="The labels">{links}</ol></section>'
    body += f"<h2>Chosen</h2>{chosen}" if chosen else f"<h2>{_NO_LABELS}</h2>"
    if others:
        body += f"<h2>Not chosen</h2>{others}"
    if not numbered:
        body += (
            f"<section>{_paragraph([(shortened(explanation.text, _LONGEST_WHOLE), 0)])}</section>"
        )
    if explanation.similar is not None:
        body += f"<h2>{_SIMILAR}</h2><section>{_records(explanation.similar)}</section>"
    title = explanation.document or shortened(explanation.text, 60)
    page.write_page(path, f"Explanation: {title}", body)


def _is_shown_whole(explanation: Explanation) -> bool:
    return len(explanation.text) <= _LONGEST_WHOLE and PAGE_BREAK not in explanation.text


def _block(explanation: Explanation, evidence: LabelEvidence, colour: bool) -> str:
    label = printable(evidence.title)
    lines = [(f"\x1b[1m{label}\x1b[0m" if colour else label) + f"  {evidence.score:.3f}"]
    if not evidence.selected:
        lines[0] += "  (not chosen)"
    if colour and _is_shown_whole(explanation):
        lines.append(f"  {_line(explanation.pieces(evidence), colour)}")
    elif len(explanation.words) > PASSAGE_WORDS or not _is_shown_whole(explanation):
        for passage in explanation.passages(evidence):
            shown = _line(_excerpt(explanation, evidence, passage), colour)
            lines += [f"  {printable(_place(explanation, passage))}", f"    {shown}"]
    words = _bars(explanation, evidence)
    width = max((_columns(word) for word, _, _ in words), default=0)
    for word, weight, share in words:
        bar = (" " if colour else "+" if weight > 0 else "-") * max(1, round(_BAR * share))
        bar = _shaded(bar, 1 if weight > 0 else -1) if colour else bar
        lines.append(f"  {word}{' ' * (width - _columns(word))}  {weight:+6.2f}  {bar}")
    return "\n".join(lines if words else [*lines, f"  {_NO_WORDS}"])


def _line(pieces: Iterable[tuple[str, float]], colour: bool) -> str:
    return "".join(_shaded(printable(text), strength if colour else 0) for text, strength in pieces)


def _excerpt(
    explanation: Explanation, evidence: LabelEvidence, passage: Passage
) -> list[tuple[str, float]]:
    pieces = explanation.pieces(evidence, passage)
    return [(shortened(re.sub(r"\s+", " ", text), _LONGEST_PIECE), x) for text, x in pieces]


def _place(explanation: Explanation, passage: Passage) -> str:
    if passage.page is None:
        where = f"Characters {passage.start:,} to {passage.end:,}, "
        where += f"{passage.start / len(explanation.text):.0%} of the way in"
    elif breaks := passage.text.count(PAGE_BREAK):
        where = f"Pages {passage.page:,} to {passage.page + breaks:,}"
    else:
        where = f"Page {passage.page:,}"
    if explanation.document:
        where = f"{Path(explanation.document).name}, {where.lower()}"
    return f"{where}, weight {passage.weight:+.2f}"


def _titles(record: SimilarRecord) -> list[str]:
    return [beside(label, record.names) for label in record.labels]


def _opening(record: SimilarRecord) -> str:
    name = "" if record.id is None else f"{record.id}: "
    return printable(shortened(name + " ".join(record.text.split()), _OPENING))


def _bars(explanation: Explanation, evidence: LabelEvidence) -> list[tuple[str, float, float]]:
    """The strongest words, each with its weight and its size beside the largest."""
    words = explanation.strongest(evidence)
    largest = max((abs(weight) for _, weight in words), default=1)
    return [(shortened(printable(w), _LONGEST_WORD), x, abs(x) / largest) for w, x in words]


def _columns(text: str) -> int:
    """How many terminal columns `text` takes."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def _shaded(text: str, strength: float) -> str:
    if not abs(strength) >= _FAINTEST:
        return text
    shade = (_FOR if strength > 0 else _AGAINST)[min(int(abs(strength) * 3), 2)]
    return f"\x1b[38;5;16;48;5;{shade}m{text}\x1b[0m"


def _paragraph(pieces: Iterable[tuple[str, float]]) -> str:
    marked = "".join(
        f'<mark class="{_side(strength)}" style="--strength:{abs(strength):.2f}">'
        f"{page.escape(text)}</mark>"
        if abs(strength) >= _FAINTEST
        else page.escape(text)
        for text, strength in pieces
    )
    return f'<p class="passage" dir="auto">{marked}</p>'


def _quotation(explanation: Explanation, evidence: LabelEvidence, passage: Passage) -> str:
    """A passage, above a line that opens to show the text around it."""
    pieces, text = _excerpt(explanation, evidence, passage), explanation.text
    start, end = max(passage.start - _CONTEXT, 0), passage.end + _CONTEXT
    before = ("…" if start else "") + text[start : passage.start]
    after = text[passage.end : end] + ("…" if end < len(text) else "")
    return (
        f'<div class="quotation">{_paragraph(pieces)}<details><summary>'
        f'{page.escape(_place(explanation, passage))}</summary><p dir="auto">{page.escape(before)}'
        f"<b>{page.escape(''.join(piece for piece, _ in pieces))}</b>{page.escape(after)}</p>"
        "</details></div>"
    )


def _records(records: list[SimilarRecord]) -> str:
    items = "".join(
        f"<li>{' '.join(map(page.chip, _titles(x)))}<small>similarity {x.similarity:.2f}</small>"
        f'<p dir="auto">{page.escape(_opening(x))}</p></li>'
        for x in records
    )
    return f'<ol class="suspects similar">{items}</ol>' if items else page.note(_NONE_SIMILAR)


def _title(evidence: LabelEvidence) -> str:
    remark = f"score {evidence.score:.3f}, {'chosen' if evidence.selected else 'not chosen'}"
    return f"<bdi>{page.escape(evidence.title)}</bdi><small>{remark}</small>"


def _section(explanation: Explanation, number: int, evidence: LabelEvidence) -> str:
    if _is_shown_whole(explanation):
        shown = _paragraph(explanation.pieces(evidence))
    else:
        quoted = (_quotation(explanation, evidence, x) for x in explanation.passages(evidence))
        shown = f"<div>{''.join(quoted) or page.note(_NO_PASSAGES)}</div>"
    rows = [
        [
            f"<bdi>{page.escape(word)}</bdi>",
            f"{weight:+.2f}".replace("-", "−")
            + f'<i class="bar {_side(weight)}" style="--share:{share:.0%}"></i>',
        ]
        for word, weight, share in _bars(explanation, evidence)
    ]
    return (
        f'<section id="label-{number}" class="{"" if evidence.selected else "unchosen"}">'
        f'<h3 class="label">{_title(evidence)}</h3><div class="evidence">{shown}'
        f"{page.table(['Word', 'Weight'], rows) if rows else page.note(_NO_WORDS)}</div></section>"
    )


def _side(weight: float) -> str:
    return "for" if weight > 0 else "against"
