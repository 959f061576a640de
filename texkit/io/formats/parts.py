"""The parts of a data set, as the names of its files and folders tell them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import PurePath

from texkit.base.errors import InputError
from texkit.io.inputs import Reading

PARTS = ("train", "val", "test")
WORDS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# `obj_train_data` and `val2017` are parts; `train_station` and `test_rig` are not.
FILLERS = {*"obj data set split images imgs photos labels annotations dev".split()}
UNNAMED = ""

Parts = dict[str, list[str]]  # the files, or the photos, of each


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def part_in_name(name: str) -> str:
    """The part that any word of a file's name gives, as in `instances_val2017.json`."""
    named = {WORDS[word] for word in _words(PurePath(name).stem) if word in WORDS}
    return named.pop() if len(named) == 1 else UNNAMED


@lru_cache(maxsize=4096)
def part_of_folder(folder: str) -> str:
    """The part that the innermost such folder of a path stands for."""
    for name in reversed(PurePath(folder).parts):
        words = [word for word in _words(name) if word not in FILLERS]
        if len(words) == 1 and words[0] in WORDS:
            return WORDS[words[0]]
    return UNNAMED


def grouped(members: Iterable[tuple[str, str]]) -> Parts:
    """From (part, member) pairs. Beside a held-out part, what has no name is for training."""
    groups: Parts = defaultdict(list)
    for part, member in members:
        groups[part].append(member)
    if UNNAMED in groups and "train" not in groups and len(groups) > 1:
        groups["train"] = groups.pop(UNNAMED)
    return dict(groups)


def by_folder(paths: Iterable[str], root: str) -> Parts:
    """Paths that start with `root`, by the folders that they lie in below it."""
    return grouped((part_of_folder(os.path.dirname(path[len(root) :])), path) for path in paths)


def names_of(parts: Mapping[str, object]) -> list[str]:
    return [part for part in PARTS if part in parts]


def is_divided(parts: Mapping[str, object]) -> bool:
    return len(names_of(parts)) > 1


def choose(parts: Parts, reading: Reading, name: str) -> tuple[str | None, list[str]]:
    """The part to take, and its members. None, and all members, if nothing divides them."""
    present, wanted = names_of(parts), reading.part
    everything = list(dict.fromkeys(member for members in parts.values() for member in members))
    if wanted == "all":
        return ("all" if present else None), everything
    if wanted in present:
        return wanted, parts[wanted]
    if not present:
        if wanted in (None, "train", part_of_folder(os.path.abspath(name))):
            return None, everything
        raise InputError(f"{name}: has no {wanted} part, nor any other")
    if not wanted and len(present) == 1:
        return (None if UNNAMED in parts else present[0]), everything
    for part in [wanted] if wanted else ["val", "test"] if reading.held_out else ["train"]:
        if part in present:
            return part, parts[part]
    raise InputError(f"{name}: has no {part} part; choose with --part: {', '.join(present)}, all")
