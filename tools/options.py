"""Arguments and options that several tools share."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from texkit.base import parallel
from texkit.base.errors import UsageError
from texkit.features.families import KEEP

if TYPE_CHECKING:
    from texkit.scanning.model import Model

MAX_SIDE = 16_000

Images = Annotated[
    list[str] | None,
    Argument(metavar="IMAGES", help="Files, folders, lists or stores; by default, standard input."),
]
ModelAndImages = Annotated[
    list[str] | None,
    Argument(metavar="MODEL IMAGES", help="The model, unless -m gives it; then the images."),
]
Models = Annotated[
    list[str] | None,
    Option("-m", "--model", metavar="[LABEL=]PATH", help="One of several models; repeat for each."),
]
StoreIn = Annotated[str | None, Argument(metavar="STORE", help="By default, standard input.")]
StoreOut = Annotated[
    str | None,
    Option(
        "-o",
        "--output",
        metavar="PATH",
        help="A .zarr folder or a .zarr.zip; by default, standard output.",
    ),
]
TextOut = Annotated[
    str | None, Option("-o", "--output", metavar="PATH", help="By default, standard output.")
]
Resize = Annotated[str | None, Option("--size", metavar="WxH", help="Resize every image to this.")]
Label = Annotated[str | None, Option(metavar="NAME", help="Use only the boxes with this label.")]
Part = Annotated[
    Literal["train", "val", "test", "all"] | None,
    Option(help="Of a data set. [default: val to scan, score and measure; else train]"),
]
InputFormat = Annotated[
    str | None, Option(metavar="NAME", help="Of the annotations. [default: by their content]")
]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="NAME", help="Only this class; may be repeated. [default: all]"),
]
Iou = Annotated[float, Option(min=0.01, max=1, metavar="X", help="The IoU that makes a hit.")]
Method = Annotated[
    str | None, Option(metavar="NAME", help="How to score; by default, the model's best way.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="For the random choices.")]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on past unreadable images, and count them.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Families = Annotated[
    str | None, Option(metavar="NAME[,NAME...]", help=f"Of {', '.join(KEEP)}. [default: all]")
]
Mirror = Annotated[
    bool, Option(help="Take mirror images for the object too; not for signs or text.")
]


def parse_families(text: str | None) -> list[str]:
    names = (text or ",".join(KEEP)).replace("ranklets", "horizontal,vertical,diagonal").split(",")
    if unknown := set(names) - set(KEEP):
        raise UsageError(f"there is no family {min(unknown)}; there are {', '.join(KEEP)}")
    return list(dict.fromkeys(names))


def parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([1-9]\d*)(?:[x×]([1-9]\d*))?", text.lower())
    if not match or max(size := (int(match[1]), int(match[2] or match[1]))) > MAX_SIDE:
        raise UsageError(
            f"--size takes WxH, such as 32x32, with sides up to {MAX_SIDE}; got {text}"
        )
    return size


def parse_numbers(text: str, option: str, kind: Callable[[str], Any] = float) -> list[Any]:
    try:
        numbers = [kind(word) for word in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if not numbers or not all(0 <= number < math.inf for number in numbers):
        raise UsageError(f"{option} takes numbers from 0 up, with commas between; got {text}")
    return numbers


def parse_limits(entries: list[str] | None, option: str) -> dict[str | None, float]:
    """From `X` and `LABEL=X`. The key None stands for every class."""
    limits: dict[str | None, float] = {}
    for entry in entries or []:
        label, named, value = entry.rpartition("=")
        try:
            limits[label if named else None] = float(value)
        except ValueError:
            raise UsageError(f"{option} takes a number, or LABEL=NUMBER; got {entry}") from None
    return limits


def load_models(
    arguments: list[str] | None, named: list[str] | None
) -> tuple[list["Model"], list[str]]:
    """The models, labelled if there are several or -m says so, and the remaining arguments."""
    from texkit.workflows.records import load_model, load_named

    arguments = arguments or []
    if named:
        return [load_named(entry) for entry in named], arguments
    if not arguments:
        raise UsageError("expected a model as the first argument")
    return [load_model(arguments[0])], arguments[1:]


def mapper(scheduler: str | None) -> Callable[..., Iterator[Any]]:
    return partial(parallel.remote_imap, scheduler=scheduler) if scheduler else parallel.imap
