"""What kind of good set this is, and so how large and how bright its images are looked at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap

THUMBNAIL = 32  # pixels each way
STRIP = 3.0  # an image longer than this many widths begins to count as a strip
GREY = 118  # the mean that images are brought to, as the learned filters know it
LARGEST_ZOOM = 8.0
# Shares of the variance of pixels that their position explains:
PART = 0.12  # from here on, an image shows a part
ALIGNED = 0.2  # the parts are aligned
CENTRED = 0.6  # the same, for parts that lie at any angle
TURNED = 0.25  # of the variance between such parts: what a turn may do to their mean
FAINT = 0.01  # the square of a direction that is too weak to count


class Glance(NamedTuple):
    """A summary of one image."""

    size: Size
    thumbnail: Array  # (THUMBNAIL, THUMBNAIL) luma, in units of its mean
    variance: float  # of all its luma, in those units
    highlight: float  # what nearly all its luma stays under, in those units
    direction: complex  # of its edges, with the angle doubled; 1 long if all are parallel
    colour: bool

    @classmethod
    def of(cls, photo: Mipmap) -> "Glance":
        step = math.isqrt(photo.size[0] * photo.size[1]) // 128 | 1
        sample = photo.pixels[:, ::step, ::step].astype(np.float32)
        mean = max(float(sample[0].mean()), 1.0)
        small = photo.cut(Detections.whole(photo.size), (4 * THUMBNAIL, 4 * THUMBNAIL), 1)
        return cls(
            size=photo.size,
            thumbnail=small.reshape(THUMBNAIL, 4, THUMBNAIL, 4).mean((1, 3)) / mean,
            variance=float(sample[0].var()) / mean**2,
            highlight=float(np.quantile(sample[0], 0.995)) / mean,
            direction=_direction(photo),
            colour=bool((abs(sample[1:] - 128) > 2).any()),
        )


@dataclass(frozen=True)
class Framing:
    extent: float  # of a typical good image
    brightness: float  # the mean luma that every image is brought to
    colour: bool
    part: bool  # an image shows one part, at whatever resolution; else a surface, of any size
    aligned: bool  # position matters
    turned: bool  # what it shows lies at any angle

    @classmethod
    def fit(cls, glances: Sequence[Glance]) -> "Framing":
        thumbnails = np.stack([glance.thumbnail for glance in glances])
        variance = np.mean([glance.variance for glance in glances]) + 1e-9
        shared = thumbnails.var((1, 2)).mean() - thumbnails.var(0, ddof=1).mean()
        part = bool((positional := shared / variance) > PART)

        directions = np.array([glance.direction for glance in glances])
        turned = (
            (part or bool(directions.var() > FAINT))
            and _is_lost(abs(directions.mean()) ** 2 - FAINT, directions)
            and all(_is_lost(_change(thumbnails, quarters) / 2, thumbnails) for quarters in (1, 2))
        )
        highlight = float(np.median([glance.highlight for glance in glances]))
        return cls(
            extent=float(np.median([extent(glance.size) for glance in glances])),
            brightness=min(GREY, 250 / max(highlight, 1.0)),  # a part on black must not clip
            colour=2 * sum(glance.colour for glance in glances) > len(glances),
            part=part,
            aligned=bool(positional > (CENTRED if turned else ALIGNED)),
            turned=turned,
        )

    def zoom(self, size: Size) -> float:
        """The factor that brings an image of this size to the resolution of the good ones."""
        return min(self.extent / extent(size), LARGEST_ZOOM) if self.part else 1.0

    def area(self, size: Size) -> float:
        """How much of the product an image shows, in pixels of the good ones."""
        return size[0] * size[1] * self.zoom(size) ** 2

    def gain(self, photo: Mipmap) -> float:
        """The factor that brings a photo to the common exposure."""
        luma = photo.pixels[0]
        total = int(luma.sum(1, np.uint32).sum(dtype=np.uint64))
        return self.brightness / max(total / luma.size, 1.0)

    def __str__(self) -> str:
        if not self.part:
            return "a surface at any angle" if self.turned else "a surface"
        if self.turned:
            return "centred parts at any angle" if self.aligned else "parts at any angle"
        return "aligned parts" if self.aligned else "loosely placed parts"


def extent(size: Size) -> float:
    """The side of a square of the same area; but of a long strip, its width."""
    short, long = sorted(size)
    return short * math.sqrt(max(min(long / short, STRIP**2 * short / long), 1))


def _direction(photo: Mipmap) -> complex:
    shrink = max(extent(photo.size) / (4 * THUMBNAIL), 1)
    width, height = (max(round(side / shrink), 2) for side in photo.size)
    luma = photo.cut(Detections.whole(photo.size), (width, height), 1)[0, 0].astype(np.float32)
    down, across = np.gradient(luma)
    squares = (across + 1j * down) ** 2
    return complex(squares.sum() / (abs(squares).sum() + 1e-9))


def _change(thumbnails: Array, quarters: int) -> float:
    """The mean square of what a turn does to the mean of the thumbnails."""
    mean = thumbnails.mean(0)
    return float(((np.rot90(mean, quarters) - mean) ** 2).mean())


def _is_lost(square: float, values: Array) -> bool:
    """Whether something that their mean has is small beside their variance, or due to chance."""
    return bool(square < (TURNED / 2 + 1.5 / len(values)) * values.var(0, ddof=1).mean())
