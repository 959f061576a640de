"""Text tables: written with tabs, and read however a person or a spreadsheet saved them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from texkit.base.errors import InputError
from texkit.io.atomic import new_text
from texkit.io.inputs import Input, rebaser

PREAMBLE = 30  # lines that may stand above the header
FORMULA = ("=", "+", "-", "@")  # what makes a spreadsheet evaluate a cell


@dataclass(slots=True)
class Row:
    cells: dict[str, str]
    source: Input
    line: int
    delimiter: str
    marks: set[str]  # the decimal marks that the table has used so far

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.source.name}, line {self.line}: {cause}")

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA) else cell

    def number(self, column: str, infinite: bool = False) -> float:
        cell = self.cells.get(column, "")
        # Semicolons imply decimal commas, so there it is a point that might group thousands.
        grouping = "," if self.delimiter != ";" else "." if column != "score" else ""
        if grouping and grouping in cell and re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell):
            raise self.error(f"{column} is {cell}: thousands or a fraction? Write it unmistakably")
        self.marks.update(mark for mark in ".," if mark in cell)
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
    lines = source.lines()
    for number, line in enumerate(islice(lines, PREAMBLE), 1):
        if found := header(line, layouts):
            return _rows(source, lines, number, *found)
    columns = " ".join(layouts[0])
    raise InputError(
        f"{source.name}: expected {source.expected}, but found no header with the columns {columns}"
    )


def _cells(row: Iterable[str]) -> list[str]:
    cells = [cell.strip(" \xa0\ufeff") for cell in row]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def header(line: str, layouts: Iterable[Sequence[str]]) -> tuple[list[str], str] | None:
    """The names of the columns and their delimiter, if the line has those of one layout."""
    line = line[: csv.field_size_limit()]
    for delimiter in "\t;,":
        row = next(csv.reader([line.strip("\r\n")], delimiter=delimiter, skipinitialspace=True))
        names = [cell.lower() for cell in _cells(row)]
        if any(set(layout) <= set(names) for layout in layouts):
            return names, delimiter
    return None


def _rows(
    source: Input, lines: Iterator[str], above: int, names: list[str], delimiter: str
) -> Iterator[Row]:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{source.name}, line {above}: two columns are named {twice[0]}")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    marks: set[str] = set()
    key = "image" if "image" in names else names[-1]
    try:
        for cells in filter(None, map(_cells, reader)):
            lowered = [cell.lower() for cell in cells]
            if key in lowered and len({*names} & {*lowered}) >= min(len(names), 2):
                names = lowered  # the header of the next of several joined tables
                continue
            named = dict(zip(names, cells, strict=False))
            row = Row(named, source, above + reader.line_num, delimiter, marks)
            if len(cells) > len(names):
                raise row.error(f"{len(cells)} values under {len(names)} columns")
            if lowered[0].rstrip(":") in ("total", "sum") and names[0] not in ("label", "class"):
                raise row.error("a row of totals is not data; delete it")
            yield row
    except csv.Error as error:
        raise InputError(f"{source.name}, line {above + reader.line_num}: {error}") from None


def read_list(source: Input) -> Iterator[str]:
    """Paths, one to a line; or those in a table's `image` column, once each."""
    if any(header(line, [["image"]]) for line in source.preview.splitlines()[:PREAMBLE]):
        names = dict.fromkeys(row.text("image") for row in read_table(source, ["image"]))
        yield from map(source.resolve, names)
    else:
        for line in filter(None, map(str.strip, source.lines())):
            yield source.resolve(line[1:-1] if line[0] == line[-1] == '"' else line)


def read_scores(source: Input) -> list[float]:
    return [row.number("score", infinite=True) for row in read_table(source, ["score"])]


class TableWriter:
    """Writes a header and then rows, spelling paths from where the table is kept."""

    def __init__(self, stream: IO[str], columns: Sequence[str], output: str | None = None) -> None:
        self.stream, self.columns, self.rebase = stream, columns, rebaser(output)
        self.started = False

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        """The header waits for the first call, so that a tool that fails at once prints nothing."""
        lines = [] if self.started else ["\t".join(self.columns)]
        self.started = True
        lines += ["\t".join(map(self._cell, self.columns, row)) for row in rows]
        self.stream.write("".join(f"{line}\n" for line in lines))
        self.stream.flush()

    def _cell(self, column: str, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.7g}"
        if not isinstance(value, str):
            return "" if value is None else str(value)
        if column == "image":
            value = self.rebase(value)
            value = f"./{value}" if value[:1] in "=+@ " else value
        elif value.lstrip("'").startswith(FORMULA):
            value = f"'{value}"
        return '"' + value.replace('"', '""') + '"' if re.search(r'^"|[\t\r\n]', value) else value


@contextmanager
def new_table(output: str | None, columns: Sequence[str]) -> Iterator[TableWriter]:
    with new_text(output) as stream:
        yield (table := TableWriter(stream, columns, output))
        table.write([])
