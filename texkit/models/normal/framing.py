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
STRIP = 3.0  # an image longer than this many widths is a strip
GREY = 118  # the mean that images are brought to, as the learned filters know it
PART = 0.5  # of the variance of pixels: with this much left in a thumbnail, it shows a part
ALIGNED = 0.2  # ...and with this much explained by position, parts are aligned
CENTRED = 0.6  # the same, for parts that lie at any angle
TURNED = 0.25  # of the variance between thumbnails: what a turn may then do to their mean


class Glance(NamedTuple):
    """A summary of one image."""

    size: Size
    thumbnail: Array  # (THUMBNAIL, THUMBNAIL) luma, in units of its mean
    variance: float  # of all its luma, in those units
    highlight: float  # what nearly all its luma stays under, in those units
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
            colour=bool((abs(sample[1:] - 128) > 2).any()),
        )


@dataclass(frozen=True)
class Framing:
    extent: float  # of a typical good image
    brightness: float  # the mean luma that every image is brought to
    colour: bool
    part: bool  # an image shows one part, at whatever resolution; else a surface, of any size
    aligned: bool  # position matters
    turned: bool  # parts lie at any angle

    @classmethod
    def fit(cls, glances: Sequence[Glance]) -> "Framing":
        thumbnails = np.stack([glance.thumbnail for glance in glances])
        variance = np.mean([glance.variance for glance in glances]) + 1e-9
        coarse = thumbnails.var((1, 2)).mean() / variance
        positional = coarse - thumbnails.var(0, ddof=1).mean() / variance
        turned = bool(coarse > PART and _lie_at_any_angle(thumbnails))
        aligned = bool(positional > (CENTRED if turned else ALIGNED))
        highlight = float(np.median([glance.highlight for glance in glances]))
        return cls(
            extent=float(np.median([extent(glance.size) for glance in glances])),
            brightness=min(GREY, 250 / max(highlight, 1.0)),  # a part on black must not clip
            colour=2 * sum(glance.colour for glance in glances) > len(glances),
            part=aligned or bool(coarse > PART),
            aligned=aligned,
            turned=turned,
        )

    def zoom(self, size: Size) -> float:
        """The factor that brings an image of this size to the resolution of the good ones."""
        return self.extent / extent(size) if self.part else 1.0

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
            return "a surface"
        if self.turned:
            return "centred parts at any angle" if self.aligned else "parts at any angle"
        return "aligned parts" if self.aligned else "parts anywhere in the frame"


def extent(size: Size) -> float:
    """The side of a square of the same area; but of a strip, its width."""
    short, long = sorted(size)
    return math.sqrt(short * long) if long <= STRIP * short else float(short)


def _lie_at_any_angle(thumbnails: Array) -> bool:
    """Whether the parts have no common direction: turning their mean then hardly changes it."""
    mean, variance = thumbnails.mean(0), thumbnails.var(0, ddof=1).mean()
    change = max(((np.rot90(mean, quarters) - mean) ** 2).mean() for quarters in (1, 2))
    by_chance = 2 * variance / len(thumbnails)
    return bool(change < 1.5 * by_chance + TURNED * variance)
