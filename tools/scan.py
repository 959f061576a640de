from typing import Annotated

from typer import Option

from texkit.base.errors import UsageError

from . import options
from .command import Command
from .output import before_text


@Command
def main(
    arguments: options.ModelAndImages = None,
    model: options.Models = None,
    min_size: Annotated[
        float | None, Option(min=4, metavar="PX", help="The narrowest box. [default: the model's]")
    ] = None,
    max_size: Annotated[float | None, Option(min=4, metavar="PX", help="The widest box.")] = None,
    rotate: Annotated[
        float,
        Option(
            min=0,
            max=360,
            metavar="DEGREES",
            help="Search this far either way, and report the angle.",
        ),
    ] = 0,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="[LABEL=]T",
            help="The lowest score to report; may be repeated. [default: the model's]",
        ),
    ] = None,
    confidence: Annotated[
        list[str] | None,
        Option(metavar="[LABEL=]P", help="The lowest confidence to report; may be repeated."),
    ] = None,
    label: options.Labels = None,
    weak: Annotated[
        bool, Option("--all", help="Report weak boxes too, for curves; their accept is 0.")
    ] = False,
    method: options.Method = None,
    then: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="Rescan the candidates with this model, which has the last word."
        ),
    ] = None,
    rank: Annotated[
        bool, Option("--rank", help="Print each photo's best box, best photo first.")
    ] = False,
    count: Annotated[
        bool, Option("--count", help="Print how many of each class each photo has.")
    ] = False,
    to_label: Annotated[
        int | None,
        Option(min=1, metavar="N", help="List the N photos that are most worth labelling next."),
    ] = None,
    list_empty: Annotated[
        bool, Option("--list-empty", help="Give photos with no boxes an empty row.")
    ] = False,
    form: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="tsv, csv, jsonl, coco or coco-results; or, into a folder, yolo, voc or labelme. "
            "For defects: mask, into a folder, or heat, a store. "
            "[default: tsv, or by -o's suffix]",
        ),
    ] = None,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.TextOut = None,
    skip_bad: options.SkipBad = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Find objects or defects in photos or video, at every position and size.

    \b
    Examples:
      tk-scan parts.zarr photos/ | tk-show -o marked/
      tk-scan parts.zarr photos/ --confidence 0.8 -o found.csv
      tk-scan parts.zarr photos/ --count
      tk-scan -m wbc.zarr -m platelet=p.zarr smears/ --format coco -o cells.json
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.scanning.options import Options
    from texkit.workflows import scan_reports
    from texkit.workflows.scanning import Scanning

    if rank + count + bool(to_label) > 1:
        raise UsageError("choose one of --count, --rank and --to-label")
    if count and weak:
        raise UsageError("--count would count the weak boxes of --all; set a --threshold instead")
    before_text(output)
    models, images = options.load_models(arguments, model)
    second = options.load_models([then], None)[0][0] if then else None
    search = Options(min_size, max_size, rotate, weak=weak or rank or bool(to_label), method=method)
    search = search.with_limits(
        options.parse_limits(threshold, "--threshold"),
        options.parse_limits(confidence, "--confidence"),
    )
    run = scan_reports.Run(
        Scanning(models, search, second, label or []),
        open_inputs(images, reading=Reading(part, input_format, held_out=True)),
        skip_bad,
        options.mapper(scheduler),
    )
    if count:
        run.write_counts(output, form)
    elif to_label:
        run.write_doubts(output, form, to_label)
    elif form in ("mask", "heat"):
        run.write_maps(output, form)
    else:
        run.write_boxes(output, form, list_empty, rank)
