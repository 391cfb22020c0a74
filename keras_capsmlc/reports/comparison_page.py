"""Two models side by side, as a page."""

import os

from keras_capsmlc.evaluation.comparison import ChangedText, Comparison
from keras_capsmlc.evaluation.report import MANY_TRAINED
from keras_capsmlc.reports import page
from keras_capsmlc.reports.terminal import changes_in_words, place_of
from keras_capsmlc.support.printable import beside, shortened, signed

_MOST_LABELS, _MOST_TEXTS, _MOST_CHIPS, _EXCERPT = 25, 12, 12, 190
_ON_CARDS = ("P@1", "nDCG@5", "micro-F1", "macro-F1")


def write_comparison(path: str | os.PathLike[str], comparison: Comparison) -> None:
    """Writes `comparison` as one HTML page that needs no network and no other file.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not named as a page.
    """
    old, new = comparison.old, comparison.new
    header = (
        f'<header><p class="kicker">Comparison</p><h1><bdi>{page.escape(new.name)}</bdi> against '
        f"<bdi>{page.escape(old.name)}</bdi></h1><p>The new model against the old, on "
        f"{page.counted(len(comparison.texts), 'text')} from "
        f"<bdi>{page.escape(comparison.data_name)}</bdi></p></header>"
    )
    cautions = [
        page.caution(
            f"The {side} model learned from about {share:.0%} of these texts, so its figures are "
            "too high. Compare the models on texts that were kept out of training."
        )
        for side, share in (("old", old.trained_share), ("new", new.trained_share))
        if share is not None and share >= MANY_TRAINED
    ]
    if comparison.truths_differ:
        cautions.append(page.caution("The models' hierarchies differ. Each is scored by its own."))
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
        points = _signed(comparison.changes.get(name))
        return f'<span class="{comparison.judge(name)}">{points}</span>'

    def drawn(name: str) -> str:
        if name not in intervals:
            return page.MISSING
        low, high = (50 + 48 * end / reach for end in intervals[name])
        return (
            " to ".join(map(_signed, intervals[name]))
            + f'<i class="span {comparison.judge(name)}" '
            f'style="--low:{low:.1f}%;--high:{high:.1f}%"></i>'
        )

    cards = "".join(
        f'<div class="card"><span>{name}</span><strong>{page.percent(new[name])}</strong>'
        f"<span>{change(name)} on the old model</span></div>"
        for name in _ON_CARDS
    )
    rows = [[n, page.percent(old[n]), page.percent(new[n]), change(n), drawn(n)] for n in old]
    table = page.table(["%", "Old", "New", "Change", "95% interval of the change"], rows)
    return f'<div class="cards">{cards}</div>{table}' + page.note(
        "The verdict goes by micro-F1. A change is coloured if it is half a point or more and its "
        "interval, from a paired bootstrap over the texts, is clear of the line at zero. The "
        "luck of training can add a point or two. Each model's tail is the labels that were "
        "rare in its own training."
    )


def _labels(comparison: Comparison) -> str:
    worse = comparison.worse_labels
    if not worse:
        return page.note("No label's F1 fell.")
    rows = [
        [
            page.chip(beside(each.label, comparison.label_names))
            + '<small class="worse">beyond chance</small>' * each.clear,
            f"{each.texts:,}",
            *map(page.percent, (each.old, each.new)),
            *(f"{count:,}" for count in (each.broken, each.mended)),
        ]
        for each in worse[:_MOST_LABELS]
    ]
    return page.table(["Label", "Texts", "Old F1", "New F1", "Broken", "Mended"], rows) + page.note(
        f"F1 fell for {page.counted(len(worse), 'label')}; the surest falls come first. Broken "
        "counts the texts on which only the new model gets the label wrong, and Mended those on "
        "which only the old one does. A sign test at 5% marks a fall as beyond chance, so among "
        "many labels a few are marked by luck."
    )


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
    items = "".join(_item(comparison, text) for text in texts[:_MOST_TEXTS])
    return f'<ul class="suspects">{items}</ul>' if items else page.note("There are none.")


def _item(comparison: Comparison, text: ChangedText) -> str:
    def chips(labels: list[str]) -> str:
        drawn = [
            page.chip(beside(label, comparison.label_names), "against" * (label not in text.true))
            for label in labels[:_MOST_CHIPS]
        ]
        return " ".join(drawn) + " …" * (len(labels) > _MOST_CHIPS) or "no label"

    excerpt = shortened(" ".join(comparison.texts[text.row - 1].split()), _EXCERPT)
    sides = (("True", text.true), ("Old", text.old), ("New", text.new))
    answers = "".join(f"<dt>{side}</dt><dd>{chips(labels)}</dd>" for side, labels in sides)
    return (
        f'<li><p dir="auto">{page.escape(excerpt)}<small>{page.escape(place_of(text))}</small></p>'
        f"<dl>{answers}</dl></li>"
    )


def _signed(value: float | None) -> str:
    return page.MISSING if value is None else signed(value).replace("-", "−")
