"""Setting a fifth of the examples aside, with no copy of them left among the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import best_iou, overlaps
from texkit.models.labelled import LabelledPhoto

SIDE = 12  # of a thumbnail
ALIKE = (0.9, 0.995)  # correlations of thumbnails; the second is for a camera that never moves
ALIKE_CROPS = 0.985
SAME_PLACES = 0.6  # the mean IoU of the boxes on two copies of a photo
LARGEST_GROUP = 0.4  # of all the examples, that may be held out together
CANDIDATES = 12  # groups, of which the one that best evens out the classes is taken
SPLIT_FROM = 10  # objects, for a part of a photo to be held out

Copies = Callable[[int], Sequence[int]]


def thumbnail(pixels: Array) -> Array:
    """(SIDE, SIDE), of unit length, and the same at any size, brightness and contrast."""
    small = Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("F")
    centred = np.asarray(small) - np.asarray(small).mean()
    return centred / (np.linalg.norm(centred) + 1e-3)


def held_out_crops(thumbnails: Array, rng: np.random.Generator) -> Array:
    """(n,) booleans, given (n, SIDE, SIDE) thumbnails."""

    def copies(k: int) -> list[int]:
        return np.flatnonzero(_likeness(thumbnails, k).max(1) > ALIKE_CROPS).tolist()

    return _choose(np.ones((len(thumbnails), 1)), copies, 300, rng)


def hold_out(
    photos: list[LabelledPhoto], thumbnails: Array, origins: list[str], rng: np.random.Generator
) -> list[LabelledPhoto]:
    """Mark a fifth of the photos with objects, and of those without.

    Copies have one origin, or look alike and have their boxes in the same places.
    """
    held, full = np.zeros(len(photos), bool), np.array([len(p.objects) > 0 for p in photos], bool)
    for rows in np.flatnonzero(full), np.flatnonzero(~full):
        own = [photos[k] for k in rows]
        for alike in ALIKE:
            copies = _photo_copies(own, thumbnails[rows], np.array(origins)[rows], alike)
            held[rows] = _choose(_counts(own), copies, 100, rng)
            if held[rows].any():
                break
    photos = [replace(photo, held_out=bool(flag)) for photo, flag in zip(photos, held, strict=True)]
    if not held[full].any():
        return [part for photo in photos for part in _split(photo)]
    return photos


def _symmetries(image: Array) -> list[Array]:
    """The eight ways to turn and mirror a square: transposed or not, flipped across, and down."""
    return [view[::y, ::x] for view in (image, image.T) for x in (1, -1) for y in (1, -1)]


def _likeness(thumbnails: Array, k: int) -> Array:
    """(n, 8): the correlation of each thumbnail with each symmetry of the kth."""
    views = np.reshape(_symmetries(thumbnails[k]), (8, -1))
    return thumbnails.reshape(len(thumbnails), -1) @ views.T


def _layout(photo: LabelledPhoto, symmetry: int = 0) -> Detections:
    """The photo's boxes on a unit square, under one of `_symmetries`."""
    boxes = photo.objects.scaled(1 / np.array(photo.size))
    transposed, across, down = np.unravel_index(symmetry, (2, 2, 2))
    axes = slice(None, None, -1 if transposed else 1)
    centres = np.where([across, down], 1 - boxes.centres[:, axes], boxes.centres[:, axes])
    return boxes.but(centres=centres, sizes=boxes.sizes[:, axes])


def _photo_copies(
    photos: list[LabelledPhoto], thumbnails: Array, origins: Array, alike: float
) -> Copies:
    def same_places(k: int, symmetry: int, other: int) -> bool:
        fits = best_iou(_layout(photos[k], symmetry), _layout(photos[other]))
        return not len(fits) or bool(fits.mean() > SAME_PLACES)

    def copies(k: int) -> list[int]:
        similar = np.argwhere(_likeness(thumbnails, k) > alike).tolist()
        found = [other for other, symmetry in similar if same_places(k, symmetry, other)]
        return found + np.flatnonzero(origins == origins[k]).tolist()

    return copies


def _counts(photos: list[LabelledPhoto]) -> Array:
    """(photos, 1 + classes): one for the photo itself, and then its objects."""
    classes = max((photo.objects.classes.max(initial=0) for photo in photos), default=0) + 1
    rows = [[1, *np.bincount(photo.objects.classes, minlength=classes)] for photo in photos]
    return np.array(rows, float).reshape(len(photos), classes + 1)


def _choose(counts: Array, copies: Copies, most: int, rng: np.random.Generator) -> Array:
    """Whole groups of copies, which hold as near as may be the same share of each column of counts.

    A group that has over half of a class's examples stays in the fit.
    """
    n = len(counts)
    wanted, shares = min((n + 2) // 5, most), counts / np.maximum(counts.sum(0), 1)
    held, seen, groups = np.zeros(n, bool), np.zeros(n, bool), list[list[int]]()
    order = iter(rng.permutation(n).tolist())
    while held.sum() < wanted:
        while len(groups) < CANDIDATES and (start := next(order, None)) is not None:
            group = [] if seen[start] else _group(start, copies, seen)
            groups += [group] if 0 < len(group) <= max(LARGEST_GROUP * n, 1) else []
        so_far = shares[held].sum(0)
        groups = [group for group in groups if (so_far + shares[group].sum(0)).max() <= 0.5]
        if not groups and start is None:
            break
        if groups:
            unevenness = [np.var(so_far + shares[group].sum(0)) for group in groups]
            held[groups.pop(int(np.argmin(unevenness)))] = True
    return held


def _group(start: int, copies: Copies, seen: Array) -> list[int]:
    """All that a chain of copies leads to, as the frames of a video do. They are marked as seen."""
    group, seen[start] = [start], True
    for member in group:
        if seen.all():
            break
        for other in copies(member):
            if not seen[other]:
                seen[other] = True
                group.append(other)
    return group


def _split(photo: LabelledPhoto) -> list[LabelledPhoto]:
    """Where there are too few photos to spare one: the end that has a fifth of its objects."""
    if len(photo.objects) < SPLIT_FROM:
        return [photo]
    axis = int(np.ptp(photo.objects.centres, axis=0).argmax())
    places = photo.objects.centres[:, axis]
    border = np.quantile(places, 0.8)
    parts = []
    for held, own in (False, places <= border), (True, places > border):
        objects, low, high = photo.objects[own], np.zeros(2), np.array(photo.size, float)
        if held:
            low[axis] = objects.low[:, axis].min(initial=border)
        else:
            high[axis] = objects.high[:, axis].max(initial=border)
        others = Detections.join([photo.ignored, photo.objects[~own]])
        others = others[overlaps(others, Detections.from_corners(low, high)).first]
        others = others.but(classes=np.full(len(others), -1))
        parts.append(replace(photo, objects=objects, ignored=others, held_out=held).crop(low, high))
    return parts
