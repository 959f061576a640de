"""Image files as a viewer shows them: upright, 8 bits deep, and flattened onto white."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from texkit.base.errors import InputError, UsageError
from texkit.base.types import Array, Size
from texkit.io.atomic import new_file

MAX_PIXELS = 256_000_000
SUFFIXES = "avif bmp gif jfif jp2 jpe jpeg jpg pbm pfm pgm png pnm ppm tif tiff webp".split()
GREY_MODES = ("1", "L", "LA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")

if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is lower than ours
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class BadImage(InputError):
    """One image cannot be read; `--skip-bad` goes on without it."""


def is_image(name: str) -> bool:
    return os.path.splitext(name)[1][1:].lower() in SUFFIXES


def read_image(path: str, colour: bool = True) -> Array:
    """The first frame or page: (h, w) bytes, or (h, w, 3) if it has colour and that is wanted."""
    with _opened(path) as file:
        grey = file.mode in GREY_MODES or not colour
        image = _eight_bits(file, path)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        mode = "L" if grey else "RGB"
        return _array(image if image.mode == mode else image.convert(mode))


def peek(path: str) -> tuple[Size, bool]:
    """The upright size, and whether the file has colour channels, from its header alone."""
    with _opened(path) as image:
        # Pillow reports a TIFF's size upright already.
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        size = (image.height, image.width) if turned else image.size
        return size, image.mode not in GREY_MODES


def write_image(path: str | Path | None, pixels: Array) -> None:
    """Write in the format that the name implies; to standard output, as PNG."""
    suffix = Path(path or "").suffix.lower() or ".png"
    kind = Image.registered_extensions().get(suffix)
    if kind is None or suffix[1:] not in SUFFIXES:
        raise UsageError(f"{path}: this picture cannot be saved as {suffix}; try .png or .jpg")
    with new_file(path) as stream:
        Image.fromarray(pixels).save(stream, kind, quality=92, compress_level=1)


def resize(pixels: Array, size: Size) -> Array:
    if pixels.shape[1::-1] == size:
        return pixels
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    too_large = f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        path.encode()  # tables, stores and plots all hold names as UTF-8
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise BadImage(too_large)
            if image.mode == "LAB":
                raise BadImage(f"{path}: CIELAB images are not supported; save it as RGB")
            yield image
    except BadImage:
        raise
    except UnicodeEncodeError:
        raise BadImage(f"{path}: the name is not valid UTF-8; rename the file") from None
    except Image.DecompressionBombError:
        raise BadImage(too_large) from None
    except Image.UnidentifiedImageError:
        raise BadImage(f"{path}: empty, or not an image") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BadImage(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _array(image: Image.Image) -> Array:
    """In strips, because converting a large photo in one go holds three copies of it."""
    rows = max((1 << 20) // image.width, 1)
    if rows >= image.height:
        return np.array(image)
    out = np.empty((image.height, image.width, len(image.getbands())), np.uint8)
    for y in range(0, image.height, rows):
        strip = image.crop((0, y, image.width, min(y + rows, image.height)))
        out[y : y + rows] = np.atleast_3d(np.asarray(strip))
    return out[..., 0] if image.mode == "L" else out


def _eight_bits(image: Image.Image, path: str) -> Image.Image:
    deep_colour = (
        image.mode == "RGB"
        and ";16" in str(getattr(image, "tile", [])[:1])
        and image.format != "BMP"
    )
    ImageOps.exif_transpose(image, in_place=True)
    if deep_colour and (high := np.asarray(image, np.uint16)).max() < 64:
        return Image.fromarray(_bytes(high << 8 | _low_bytes(path)))
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    pixels = _bytes(values)
    if "transparency" in image.info:
        pixels[values == image.info["transparency"]] = 255
    return Image.fromarray(pixels)


def _low_bytes(path: str) -> Array:
    """Of 16-bit colour Pillow keeps the high bytes; told the wrong byte order, the low ones."""
    native = "B" if sys.byteorder == "little" else "L"

    def swapped(mode: str) -> str:
        return mode[:-1] + {"B": "L", "L": "B", "N": native}[mode[-1]]

    with Image.open(path) as image:
        image.tile = [
            tile._replace(args=swapped(a) if isinstance(a, str) else (swapped(a[0]), *a[1:]))
            for tile in image.tile
            if (a := tile.args)
        ]
        return np.asarray(ImageOps.exif_transpose(image))


def _bytes(values: Array) -> Array:
    """Scale by the range that the values imply: 0 to 1, or a depth of 8, 10, 12, 14 or 16 bits."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < -0.1 * high or high >= 1 << 16:  # signed or wider: stretch what is there
        values = (values - low) * (255 / max(high - low, 1e-30))
    elif values.dtype.kind == "f" and high < 2:
        values = values * 255
    elif high >= 256:
        values = values // (1 << (int(high).bit_length() + 1) // 2 * 2 - 8)
    return (np.rint(values) if values.dtype.kind == "f" else values).clip(0, 255).astype(np.uint8)
