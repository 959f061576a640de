"""Finding the photo that an annotation means: its path is often bare, or another machine's."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import PurePath

from texkit.base.errors import InputError
from texkit.io.folders import walk
from texkit.io.formats.parts import part_in_name, part_of_folder
from texkit.io.inputs import Input, tidy
from texkit.io.regions import file_of
from texkit.io.suffixes import is_image

# What labelling tools call the two folders, in any letter case.
PHOTO_FOLDERS = (
    "images",
    "jpegimages",
    "data",
    "img",
    "imgs",
    "image",
    "photos",
    "pics",
    "image_2",
)
LABEL_FOLDERS = (
    "labels",
    "annotations",
    "annotation",
    "ann",
    "annots",
    "label",
    "label_2",
    "xml",
    "xmls",
)

Index = dict[str, list[str]]  # paths by `stem_of`


def folded(name: str) -> str:
    """The same for a name in any letter case, and with its accents as any system spells them."""
    return unicodedata.normalize("NFKC", name).casefold()


def stem_of(path: str) -> str:
    return folded(os.path.splitext(os.path.basename(path))[0])


def parent_of(folder: str) -> str:
    """As the path is spelled: a data set's folders are often links to another disk."""
    return os.path.normpath(os.path.join(folder, os.pardir))


def index_of(paths: Iterable[str]) -> Index:
    index: Index = defaultdict(list)
    for path in paths:
        index[stem_of(path)].append(path)
    return dict(index)


def closest(written: str, paths: Iterable[str]) -> list[str]:
    """The paths whose last folders agree best with those of a written path."""
    agreement = {path: _shared_folders(written, path) for path in paths}
    best = max(agreement.values(), default=0)
    return [path for path, count in agreement.items() if count == best]


def _shared_folders(a: str, b: str) -> int:
    backwards = [path.replace("\\", "/").split("/")[-2::-1] for path in (a, b)]
    return sum(takewhile(bool, map(str.__eq__, *backwards)))


def _children(folder: str, names: Iterable[str]) -> list[str]:
    """The folders in a folder that have one of the names, in the order of the names."""
    try:
        with os.scandir(folder or ".") as listing:
            found = {entry.name.casefold(): entry.name for entry in listing if entry.is_dir()}
    except OSError:
        return []
    return [os.path.join(folder, found[name]) for name in names if name in found]


def twins(folder: str, kinds: tuple[str, ...], others: tuple[str, ...]) -> list[str]:
    """The folders that exist where a folder of one kind in this path is of the other kind."""
    above, below = folder, ""
    for name in reversed(PurePath(os.path.abspath(folder)).parts):
        above = parent_of(above)
        if name.casefold() in kinds:
            found = [os.path.join(twin, below) for twin in _children(above, others)]
            return [tidy(path) for path in found if os.path.isdir(path)]
        below = os.path.join(name, below)
    return []


def _photos_in(folder: str) -> Index:
    try:
        names = sorted(os.listdir(folder or "."))
    except OSError:
        return {}
    return index_of(tidy(os.path.join(folder, name)) for name in names if is_image(name))


def _photos_under(folder: str) -> Index:
    try:
        return index_of(map(tidy, filter(is_image, walk(folder or "."))))
    except OSError:
        return {}


def _top(folder: str) -> str:
    """The data set's own folder, for a folder of annotations such as `labels/val`."""
    names = PurePath(os.path.abspath(folder)).parts
    for steps, name in enumerate(reversed(names[-2:]), 1):
        if name.casefold() in LABEL_FOLDERS:
            return os.path.normpath(os.path.join(folder, *[os.pardir] * steps))
    return folder


def _homes(top: str, hints: tuple[str, ...]) -> list[str]:
    """The folders that the paths of a data set may start from, the likeliest first."""
    folders = [*_children(top, PHOTO_FOLDERS), top]
    hinted = [os.path.join(folder, hint) for hint in hints if hint for folder in folders]
    return [*filter(os.path.isdir, hinted), *folders]


def _named(index: Index, name: str) -> list[str]:
    """The photos with a name; failing that, in another letter case. It may lack its suffix."""
    if not is_image(name):
        return index.get(folded(name), [])
    paths = index.get(stem_of(name), [])
    exact = [path for path in paths if os.path.basename(path) == name]
    return exact or [path for path in paths if folded(path).endswith(folded(name))]


