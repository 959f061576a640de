"""Text tables: written as their suffix says, read as a person or a spreadsheet saved them."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from texkit.base.errors import InputError, UsageError
from texkit.io.atomic import new_text
from texkit.io.inputs import Input, rebaser
from texkit.io.suffixes import IMAGES, VIDEOS

PREAMBLE = 30  # lines that may stand above the header
FORMULA = ("=", "+", "-", "@")  # what makes a spreadsheet evaluate a cell
FORMS = ("tsv", "csv", "json", "jsonl")
TOTALS = ("total", "sum")
# Suffixes that promise a format in which we write no table.
FOREIGN = {
    f".{suffix}"
    for suffix in "xlsx xls xlsm ods xml html htm yaml yml toml parquet feather arrow h5 hdf5 npy "
    "npz mat pkl pickle sqlite pdf svg docx zarr zip gz bz2 xz zst tar".split()
    + IMAGES
    + VIDEOS
}

Suits = Callable[[Sequence[str]], bool]  # whether these are the names of the columns sought


def _is_formula(text: str) -> bool:
    """Or would be one without its apostrophes, of which reading takes one away."""
    return text.lstrip("' \t\r\n").startswith(FORMULA)


@dataclass(slots=True)
class Row:
    cells: dict[str, str]
    names: tuple[str, ...]  # of all the columns, even those whose cells it lacks
    source: Input
    line: int
    delimiter: str
    marks: set[str]  # the decimal marks that the table has used so far

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.source.name}, line {self.line}: {cause}")

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return cell[1:] if cell[:1] == "'" and _is_formula(cell) else cell

    def number(self, column: str, infinite: bool = False) -> float:
        cell = self.cells.get(column, "")
        # Semicolons imply decimal commas, so there it is a point that might group thousands.
        grouping = "," if self.delimiter != ";" else "." if column != "score" else ""
        if grouping and grouping in cell and re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell):
            raise self.error(f"{column} is {cell}: thousands or a fraction? Write it unmistakably")
        if "." in cell:
            self.marks.add(".")
        if "," in cell:
            self.marks.add(",")
        if len(self.marks) > 1:
            raise self.error(f"{column} is {cell}, but the table's numbers mix points and commas")
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            raise self.error(f"{column} is {cell!r}, not a number") from None
        if math.isnan(value) or (math.isinf(value) and not infinite):
            raise self.error(f"{column} is {value}".replace("nan", "NaN"))
        return value


def read_table(source: Input, *layouts: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names all the columns of one of the layouts."""
    return read_rows(source, _any_of(layouts), " ".join(layouts[0]))


def _any_of(layouts: Iterable[Sequence[str]]) -> Suits:
    return lambda names: any(set(layout) <= set(names) for layout in layouts)


def read_rows(source: Input, suits: Suits, usual: str) -> Iterator[Row]:
    """The rows under the first line that suits as a header. `usual` is one, for the message."""
    if is_json_table(source.preview):
        return _json_rows(source, suits, usual)
    lines = source.lines()
    for number, line in enumerate(islice(lines, PREAMBLE), 1):
        if found := header(line, suits):
            return _rows(source, lines, number, suits, *found)
    raise InputError(
        f"{source.name}: expected {source.expected}, but found no header with the columns {usual}"
    )


def is_json_table(text: str) -> bool:
    """Whether this starts one of our tables in JSON or JSON lines."""
    return bool(re.match(r'\s*(\[\s*)?\{\s*"image"\s*:[^{\[]*\}', text))


def _json_rows(source: Input, suits: Suits, usual: str) -> Iterator[Row]:
    is_array, lines = source.preview.lstrip().startswith("["), filter(str.strip, source.lines())
    try:
        objects = json.loads("".join(lines)) if is_array else map(json.loads, lines)
        for number, fields in enumerate(objects, 1 + is_array):
            cells = {key: "" if value is None else str(value) for key, value in fields.items()}
            row = Row(cells, tuple(cells), source, number, "\t", set())
            if not suits(row.names):
                raise row.error(f"expected {source.expected}, with the keys {usual}")
            yield row
    except (json.JSONDecodeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source.name}: is not a table in JSON ({error})") from None


def _cells(row: Iterable[str]) -> list[str]:
    cells = [cell.strip(" \xa0\ufeff") for cell in row]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _names(cells: Iterable[str]) -> list[str]:
    """`File Name` is `file_name`."""
    return ["_".join(cell.lower().split()) for cell in cells]


def header(line: str, suits: Suits) -> tuple[list[str], str] | None:
    """The names of the columns and their delimiter, if the line suits as a header."""
    line = re.split(r"[\r\n]", line[: csv.field_size_limit()])[0]
    for delimiter in "\t;,":
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if suits(names := _names(_cells(row))):
            return names, delimiter
    return None


