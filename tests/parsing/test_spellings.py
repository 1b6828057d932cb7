from decimal import Decimal

import pytest

from beam_markdown.parsing.spellings import Spelling, read_number, read_time

PLAIN, SEMICOLONS = Spelling(), Spelling(has_semicolons=True)


@pytest.mark.parametrize(
    ("text", "spelling", "value"),
    [
        ("1.234", PLAIN, "1.234"),
        (" -4,5 ", PLAIN, "-4.5"),
        ("0,125", SEMICOLONS, "0.125"),
        ("4.5", SEMICOLONS, "4.5"),
        ("1,234.5", PLAIN, "1234.5"),
        ("1.234,5", PLAIN, "1234.5"),
        ("1\u202f234,5", PLAIN, "1234.5"),
        ("1'234", PLAIN, "1234"),
        ("1.234.567", PLAIN, "1234567"),
        ("1,234", Spelling(decimal_mark=","), "1.234"),
        ("1.234", Spelling(decimal_mark=","), "1234"),
        ("1E+3", PLAIN, "1000"),
    ],
)
def test_numbers(text, spelling, value):
    assert read_number(text, spelling) == Decimal(value)


@pytest.mark.parametrize(
    ("text", "spelling", "message"),
    [
        ("1,234", PLAIN, "--decimal-mark"),
        ("1.234", SEMICOLONS, "--decimal-mark"),
        ("4.5", Spelling(decimal_mark=","), "not a number"),
        *((text, PLAIN, "not a number") for text in ("1,2,3", "nan", "1_000", "5%", "1e999999")),
    ],
)
def test_doubtful_numbers(text, spelling, message):
    with pytest.raises(ValueError, match=message):
        read_number(text, spelling)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-13", "2024-02-13T01:00:00+01:00", "2024/2/13", "2024年2月13日", "13.02.2024"),
        *(
            "2/13/2024 12:00 AM",
            "13 Feb 2024",
            "February 13, 2024",
            "Tue, 13 Feb 2024 00:00:00 GMT",
        ),
    ],
)
def test_dates(text):
    assert read_time(text, PLAIN).isoformat() == "2024-02-13T00:00:00+00:00"


def test_the_date_order_settles_the_rest():
    assert read_time("01/02/2024", Spelling(date_order="dmy")).month == 2
    assert read_time("01/02/2024", Spelling(date_order="mdy")).month == 1
    with pytest.raises(ValueError, match="not a date"):
        read_time("13/02/2024", Spelling(date_order="mdy"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024", "--date-order"),
        ("Mon 01/02/2024", "--date-order"),
        ("01 02 2024", "--date-order"),
        ("13/02/24", "four-digit year"),
        ("March 2024", "lacks a day"),
        ("2024-13-02", "not a date"),
        ("2024-02-13 10:00 CST", "not a date"),
        ("45335", "not a date"),
    ],
)
def test_doubtful_dates(text, message):
    with pytest.raises(ValueError, match=message):
        read_time(text, PLAIN)
