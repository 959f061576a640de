"""Writing a tool's result without harming its input or a terminal."""

import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from texkit.base import progress
from texkit.base.errors import InputError

if TYPE_CHECKING:
    from texkit.io.writer import Writer

COUNTED = {"names": "images", "clusters/means": "clusters", "specs": "measurements"}


def step(tool: str, *earlier: Sequence[dict[str, Any]], **settings: Any) -> list[dict[str, Any]]:
    """The history of a store that this tool makes from others."""
    return [*(entry for past in earlier for entry in past), {"tool": tool, "settings": settings}]


@contextmanager
def store_output(
    output: str | None, kind: str, history: list[dict[str, Any]]
) -> Iterator["Writer"]:
    """Open the output before the work is done, so that a bad -o fails at once."""
    from texkit.io.writer import Writer, open_sink

    terminal = output in (None, "-") and sys.stdout.isatty()
    with nullcontext(lambda key, data: None) if terminal else open_sink(output) as sink:
        writer = Writer(sink, kind, history)
        yield writer
        writer.finish()
    if terminal:
        arrays = writer.arrays
        counts = (f"{arrays[a].shape[0]:,} {noun}" for a, noun in COUNTED.items() if a in arrays)
        size = f"{sum(array.nbytes for array in arrays.values()) / 1e6:,.1f} MB"
        print(f"{kind}: {', '.join([*counts, size])}")
        print("Nothing was kept. Add -o NAME.zarr, or send the output to a file or a pipe.")


def before_text(output: str | None, *inputs: Sequence[str | None] | None) -> None:
    """Refuse to put text in the place of an input, a picture or a store."""
    from texkit.io.images import is_image
    from texkit.io.pictures import spare
    from texkit.io.video import is_video

    if output in (None, "-"):
        progress.bars &= not sys.stdout.isatty()  # a bar would run into the rows
    elif output and os.path.isfile(output):
        if is_image(output) or is_video(output) or zipfile.is_zipfile(output):
            raise InputError(f"{output}: is a picture or a store, so it will not be replaced")
        spare([output], (name for names in inputs for name in names or () if name))
