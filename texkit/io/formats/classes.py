"""The names of numbered classes, wherever the exporting tool keeps them."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from texkit.base.errors import InputError
from texkit.io.formats.format import blaming, load_json
from texkit.io.inputs import Input, tidy

LISTS = re.compile(
    r"(?i).*\.(names|labels|pbtxt)|_?(predefined_)?class(es|_?names|_list)\.txt"
    r"|labels\.txt|label_?map\.txt|notes\.json"
)
LEVELS = 4  # labels/train/cam1/a.txt is three folders below its data.yaml
MOST = 100_000  # classes; a higher number is a mistake

Names = dict[int, str]


def is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def is_config(name: str, text: str) -> bool:
    """Whether this is Ultralytics' data.yaml, or Darknet's obj.data."""
    described = is_yaml(name) or name.lower().endswith(".data")
    return described and bool(re.search(r"""(?m)^["']?(names|nc|kpt_shape)["']?\s*[:=]""", text))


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
    if is_yaml(path) or path.lower().endswith(".data"):
        names = read_config(path).get("names", [])
        if isinstance(names, str):  # the name of a list
            file = os.path.join(os.path.dirname(path), os.path.basename(names))
            return _names(file) if os.path.isfile(file) and LISTS.fullmatch(names) else {}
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
    fields = {
        key: a or b for key, _, a, b in re.findall(r"""(\w+)\s*:\s*(?:(["'])(.*?)\2|(\d+))""", text)
    }
    return int(fields["id"]), fields.get("display_name") or fields["name"]


def _above(folder: str) -> Iterator[str]:
    for _ in range(LEVELS):
        yield folder
        folder = tidy(os.path.join(folder, os.pardir))


def _files(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []


def _configs(folder: str) -> list[str]:
    found = []
    for path in map(partial(os.path.join, folder), filter(is_yaml, _files(folder))):
        if os.path.isfile(path):
            with open(path, encoding="utf-8-sig", errors="replace") as text:
                found += [path] * is_config(path, text.read())
    return found


def nearest_config(folder: str) -> str | None:
    """The data.yaml in a folder or the nearest above it."""
    return next((path for above in _above(folder) for path in _configs(above)), None)


def nearest_names(folder: str) -> tuple[str, Names] | None:
    """The list of classes in a folder or the nearest above it, and its file."""
    for above in _above(folder):
        lists = [os.path.join(above, name) for name in _files(above) if LISTS.fullmatch(name)]
        for files in _configs(above), filter(os.path.isfile, lists):
            found = [(path, names) for path in files if (names := read_names(path))]
            for path, names in found[1:]:
                if list(names.values()) != list(found[0][1].values()):
                    raise InputError(f"{found[0][0]} and {path} name the classes differently")
            if found:
                return min(found, key=lambda pair: min(pair[1]))  # YOLO counts from 0
    return None


def in_order(names: Names) -> list[str]:
    """With each name at its number, and a number that has no name as text."""
    return [names.get(number, str(number)) for number in range(max(names, default=-1) + 1)]