class Finder:
    """Finds photos, and lists each folder only once."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = index_of(known)  # the photos of the folder that the user named
        self.photos_in, self.photos_under = cache(_photos_in), cache(_photos_under)
        self.top, self.homes, self.twins = cache(_top), cache(_homes), cache(twins)
        self.claims: dict[tuple[str, str], tuple[str, bool]] = {}
        self.describers: dict[str, str] = {}  # the first file that was for each photo alone
        self.described_twice: tuple[str, str, str] | None = None  # two files, and their photo

    def find(self, source: Input, written: str, *hints: str) -> str:
        """The photo that a file names. `hints` are folders that it may lie in.

        One that is not found keeps its written name, for whoever needs its pixels to report.
        """
        if not written or not written.strip():
            raise InputError(f"{source.name}: an entry names no photo")
        if (file := file_of(written)) != written:
            return self.find(source, file, *hints) + written[len(file) :]
        spelled = written.replace("\\", "/").strip()
        if source.folder is None:
            return source.resolve(written)
        if os.path.isfile(os.path.join(source.folder, written)):
            path, guessed = source.resolve(written), False
        elif os.path.isfile(os.path.join(source.folder, spelled)):
            path, guessed = source.resolve(spelled), False
        else:
            path, guessed = self._search(source, spelled, hints) or source.resolve(written), True
        other, also_guessed = self.claims.setdefault((source.name, path), (spelled, guessed))
        if (guessed or also_guessed) and _differ(other, spelled):
            raise InputError(f"{source.name}: {other} and {written} cannot both be {path}")
        return path

    def _search(self, source: Input, spelled: str, hints: tuple[str, ...]) -> str | None:
        for paths in self._candidates(source, spelled, hints):
            if len(paths) > 1:
                part = part_in_name(source.name) or part_of_folder(source.folder or "")
                same = [p for p in paths if part and part_of_folder(os.path.dirname(p)) == part]
                paths = same or paths
            if len(paths) > 1:
                raise InputError(f"{source.name}: {spelled} could be {paths[0]} or {paths[1]}")
            if paths:
                return paths[0]
        return None

    def _candidates(
        self, source: Input, spelled: str, hints: tuple[str, ...]
    ) -> Iterator[list[str]]:
        """What a path could mean, from the surest reading to the loosest."""
        folder = source.folder or ""
        top = self.top(folder)
        inside, name = os.path.split(spelled)
        stem = PurePath(source.name).stem  # instances_val2017.json: val2017/
        hints = (*hints, stem, stem.rpartition("_")[2], stem.partition("_")[0])
        if top != folder:  # annotations/val/x.json: images/val/
            hints = (*hints, os.path.basename(folder))
        for home in [folder, *self.homes(top, hints)]:
            yield _named(self.photos_in(os.path.join(home, inside)), name)
        yield _moved(spelled, _named(self.photos_under(top), name))
        yield _moved(spelled, _named(self.known, name))
        outer = self.homes(parent_of(folder), hints)
        for home in [*outer, ""]:
            yield _named(self.photos_in(os.path.join(home, inside)), name)
        for home in outer:
            yield _moved(spelled, _named(self.photos_in(home), name))

    def namesakes(self, file: str) -> list[str]:
        """The photos that are named like a file: beside it, or in the twin of its folder."""
        folder = os.path.dirname(file)
        for home in [folder, *self.twins(folder, LABEL_FOLDERS, PHOTO_FOLDERS)]:
            if paths := self.photos_in(home).get(stem_of(file)):
                return paths
        return []

    def describe(self, photo: str, file: str) -> str:
        """Note that a file is for this photo alone."""
        if (first := self.describers.setdefault(photo, file)) != file:
            self.described_twice = first, file, photo
        return photo

    def owner(self, source: Input, written: str, *hints: str) -> str:
        """The photo of a file that describes only one, and calls it `written`.

        Photos are often renamed after labelling, so one that is named like the file comes first.
        """
        return self.describe(self._owner(source, written, hints), source.name)

    def _owner(self, source: Input, written: str, hints: tuple[str, ...]) -> str:
        if source.folder is None:
            return source.resolve(written)
        spelled, stem = written.replace("\\", "/"), PurePath(source.name).stem
        renamed = stem_of(spelled) != folded(stem)
        path = os.path.join(source.folder, spelled)
        if not renamed and not os.path.isabs(spelled) and os.path.isfile(path):
            return tidy(path)
        if paths := self.namesakes(source.name):
            paths = _named({folded(stem): paths}, os.path.basename(spelled)) or paths
            if len(paths) > 1:
                raise InputError(f"{source.name}: could describe {paths[0]} or {paths[1]}")
            return paths[0]
        for name in filter(None, [stem, spelled] if renamed else [spelled, stem]):
            if found := self._search(source, name, hints):
                return found
        return source.resolve(written or stem)


def _differ(a: str, b: str) -> bool:
    """Whether two written paths name different folders, and not one from different starts."""
    a, b = os.path.normpath(a), os.path.normpath(b)
    return os.path.dirname(a) != os.path.dirname(b) and not (os.path.isabs(a) ^ os.path.isabs(b))


def _moved(spelled: str, paths: list[str]) -> list[str]:
    """Those of the photos with its name that a stale path could mean.

    `C:/old/a.jpg` and `images/a.jpg` may be any a.jpg, but `cam1/a.jpg` must lie in a cam1.
    """
    folder = os.path.basename(os.path.dirname(spelled))
    part = part_of_folder(folder)
    foreign = spelled.startswith(("/", "../")) or ":" in spelled
    if foreign or part or folder.casefold() in ("", ".", *PHOTO_FOLDERS):
        homes = {path: part_of_folder(os.path.basename(os.path.dirname(path))) for path in paths}
        return closest(spelled, [p for p in paths if not part or homes[p] in ("", part)])
    return closest(spelled, [path for path in paths if _shared_folders(spelled, path)])
