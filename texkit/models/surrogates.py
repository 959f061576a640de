"""More examples, and a background, made from the positives alone."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.geometry.warp import cut_each

PIXELS = 2_200_000  # of one set of made-up patches: 6,000 at 19×19


def enough(patches: Array) -> int:
    """How many to make up of patches like these (n, h, w) ones."""
    return int(np.clip(PIXELS // patches[0].size, 1500, 6000))


def variations(
    patches: Array, count: int, spread: float, mirror: bool, rng: np.random.Generator
) -> Array:
    """The object as it might also look: shifted, zoomed, turned, mirrored and lit from a side.

    From (n, h, w) bytes, gives (count, h, w). At a `spread` of 1, a typical shift is 2% of the
    window, and a typical turn 3°.
    """
    _, height, width = patches.shape
    which = np.arange(count) % len(patches)
    strength = spread * rng.uniform(0, 1.5, count)
    dx, dy, zoom, turn, across, down = rng.normal(0, strength, (6, count))
    sides = np.exp(0.05 * zoom)
    flips = np.where(mirror & (rng.random(count) < 0.5), -1, 1)
    centres = (0.5 + 0.025 * dx) * width, (0.5 + 0.025 * dy) * height
    sizes = flips * sides * width, sides * height
    boxes = Detections.of(np.column_stack(centres), np.column_stack(sizes), 4 * turn)
    moved = cut_each(patches[:, None], which, boxes, (width, height))[:, 0]
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    lit = 0.2 * across[:, None, None] * x + 0.1 * down[:, None, None] * y
    np.exp(lit, out=lit)
    lit *= moved
    grain = rng.normal(0, 1, lit.shape)
    grain *= (3 * strength * rng.random(count))[:, None, None]
    lit += grain
    lit *= np.minimum(255 / (lit.max((1, 2), keepdims=True) + 1e-9), 1)
    return lit.clip(0, out=lit).astype(np.uint8)


def backgrounds(patches: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, h, w) bytes with the statistics of photos, but not the (n, h, w) patches' layout.

    Two thirds are positives that are turned, zoomed into and rolled; the rest are fields of noise
    whose spectrum falls off as that of natural images does.
    """
    noisy, size = count // 3, (patches.shape[2], patches.shape[1])
    return np.concatenate([_scrambled(patches, count - noisy, rng), _noise(size, noisy, rng)])


def _scrambled(patches: Array, count: int, rng: np.random.Generator) -> Array:
    _, height, width = patches.shape
    size, side = (width, height), np.exp(rng.uniform(-0.9, 0, (count, 1)))
    centres = 0.5 + rng.uniform(-0.5, 0.5, (count, 2)) * (1 - side)
    boxes = Detections.of(centres * size, side * size, rng.uniform(0, 360, count))
    turned = cut_each(patches[:, None], np.arange(count) % len(patches), boxes, size)[:, 0]
    # A roll through the mirror image leaves no seam to be recognised by.
    tiled = np.pad(turned, ((0, 0), (0, height), (0, width)), "symmetric")
    ys, xs = ((rng.integers(n // 4, n, (count, 1)) + np.arange(n)) for n in (height, width))
    rolled = tiled[np.arange(count)[:, None, None], ys[:, :, None], xs[:, None, :]]
    rolled[::2] = 255 - rolled[::2]
    return rolled


def _noise(size: Size, count: int, rng: np.random.Generator) -> Array:
    (width, height), each = size, (count, 1, 1)
    fy, fx = np.fft.fftfreq(2 * height)[:, None], np.fft.rfftfreq(2 * width)
    stretch, slope = np.exp(rng.normal(0, 0.5, each)), rng.uniform(0.8, 2.2, each)
    fields, batch = (
        np.empty((count, height, width), np.float32),
        PIXELS // 8 // (width * height) + 1,
    )
    for rows in (slice(k, k + batch) for k in range(0, count, batch)):
        frequency = np.hypot(fx * stretch[rows], fy / stretch[rows]) + 0.02
        spectrum = frequency.astype(np.float32) ** -slope[rows].astype(np.float32)
        phases = rng.standard_normal((*spectrum.shape, 2), np.float32).view(np.complex64)[..., 0]
        fields[rows] = np.fft.irfft2(spectrum * phases)[:, :height, :width]
    fields -= fields.mean((1, 2), keepdims=True)
    fields *= rng.uniform(5, 50, each) / (fields.std((1, 2), keepdims=True) + 1e-9)
    return (fields + 128).clip(0, 255).astype(np.uint8)


def scene(patches: Array, side: int, rng: np.random.Generator) -> Array:
    """A stand-in for a photo: shapes of all sizes heaped on each other, the "dead leaves" model of
    natural images. The heap lies on made-up backgrounds, and is shaded and blurred."""
    _, height, width = patches.shape
    rows, columns = -(-side // height), -(-side // width)
    tiles = rng.permutation(backgrounds(rng.permutation(patches), rows * columns + 3, rng))[3:]
    ground = tiles.reshape(rows, columns, height, width).swapaxes(1, 2).reshape(rows * height, -1)
    image = Image.fromarray(np.ascontiguousarray(ground[:side, :side]))
    pen = ImageDraw.Draw(image)
    radii = np.minimum(3 / rng.random(rng.integers(side, 8 * side)) ** 0.6, side / 4)
    for radius in np.sort(radii)[::-1]:
        centre, reach = rng.random(2) * side, radius * np.exp(rng.normal(0, 0.4, 2))
        corners, grey = [*(centre - reach), *(centre + reach)], int(rng.integers(256))
        if (kind := rng.integers(4)) == 3:
            points = centre + rng.normal(0, 2 * radius, (3, 2))
            pen.line(points.ravel().tolist(), grey, int(radius**0.5))
        elif kind == 2:
            pen.polygon((centre + rng.normal(0, radius, (4, 2))).ravel().tolist(), grey)
        else:
            (pen.ellipse, pen.rectangle)[kind](corners, grey)
    heap = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.2))), np.float32)
    shade = Image.fromarray(rng.uniform(0.3, 1, (12, 12)).astype("f")).resize((side, side))
    grain = rng.normal(0, rng.uniform(0, 4), heap.shape)
    return (heap * np.asarray(shade) + grain).clip(0, 255).astype(np.uint8)
