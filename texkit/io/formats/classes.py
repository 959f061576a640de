"""The names of numbered classes, wherever the exporting tool keeps them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from texkit.base.errors import InputError
from texkit.io.formats.finder import parent_of
from texkit.io.formats.format import blaming, load_json
from texkit.io.inputs import Input

# The lists of classes, by how surely they are YOLO's. Of two that are as sure, neither wins.
LISTS = [
    re.compile(r"(?i).*\.(names|labels)|_?class(es|_?names|_list)\.txt"),
    re.compile(r"(?i)notes\.json|(predefined_classes|labels|label_?map)\.txt"),
    re.compile(r"(?i).*\.pbtxt"),
]
LEVELS = 4  # labels/train/cam1/a.txt is three folders below its data.yaml
MOST = 100_000  # classes; a higher number is a mistake

Names = dict[int, str]


def is_list(path: str) -> bool:
    return any(pattern.fullmatch(os.path.basename(path)) for pattern in LISTS)


def is_settings(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".data"))


def is_config(path: str) -> bool:
    """Whether a file that nobody named is Ultralytics' data.yaml, or Darknet's obj.data."""
    if not is_settings(path):
        return False
    try:
        with open(path, encoding="utf-8-sig", errors="ignore") as file:
            text = file.read(1 << 20)
    except OSError:
        return False
    return bool(re.search(r"""(?m)^["']?(names|nc|kpt_shape)["']?\s*[:=]""", text))


def read_config(path: str) -> dict[str, Any]:
    """Its settings, with every value as text: the classes `no` and `007` are names."""
    import yaml

    text = "".join(Input(path, "YOLO's data.yaml").lines())
    if path.lower().endswith(".data"):
        return dict(re.findall(r"(?m)^\s*(\w+)\s*=[ \t]*(.*?)\s*(?:#.*)?$", text))
    try:
        settings = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: is not valid YAML ({' '.join(str(error).split())})") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected YOLO's data.yaml, but it has no settings")
    return {key: value for key, value in settings.items() if value not in ("", "null", "~")}


def read_names(path: str) -> Names:
    with blaming(path):
        names = _names(path)
        if not all(0 <= number < MOST for number in names):
            raise ValueError(f"classes are numbered from 0 to {MOST}")
    return names


def _names(path: str) -> Names:
    if is_settings(path):
        names = read_config(path).get("names", [])
        if isinstance(names, str):  # the name of a list
            file = os.path.join(os.path.dirname(path), os.path.basename(names))
            return _names(file) if os.path.isfile(file) and not is_settings(file) else {}
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in numbered}
    source = Input(path, "class names")
    if not os.path.getsize(path):
        return {}
    if path.lower().endswith(".json"):  # Label Studio's
        notes = load_json(source)
        kinds = notes.get("categories", []) if isinstance(notes, dict) else []
        return {int(kind["id"]): str(kind["name"]) for kind in kinds}
    if path.lower().endswith(".pbtxt"):  # TensorFlow's
        return dict(map(_item, re.findall(r"\{([^{}]*)\}", "".join(source.lines()))))
    lines = [line.strip() for line in source.lines()]
    if "".join(lines[:1]).startswith("# label:"):  # CVAT's `name:colour:parts:actions`
        lines = [line.partition(":")[0] for line in lines[1:] if not line.startswith("background:")]
    return dict(enumerate(filter(None, lines)))


def _item(text: str) -> tuple[int, str]:
    pairs = re.findall(r"""(\w+)\s*:\s*(?:(["'])(.*?)\2|(\d+))""", text)
    fields = {key: quoted or number for key, _, quoted, number in pairs}
    return int(fields["id"]), fields.get("display_name") or fields["name"]


def _files_above(folder: str) -> Iterator[list[str]]:
    """What lies in a folder, and then in each of those above it."""
    for _ in range(LEVELS):
        with suppress(OSError):
            yield [os.path.join(folder, name) for name in sorted(os.listdir(folder or os.curdir))]
        folder = parent_of(folder)


def _configs(files: list[str]) -> list[str]:
    """Darknet's has no names of its own, and says nothing of the lines."""
    return [path for path in filter(is_config, files) if not path.lower().endswith(".data")]


def nearest_config(folder: str) -> str | None:
    """The data.yaml in a folder or the nearest above it."""
    return next((path for files in _files_above(folder) for path in _configs(files)), None)


def nearest_names(folder: str) -> tuple[str, Names]:
    """The file of the list of classes in a folder or the nearest above it, and the list."""
    for files in _files_above(folder):
        lists = ([f for f in files if kind.fullmatch(os.path.basename(f))] for kind in LISTS)
        for paths in chain([_configs(files)], lists):
            found = [(p, names) for p in paths if os.path.isfile(p) and (names := read_names(p))]
            for path, names in found[1:]:
                if names != found[0][1]:
                    raise InputError(f"{found[0][0]} and {path} name the classes differently")
            if found:
                return found[0]
    return "", {}


def in_order(names: Names) -> list[str]:
    """With each name at its number, and a number that has no name as text."""
    return [names.get(number, str(number)) for number in range(max(names, default=-1) + 1)]
