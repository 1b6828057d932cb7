"""Rows of delimited text, as people and spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from beam_markdown.errors import FileError
from beam_markdown.parsing.json_rows import Row

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?').fullmatch
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,/:-]*").fullmatch
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE).fullmatch
_NAME_THE_COLUMNS = "Make the header the first line, or name the columns with --columns."

_Record = tuple[int, list[str]]

csv.field_size_limit(2**31 - 1)  # the default refuses cells past 128 KB


def csv_rows(
    lines: Iterator[str],
    delimiter: str | None,
    columns: tuple[str, ...],
    has_header: bool,
    warn: Callable[[str], None],
) -> tuple[str, Iterator[Row]]:
    """The delimiter in use, and the rows with their line numbers."""
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and (hint := _EXCEL_HINT(sample[0])):
        sample[0], delimiter = "", hint[1]
    found = _find_delimiter(sample, delimiter)
    records = _records(chain(sample, lines), found)
    if has_header:
        header, records = _find_header(records, found, warn)
        columns = columns or header
    return found, _rows(records, columns, has_header, warn)


def _records(lines: Iterable[str], delimiter: str) -> Iterator[_Record]:
    """The records that hold anything, each with the line it starts on."""

    padding = re.compile(f"(?<! ) ++(?=[{re.escape(delimiter)}\n])")

    def trimmed() -> Iterator[str]:
        """Spaces at the end of a cell are padding, unless they are inside quotes."""
        quotes = 0
        for line in lines:
            quotes = quotes % 2 if reader.line_num >= start else 0
            line += "\n"
            if " \n" in line or " " + delimiter in line:
                spans = line.split('"')
                spans[quotes::2] = [padding.sub("", span) for span in spans[quotes::2]]
                line = '"'.join(spans)
            quotes += line.count('"')
            yield line

    reader = csv.reader(trimmed(), delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if any(cells) and (cells[0].strip() or "".join(cells).strip()):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"line {start} has a misplaced or unclosed quote ({error}). "
            'Quote the whole cell, and write a quote inside it as "".'
        ) from None


def _find_delimiter(sample: list[str], given: str | None) -> str:
    """The delimiter that cuts the most lines into one same number of cells."""
    scores = {}
    for candidate in dict.fromkeys((given or "") + _DELIMITERS):
        widths: Counter[int] = Counter()
        with suppress(FileError):  # the wrong delimiter, or a sample that ends inside a cell
            for _, cells in _records(sample, candidate):
                widths[len(cells)] += len(cells) > 1
        scores[candidate] = max(widths.values(), default=0)
    best = [candidate for candidate, score in scores.items() if score == max(scores.values())]
    if given:
        filled = sum(bool(line.strip()) for line in sample)
        if not scores[given] and scores[best[0]] == filled > 1:
            raise FileError(
                f"is separated by {best[0]!r}, not by the configured {given!r}. "
                "Correct the delimiter, or leave it unset to have it detected."
            )
        return given
    if len(best) > 1 and scores[best[0]]:
        raise FileError(
            f"could be separated by {best[0]!r} or by {best[1]!r}. Choose with --delimiter."
        )
    return best[0]


def _find_header(
    records: Iterator[_Record], delimiter: str, warn: Callable[[str], None]
) -> tuple[tuple[str, ...], Iterator[_Record]]:
    """Pass the titles, which fill only their first cell, above a header of several."""
    top = list(islice(records, _SAMPLE_LINES))
    if not top:
        return (), records
    at = next((at for at, (_, cells) in enumerate(top) if any(cells[1:])), 0)
    line, cells = top[at]
    header = tuple(cell.strip() for cell in cells)
    if at:
        title_line, title = top[at - 1]
        is_set_apart = len(title) > 1 or line > title_line + 1 or " " in title[0]
        if (
            any(map(_NUMBER_OR_DATE, header))
            or not all(map(str.strip, header[:2]))
            or not (is_set_apart or delimiter == "," or len(header) > 2)
        ):
            raise FileError(
                f"line {top[0][0]} has one cell but line {line} has {len(header)}, so either could "
                f"be the header. Quote cells that hold {delimiter!r}. {_NAME_THE_COLUMNS}"
            )
        warn(f"line {line} is read as the header, and the text above it as a title")
    elif len(top) > 2 and top[1][0] > line + 1 and top[2][0] == top[1][0] + 1 and len(header) == 1:
        raise FileError(
            f"line {line} stands apart, so it could be a title or the header. {_NAME_THE_COLUMNS}"
        )
    repeated = [name for name, count in Counter(header).items() if name and count > 1]
    if repeated:
        raise FileError(f"line {line} names the column {repeated[0]!r} twice. Rename one.")
    return header, chain(top[at + 1 :], records)


def _rows(
    records: Iterator[_Record],
    columns: tuple[str, ...],
    has_header: bool,
    warn: Callable[[str], None],
) -> Iterator[Row]:
    names = list(columns)
    while names and not names[-1]:
        names.pop()
    width = len(names)
    unnamed = [at for at, name in enumerate(names) if not name]
    line, cells = 0, [""]
    for line, cells in records:
        if len(cells) != width and (len(cells) < width or any(cells[width:])):
            raise FileError(
                f"line {line} has {len(cells)} cells, but the header has {width} "
                f"({', '.join(names):.80}). Quote cells that hold the delimiter, and remove "
                "titles, notes and totals."
            )
        if cells == names and has_header and width > 1:
            raise FileError(f"line {line} repeats the header. Remove it, or split the file there.")
        row = dict(zip(names, cells, strict=False))
        if unnamed:
            if filled := [at for at in unnamed if cells[at]]:
                raise FileError(
                    f"line {line} has a value in column {filled[0] + 1}, which has no name in "
                    f"the header. {_NAME_THE_COLUMNS}"
                )
            del row[""]
        yield line, row
    if _TOTAL(cells[0]):
        warn(f"line {line} looks like a row of totals, and is read as data. If it is, remove it")
