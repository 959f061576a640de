"""Writing a tool's result without harming its input or a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from texkit.errors import InputError

if TYPE_CHECKING:
    from texkit.io.store import Writer


def step(tool: str, *earlier: Sequence[dict[str, Any]], **settings: Any) -> list[dict[str, Any]]:
    """The history of a store that this tool makes from others."""
    return [*(entry for past in earlier for entry in past), {"tool": tool, "settings": settings}]


@contextmanager
def store_output(
    output: str | None, kind: str, history: list[dict[str, Any]]
) -> Iterator["Writer"]:
    """Open the output before the work is done, so that a bad -o fails at once."""
    from texkit.io.store import Writer, open_sink

    terminal = output in (None, "-") and sys.stdout.isatty()
    with nullcontext(lambda key, data: None) if terminal else open_sink(output) as sink:
        writer = Writer(sink)
        yield writer
        writer.finish(kind, history)
    if terminal:
        shapes = (f"{name} {'x'.join(map(str, a.shape))}" for name, a in writer.arrays.items())
        print(f"{kind}: {', '.join(shapes)}")
        print("Nothing was kept. Add -o NAME.zarr, or send the output to a file or a pipe.")


def spare_images(output: str | None) -> None:
    """Refuse to put text where an image or a video is."""
    from texkit.io.images import is_image
    from texkit.io.video import is_video

    if output and os.path.isfile(output) and (is_image(output) or is_video(output)):
        raise InputError(f"{output}: is a picture, so it will not be replaced by text")