def _rows(
    source: Input, lines: Iterator[str], above: int, suits: Suits, first: list[str], delimiter: str
) -> Iterator[Row]:
    names = _distinct(first, source, above)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    known = set(names) - {""}
    marks: set[str] = set()
    try:
        for cells in filter(None, map(_cells, reader)):
            line = above + reader.line_num
            # Most rows are told from a header by not sharing a single name with it.
            if not known.isdisjoint(map(str.lower, cells)) and suits(again := _names(cells)):
                names = _distinct(again, source, line)  # of the next of several joined tables
                continue
            row = Row(dict(zip(names, cells, strict=False)), names, source, line, delimiter, marks)
            if len(cells) > len(names):
                raise row.error(f"{len(cells)} values under {len(names)} columns")
            if cells[0].lower().rstrip(":") in TOTALS and names[0] not in ("label", "class"):
                raise row.error("a row of totals is not data; delete it")
            yield row
    except csv.Error as error:
        raise InputError(f"{source.name}, line {above + reader.line_num}: {error}") from None


def _distinct(names: list[str], source: Input, line: int) -> tuple[str, ...]:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{source.name}, line {line}: two columns are named {twice[0]}")
    return tuple(names)


def list_names(source: Input) -> Iterator[str]:
    """Paths as they are written, one to a line; or those in a table's `image` column, once each."""
    layout, lines = ["image"], source.preview.splitlines()[:PREAMBLE]
    if is_json_table(source.preview) or any(header(line, _any_of([layout])) for line in lines):
        yield from dict.fromkeys(row.text("image") for row in read_table(source, layout))
    else:
        for line in filter(None, map(str.strip, source.lines())):
            yield line[1:-1] if line[0] == line[-1] == '"' else line


def read_list(source: Input) -> Iterator[str]:
    return map(source.resolve, list_names(source))


def read_scores(source: Input) -> list[float]:
    return [row.number("score", infinite=True) for row in read_table(source, ["score"])]


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def table_format(output: str | None, form: str | None = None) -> str:
    """The format that is asked for, or that the output's suffix names; failing both, tsv."""
    suffix = os.path.splitext(output or "")[1].lower()
    if suffix in FOREIGN:
        raise UsageError(f"{output}: a table cannot be saved as {suffix}; try .tsv, .csv or .json")
    if form and form not in FORMS:
        raise UsageError(f"this table cannot be written as {form}; try tsv, csv or jsonl")
    implied = suffix[1:] if suffix[1:] in FORMS else None
    if form and implied and not form.startswith(implied):  # JSON lines are often named .json
        raise UsageError(f"{output}: its suffix does not go with --format {form}")
    return form or implied or "tsv"


class TableWriter:
    """Writes rows as they come, spelling paths from where the table is kept."""

    def __init__(
        self, stream: IO[str], columns: Sequence[str], output: str | None = None, form: str = "tsv"
    ) -> None:
        self.stream, self.columns, self.rebase, self.form = stream, columns, rebaser(output), form
        self.delimiter = "," if form == "csv" else "\t"
        self.started, self.count = False, 0

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        """The header waits for the first call, so that a tool that fails at once prints nothing."""
        if self.form in ("json", "jsonl"):
            lines = list(map(self._object, rows))
        else:
            lines = [] if self.started else [self._line(map(self._text, self.columns))]
            lines += [self._line(map(self._cell, self.columns, row)) for row in rows]
        self.started = True
        self.stream.write("".join(lines))
        self.stream.flush()

    def finish(self) -> None:
        self.write([])
        if self.form == "json":
            self.stream.write("\n]\n" if self.count else "[]\n")

    def _object(self, row: Sequence[Any]) -> str:
        fields = dict(zip(self.columns, row, strict=True))
        if "image" in fields:
            fields["image"] = self.rebase(fields["image"])
        self.count += 1
        if self.form == "jsonl":
            return to_json(fields) + "\n"
        return ("[\n" if self.count == 1 else ",\n") + to_json(fields)

    def _line(self, cells: Iterable[str]) -> str:
        return self.delimiter.join(cells) + "\n"

    def _cell(self, column: str, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.7g}"
        if isinstance(value, bool):
            return str(int(value))
        if not isinstance(value, str):
            return "" if value is None else str(value)
        if column != "image":
            return self._text(value)
        path = self.rebase(value)
        # Outside a spreadsheet, a path that starts with a dash prints as it was typed.
        is_plain = path == "-" or (path.startswith("-") and self.form != "csv")
        is_risky = path.startswith((" ", "\t", "\r")) or (_is_formula(path) and not is_plain)
        return self._quoted(f"./{path}" if is_risky else path)

    def _text(self, text: str) -> str:
        return self._quoted(f"'{text}" if _is_formula(text) else text)

    def _quoted(self, text: str) -> str:
        # A spreadsheet may split a CSV file at semicolons.
        special = r'[",;\t\r\n]' if self.form == "csv" else r'^"|[\t\r\n]'
        return '"' + text.replace('"', '""') + '"' if re.search(special, text) else text


@contextmanager
def new_table(
    output: str | None, columns: Sequence[str], form: str | None = None
) -> Iterator[TableWriter]:
    """A table that appears whole or not at all: tsv, csv, json or jsonl, or as its suffix says."""
    form = table_format(output, form)
    with new_text(output) as stream:
        yield (table := TableWriter(stream, columns, output, form))
        table.finish()
