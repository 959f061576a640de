"""Made-up defects: scratches, spots, stains and misplaced patches, drawn on good images."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from texkit.base.types import Array

PATCH = 96  # pixels each way that a flaw may reach over
SPACING = 104  # pixels: an image gets one flaw for each square of this side
FINE = 2  # shapes are drawn this much larger, to smooth their edges
CELL = 8  # pixels, for finding where the image has detail
SCRATCHES = 0.45  # their share of all flaws


def spoil(pixels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A copy of (h, w) or (h, w, 3) bytes with flaws, and (h, w) how far each pixel is flawed."""
    height, width = pixels.shape[:2]
    planes = np.atleast_3d(pixels)
    reach = PATCH // 2
    good = np.pad(planes, ((reach, reach), (reach, reach), (0, 0)), "symmetric")
    spoilt, mask = good.copy(), np.zeros(good.shape[:2], np.float32)
    count = height * width // SPACING**2 + 1
    for place, donor in _places(planes[..., planes.shape[2] // 2], 2 * count, rng).reshape(
        -1, 2, 2
    ):
        here, there = (np.s_[y : y + PATCH, x : x + PATCH] for y, x in (place, donor))
        cover = _scratch(rng) if (thin := rng.random() < SCRATCHES) else _blob(rng)
        patch = spoilt[here].astype(np.float32)
        if thin or cover.sum() < 80 or rng.random() < 0.5:
            filling = patch + _tint(patch, rng)
        else:
            filling = _distorted(good[there], rng)
        spoilt[here] = (patch + cover[..., None] * (filling - patch) + 0.5).clip(0, 255)
        mask[here] = np.maximum(mask[here], cover)
    inside = np.s_[reach:-reach, reach:-reach]
    return spoilt[inside].reshape(pixels.shape), mask[inside]


def _places(grey: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, 2) rows and columns, more often on a part than on its plain background."""
    values = grey.astype(np.float32)
    mean, square = (np.array(Image.fromarray(v).reduce(CELL), float) for v in (values, values**2))
    detail = np.sqrt((square - mean**2).clip(0)).ravel()
    chances = detail + 0.3 * detail.mean() + 1e-6
    cells = np.unravel_index(rng.choice(detail.size, count, p=chances / chances.sum()), mean.shape)
    places = np.column_stack(cells) * CELL + rng.integers(CELL, size=(count, 2))
    return np.minimum(places, np.subtract(grey.shape, 1))


def _scratch(rng: np.random.Generator) -> Array:
    """A wandering line, 1 to 4 pixels wide and 10 to 70 long."""
    headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.3, rng.integers(3, 16)).cumsum()
    points = 5 * _unit_vectors(headings).cumsum(0)
    image = Image.new("L", (FINE * PATCH,) * 2)
    line = _on_patch(points - points[len(points) // 2])
    ImageDraw.Draw(image).line(line, 255, int(rng.integers(FINE, 4 * FINE)))
    return _softened(image, rng.uniform(0.3, 1))


def _blob(rng: np.random.Generator) -> Array:
    """A ragged shape, 2 to 18 pixels in radius."""
    corners = _unit_vectors(np.linspace(0, 2 * np.pi, 9, endpoint=False))
    corners *= 2 * 9 ** rng.random() * rng.uniform(0.5, 1.4, (9, 1)) * rng.uniform(0.6, 1.4, 2)
    image = Image.new("L", (FINE * PATCH,) * 2)
    ImageDraw.Draw(image).polygon(_on_patch(corners), 255)
    return _softened(image, rng.uniform(0.3, 2))


def _unit_vectors(angles: Array) -> Array:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _on_patch(offsets: Array) -> list[float]:
    return (FINE * (offsets + PATCH / 2)).ravel().tolist()


def _softened(shape: Image.Image, blur: float) -> Array:
    return np.array(shape.reduce(FINE).filter(ImageFilter.GaussianBlur(blur)), np.float32) / 255


def _tint(patch: Array, rng: np.random.Generator) -> Array:
    """A change for each plane: darker or lighter, by enough to show against the grain."""
    middle = patch[PATCH // 2 - 6 : PATCH // 2 + 6, PATCH // 2 - 6 : PATCH // 2 + 6].mean(2)
    visible = max(0.2 * middle.mean() + 1.5 * middle.std(), 8)
    hue = 1 + 0.2 * rng.standard_normal(patch.shape[2])
    return rng.choice([-1, 1]) * rng.uniform(0.6, 1.6) * visible * hue


def _distorted(patch: Array, rng: np.random.Generator) -> Array:
    """Turned by any angle, and enlarged up to twice."""
    image = Image.fromarray(patch.squeeze()).rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR)
    cut = PATCH / 2 * (1 - 0.5 ** rng.random())
    box = cut, cut, PATCH - cut, PATCH - cut
    return np.array(image.resize(image.size, Image.Resampling.BILINEAR, box)).reshape(patch.shape)
