"""Multi-scale, multi-orientation transforms (§3.2.1) and their parent vectors (eq. 3.1)."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.jit import kernel, plain
from texkit.base.simd import bits, highest_bit, load, load_some, store
from texkit.base.types import Array, Size
from texkit.features import filters
from texkit.features.contrast import EQUALISED_MEAN, equalise, local_contrast
from texkit.features.steering import steered

SLACK = 8  # floats that a copy may overrun by
RUN = 1 << 16  # pixels whose parent vectors are made at once


@dataclass(frozen=True)
class Transform:
    """How images become pyramids. The defaults are the thesis's."""

    scales: int = 4
    orientations: int = 6
    filters: str = "steerable"  # or "gaussian"
    contrast: str = "equalise"  # or "normalise", or "none"
    colour: bool = False
    steer: bool = False  # normalise the parent vectors for rotation
    neighbourhood: int = 32  # the side of the square that "normalise" goes by: the thesis's window
    noise: float = 4.0  # grey levels; "normalise" stretches no contrast that is below this
    chroma_gain: float = 4.0  # chroma spans about a quarter of the range of equalised luma

    @classmethod
    def completed(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Stored settings, with the values that held before stores named them."""
        return {"neighbourhood": 32, "noise": 4.0, "chroma_gain": 4.0} | stored

    def __post_init__(self) -> None:
        if self.filters == "steerable" and self.orientations not in (1, 2, 4, 6):
            raise UsageError("steerable filters exist for 1, 2, 4 and 6 orientations")
        if self.steer and self.orientations < 2:
            raise UsageError("--steer needs two orientations or more")
        if not min(self.scales, self.orientations, self.neighbourhood, self.noise) > 0:
            raise InputError("a transform's scales, orientations and sizes must be above 0")

    @property
    def bands(self) -> list[int]:
        """Bands at each level. The first begins with the high-pass; the last is the low-pass."""
        planes = 3 if self.colour else 1
        counts = [self.orientations + 1] + [self.orientations] * (self.scales - 1) + [1]
        return [planes * count for count in counts]

    @property
    def components(self) -> int:
        return sum(self.bands)

    @property
    def oriented(self) -> Array:
        """(sets, orientations): the components of each set of bands, the luma's coarsest last."""
        levels = np.split(np.arange(self.components), np.cumsum(self.bands))[: self.scales]
        planes = (level.reshape(3 if self.colour else 1, -1)[::-1] for level in levels)
        return np.vstack([bands[:, -self.orientations :] for bands in planes])

    def per_component(self, values: list[float]) -> Array:
        """(components,): from one value, one per scale from fine to coarse, or one for each."""
        if len(values) == self.scales:
            return np.repeat(np.array([*values, values[-1]], np.float32), self.bands)
        if len(values) in (1, self.components):
            return np.resize(np.array(values, np.float32), self.components)
        raise UsageError(
            f"got {len(values)} thresholds; give one, one per scale ({self.scales}) "
            f"or one per component ({self.components})"
        )

    def require(self, other: "Transform", name: str) -> None:
        """Refuse data that was prepared another way."""
        for setting, expected in asdict(self).items():
            if (found := getattr(other, setting)) != expected:
                raise InputError(f"{name}: made with {setting}={found}, but {expected} is needed")

    def shared(self) -> "Transform":
        """The nearest transform under which overlapping windows can share one pyramid (§6.3)."""
        return replace(self, contrast="normalise") if self.contrast == "equalise" else self

    def __call__(self, planes: Array, window: Size | None = None) -> "Pyramids":
        """The pyramids of (n, planes, h, w) bytes. A `window` replaces the neighbourhood."""
        images = planes.astype(np.float32)
        if self.contrast == "equalise":
            images[:, 0] = equalise(planes[:, 0])
        images[:, 1:] = (images[:, 1:] - 128) * self.chroma_gain
        levels = self._decompose(images)
        if self.contrast == "normalise":
            # §7.2: scale the coefficients as equalising the window around each would have.
            window = window or (self.neighbourhood, self.neighbourhood)
            mean, gain = local_contrast(planes[:, 0], window, self.noise)
            step = 2**self.scales
            levels[-1][:, 0] -= mean[:, ::step, ::step]
            for depth, level in enumerate(levels):
                luma = level[:, : level.shape[1] // planes.shape[1]]
                luma *= gain[:, None, :: 2**depth, :: 2**depth]
            levels[-1][:, 0] += EQUALISED_MEAN
        return Pyramids(self, levels)

    def _decompose(self, images: Array) -> list[Array]:
        make = filters.steerable if self.filters == "steerable" else filters.gaussian
        bank = make(self.orientations)
        n, planes, height, width = images.shape
        flat = images.reshape(n * planes, height, width)
        finest = np.empty((n * planes, 1 + self.orientations, height, width), np.float32)
        filters.correlate(flat, bank.high, out=finest[:, :1])
        low = filters.correlate(flat, bank.first_low)
        filters.correlate(low[:, 0], bank.bands, out=finest[:, 1:])
        levels = [finest]
        for scale in range(1, self.scales + 1):
            low = filters.correlate(low[:, 0], bank.low, step=2)
            levels.append(filters.correlate(low[:, 0], bank.bands) if scale < self.scales else low)
        return [level.reshape(n, -1, *level.shape[2:]) for level in levels]


@dataclass(frozen=True)
class Pyramids:
    """The pyramids of images of one size: an (n, bands, h, w) array per level, fine to coarse."""

    transform: Transform
    levels: list[Array]

    def __len__(self) -> int:
        return len(self.levels[0])

    def __getitem__(self, images: slice) -> "Pyramids":
        return replace(self, levels=[level[images] for level in self.levels])

    @property
    def size(self) -> Size:
        return self.levels[0].shape[3], self.levels[0].shape[2]

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    def split(self, vectors: int) -> Iterator["Pyramids"]:
        """Runs of whole images that hold about this many vectors."""
        step = max(vectors // self.area, 1)
        return (self[start : start + step] for start in range(0, len(self), step))

    def parent_vectors(self, pixels: Array | None = None) -> Array:
        """Eq. 3.1: (images × pixels, components), for (pixels, 2) y and x; by default, all of them
        row by row.
        """
        if pixels is None:
            pixels = np.argwhere(np.ones(self.size[::-1], bool))
        return next(self.vector_runs(pixels, len(pixels)))

    def vector_runs(self, pixels: Array, run: int = RUN) -> Iterator[Array]:
        """The parent vectors of each run of pixels, so that a large image needs little memory."""
        # With the bands innermost, a vector is a few short copies. Those overrun, hence the slack.
        starts = np.cumsum([0] + [level.size for level in self.levels])
        flat = np.empty(starts[-1] + SLACK, np.float32)
        layout = np.empty((len(self.levels), 4), np.int64)
        for depth, level in enumerate(self.levels):
            last = level.transpose(0, 2, 3, 1)
            flat[starts[depth] : starts[depth + 1]].reshape(last.shape)[:] = last
            layout[depth] = starts[depth], *last.shape[1:]
        components = self.transform.components
        for first in range(0, len(pixels), run):
            part = plain(pixels[first : first + run], np.int32)
            out = np.empty(len(self) * len(part) * components + SLACK, np.float32)
            _expand(flat, layout, len(self), part, out)
            vectors = out[:-SLACK].reshape(-1, components)
            yield steered(vectors, self.transform.oriented) if self.transform.steer else vectors


@kernel
def _expand(flat: Array, layout: Array, images: int, pixels: Array, out: Array) -> None:
    at = 0
    for n in range(images):
        for i in range(len(pixels)):
            y, x = pixels[i, 0], pixels[i, 1]
            for depth in range(len(layout)):
                height, width, bands = layout[depth, 1], layout[depth, 2], layout[depth, 3]
                source = layout[depth, 0] + ((n * height + y) * width + x) * bands
                store(out, at, load(flat, source, SLACK))
                k = SLACK
                while k < bands:
                    store(out, at + k, load(flat, source + k, SLACK))
                    k += SLACK
                at, y, x = at + bands, y >> 1, x >> 1


@lru_cache(maxsize=32)
def tree_order(size: Size, step: int = 1) -> Array:
    """(pixels, 2): every `step`th y and x, with the descendants of each parent together."""
    y, x = np.mgrid[: size[1] : step, : size[0] : step].reshape(2, -1).astype(np.int32)
    key = (y >> 4) * size[0] + (x >> 4)
    for bit in (3, 2, 1, 0):
        key = key * 4 + (y >> bit & 1) * 2 + (x >> bit & 1)
    return np.column_stack([y, x])[np.argsort(key)]


def scatter(size: Size, share: float, rng: np.random.Generator) -> Array:
    """(pixels, 2): y and x of a random share. A grid would beat against a regular texture."""
    pixels = tree_order(size)
    count = max(round(min(share, 1) * len(pixels)), 1)
    return pixels[np.sort(rng.choice(len(pixels), count, replace=False))]


def changed_components(vectors: Array) -> Array:
    """(n,): the component from which on each of (n, components) vectors equals the one before it.
    That part is what §5.3 reuses.
    """
    changes = np.empty(len(vectors), np.uint16)
    _changes(vectors, changes)
    return changes


@kernel
def _changes(vectors: Array, changes: Array) -> None:
    d = vectors.shape[1]
    for i in range(len(vectors)):
        top = 0 if i else d
        for k in range(0, d - top, 32):
            now = load_some(vectors, i * d + k, 32, d - k)
            differ = bits(now != load_some(vectors, (i - 1) * d + k, 32, d - k))
            if differ:
                top = k + 1 + highest_bit(differ)
        changes[i] = top
