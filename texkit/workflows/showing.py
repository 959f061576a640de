"""What tk-show draws for each kind of input, and where it goes."""

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from texkit.base.errors import UsageError
from texkit.io.atomic import check_picture
from texkit.io.datasets import holds_boxes
from texkit.io.inputs import Input
from texkit.io.pictures import is_one_picture, new_pictures
from texkit.io.sources import find_images, store_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Wanted:
    """tk-show's options."""

    label: str | None = None
    method: str | None = None
    cluster: int | None = None
    feature: int | None = None
    count: int | None = None
    skip_bad: bool = False


def show(inputs: list[Input], output: str | None, wanted: Wanted) -> None:
    if is_one_picture(output):
        check_picture(output)
    if not inputs[0].is_video and holds_boxes(inputs[0]):
        from texkit.workflows.drawing import draw_boxes

        draw_boxes(inputs, output, wanted.label, wanted.count, wanted.skip_bad)
        return

    if len(inputs) > 1 and _kind(inputs[0]) == "normal-model" and not is_one_picture(output):
        _heat_on_each(inputs, output, wanted)
        return

    from texkit.show.figures import save

    figures = _figures(inputs, wanted)
    if not is_one_picture(output):
        with new_pictures(str(output)) as pictures:
            for name, figure in figures:
                save(figure, pictures.path_for(name))
    elif len(figures) > 1:
        raise UsageError(f"there are {len(figures)} pictures, so -o must name a folder")
    else:
        save(figures[0][1], output)


def _kind(source: Input) -> str | None:
    return store_of(source).kind if source.is_store else None


def _heat_on_each(inputs: list[Input], folder: str | None, wanted: Wanted) -> None:
    from texkit.workflows.inspection import write_maps
    from texkit.workflows.records import read_model

    model, images = read_model(store_of(inputs[0])), islice(find_images(inputs[1:]), wanted.count)
    write_maps([model], images, "picture", folder, skip_bad=wanted.skip_bad)


def _figures(inputs: list[Input], wanted: Wanted) -> list[tuple[str, "Figure"]]:
    from texkit.workflows import views
    from texkit.workflows.records import read_model

    count, skip_bad = wanted.count, wanted.skip_bad
    if _kind(inputs[0]) in (None, "patches"):
        return [views.of_images(list(find_images(inputs)), count, skip_bad)]
    store = store_of(inputs[0])
    if len(inputs) == 1:
        if wanted.cluster is not None:
            raise UsageError("--cluster needs images after the model")
        return list(views.of_store(store, count, wanted.feature, wanted.label))
    images, model = list(find_images(inputs[1:])), read_model(store)
    if wanted.cluster is not None:
        return [views.of_cluster(model, wanted.cluster, images, count, skip_bad)]
    return [views.of_evidence(model, model.method(wanted.method), images, count, skip_bad)]
