"""Numbers and dates as people type them. An ambiguous one is an error, never a guess."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

_PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?").fullmatch
_GROUPED = {
    mark: re.compile(
        rf"[-+]?[1-9][0-9]{{0,2}}([{other} '’\u00a0\u202f])(?:[0-9]{{2,3}}\1)*[0-9]{{3}}"
        rf"(?:[{mark}][0-9]+)?"
    ).fullmatch
    for mark, other in (".,", ",.")
}
_NUMERIC_DATE = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)\b").match
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,2})(?!\d)日?").match
_MONTH_NAME = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_A_DATE = "it is not a date. Write it as 2024-01-31T12:00:00Z"


class Spelling(NamedTuple):
    """What is known of how a file writes numbers and dates."""

    decimal_mark: str | None = None
    date_order: str | None = None
    # Semicolons separate cells where the comma is the decimal mark, so 1.234 may be a thousand.
    has_semicolons: bool = False


def read_number(text: str, spelling: Spelling) -> Decimal:
    text = text.strip().replace("\u2212", "-")
    if not (spelling.decimal_mark or spelling.has_semicolons) and _PLAIN_NUMBER(text):
        return Decimal(text)
    readings = set()
    for mark in spelling.decimal_mark or ".,":
        grouped = _GROUPED[mark](text)
        plain = text.replace(grouped[1], "") if grouped else text
        if (mark == "." or "." not in plain) and _PLAIN_NUMBER(plain := plain.replace(mark, ".")):
            readings.add(Decimal(plain))
    if len(readings) > 1:
        low, high = sorted(readings)
        raise ValueError(f"it could be {low} or {high}. Choose with --decimal-mark")
    if not readings:
        raise ValueError("it is not a number")
    return readings.pop()


def read_time(text: str, spelling: Spelling) -> datetime:
    """A moment in UTC. A time with no zone is taken to be UTC, as Azure takes it."""
    text = text.strip()
    try:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _read_spelled_time(text, spelling.date_order)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("it is out of the range of dates") from None


def _read_spelled_time(text: str, order: str | None) -> datetime:
    if date := _YEAR_FIRST(text):
        text = "{}-{:0>2}-{:0>2}".format(*date.groups()) + text[date.end() :]
    elif date := _NUMERIC_DATE(text):
        first, second = int(date[1]), int(date[2])
        if not order and first != second and max(first, second) <= 12:
            raise ValueError("day and month could be either way round. Choose with --date-order")
        day_first = order == "dmy" if order else first > 12
        day, month = (first, second) if day_first else (second, first)
        text = f"{date[3]}-{month:02}-{day:02}{text[date.end() :]}"
    elif not re.search(_MONTH_NAME, text, re.IGNORECASE):
        raise ValueError(_NOT_A_DATE)
    if not re.search(r"\d{4}", text):
        raise ValueError("it is not a date with a four-digit year")

    from dateutil import parser

    try:
        if len(text) > 100 or re.search(r"(?:GMT|UTC)[-+]", text):  # dateutil flips that sign
            raise ValueError
        if date:
            datetime.fromisoformat(text[:10])  # dateutil would swap an impossible month for the day
        # dateutil fills what is missing from a default; two different ones expose that.
        one, other = (
            parser.parse(text, default=datetime(year, year, year), tzinfos=_known_zone)
            for year in (1, 3)
        )
    except ValueError:
        raise ValueError(_NOT_A_DATE) from None
    if one != other:
        raise ValueError("it lacks a day, month or year")
    return one


def _known_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError  # names such as CST stand for several zones
    return offset
