"""Pixels as the models see them: a plane of luma, and for colour two planes of chroma."""

import numpy as np

from texkit.base.jit import kernel, plain
from texkit.base.types import Array
from texkit.geometry.warp import Mipmap

TINT = 5  # the chroma from which a pixel has colour, rather than noise
TINTED = 0.002  # and the share of an image's pixels that must have it


def has_colour(planes: Array) -> bool:
    """Whether any part of an image of (planes, h, w) bytes has colour, however small."""
    step = max(planes.shape[1:]) // 128 + 1
    chroma = planes[1:, ::step, ::step]
    tinted = (chroma > 128 + TINT) | (chroma < 128 - TINT)
    return bool(np.count_nonzero(tinted) > TINTED * tinted.size)


def is_grey(planes: Array) -> bool:
    """Whether an image of (planes, h, w) bytes was taken in grey, which leaves not even noise."""
    step = max(planes.shape[1:]) // 64 + 1
    return all((plane[::n, ::n] == 128).all() for n in (step, 2) for plane in planes[1:])


def to_planes(images: Array, colour: bool) -> Array:
    """Turn (n, h, w) grey or (n, h, w, 3) RGB bytes into (n, 1 or 3, h, w) planes of YCbCr."""
    if images.ndim == 3 and not colour:
        return plain(images, np.uint8)[:, None]
    n, height, width = images.shape[:3]
    planes = np.empty((n, 3 if colour else 1, height, width), np.uint8)
    if images.ndim == 3:
        planes[:, 0], planes[:, 1:] = images, 128
    else:
        _ycbcr(plain(images, np.uint8).reshape(n, -1), planes.reshape(n, -1, height * width))
    return planes


def to_mipmap(image: Array, colour: bool) -> Mipmap:
    """One image of (h, w) or (h, w, 3) bytes, ready to be scanned or cut."""
    return Mipmap(to_planes(image[None], colour)[0])


def to_pixels(planes: Array) -> Array:
    """The inverse of `to_planes` for one image, whose planes may be floats."""
    y = planes[0].astype(np.float32)
    if len(planes) == 3:
        cb, cr = planes[1:].astype(np.float32) - 128
        y = np.dstack([y + 1.402 * cr, y - 0.344136 * cb - 0.714136 * cr, y + 1.772 * cb])
    return np.clip(np.rint(y), 0, 255).astype(np.uint8)


@kernel
def _ycbcr(rgb: Array, planes: Array) -> None:
    # JPEG's conversion in 16-bit fixed point. Luma rounds as Pillow's does, so a file gives the
    # same grey whether it is read as grey or as colour.
    for n in range(len(rgb)):
        row, luma = rgb[n], planes[n, 0]
        for i in range(len(luma)):
            r, g, b = row[3 * i], row[3 * i + 1], row[3 * i + 2]
            luma[i] = np.int32(19595 * r + 38470 * g + 7471 * b + 32768) >> 16
        if planes.shape[1] == 3:
            cb, cr = planes[n, 1], planes[n, 2]
            for i in range(len(luma)):
                r, g, b = row[3 * i], row[3 * i + 1], row[3 * i + 2]
                cb[i] = np.int32(32768 * b - 11059 * r - 21709 * g + 8421375) >> 16
                cr[i] = np.int32(32768 * r - 27439 * g - 5329 * b + 8421375) >> 16
