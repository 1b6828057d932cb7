import csv
import io
import json
import random

import pytest

from tests.support.runs import command, split

CLEAN = 'name,price,note\nGreen tea,4.5,"Mild, ""soft"""\nCafé,12,"Two\nlines"\n'
ROWS = [
    {"name": "Green tea", "price": "4.5", "note": 'Mild, "soft"'},
    {"name": "Café", "price": "12", "note": "Two\nlines"},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def rows(source):
    def read(content, mode="delimitedText", *flags):
        source.write("f", content)
        documents = split(source.path / "f", f"--parsing-mode={mode}", *flags)
        return [
            {k: v for k, v in d.items() if k != "id" and "metadata" not in k} for d in documents
        ]

    return read


@pytest.fixture
def refusal(source):
    def read(content, mode="delimitedText", *flags):
        source.write("f", content)
        result = command("split", source.path / "f", f"--parsing-mode={mode}", *flags, status=1)
        assert result.out == ""
        return result.err

    return read


def separated(delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "excel hint": "sep=;\n" + separated(";"),
    "spaces": 'name, price, note \nGreen tea, 4.5, "Mild, ""soft"""  \nCafé, 12, "Two\nlines" \n',
    "padded cells": CLEAN.replace("name,", "name ,").replace("Café,12", '"Café" , 12 '),
    "empty rows": "\n,,\n" + CLEAN.replace("\nCafé", "\n\n , ,\nCafé") + ",,\n",
    "title": "Price list\n" + CLEAN,
    "padded title": "Price list,,\nSpring,,\n,,\n" + CLEAN,
    "empty last column": CLEAN.replace("note\n", "note,\n").replace('"\n', '",\n'),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it(rows, content):
    assert rows(content) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 cells, but the header has 2"),
        ("a,b\n1,2\nTotal\n", "line 3 has 1 cells"),
        ("Prices, spring\na,b,c\n1,2,3\n", "line 2 has 3 cells"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3 has a misplaced or unclosed quote"),
        ("a,a\n1,2\n", "column 'a' twice"),
        (",a\n0,1\n", "line 2 has a value in column 1"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3 repeats the header"),
        ("a;b,c\n1;2,3\n", "Choose with --delimiter"),
        ("tags\nred;blue\ngreen;pink\n", "either could be the header"),
        ("price\n1,5\n2,5\n", "either could be the header"),
        ("Names\n\nname\nAda\n", "could be a title or the header"),
        ("a,b\n1,2\n3,\xe9\n".encode("latin-1"), "line 3 is not valid utf-8"),
    ],
)
def test_ambiguous_csv_is_refused_with_its_line(refusal, content, message):
    assert message in refusal(content)


def test_a_configured_delimiter_is_obeyed_or_questioned(rows, refusal):
    assert rows("a;b,c\n1;2,3\n", "delimitedText", "--delimiter=;") == [{"a": "1", "b,c": "2,3"}]
    assert "separated by ';'" in refusal("a;b\n1;2\n", "delimitedText", "--delimiter=,")


def test_titles_and_totals_are_pointed_out(source):
    source.write("a.csv", "Stock list\nname,n\na,1\nTotal,1\n")
    said = command("split", source.url, "--parsing-mode=delimitedText").err
    assert "line 2 is read as the header" in said
    assert "line 4 looks like a row of totals" in said


def test_named_columns(rows):
    assert rows("1,2\n", "delimitedText", "--columns=a, b") == [{"a": "1", "b": "2"}]
    assert rows("x,y\n1,2\n", "delimitedText", "--columns=a,b", "--header-row") == [
        {"a": "1", "b": "2"}
    ]


def test_what_the_csv_module_writes_is_read_back(rows):
    rng = random.Random(4)
    for _ in range(150):
        table = [
            {
                name: "x" + "".join(rng.choices('ab ,;"\n\t|茶', k=rng.randrange(5))) + "y"
                for name in "pqr"
            }
            for _ in range(rng.randint(1, 5))
        ]
        out = io.StringIO()
        writer = csv.DictWriter(
            out, "pqr", delimiter=rng.choice(",;\t"), quoting=rng.choice([0, 1])
        )
        writer.writeheader()
        writer.writerows(table)
        assert rows(out.getvalue()) == table


def test_lines_and_characters_may_straddle_the_decoders_blocks(rows):
    table = [{"a": "茶" * 400_000, "b": str(n)} for n in range(3)]
    assert rows("a,b\r\n" + "".join(f"{r['a']},{r['b']}\r\n" for r in table)) == table


@pytest.mark.parametrize(
    "content", [LINES, "\ufeff\n" + LINES.replace("\n", "\r\n \r\n"), LINES.encode("utf-16")]
)
def test_json_lines(rows, content):
    assert rows(content, "jsonLines") == ROWS


def test_json_and_arrays(rows):
    assert rows(json.dumps(ROWS[0]), "json") == ROWS[:1]
    assert rows(json.dumps(ROWS), "jsonArray") == ROWS
    assert rows(json.dumps({"a": {"b": ROWS}}), "jsonArray", "--document-root=/a/b") == ROWS


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        ('{"a": 1}\n{"a": }\n', "jsonLines", "line 2, column 7 is not valid JSON"),
        ('{"a": 1}\n[1]\n', "jsonLines", "line 2 is not a JSON object"),
        ('{\n"a": NaN}', "json", "line 2 holds NaN"),
        ('{"a": "\\ud800"}', "json", "cannot be read"),
        (LINES, "json", "--parsing-mode jsonLines"),
        ('[\n  {"a": 1}\n]\n', "jsonLines", "--parsing-mode jsonArray"),
        ('\n \n[{"a": 1}]\n', "jsonLines", "line 3 is not one whole JSON object"),
        ('{\n  "a": 1\n}\n', "jsonLines", "one object over several lines"),
        ("[]", "json", "--parsing-mode jsonArray"),
        ("{}", "jsonArray", "--document-root"),
        ('{"a":' * 70 + "1" + "}" * 70, "json", "nested more than 64"),
        pytest.param("[" * 200_000, "jsonArray", "nested more than 64", id="very deep"),
    ],
)
def test_bad_json_is_refused(refusal, content, mode, message):
    assert message in refusal(content, mode)
