"""Images as a viewer shows them. Pixels are (h, w) grey or (h, w, 3) RGB bytes."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from texkit.base.errors import InputError, UsageError
from texkit.base.progress import log
from texkit.base.types import Array, Size
from texkit.io import guard
from texkit.io.atomic import SIGNATURE, new_picture
from texkit.io.decoders import MAX_PIXELS, PillowFile, TiffFile, open_file
from texkit.io.depth import Levels
from texkit.io.faults import BadImage
from texkit.io.raster import Raster, from_pillow
from texkit.io.suffixes import PAGED, is_image, suffix_of

__all__ = ["BadImage", "is_image"]

# What the decoders raise for a damaged file.
DAMAGE: tuple[type[Exception], ...] = (OSError, SyntaxError, ValueError, EOFError, struct.error)
DAMAGE += (RuntimeError, LookupError, TypeError, ArithmeticError)


def read_image(path: str, colour: bool = True, page: int | None = None) -> Array:
    """A file's pixels, in colour if it has any and that is wanted. Pages count from 0."""
    with _opened(path) as file:
        if page is None and file.has_pages:
            log.warning("%s: has several frames; only the first is used", path, extra={"once": 1})
        elif page and page >= file.count:
            raise BadImage(f"{path}: has no frame {page}")
        levels = _shared_levels(file).get(file.depth(page or 0)) if file.has_pages else None
        return file.decode(page or 0).pixels(colour, levels)


def read_pages(path: str, colour: bool = True) -> Iterator[Array]:
    """The pixels of every page of a file, or every frame of an animation."""
    with _opened(path) as file:
        levels = _shared_levels(file)
        for page in range(file.count):
            yield file.decode(page).pixels(colour, levels.get(file.depth(page)))


def has_pages(path: str) -> bool:
    """Whether a file holds several pictures. If it is unreadable, reading will name the cause."""
    if (suffix := suffix_of(path)) not in PAGED:
        return False
    try:
        if suffix == "png" and not _may_be_animated(path):
            return False
        with _opened(path) as file:
            return file.has_pages
    except (BadImage, OSError):
        return False


def _may_be_animated(png: str) -> bool:
    """A quick look, since PNG patches come by the ten thousand: no animation chunk, no frames."""
    with open(png, "rb", buffering=0) as stream:
        header, pixels, _ = stream.read(1024).partition(b"IDAT")
    return b"acTL" in header or not pixels


def peek(path: str) -> tuple[Size, bool]:
    """The upright size, and whether the file has colour channels, from its header."""
    with _opened(path) as file:
        return file.header()


def as_pixels(image: "str | os.PathLike[str] | Image.Image | Array", bgr: bool = False) -> Array:
    """The pixels of a path, a PIL image or an array, all by the rules for a file.

    An array is (h, w), or (h, w, channels) of grey, grey and alpha, RGB or RGBA, at any depth.
    `bgr` says that its colours are in OpenCV's order.
    """
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image))
    if isinstance(image, Image.Image):
        with _named(getattr(image, "filename", "") or "the image"):
            return from_pillow(image).pixels()
    values = np.asarray(image)
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            "expected numbers of shape (h, w), (h, w, 3) or (h, w, 4), "
            f"but got {values.dtype} of shape {values.shape}"
        )
    raster = Raster.of_channels(np.atleast_3d(values))
    if bgr and raster.values.ndim == 3:
        raster = Raster(np.take(raster.values, [2, 1, 0], axis=2), raster.alpha)
    if values.dtype == np.uint8 and raster.alpha is None:
        return raster.values
    return raster.pixels()


def write_image(path: str | Path | None, pixels: Array) -> None:
    """Write in the format that the name implies; to standard output, as PNG."""
    import imageio.v3 as iio

    suffix = suffix_of(str(path or "")) or "png"
    signed = _signed(suffix)
    if signed is None:
        raise UsageError(f"{path}: this picture cannot be saved as .{suffix}; try .png or .jpg")
    options: dict[str, Any] = {"extension": f".{suffix}", **signed}
    if suffix not in ("tif", "tiff"):
        options |= {"quality": 92, "compress_level": 1}
    encoded: Any = iio.imwrite("<bytes>", pixels, plugin="pillow", **options)
    with new_picture(path) as stream:
        stream.write(encoded)
        if not signed:  # the format has no place for a note, and readers stop before this one
            stream.write(f"\n# {SIGNATURE}\n".encode())


def _signed(suffix: str) -> dict[str, Any] | None:
    """Pillow's options that put our signature in a format; None if we do not write it."""
    from PIL.PngImagePlugin import PngInfo

    if suffix == "png":
        text = PngInfo()
        text.add_text("Software", SIGNATURE)
        return {"pnginfo": text}
    if suffix in ("gif", "jfif", "jp2", "jpe", "jpeg", "jpg"):
        return {"comment": SIGNATURE}
    if suffix in ("avif", "tif", "tiff", "webp"):
        exif = Image.Exif()
        exif[ExifTags.Base.Software] = SIGNATURE
        return {"exif": exif}
    return {} if suffix in ("bmp", "pbm", "pgm", "pnm", "ppm") else None


def resize(pixels: Array, size: Size) -> Array:
    if pixels.shape[1::-1] == size:
        return pixels
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


def _shared_levels(file: PillowFile | TiffFile) -> dict[Any, Levels]:
    """The levels of a file's deep pages, for each depth, so that they are scaled alike."""
    shared: dict[Any, Levels] = {}
    for page in range(file.count):
        if (depth := file.depth(page)) and (levels := file.decode(page).levels()):
            shared[depth] = shared.get(depth, levels).joined(levels)
    return shared


@contextmanager
def _opened(path: str) -> Iterator[PillowFile | TiffFile]:
    guard.reads(path)
    with _named(path):
        path.encode()  # tables, stores and plots all hold names as UTF-8
        with open_file(path) as file:
            yield file


@contextmanager
def _named(name: str) -> Iterator[None]:
    """Turn a decoder's failure into one line that names the image."""
    try:
        yield
    except InputError:
        raise
    except UnicodeEncodeError:
        raise BadImage(f"{name}: the name is not valid UTF-8; rename the file") from None
    except Image.DecompressionBombError:
        limit = MAX_PIXELS // 10**6
        raise BadImage(f"{name}: larger than the limit of {limit} megapixels") from None
    except Image.UnidentifiedImageError:
        raise BadImage(f"{name}: empty, or not an image") from None
    except DAMAGE as error:
        raise BadImage(f"{name}: {getattr(error, 'strerror', None) or error}") from None
