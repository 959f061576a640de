import os
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from texkit.base.errors import UsageError

from . import options
from .command import Command

if TYPE_CHECKING:
    from texkit.io.inputs import Input


@Command
def main(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUTS",
            help="Boxes, a store, images, or a model and images; by default, standard input.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A folder; or, for one picture, a .png, .jpg, .svg or .pdf.",
        ),
    ] = None,
    label: options.Label = None,
    method: options.Method = None,
    cluster: Annotated[
        int | None,
        Option(
            min=0, metavar="K", help="Show where this cluster of the model responds in the images."
        ),
    ] = None,
    feature: Annotated[
        int | None, Option(min=0, metavar="K", help="The measurement whose density is drawn.")
    ] = None,
    count: Annotated[
        int | None, Option(min=1, max=400, metavar="N", help="How many images to show.")
    ] = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Draw boxes on their photos, images as a contact sheet, or what is in a store.

    With a model and images, draw the evidence behind each score.

    \b
    Examples:
      tk-scan face.zarr photos/ | tk-show -o marked/
      tk-show face.zarr -o weights.png
      tk-show face.zarr test-faces/ -o evidence.png
    """
    from texkit.io.formats.annotations import holds_boxes
    from texkit.io.sources import find_images, open_inputs, store_of

    if output in (None, "-") and sys.stdout.isatty():
        raise UsageError("the result is a picture: add -o FOLDER or -o NAME.png")
    sources = open_inputs(inputs, "boxes, images or a store")
    if holds_boxes(sources[0]):
        _boxes(sources, output, label, count, skip_bad)
        return

    from texkit.show.figures import save
    from texkit.workflows import views
    from texkit.workflows.records import read_model

    store = store_of(sources[0]) if sources[0].is_store else None
    store = store if store and store.kind != "patches" else None
    images = list(find_images(sources[bool(store) :]))
    if store and not images:
        if cluster is not None:
            raise UsageError("--cluster needs images after the model")
        figures = list(views.of_store(store, count, feature))
    elif store and cluster is not None:
        figures = [views.of_cluster(read_model(store), cluster, images, count, skip_bad)]
    elif store:
        model = read_model(store)
        figures = [views.of_evidence(model, model.method(method), images, count, skip_bad)]
    else:
        figures = [views.of_images(images, count, skip_bad)]
    paths = _paths([name for name, _ in figures], output, [image.name for image in images])
    for (_, figure), path in zip(figures, paths, strict=True):
        save(figure, path)


def _paths(names: list[str], output: str | None, inputs: list[str]) -> list[str]:
    from texkit.io.images import is_image
    from texkit.io.pictures import picture_names, spare

    output = output or "-"
    single = output == "-" or is_image(output) or output.lower().endswith((".svg", ".pdf"))
    if single and not os.path.isdir(output):
        if len(names) > 1:
            raise UsageError(f"there are {len(names)} pictures, so -o must name a folder")
        paths = [output] * len(names)
    else:
        paths = picture_names(names, output)
        os.makedirs(output, exist_ok=True)
    spare(paths, inputs)
    return paths


def _boxes(
    sources: list["Input"], output: str | None, label: str | None, count: int | None, skip_bad: bool
) -> None:
    from texkit.base.progress import log, track
    from texkit.geometry.boxes import Photo, labels_of, require_stills, with_label
    from texkit.io.formats.annotations import read_boxes
    from texkit.io.images import write_image
    from texkit.io.mapping import map_images
    from texkit.io.sources import Source
    from texkit.show.marks import mark

    photos = read_boxes(sources, skip_bad)
    labels, photos = labels_of(photos), with_label(photos, label) if label else photos
    require_stills(photos)
    photos = photos[:count]
    if not photos:
        log.info("there are no boxes, so nothing was drawn")

    def draw(job: tuple[Photo, str]) -> None:
        photo, path = job
        pixels = Source(photo.name).read()
        write_image(path, mark(pixels, photo.usable((pixels.shape[1], pixels.shape[0])), labels))

    names = [photo.name for photo in photos]
    jobs = zip(photos, _paths(names, output, names), strict=True)
    for _ in track(map_images(draw, jobs, skip_bad), "drawing", len(photos)):
        pass
