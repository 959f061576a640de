"""Frames of a video file, through imageio's PyAV plugin."""

from collections.abc import Iterator

from texkit.base.errors import InputError, UsageError
from texkit.base.types import Array

SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")


def is_video(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_frames(path: str, colour: bool) -> Iterator[Array]:
    try:
        import av
        import imageio.v3 as iio
    except ImportError:
        raise UsageError(f"{path}: to read video, install texkit with its 'video' extra") from None
    # An open file, since imageio would take some names for addresses or cameras.
    with open(path, "rb") as stream:
        try:
            yield from iio.imiter(stream, plugin="pyav", format="rgb24" if colour else "gray")
        except (OSError, IndexError, av.FFmpegError):
            raise InputError(f"{path}: cut off, or not a video") from None
