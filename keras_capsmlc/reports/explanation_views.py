"""An explanation, for the terminal and as a page."""

import os
import unicodedata

from keras_capsmlc.evaluation.explanation import Explanation, LabelEvidence
from keras_capsmlc.reports import page
from keras_capsmlc.support.printable import printable, shortened

_FAINTEST = 0.08
_BAR = 20
_LONGEST_WORD = 30
# Backgrounds from the 256-colour palette, pale to strong. Blue and orange stay apart for
# colour-blind readers, and black type reads on them in a dark or a light terminal.
_FOR, _AGAINST = (195, 153, 75), (230, 223, 215)
_NO_LABELS = "No label was chosen."
_NO_WORDS = "No word moved this label's score."


def format_explanation(explanation: Explanation, colour: bool) -> str:
    """Each label with its strongest words and, given `colour`, the text shaded word by word.

    The result has no final newline, and none of the text's or the labels' control characters.
    """
    blocks = [_block(explanation, evidence, colour) for evidence in explanation.labels]
    return "\n\n".join(blocks) or _NO_LABELS


def write_explanation(path: str | os.PathLike[str], explanation: Explanation) -> None:
    """Writes `explanation` as one HTML page that needs no network and no other file.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not named as a page.
    """
    model = f" of <bdi>{page.escape(explanation.model_name)}</bdi>" * bool(explanation.model_name)
    body = (
        f'<header><p class="kicker">Explanation</p><h1>The answer{model}</h1><p>Words are shaded '
        'by how much they speak <mark class="for">for</mark> or <mark class="against">against'
        "</mark> each label. The numbers are their contributions to its logit.</p></header>"
    )
    chosen, others = (
        "\n".join(
            _section(explanation, each) for each in explanation.labels if each.selected == side
        )
        for side in (True, False)
    )
    text = f'<section><p class="passage" dir="auto">{page.escape(explanation.text)}</p></section>'
    body += f"<h2>Chosen</h2>{chosen}" if chosen else f"<h2>{_NO_LABELS}</h2>{text * (not others)}"
    body += f"<h2>Not chosen</h2>{others}" * bool(others)
    page.write_page(path, f"Explanation: {shortened(explanation.text, 60)}", body)


def _block(explanation: Explanation, evidence: LabelEvidence, colour: bool) -> str:
    label = printable(evidence.title)
    lines = [(f"\x1b[1m{label}\x1b[0m" if colour else label) + f"  {evidence.score:.3f}"]
    lines[0] += "  (not chosen)" * (not evidence.selected)
    if colour:
        pieces = explanation.pieces(evidence)
        lines.append("  " + "".join(_shaded(printable(text), level) for text, level in pieces))
    words = _bars(explanation, evidence)
    width = max((_columns(word) for word, _, _ in words), default=0)
    for word, weight, share in words:
        bar = (" " if colour else "+" if weight > 0 else "-") * max(1, round(_BAR * share))
        bar = _shaded(bar, 1 if weight > 0 else -1) if colour else bar
        lines.append(f"  {word}{' ' * (width - _columns(word))}  {weight:+6.2f}  {bar}")
    return "\n".join(lines if words else [*lines, f"  {_NO_WORDS}"])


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


def _section(explanation: Explanation, evidence: LabelEvidence) -> str:
    passage = "".join(
        f'<mark class="{_side(strength)}" style="--strength:{abs(strength):.2f}">'
        f"{page.escape(text)}</mark>"
        if abs(strength) >= _FAINTEST
        else page.escape(text)
        for text, strength in explanation.pieces(evidence)
    )
    rows = [
        [
            f"<bdi>{page.escape(word)}</bdi>",
            f"{weight:+.2f}".replace("-", "−")
            + f'<i class="bar {_side(weight)}" style="--share:{share:.0%}"></i>',
        ]
        for word, weight, share in _bars(explanation, evidence)
    ]
    return (
        f'<section class="{"unchosen" * (not evidence.selected)}"><h3 class="label">'
        f"<bdi>{page.escape(evidence.title)}</bdi><small>score {evidence.score:.3f}, "
        f'{"not " * (not evidence.selected)}chosen</small></h3><div class="evidence">'
        f'<p class="passage" dir="auto">{passage}</p>'
        f"{page.table(['Word', 'Weight'], rows) if rows else page.note(_NO_WORDS)}</div></section>"
    )


def _side(weight: float) -> str:
    return "for" if weight > 0 else "against"
