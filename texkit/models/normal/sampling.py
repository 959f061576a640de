"""What a fit keeps of each good image: some of its places, and those of flaws drawn on it."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from texkit.base.types import Array
from texkit.features.banks import FilterBank
from texkit.models.normal.clusters import Places, squares
from texkit.models.normal.flaws import spoil
from texkit.models.normal.views import STRIDE, UNTURNED, Canvas, Piece, Turn, parent_vectors

PLACES = 36_000  # good ones for each view, from all images together
TILES = 64  # of large images, about so many are read
TURNS = 300  # turned copies, of parts that lie at any angle
OTHER_ANGLES = 12  # of one image, at most
SPOILT = 64  # copies with flaws
FLAWED_PLACES = 8_000
SPOILT_SIDE = 320  # pixels of a view
COVERED = 0.1  # of a place, for it to count as flawed


class Sample(NamedTuple):
    """Of one image in one view."""

    good: Places
    flawed: Array  # (m, components)


def sample(
    canvas: Canvas, bank: FilterBank, number: int, images: int, rng: np.random.Generator
) -> Sample:
    """The share of image `number`, of so many."""
    areas = np.array([canvas.cover[piece.region].sum() for piece in canvas.pieces])
    large = np.flatnonzero(areas >= areas.max() / 4)
    chosen = rng.permutation(large)[: max(_share(TILES, number, images), 1)]
    pieces = [canvas.pieces[k] for k in chosen]
    turns = [UNTURNED, *_turns(canvas, _share(TURNS, number, images), rng)]
    fewer = 1 if canvas.view.learned else 2  # the pyramid's vectors are short, so half will do
    count = PLACES // fewer // (images * len(pieces) * len(turns)) + 1
    good = [_some(canvas.places(p, bank, turn), count, rng) for p in pieces for turn in turns]
    vectors, positions = map(np.concatenate, zip(*good, strict=True))

    copies = range(_share(SPOILT // fewer, number, images))
    flawed = [_flawed(canvas, pieces[copy % len(pieces)], bank, rng) for copy in copies]
    return Sample(Places(vectors, positions), np.concatenate([vectors[:0], *flawed]))


def _turns(canvas: Canvas, count: int, rng: np.random.Generator) -> list[Turn]:
    """Quarter turns; and where images are few, other angles, if the corners are mere background."""
    if not (canvas.framing.turned and canvas.view.learned):
        return []
    turns = [Turn(quarters) for quarters in rng.permutation([1, 2, 3]).tolist()]
    if canvas.framing.part and len(canvas.pieces) == 1:
        turns += [Turn(0, angle) for angle in rng.uniform(0, 360, OTHER_ANGLES)]
    return turns[:count]


def _share(total: int, number: int, images: int) -> int:
    return (number + 1) * total // images - number * total // images


def _some(places: Places, count: int, rng: np.random.Generator) -> Places:
    """Places far from the image's mean are drawn more often: a plain background needs few."""
    spread = squares(places.vectors - places.vectors.mean(0)) + 1e-9
    kept = np.argsort(rng.exponential(size=len(spread)) / spread)[:count]
    return Places(places.vectors[kept], places.positions[kept])


def _flawed(canvas: Canvas, piece: Piece, bank: FilterBank, rng: np.random.Generator) -> Array:
    """The vectors of flaws drawn on a piece."""
    pixels = canvas.pixels(piece)
    top, left = (rng.integers(max(side - SPOILT_SIDE, 0) + 1) for side in pixels.shape[:2])
    spoilt, mask = spoil(pixels[top : top + SPOILT_SIDE, left : left + SPOILT_SIDE], rng)
    vectors = parent_vectors(bank, canvas.view, spoilt)
    centred = np.pad(mask, ((STRIDE // 2, 0), (STRIDE // 2, 0)))
    cover = np.array(Image.fromarray(centred).reduce(STRIDE))[: len(vectors), : vectors.shape[1]]
    return rng.permutation(vectors[cover >= min(COVERED, cover.max())])[: FLAWED_PLACES // SPOILT]
