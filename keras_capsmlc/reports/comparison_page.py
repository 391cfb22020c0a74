"""Two models side by side, as a page."""

import os

from keras_capsmlc.evaluation.comparison import ChangedText, Comparison
from keras_capsmlc.evaluation.report import TRAINED_ON_THESE
from keras_capsmlc.reports import page
from keras_capsmlc.reports.terminal import CLEAR_NOTE, changes_in_words, left_out_in_words, place_of
from keras_capsmlc.support.printable import beside

_ROWS_AT_FIRST, _MOST_TEXTS = 200, 12
_ON_CARDS = ("P@1", "nDCG@5", "micro-F1", "macro-F1")


def write_comparison(path: str | os.PathLike[str], comparison: Comparison) -> None:
    """Writes `comparison` as one HTML page that needs no network and no other file.

    Args:
        path: The file to write.
        comparison: What `review.compare` returned.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    old, new = comparison.old, comparison.new
    rules = {f"{side} model": x.rule for side, x in (("Old", old), ("New", new)) if x.rule}
    header = (
        f'<header><p class="kicker">Comparison</p><h1><bdi>{page.escape(new.name)}</bdi> against '
        f"<bdi>{page.escape(old.name)}</bdi></h1><p>The new model against the old, on "
        f"{page.counted(len(comparison.texts), 'text')} from "
        f"<bdi>{page.escape(comparison.data_name)}</bdi></p>{page.facts(rules)}</header>"
    )
    cautions = []
    for side, answers in (("old", old), ("new", new)):
        truth = answers.truth
        if answers.trained_share:
            cautions.append(page.caution(f"The {side} model {TRAINED_ON_THESE}"))
        if lacking := truth.names[truth.num_classes :]:
            cautions.append(
                page.caution(
                    f"The {side} model lacks {page.counted(len(lacking), 'label')} of these texts, "
                    f"counted as missed: {page.chips(sorted(lacking), comparison.label_names, ())}"
                )
            )
    if comparison.left_out:
        cautions.append(page.caution(page.escape(left_out_in_words(comparison))))
    verdict = f'<span class="{comparison.verdict}">{page.escape(comparison.sentence)}</span>'
    sections = {
        "verdict": (verdict, _figures(comparison)),
        "worse-labels": ("Labels that got worse", _labels(comparison)),
        "changed": ("Texts whose answers changed", _texts(comparison)),
    }
    body = "\n".join(
        f'<section id="{anchor}"><h2>{heading}</h2>{drawn}</section>'
        for anchor, (heading, drawn) in sections.items()
    )
    page.write_page(path, f"{new.name} against {old.name}", header + "".join(cautions) + body)


def _figures(comparison: Comparison) -> str:
    old, new, intervals = comparison.old.figures, comparison.new.figures, comparison.intervals
    reach = max((abs(end) for ends in intervals.values() for end in ends), default=0) or 1

    def change(name: str) -> str:
        points = page.signed(comparison.changes.get(name))
        return f'<span class="{comparison.judge(name)}">{points}</span>'

    def drawn(name: str) -> str:
        if name not in intervals:
            return page.MISSING
        low, high = (50 + 48 * end / reach for end in intervals[name])
        return (
            " to ".join(map(page.signed, intervals[name]))
            + f'<i class="span {comparison.judge(name)}" '
            f'style="--low:{low:.1f}%;--high:{high:.1f}%"></i>'
        )

    cards = "".join(
        f'<div class="card"><span>{name}</span><strong>{page.percent(new[name])}</strong>'
        f"<span>{change(name)} against the old model</span></div>"
        for name in _ON_CARDS
    )
    rows = [[n, page.percent(old[n]), page.percent(new[n]), change(n), drawn(n)] for n in old]
    table = page.table(["%", "Old", "New", "Change", "95% interval of the change"], rows)
    return f'<div class="cards">{cards}</div>{table}' + page.note(
        "The verdict goes by micro-F1. The intervals are from a paired bootstrap over the texts. "
        f"Green or red marks {CLEAR_NOTE} Tail nDCG counts the labels "
        "that were rare in each model's own training."
    )


def _labels(comparison: Comparison) -> str:
    worse = comparison.worse_labels
    if not worse:
        return page.note("No label's F1 fell.")
    truth, labels = comparison.new.truth, []
    known = set(truth.names[: truth.num_classes])
    for each in worse:
        remarks = ["significant"] if each.clear else []
        if each.label not in known:
            remarks.append("not in the new model")
        labels.append((beside(each.label, comparison.label_names), ", ".join(remarks)))
    figures = {
        "Texts": [f"{each.texts:,}" for each in worse],
        "Old F1": [page.percent(each.old) for each in worse],
        "New F1": [page.percent(each.new) for each in worse],
        "Change": [page.signed(each.new - each.old) for each in worse],
        "Newly wrong": [f"{each.broken:,}" for each in worse],
        "Newly right": [f"{each.mended:,}" for each in worse],
    }
    return page.note(
        f"F1 fell for {page.counted(len(worse), 'label')}. The significant falls, by a sign test "
        "at 5%, come first. Among many labels, a few will pass that test by chance. Newly wrong "
        "counts the texts on which only the new model gets the label wrong, and Newly right those "
        "on which only the old one does. Select a heading to sort."
    ) + page.listing(labels, figures, _ROWS_AT_FIRST)


def _texts(comparison: Comparison) -> str:
    changed = comparison.changed_texts
    if not changed:
        return page.note(changes_in_words(comparison))
    sides = {
        "Most harmed": [text for text in changed if text.gain < 0],
        "Most helped": [text for text in reversed(changed) if text.gain > 0],
    }
    lists = (f"<h3>{title}</h3>{_list(comparison, texts)}" for title, texts in sides.items())
    advice = "Orange labels are wrong. <code>--json</code> lists every such text."
    return page.note(f"{changes_in_words(comparison)} {advice}") + page.columns(*lists)


def _list(comparison: Comparison, texts: list[ChangedText]) -> str:
    items, names = [], comparison.label_names
    for text in texts[:_MOST_TEXTS]:
        sides = {
            "True": page.chips(text.true, names, right=text.true),
            "Old": page.chips(text.old, names, right=comparison.old.true[text.row - 1]),
            "New": page.chips(text.new, names, right=text.true),
        }
        items.append(page.quoted_text(comparison.texts[text.row - 1], place_of(text), sides))
    return page.text_list(items)
