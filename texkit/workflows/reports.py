"""What tk-roc reads and writes."""

import csv
import json
from collections.abc import Sequence

from texkit.base.errors import InputError, UsageError
from texkit.io.atomic import new_text
from texkit.io.datasets import read_dataset
from texkit.io.export import box_format, is_table, write_boxes
from texkit.io.inputs import Input
from texkit.io.tables import new_table, read_scores, table_format
from texkit.metrics.curves import Curve, roc
from texkit.workflows.evaluation import Evaluation, evaluate


def measure_scores(positives: str, negatives: str) -> Curve:
    """The ROC of two tables of scores."""
    scores = [read_scores(Input(table, "scores")) for table in (positives, negatives)]
    for table, own in zip((positives, negatives), scores, strict=True):
        if not own:
            raise InputError(f"{table}: has no scores, and a curve needs both classes")
    return roc(*scores)


def measure_boxes(
    found: list[Input], truth: Input, labels: Sequence[str], iou: float
) -> Evaluation:
    dataset = read_dataset([truth])
    photos = read_dataset(found, truth=dataset).photos
    if all(box.ignore for photo in dataset.photos for box in photo.boxes):
        raise InputError(f"{truth.name}: has no boxes to find")
    return evaluate(photos, dataset.photos, labels, iou)


def roc_figures(curve: Curve, rates: Sequence[float]) -> dict[str, float]:
    figures = {"auc": curve.auc(), "eer": curve.eer()}
    figures |= {f"tpr@fpr={rate:g}": curve.recall_at(rate) for rate in rates}
    return figures | {"positives": curve.positives, "negatives": int(curve.false[-1])}


def write_figures(figures: dict[str, float], output: str | None, as_json: bool) -> None:
    figures = {name: round(value, 6) for name, value in figures.items()}
    form = table_format(output)
    with new_text(output) as stream:
        if as_json or form.startswith("json"):
            print(json.dumps(figures, ensure_ascii=False), file=stream)
        else:
            separator = "," if form == "csv" else "\t"
            csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(figures.items())


def write_roc_reports(roc: Curve, curve: str | None, plot: str | None, name: str) -> None:
    if curve:
        _write_roc(roc, curve)
    if plot:
        from texkit.show import curves, figures

        figures.save(curves.plot_roc({name: roc}), plot)


def write_box_reports(
    evaluation: Evaluation,
    curve: str | None,
    plot: str | None,
    confusion: str | None,
    mistakes: str | None,
) -> None:
    """Each to its path, if it has one."""
    if mistakes and not is_table(box_format(None, mistakes)):
        raise UsageError(f"{mistakes}: the mistakes are a table; name a .tsv, .csv or .jsonl")
    for path in curve, confusion:
        table_format(path)
    tables = (curve, _write_precision), (confusion, _write_confusion), (mistakes, _write_mistakes)
    for path, write in tables:
        if path:
            write(evaluation, path)
    if plot:
        from texkit.show import curves, figures

        confused = evaluation.confusion() if len(evaluation.labels) > 1 else None
        figures.save(curves.plot_precision(evaluation.curves, confusion=confused), plot)


def _write_roc(curve: Curve, path: str) -> None:
    with new_table(path, ["threshold", "fpr", "tpr"]) as table:
        columns = curve.thresholds, curve.fpr, curve.recall
        table.write(zip(*(column.tolist() for column in columns), strict=True))


def _write_precision(evaluation: Evaluation, path: str) -> None:
    labelled = len(evaluation.curves) > 1
    with new_table(
        path, ["threshold", "recall", "precision", "fp"] + ["label"] * labelled
    ) as table:
        for label, curve in evaluation.curves.items():
            columns = curve.thresholds, curve.recall, curve.precision, curve.false
            points = zip(*(column.tolist() for column in columns), strict=True)
            table.write([*point] + [label] * labelled for point in points)


def _write_confusion(evaluation: Evaluation, path: str) -> None:
    with new_table(path, ["true", "found", "count"]) as table:
        counts = sorted(evaluation.confusion().items(), key=lambda item: (-item[1], item[0]))
        table.write((true, found, count) for (true, found), count in counts)


def _write_mistakes(evaluation: Evaluation, path: str) -> None:
    photos = evaluation.mistakes()
    columns = ["image", "x", "y", "w", "h", "score", "label"]
    columns += ["angle"] * any(photo.boxes[0].angle for photo in photos)
    columns += ["frame"] * any(photo.frame is not None for photo in photos)
    write_boxes(
        photos, box_format(None, path), path, [*columns, "error", "confidence"], evaluation.labels
    )
