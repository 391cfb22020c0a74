"""The evaluation page: its sections, in order."""

import os

from keras_capsmlc.evaluation.report import TRAINED_ON_THESE, Report
from keras_capsmlc.reports import page
from keras_capsmlc.reports.sections import curves, label_map, mistakes, per_label, quality

# Anchor, heading, and the function that draws the body.
_SECTIONS = (
    ("headline", "Headline figures", quality.headline),
    ("automation", "How much can be tagged automatically", curves.automation),
    ("calibration", "Whether the scores mean what they say", curves.calibration),
    ("labels", "Each label", per_label.label_table),
    ("few-texts", "Labels with no, few and many training texts", per_label.by_training_texts),
    ("rare-labels", "Common and rare labels", quality.head_against_tail),
    ("hierarchy", "Hierarchy", quality.hierarchy_levels),
    ("confusions", "Commonest confusions", mistakes.confusions),
    ("label-mistakes", "Likely mistakes in your labels", mistakes.suspect_labels),
    ("training", "Training", curves.training),
    ("map", "A map of the labels", label_map.label_map),
)


def write_report(path: str | os.PathLike[str], report: Report) -> None:
    """Writes `report` as one HTML page that needs no network and no other file.

    Args:
        path: The file to write.
        report: What `review.evaluate` returned.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    links = "".join(
        f'<a href="#{anchor}">{anchor.replace("-", " ").capitalize()}</a>'
        for anchor, _, _ in _SECTIONS
    )
    header = (
        f'<header><p class="kicker">Evaluation</p><h1>{page.escape(report.model_name)}</h1>'
        f"<p>{page.counted(len(report.truth), 'text')} from "
        f"<bdi>{page.escape(report.data_name)}</bdi> · "
        f"{page.counted(report.truth.num_classes, 'label')} in the model</p>"
        f"{page.facts(report.settings)}</header><nav>{links}</nav>"
    )
    if report.is_of_training_texts:
        header += page.caution(f"The model {TRAINED_ON_THESE}")
    sections = "\n".join(
        f'<section id="{anchor}"><h2>{heading}</h2>{draw(report)}</section>'
        for anchor, heading, draw in _SECTIONS
    )
    page.write_page(path, f"{report.model_name} on {report.data_name}", header + sections)
