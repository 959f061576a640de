import os
from typing import Annotated, Literal

from typer import Option

from . import options
from .command import Command
from .output import before_text

FORMATS = {".json": "coco", ".jsonl": "jsonl"}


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
        float | None, Option(metavar="T", help="The lowest score to report. [default: the model's]")
    ] = None,
    weak: Annotated[bool, Option("--all", help="Report weak boxes too, for curves.")] = False,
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
    list_empty: Annotated[
        bool, Option("--list-empty", help="Give photos with no boxes an empty row.")
    ] = False,
    form: Annotated[
        Literal["tsv", "jsonl", "coco", "yolo"] | None,
        Option("--format", help="With yolo, -o names a folder. [default: tsv, or by -o's suffix]"),
    ] = None,
    output: options.TextOut = None,
    skip_bad: options.SkipBad = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Find objects in photos or video, at every position and size.

    \b
    Examples:
      tk-scan face.zarr photos/ | tk-show -o marked/
      tk-scan -m wbc.zarr -m platelet=p.zarr smears/ --format coco -o cells.json
    """
    from dataclasses import replace
    from itertools import chain, islice

    from texkit.base.progress import track
    from texkit.io.export import write_boxes
    from texkit.io.mapping import map_images
    from texkit.io.sources import find_images, open_inputs
    from texkit.io.video import is_video
    from texkit.scanning.options import Options
    from texkit.workflows.jobs import Scanning

    before_text(output, arguments)
    models, images = options.load_models(arguments, model)
    second = options.load_models([then], None)[0][0] if then else None
    job = Scanning(
        models, Options(min_size, max_size, rotate, threshold, weak or rank, method), second
    )
    videos = any(map(is_video, images))
    sources = find_images(
        open_inputs(images), ("colour" if job.colour else "grey") if videos else None
    )
    if images:  # on a pipe, the first photo must not wait for the name of the second
        first = list(islice(sources, 2))
        job, sources = replace(job, alone=len(first) < 2), chain(first, sources)
    photos = track(map_images(job, sources, skip_bad, options.mapper(scheduler)), "scanning")
    if rank:  # §6.3: retrieval
        best = [
            replace(p, boxes=sorted(p.boxes, key=lambda b: -(b.score or 0))[:1]) for p in photos
        ]
        photos = iter(
            sorted(best, key=lambda p: [not p.boxes, *(-(b.score or 0) for b in p.boxes)])
        )
    kind = form or FORMATS.get(os.path.splitext(output or "")[1].lower(), "tsv")
    if kind in ("tsv", "jsonl") and not (list_empty or rank):
        photos = (photo for photo in photos if photo.boxes)
    labels = list(dict.fromkeys(label for m in models for label in m.labels))
    columns = ["image", "x", "y", "w", "h", "score"]
    columns += ["label"] * any(labels) + ["angle"] * (rotate > 0) + ["frame"] * videos
    write_boxes(photos, kind, output, columns, labels)
