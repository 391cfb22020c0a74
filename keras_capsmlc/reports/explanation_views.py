"""An explanation, for the terminal and as a page."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from keras_capsmlc.evaluation.explanation import Explanation, LabelEvidence, SimilarRecord
from keras_capsmlc.evaluation.passages import PAGE_BREAK, PASSAGE_WORDS, Passage
from keras_capsmlc.reports.page import write_page
from keras_capsmlc.reports.terminal import columns_of
from keras_capsmlc.support.printable import beside, printable, shortened

_FAINTEST = 0.08
# In characters: a text that is shown whole, a word or a gap in a passage, a listed word, its bar,
# and a similar record's opening.
_LONGEST_WHOLE, _LONGEST_PIECE, _LONGEST_WORD, _BAR, _OPENING = 2_000, 80, 30, 20, 200
# Backgrounds from the 256-colour palette, pale to strong. Blue and orange stay apart for
# colour-blind readers, and black type reads on them in a dark or a light terminal.
_FOR, _AGAINST = (195, 153, 75), (230, 223, 215)
_REVIEW_REASONS = {
    "no text": "it has no words to label",
    "unread pages": "some of its pages could not be read",
    "cut": "a part of it was not read",
    "unfamiliar": "it is unlike the texts that the model learned from",
    "no label": "no label scored high enough to be chosen",
    "doubtful": "the model is not sure of its answer",
    "unmeasured": "no validation text had such an answer, so its accuracy is not known",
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
    blocks = blocks or ["No label was chosen."]
    if explanation.review_reason:
        blocks.insert(0, review_in_words(explanation.review_reason))
    if explanation.document:
        blocks[0] = f"{printable(explanation.document)}:\n{blocks[0]}"
    if explanation.similar:
        blocks.append("Similar records")
    elif explanation.similar is not None:
        blocks.append("No labelled record shares a word with this text.")
    for record in explanation.similar or ():
        labels = printable("; ".join(beside(label, record.names) for label in record.labels))
        blocks[-1] += f"\n  {record.similarity:.2f}  {labels}\n        {_opening(record)}"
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
    write_page(
        path,
        f"Explanation: {explanation.document or shortened(explanation.text, 60)}",
        "explanation.html",
        explanation=explanation,
        review=review_in_words(explanation.review_reason),
        is_whole=_is_shown_whole(explanation),
        bars=_bars,
        excerpt=_excerpt,
        place=_place,
        opening=_opening,
        FAINTEST=_FAINTEST,
    )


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
    width = max((columns_of(word) for word, _, _ in words), default=0)
    for word, weight, share in words:
        bar = (" " if colour else "+" if weight > 0 else "-") * max(1, round(_BAR * share))
        bar = _shaded(bar, 1 if weight > 0 else -1) if colour else bar
        lines.append(f"  {word}{' ' * (width - columns_of(word))}  {weight:+6.2f}  {bar}")
    return "\n".join(lines if words else [*lines, "  No word moved this label's score."])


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


def _opening(record: SimilarRecord) -> str:
    name = "" if record.id is None else f"{record.id}: "
    return printable(shortened(name + " ".join(record.text.split()), _OPENING))


def _bars(explanation: Explanation, evidence: LabelEvidence) -> list[tuple[str, float, float]]:
    """The strongest words, each with its weight and its size beside the largest."""
    words = explanation.strongest(evidence)
    largest = max((abs(weight) for _, weight in words), default=1)
    return [(shortened(printable(w), _LONGEST_WORD), x, abs(x) / largest) for w, x in words]


def _shaded(text: str, strength: float) -> str:
    if not abs(strength) >= _FAINTEST:
        return text
    shade = (_FOR if strength > 0 else _AGAINST)[min(int(abs(strength) * 3), 2)]
    return f"\x1b[38;5;16;48;5;{shade}m{text}\x1b[0m"
