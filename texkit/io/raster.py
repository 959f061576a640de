"""A decoded picture, and its way to pixels: 8 bits deep, flattened onto white, and upright."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image

from texkit.base.types import Array, Size
from texkit.io.depth import Levels, measure, to_bytes

STRIP = 1 << 20  # pixels that are converted at once
GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")
OPAQUE = (255, 1023, 4095, 16383, 65535)


@dataclass(frozen=True)
class Raster:
    """Values as a file or a program holds them, of any depth."""

    values: Array  # (h, w) grey or (h, w, 3) RGB
    alpha: Array | None = None  # (h, w)
    orientation: int = 1  # as EXIF numbers them
    inverted: bool = False  # 0 is white

    @classmethod
    def of_channels(cls, values: Array, orientation: int = 1) -> "Raster":
        """From (h, w, channels): grey, grey and alpha, RGB, or RGB and alpha."""
        channels = values.shape[2]
        tones = values[..., :3] if channels > 2 else values[..., 0]
        return cls(tones, values[..., -1] if channels in (2, 4) else None, orientation)

    def levels(self) -> Levels | None:
        """None, unless the values are deep."""
        return None if self.values.dtype in (np.uint8, np.bool_) else measure(self.values)

    def pixels(self, colour: bool = True, levels: Levels | None = None) -> Array:
        """`levels` are those of the camera, if they are known from more frames than this."""
        levels, opaque = levels or self.levels(), self._opaque()

        def strip(top: int, bottom: int) -> Image.Image:
            tones = self.values[top:bottom]
            tones = to_bytes(tones, levels) if levels else tones
            tones = tones * np.uint8(255) if tones.dtype == np.bool_ else tones
            image = Image.fromarray(~tones if self.inverted else tones)
            if self.alpha is not None:
                alpha = np.nan_to_num(self.alpha[top:bottom] * (255 / opaque)).clip(0, 255)
                image.putalpha(Image.fromarray(np.rint(alpha).astype(np.uint8)))
            return image

        height, width = self.values.shape[:2]
        flat = _flatten(strip, (width, height), colour and self.values.ndim == 3)
        return upright(flat, self.orientation)

    def _opaque(self) -> float:
        if self.alpha is None:
            return 1
        most = float(np.nanmax(self.alpha))
        if self.alpha.dtype.kind in "bf" and most <= 1:
            return 1
        return next((white for white in OPAQUE if white >= most), most)


@dataclass(frozen=True)
class Bitmap:
    """An image of up to 8 bits, in any of Pillow's modes."""

    image: Image.Image

    def levels(self) -> None:
        return None

    def pixels(self, colour: bool = True, levels: Levels | None = None) -> Array:
        image = self.image
        image.load()  # which turns a TIFF upright

        def strip(top: int, bottom: int) -> Image.Image:
            whole = bottom - top == image.height
            return image if whole else image.crop((0, top, image.width, bottom))

        flat = _flatten(strip, image.size, colour and image.mode not in GREY_MODES)
        return upright(flat, orientation_of(image))


def from_pillow(image: Image.Image) -> Raster | Bitmap:
    if image.mode == "LAB":
        raise ValueError("CIELAB images are not supported; save it as RGB")
    if not image.mode.startswith(("I", "F")):
        return Bitmap(image)
    image.load()
    values = _in_strips(
        lambda top, bottom: np.asarray(image.crop((0, top, image.width, bottom))), image.size
    )
    clear = image.info.get("transparency")
    return Raster(values, None if clear is None else values != clear, orientation_of(image))


def orientation_of(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def upright(pixels: Array, orientation: int) -> Array:
    """Undo an EXIF orientation."""
    if is_sideways(orientation):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    if pixels.ndim == 3 and pixels.strides[2] == 1 and not pixels.flags.c_contiguous:
        whole = pixels.view("V3").copy()  # whole pixels move several times faster than bytes
        return whole.view(np.uint8)
    return np.ascontiguousarray(pixels)


def is_sideways(orientation: int) -> bool:
    return orientation in (5, 6, 7, 8)


def _flatten(strip: Callable[[int, int], Image.Image], size: Size, colour: bool) -> Array:
    mode = "RGB" if colour else "L"

    def convert(top: int, bottom: int) -> Array:
        image = strip(top, bottom)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.array(image if image.mode == mode else image.convert(mode))

    return _in_strips(convert, size)


def _in_strips(rows_of: Callable[[int, int], Array], size: Size) -> Array:
    """Build an array from strips, since converting a large photo at once holds several copies."""
    width, height = size
    rows = min(max(STRIP // width, 1), height)
    first = rows_of(0, rows)
    if rows == height:
        return first
    whole = np.empty((height, *first.shape[1:]), first.dtype)
    whole[:rows] = first
    for top in range(rows, height, rows):
        whole[top : top + rows] = rows_of(top, min(top + rows, height))
    return whole
