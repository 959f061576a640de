"""Writing a tool's result without harming its input or a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from texkit.base import progress
from texkit.base.errors import UsageError

if TYPE_CHECKING:
    from texkit.io.writer import Writer

COUNTED = {"names": "images", "clusters/means": "clusters", "specs": "measurements"}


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


def before_text(output: str | None) -> None:
    """Fail before the work, if text cannot go there."""
    from texkit.io.atomic import check_text

    check_text(output)
    if output in (None, "-"):
        progress.bars &= not sys.stdout.isatty()  # a bar would run into the rows


def before_picture(output: str | None, example: str) -> None:
    if output in (None, "-") and sys.stdout.isatty():
        raise UsageError(f"the result is a picture: add {example}, or send it to a file or a pipe")
