"""Drawing boxes on the photos, pages and videos that they name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from texkit.base.errors import InputError, UsageError
from texkit.base.parallel import imap
from texkit.base.progress import log, track
from texkit.base.types import Array
from texkit.geometry.boxes import Photo, labels_of, with_label
from texkit.io import guard
from texkit.io.datasets import read_dataset
from texkit.io.images import read_pages, write_image
from texkit.io.inputs import Input
from texkit.io.mapping import map_images
from texkit.io.pictures import is_one_picture, new_pictures
from texkit.io.regions import file_of
from texkit.io.sources import Source
from texkit.io.suffixes import is_video
from texkit.io.video import PIPED, Frame, read_video, write_video
from texkit.show.marks import mark

Stills = list[tuple[Photo, str]]  # of one file, each with the path to draw it to


@dataclass(frozen=True)
class Film:
    """A video to be drawn on from start to end."""

    name: str
    frames: dict[int | None, Photo]
    path: str


def draw_boxes(
    inputs: list[Input],
    output: str | None,
    label: str | None = None,
    count: int | None = None,
    skip_bad: bool = False,
) -> None:
    """Draw into a folder, or to one picture or video. `count` keeps the first so many photos."""
    photos = read_dataset(inputs, skip_bad).photos
    labels = labels_of(photos)
    for photo in photos:
        if photo.name == PIPED:
            raise InputError(
                "the boxes are on a stream that has passed; record it, and scan the file"
            )
        guard.reads(file_of(photo.name))
    mistakes = any(box.error for photo in photos for box in photo.boxes)
    photos = with_label(photos, label) if label else photos
    photos = [photo for photo in photos if photo.boxes or not mistakes][:count]
    if not photos:
        log.info("there are no boxes, so nothing was drawn")
    if is_one_picture(output):
        _draw(_to_one_file(photos, output or "-"), labels, skip_bad)
        return
    with new_pictures(str(output)) as pictures:
        stills: Stills = []
        films: dict[str, Film] = {}
        for rank, photo in enumerate(photos, 1):
            # Mistakes come worst first, and a file manager should show them so.
            prefix = f"{rank:0{max(len(str(len(photos))), 3)}}-" if mistakes else ""
            if mistakes or not is_video(photo.name):
                stills.append((photo, pictures.path_for(photo.name, photo.frame, prefix)))
                continue
            if photo.name not in films:
                films[photo.name] = Film(
                    photo.name, {}, pictures.path_for(photo.name, suffix=".mp4")
                )
            films[photo.name].frames[photo.frame] = photo
        _draw([*_by_file(stills), *films.values()], labels, skip_bad)


def _to_one_file(photos: list[Photo], path: str) -> list[Stills | Film]:
    names = {photo.name for photo in photos}
    if names and is_video(path):
        if len(names) > 1 or not is_video(photos[0].name):
            raise UsageError(f"{path}: the boxes are not on one video, so -o must name a folder")
        return [Film(photos[0].name, {photo.frame: photo for photo in photos}, path)]
    if len(photos) > 1:
        raise UsageError(f"there are {len(photos)} pictures, so -o must name a folder")
    return [[(photo, path)] for photo in photos]


def _by_file(stills: Stills) -> list[Stills]:
    files: dict[tuple[str, bool], Stills] = {}
    for photo, path in stills:
        files.setdefault((photo.name, photo.frame is None), []).append((photo, path))
    return list(files.values())


def _draw(jobs: list[Stills | Film], labels: list[str], skip_bad: bool) -> None:
    def draw(job: Stills | Film) -> None:
        if isinstance(job, Film):
            write_video(job.path, _marked_frames(job, labels))
            return
        for photo, path, pixels in _read_stills(job):
            write_image(path, _marked(pixels, photo, labels))

    for _ in track(map_images(draw, jobs, skip_bad), "drawing", len(jobs)):
        pass


def _marked(pixels: Array, photo: Photo | None, labels: list[str]) -> Array:
    height, width = pixels.shape[:2]
    return mark(pixels, photo.usable((width, height)) if photo else [], labels)


def _read_stills(stills: Stills) -> Iterator[tuple[Photo, str, Array]]:
    """A file's frames are decoded in one pass, whatever the order of their boxes."""
    name, wanted = stills[0][0].name, {photo.frame: (photo, path) for photo, path in stills}
    if None in wanted and not is_video(name):
        yield *wanted[None], Source(name).read()
        return
    frames = (
        (frame.pixels for frame in read_video(name, True)) if is_video(name) else read_pages(name)
    )
    for number, pixels in enumerate(frames):
        if number in wanted:
            yield *wanted.pop(number), pixels
        if not wanted:
            return
    raise _no_such_frame(name, next(iter(wanted)))


def _marked_frames(film: Film, labels: list[str]) -> Iterator[Frame]:
    waiting = {number: photo for number, photo in film.frames.items() if photo.boxes}

    def draw(item: tuple[int, Frame]) -> Frame:
        number, frame = item
        return replace(frame, pixels=_marked(frame.pixels, waiting.pop(number, None), labels))

    yield from imap(draw, enumerate(read_video(film.name, True)))
    if waiting:
        raise _no_such_frame(film.name, next(iter(waiting)))


def _no_such_frame(name: str, frame: int | None) -> InputError:
    if frame is None:
        return InputError(f"{name}: boxes on a video need a frame column")
    return InputError(f"{name}: has no frame {frame}")
