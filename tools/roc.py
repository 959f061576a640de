from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from texkit.base.errors import InputError, UsageError

from . import options
from .command import Command
from .output import before_text

if TYPE_CHECKING:
    from texkit.metrics.curves import Curve


@Command
def main(
    tables: Annotated[
        list[str] | None,
        Argument(
            metavar="TABLES",
            help="Scores of positives, then of negatives; or detections, or standard input.",
        ),
    ] = None,
    truth: Annotated[
        str | None, Option(metavar="BOXES", help="The true boxes, in any format.")
    ] = None,
    label: options.Label = None,
    iou: Annotated[
        float, Option(min=0.01, max=1, metavar="X", help="The overlap that makes a hit.")
    ] = 0.5,
    fpr: Annotated[
        list[str] | None,
        Option(
            metavar="RATES", help="False-positive rates to report. [default: 0.001,0.01,0.012,0.05]"
        ),
    ] = None,
    fp: Annotated[
        list[str] | None,
        Option(metavar="COUNTS", help="Counts of false boxes to report. [default: 0,10,100]"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    curve: Annotated[
        str | None, Option(metavar="PATH", help="Write every point of the curve here.")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="PATH", help="Draw the curve: .png, .svg or .pdf.")
    ] = None,
    output: options.TextOut = None,
) -> None:
    """Measure a model: the ROC of two sets of scores, or the precision of boxes.

    \b
    Examples:
      tk-roc pos.tsv neg.tsv --plot roc.png
      tk-scan face.zarr photos/ --all | tk-roc --truth truth.tsv
    """
    import json

    from texkit.io.atomic import new_text
    from texkit.io.tables import TableWriter

    before_text(output, tables, [truth])
    before_text(curve, tables, [truth])
    if truth:
        counts = options.parse_numbers(",".join(fp or ["0,10,100"]), "--fp", int)
        result, figures = _boxes(tables, truth, label, iou, counts)
        columns = {"recall": result.recall, "precision": result.precision, "fp": result.false}
    else:
        rates = options.parse_numbers(",".join(fpr or ["0.001,0.01,0.012,0.05"]), "--fpr")
        if max(rates) > 1:
            raise UsageError("--fpr takes fractions, such as 0.05 for 5%")
        result, figures = _scores(tables, rates)
        columns = {"fpr": result.fpr, "tpr": result.recall}
    if plot:
        from texkit.show.curves import plot_precision, plot_roc
        from texkit.show.figures import save

        save((plot_precision if truth else plot_roc)({label or "": result}), plot)
    if curve:
        with new_text(curve) as stream:
            points = zip(*(c.tolist() for c in (result.thresholds, *columns.values())), strict=True)
            TableWriter(stream, ["threshold", *columns]).write(points)
    figures = {name: round(value, 6) for name, value in figures.items()}
    with new_text(output) as stream:
        lines = [json.dumps(figures)] if as_json else [f"{k}\t{v}" for k, v in figures.items()]
        stream.writelines(f"{line}\n" for line in lines)


def _scores(tables: list[str] | None, rates: list[float]) -> tuple["Curve", dict[str, float]]:
    from texkit.io.inputs import Input
    from texkit.io.tables import read_scores
    from texkit.metrics.curves import roc

    if not tables or len(tables) != 2:
        raise UsageError("expected two tables of scores, or boxes and --truth")
    positives, negatives = (read_scores(Input(table, "scores")) for table in tables)
    if not positives or not negatives:
        raise InputError(
            f"{tables[bool(positives)]}: has no scores, and a curve needs both classes"
        )
    curve = roc(positives, negatives)
    figures = {"auc": curve.auc(), "eer": curve.eer()}
    figures |= {f"tpr@fpr={rate:g}": curve.recall_at(rate) for rate in rates}
    return curve, figures | {"positives": len(positives), "negatives": len(negatives)}


def _boxes(
    tables: list[str] | None, truth: str, label: str | None, iou: float, counts: list[int]
) -> tuple["Curve", dict[str, float]]:
    from dataclasses import replace

    from texkit.base.progress import log
    from texkit.geometry.boxes import labels_of, with_label
    from texkit.io.formats.annotations import read_boxes
    from texkit.io.sources import open_inputs, size_if_present
    from texkit.workflows.evaluation import precision_recall

    inputs = open_inputs(tables, "boxes")
    found = read_boxes(inputs)
    everything = read_boxes(open_inputs([truth], "boxes"))
    named, known = set(labels_of(found)), set(labels_of(everything))
    if not label and len(named) == 1 and named <= known:
        (label,) = named
    wanted = with_label(everything, label)
    wanted = [replace(photo, boxes=photo.usable(size_if_present(photo.name))) for photo in wanted]
    if all(box.ignore for photo in wanted for box in photo.boxes):
        raise InputError(f"{truth}: has no boxes to find")
    if any(box.score is None for photo in found for box in photo.boxes):
        raise InputError(f"{inputs[0].name}: detections need a score column")
    label = label or next(iter(labels_of(wanted)), None)
    if named & known:
        found = [replace(p, boxes=[b for b in p.boxes if b.label in (label, "")]) for p in found]
    elif len(named) > 1:
        found = with_label(found, label)
    elif named and label and known:
        log.warning("the detections are labelled %s, but are taken for %s", *named, label)
    curve, unlisted = precision_recall(found, wanted, iou)
    if unlisted:
        log.warning(
            "%d detections are on photos that %s does not list; they count as false",
            unlisted,
            truth,
        )
    figures = {"ap": curve.average_precision()}
    figures |= {f"recall@fp={count}": curve.recall_at_count(count) for count in counts}
    return curve, figures | {
        "recall=precision": curve.break_even(),
        "recall": float(curve.recall[-1]),
        "objects": curve.positives,
        "detections": int(curve.true[-1] + curve.false[-1]),
        "unlisted": unlisted,
    }
