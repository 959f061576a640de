"""A folder of pictures that holds one run's: all of them, and none from the run before."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from texkit.base.errors import InputError
from texkit.io import atomic, guard
from texkit.io.regions import file_of
from texkit.io.suffixes import is_picture, suffix_of
from texkit.io.video import PIPED

LEDGER = ".texkit-pictures.json"  # the names of the last run's pictures


class Pictures:
    """Gives each picture its name, and the place to write it until the run is complete."""

    def __init__(self, folder: str, draft: Path) -> None:
        self.folder, self.draft = folder, draft
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def path_for(
        self, image: str, frame: int | None = None, prefix: str = "", suffix: str = ".png"
    ) -> str:
        """Where to write a picture of an image. It has the image's name, numbered if need be."""
        file = file_of(image)
        stem = prefix + ("video" if file == PIPED else Path(file).stem)
        stem += re.sub(r"#xywh=|#frame=|,|&angle=", "_", image[len(file) :])
        stem += "" if frame is None else f"_{frame}"
        name = stem + suffix
        while name.casefold() in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}-{self._counts[stem]}{suffix}"
        self._taken.add(name.casefold())
        atomic.check_picture(os.path.join(self.folder, name))
        return str(self.draft / name)


def is_one_picture(output: str | None) -> bool:
    """Whether an output names a picture, a video or standard output, rather than a folder."""
    if output is None or output == "-":
        return True
    is_device = os.path.exists(output) and not os.path.isfile(output)
    named_so = is_picture(output) or suffix_of(output) in ("svg", "pdf")
    return (named_so or is_device) and not os.path.isdir(output)


@contextmanager
def new_pictures(folder: str) -> Iterator[Pictures]:
    """The pictures take their places when the block ends. The folder's other files stay."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise InputError(f"{folder}: is a file, so it will not be replaced by a folder of pictures")
    guard.check(os.path.join(folder, LEDGER))
    existed = os.path.isdir(folder)
    try:
        with atomic.draft_of(os.path.join(folder, "pictures")) as (_, draft):
            draft.mkdir()
            yield Pictures(folder, draft)
            _move_in(draft, folder)
    except BaseException:
        if not existed:
            with suppress(OSError):
                os.rmdir(folder)
        raise


def _move_in(draft: Path, folder: str) -> None:
    names = sorted(os.listdir(draft))
    earlier = sorted(set(_read_ledger(folder)) - set(names))
    # One that has lost its signature has been edited or replaced, and so is the user's now.
    stale = [name for name in earlier if atomic.is_signed(os.path.join(folder, name))]
    for name in *names, *stale:
        atomic.check_picture(os.path.join(folder, name))
    _write_ledger(folder, [*names, *stale])  # a run that is killed below is tidied by the next
    for name in stale:
        os.unlink(os.path.join(folder, name))
    for name in names:
        os.replace(draft / name, os.path.join(folder, name))
    _write_ledger(folder, names)


def _read_ledger(folder: str) -> list[str]:
    try:
        return [os.path.basename(name) for name in json.loads(Path(folder, LEDGER).read_bytes())]
    except (FileNotFoundError, ValueError, TypeError):
        return []


def _write_ledger(folder: str, names: list[str]) -> None:
    if not names:
        Path(folder, LEDGER).unlink(missing_ok=True)
        return
    with atomic.new_text(os.path.join(folder, LEDGER)) as stream:
        json.dump(names, stream, indent=0)
