from typing import Annotated

from typer import Argument, Option

from texkit.base.errors import UsageError

from . import options
from .command import Command
from .output import before_text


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
    label: options.Labels = None,
    iou: options.Iou = 0.5,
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
    confusion: Annotated[
        str | None, Option(metavar="PATH", help="Write how often each label is taken for each.")
    ] = None,
    mistakes: Annotated[
        str | None,
        Option(metavar="PATH", help="Write the misses, false boxes and wrong labels, worst first."),
    ] = None,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.TextOut = None,
) -> None:
    """Measure a model: the precision of boxes, class by class, or the ROC of two sets of scores.

    \b
    Examples:
      tk-scan parts.zarr dataset/ --all | tk-roc --truth dataset/ --mistakes wrong.tsv
      tk-roc pos.tsv neg.tsv --plot roc.png
    """
    from texkit.io.inputs import Input, Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows import reports

    before_text(output)
    if truth:
        counts = options.parse_numbers(",".join(fp or ["0,10,100"]), "--fp", int)
        true = Input(truth, "boxes", Reading(part, input_format, held_out=True))
        found = open_inputs(tables, "boxes", Reading("all"))
        evaluation = reports.measure_boxes(found, true, label or [], iou)
        reports.write_box_reports(evaluation, curve, plot, confusion, mistakes)
        figures = evaluation.figures(counts)
    else:
        rates = options.parse_numbers(",".join(fpr or ["0.001,0.01,0.012,0.05"]), "--fpr")
        if max(rates) > 1:
            raise UsageError("--fpr takes fractions, such as 0.05 for 5%")
        if not tables or len(tables) != 2 or confusion or mistakes:
            raise UsageError("expected two tables of scores, or boxes and --truth")
        roc = reports.measure_scores(*tables)
        reports.write_roc_reports(roc, curve, plot, ", ".join(label or []))
        figures = reports.roc_figures(roc, rates)
    reports.write_figures(figures, output, as_json)
