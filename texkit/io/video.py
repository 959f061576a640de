"""Video, through PyAV itself: imageio's plugin hides a frame's time and its display matrix."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.types import Array
from texkit.io import guard
from texkit.io.atomic import SIGNATURE, new_picture
from texkit.io.containers import MATROSKA, is_cut_off
from texkit.io.depth import Levels, measure, to_bytes
from texkit.io.faults import BadImage
from texkit.io.raster import upright
from texkit.io.suffixes import suffix_of

PIPED = "-"  # the name of the video on standard input
# How the streams begin that ffmpeg writes to a pipe, and its name for each.
STREAMS = {
    "matroska": MATROSKA,
    "nut": rb"nut/multimedia container\0",
    "yuv4mpegpipe": rb"YUV4MPEG2 ",
    "avi": rb"RIFF....AVI ",
    "mp4": rb"\0\0..ftyp",
    "flv": rb"FLV\x01",
    "mpegts": rb"G[\0-\x7f].[\x10-\x3f].{184}G[\0-\x7f].[\x10-\x3f].*\0",
    "mpeg": rb"\0\0\x01\xba",
    "h264": rb"\0\0\0\x01[\x09\x27\x67]",
    "jpeg_pipe": rb"\xff\xd8\xff",
    "png_pipe": rb"\x89PNG",
    "pgm_pipe": rb"P5\s+\d+\s+\d+\s",
    "ppm_pipe": rb"P6\s+\d+\s+\d+\s",
}
# The signs of a display matrix's four entries that turn and mirror, as an EXIF orientation.
ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
# The container and the codec for each suffix that we write.
WRITTEN = {
    "mp4": ("mp4", "h264"),
    "mov": ("mov", "h264"),
    "mkv": ("matroska", "h264"),
    "webm": ("webm", "libvpx"),
}
TICK = Fraction(1, 90_000)  # of a second


@dataclass(frozen=True)
class Frame:
    pixels: Array
    time: float  # in seconds from the first frame
    rate: Fraction  # the video's usual frames a second


def starts_video(head: bytes) -> bool:
    return _format(head) is not None


def _format(head: bytes) -> str | None:
    return next((name for name, start in STREAMS.items() if re.match(start, head, re.DOTALL)), None)


def read_video(path: str, colour: bool) -> Iterator[Frame]:
    """The frames of a file, upright."""
    guard.reads(path)
    try:
        # An open file, since FFmpeg would take some names for addresses or cameras.
        with open(path, "rb") as stream:
            if is_cut_off(stream):
                raise BadImage(f"{path}: the video is cut off")
            yield from _decode(stream, path, colour)
    except OSError as error:
        raise BadImage(f"{path}: {error.strerror}") from None


def read_stream(stream: io.BufferedReader, name: str, colour: bool) -> Iterator[Frame]:
    """The frames on a pipe, each as soon as it has come."""
    form = _format(stream.peek())
    # FFmpeg would wait for a full buffer, and study seconds of video before the first frame.
    impatient = SimpleNamespace(read=stream.read1)
    options = {"analyzeduration": "1", "fpsprobesize": "0"}
    if form not in ("mpeg", "mpegts"):  # these tell of their streams only as they go
        options["probesize"] = "32"
    yield from _decode(impatient, name, colour, format=form, container_options=options)


def _decode(stream: Any, name: str, colour: bool, **options: Any) -> Iterator[Frame]:
    av = _pyav(name)
    levels: Levels | None = None
    start, number = None, -1
    try:
        with av.open(stream, "r", **options) as container:
            video = container.streams.video[0]
            rate = video.average_rate or video.guessed_rate or Fraction(25)
            for number, frame in enumerate(container.decode(video)):
                if frame.format.name.startswith("gray16"):  # a thermal or scientific camera's
                    values = frame.to_ndarray(format="gray16le")
                    levels = levels.joined(measure(values)) if levels else measure(values)
                    pixels = to_bytes(values, levels)
                else:
                    pixels = frame.to_ndarray(format="rgb24" if colour else "gray")
                time = float(number / rate) if frame.time is None else frame.time
                start = time if start is None else start
                yield Frame(upright(pixels, _orientation(frame)), time - start, rate)
    except (OSError, IndexError, av.FFmpegError):
        raise BadImage(f"{name}: cut off, or not a video") from None
    if number < 0:
        raise BadImage(f"{name}: the video has no frames")


def _orientation(frame: Any) -> int:
    if (data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    entries = np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]]
    signs = np.rint(entries / max(abs(entries).max(), 1)).astype(int)
    return ORIENTATIONS.get(tuple(signs.tolist()), 1)


def write_video(path: str, frames: Iterable[Frame]) -> None:
    """Write RGB frames at their own times, in the format that the name implies."""
    if suffix_of(path) not in WRITTEN:
        raise UsageError(f"{path}: a video is saved as one of {', '.join(WRITTEN)}")
    av, (form, codec) = _pyav(path), WRITTEN[suffix_of(path)]
    frames = map(_even, frames)
    first, tick = next(frames), -1
    height, width = first.pixels.shape[:2]
    with new_picture(path) as stream:
        try:
            with av.open(stream, "w", form, container_options={"fflags": "bitexact"}) as container:
                container.metadata["comment"] = SIGNATURE
                quality = {"crf": "18", "preset": "veryfast"} if codec == "h264" else {"b": "8M"}
                video = container.add_stream(codec, first.rate, quality, width=width, height=height)
                video.pix_fmt, video.codec_context.time_base = "yuv420p", TICK
                for frame in chain([first], frames):
                    picture = av.VideoFrame.from_ndarray(frame.pixels, "rgb24")
                    tick = max(round(frame.time / TICK), tick + 90 * (tick >= 0))
                    picture.pts, picture.time_base = tick, TICK
                    container.mux(video.encode(picture))
                container.mux(video.encode())
        except av.FFmpegError as error:
            raise InputError(f"{path}: the video cannot be written ({error.strerror})") from None


def _even(frame: Frame) -> Frame:
    """Players need even sides, since colour is kept at half the resolution."""
    height, width = frame.pixels.shape[:2]
    padding = (0, height % 2), (0, width % 2), (0, 0)
    return replace(frame, pixels=np.pad(frame.pixels, padding, "edge"))


def _pyav(name: str) -> ModuleType:
    try:
        import av
    except ImportError:
        raise UsageError(f"{name}: for video, install texkit with its 'video' extra") from None
    return av
