"""What a format provides, and what its reader is given."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

from texkit.base.errors import InputError
from texkit.base.types import Size
from texkit.io.formats.dataset import Dataset, merged
from texkit.io.formats.finder import Finder
from texkit.io.images import BadImage, peek
from texkit.io.inputs import HEAD, Input
from texkit.io.regions import file_of
from texkit.io.tables import PREAMBLE

# What parsers raise on a broken file, and readers on a file of another shape than they expect.
MALFORMED = (
    ValueError,
    TypeError,
    AttributeError,
    LookupError,
    ArithmeticError,
    RecursionError,
    ElementTree.ParseError,
)


@dataclass
class Sample:
    """The start of a file, by which its format is known."""

    name: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        """The first few that are not blank."""
        lines = map(str.strip, self.text[:HEAD].splitlines())
        return list(filter(None, lines))[:PREAMBLE]

    @property
    def first(self) -> str:
        return self.lines[0] if self.lines else ""

    @cached_property
    def is_json(self) -> bool:
        is_named = self.name.lower().endswith((".json", ".jsonl")) and '":' in self.text
        return is_named or bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', self.text))

    @property
    def is_array(self) -> bool:
        return self.is_json and "{" not in self.text.partition("[")[0]

    @cached_property
    def keys(self) -> set[str]:
        """The keys of JSON, at any depth. It need not be whole, nor even valid."""
        return set(re.findall(r'"(\w+)"\s*:', self.text)) if self.is_json else set()

    @cached_property
    def root(self) -> str:
        """The outermost tag of XML."""
        if not self.first.startswith("<"):
            return ""
        match = re.search(r"<(\w+)", re.sub(r"(?s)<!--.*?-->", "", self.text))
        return match[1] if match else ""


@dataclass
class Context:
    """What the readers of one data set share."""

    skip_bad: bool = False
    names_only: bool = False  # no box is wanted, so no photo need be opened
    truth: Dataset | None = None  # what results that name no photos refer to
    photos: list[str] = field(
        default_factory=list
    )  # those of the folder or the part that is being read
    config: str | None = None  # the data.yaml that led here
    owners: dict[str, list[str]] = field(default_factory=dict)  # the photos of its label files
    finder: Finder = field(default_factory=Finder)
    passed_over: Counter[str] = field(default_factory=Counter)  # by what they were

    def size_of(self, photo: str) -> Size | None:
        """For boxes that are fractions of it. Whoever reads a bad photo later will count it."""
        if not self.names_only:
            with suppress(BadImage) if self.skip_bad else nullcontext():
                return peek(file_of(photo))[0]
        return None


Reader = Callable[[Sequence[Input], Context], Dataset]


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Sample], bool]
    read: Reader
    per_photo: bool = False  # whether each photo has a file of its own
    is_detections: Callable[[Sample], bool] = lambda sample: False
    names_parts: Callable[[Sample], bool] = lambda sample: False  # whether it gives `subsets`


def each_file(read: Callable[[Input, Context], Dataset]) -> Reader:
    """A reader of several files, from a reader of one."""

    def read_one(source: Input, context: Context) -> Dataset:
        with blaming(source.name):
            dataset = read(source, context)
            for photo in dataset.photos:
                if not all(math.isfinite(b.x + b.y + b.w + b.h + b.angle) for b in photo.boxes):
                    raise ValueError(f"a box on {photo.name} is not made of finite numbers")
        return dataset

    return lambda sources, context: merged(read_one(source, context) for source in sources)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a malformed file raises into one line that names it."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{name}: expected boxes, but {error} is missing") from None
    except MALFORMED as error:
        raise InputError(f"{name}: cannot be read as boxes ({error})") from None


def load_json(source: Input) -> Any:
    return json.loads("".join(source.lines()))


def load_xml(source: Input, root: str) -> Any:
    with source.stream as stream:
        element = ElementTree.parse(stream).getroot()
    if element.tag != root:
        raise ValueError(f"expected <{root}>, but got <{element.tag}>")
    return element
