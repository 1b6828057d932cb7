"""tests/data/dialects.jsonl through the command. Some answers are words, checked by name here."""

import json
import re

import pytest

from tests.support.runs import PROJECT, split

CASES = {
    case["name"]: case
    for case in map(json.loads, (PROJECT / "tests/data/dialects.jsonl").read_bytes().splitlines())
}


@pytest.fixture
def case(source):
    def field(case_name, name):
        case = CASES[case_name]
        source.write(case["file_name"], case["text"])
        return [document[name] for document in split(source.url, *case["options"])]

    return field


@pytest.mark.parametrize("name", [name for name in CASES if "headers" in CASES[name]])
def test_headers(case, name):
    found = [list(filter(None, headers.values())) for headers in case(name, "sections")]
    assert found == CASES[name]["headers"]


@pytest.mark.parametrize("name", [name for name in CASES if "anchors" in CASES[name]])
def test_anchors(case, name):
    assert case(name, "anchor") == CASES[name]["anchors"]


def test_marks_stay_in_the_headers_but_not_in_the_search_text(case):
    assert case("pdf-bold-headings", "sections")[1]["h2"] == "**2** **Yields**"
    assert case("pdf-bold-headings", "search_text")[1] == (
        "report > ANNUAL HARVEST REPORT > 2 Yields\n\nPlums did well."
    )


def test_every_piece_of_a_table_names_its_columns(case):
    texts = case("table-header-repeated", "search_text")
    assert len(texts) > 1
    assert all(text.count("Seed | Depth (mm) | Days to sprout") == 1 for text in texts)


def test_an_opener_stays_with_its_code(case):
    assert any("```python\nwater_bed(0" in text for text in case("fence-opener-alone", "content"))


def test_an_images_payload_is_not_embedded(case):
    assert case("base64-image", "search_text") == [
        "plan > Plot plan\n\nThe shed is by the gate.\nplan\nBeans go along the fence."
    ]


def test_an_html_table_is_cut_between_rows(case):
    first, *others = case("html-table-over-cap", "content")
    assert others
    assert first.endswith("</tr>")
    assert all(re.fullmatch(r"<tr>.*</tr>(</table>\n)?", text) for text in others)


@pytest.mark.parametrize("name", ["mdx-import-only", "nbsp-only-section"])
def test_a_section_with_nothing_to_read_stays_a_document(case, name):
    assert [bool(text) for text in case(name, "search_text")] == [False, True]


def test_a_page_of_front_matter_is_found_by_its_title(case):
    assert case("front-matter-only-page", "search_text") == [
        "rake > Borrow a rake\n\nHow members reserve shared tools."
    ]


def test_link_definitions_stay_with_some_text(case):
    assert all("spring." in text for text in case("link-definitions-piece", "content"))


def test_an_admonition_that_fits_is_not_cut(case):
    assert [text.count(":::") for text in case("admonition-fits", "content")] == [0, 2]
