import json
from pathlib import Path

import pytest

from beam_markdown import split_sections
from beam_markdown.errors import FileError
from beam_markdown.parsing import commonmark
from beam_markdown.parsing.scan import find_headers
from tests.support.compare_scan import disagreements
from tests.support.generated import headings, plain_headers

REPORTED = list(map(json.loads, (Path(__file__).parents[1] / "data/reported.jsonl").open()))


@pytest.mark.parametrize("seed", range(4))
def test_the_scan_equals_the_plain_parser(seed):
    assert disagreements(5000, seed) == []


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["name"])
def test_faults_reported_against_other_splitters(case):
    assert headings(case["markdown"]) == case["headings"]


@pytest.mark.parametrize("first", ["- a", "- a\n  ==="])
def test_a_list_item_that_alone_would_be_a_table(first):
    text = f"{first}\n\n- ```a|b\n-|-\n  - \n[a\n\n  <!--\n# One\n"
    assert find_headers(text) == plain_headers(text)


def test_headers_after_a_deep_list_are_found():
    deep = "".join(f"{'  ' * level}- item\n" for level in range(40))
    assert headings(f"{deep}  ---\nText\n\n # After\n") == [[1, "After"]]


@pytest.mark.parametrize("nested", [">" * 5000, "- " * 5000], ids=["quotes", "lists"])
def test_nesting_past_the_limit_is_refused(nested):
    with pytest.raises(FileError, match="nested more than"):
        split_sections(f"{nested} a\n---\n # b\n")


def test_input_that_makes_the_parser_quadratic_is_refused():
    with pytest.raises(FileError, match="linear time"):
        split_sections("> # a\nb\n" * 5000 + "===\n")


@pytest.mark.parametrize(
    "text",
    [
        " # a\n\nb\n\n" * 2000,
        " ```\n" + "# a\n\n" * 5000,
        " <!--\n\na\n" * 3000,
        "a\nb\n===\n" * 2000,
    ],
    ids=["doubts", "open fence", "open comments", "underlines"],
)
def test_the_parser_sees_a_bounded_multiple_of_the_text(text, monkeypatch):
    seen, parse = [], commonmark.parse_headers
    monkeypatch.setattr(
        commonmark,
        "parse_headers",
        lambda text, start, end, *rest: seen.append(end - start) or parse(text, start, end, *rest),
    )
    find_headers(text)
    assert 0 < sum(seen) <= 4 * len(text)


def test_an_unclosed_link_title_is_followed_only_so_far(monkeypatch):
    reaches, reference = [], commonmark.reference

    def spy(state, start, *rest):
        reaches.append(state.lineMax - start)
        return reference(state, start, *rest)

    monkeypatch.setattr(commonmark, "reference", spy)
    (header,) = find_headers("[a]: b '\n" + "text\n" * 2000 + "---\n")
    assert (header[0], max(reaches)) == (2, commonmark.MAX_REFERENCE_LINES)


def test_a_very_long_line_and_very_many_headers():
    line = "x" * 50_000_000 + "\n"
    assert [section.content for section in split_sections(f"# a\n{line}")] == [line]
    many = split_sections("# a\nb\n" * 100_000)
    assert (many[-1].anchor, many[-1].start_line) == ("a-99999", 200_000)
