"""Against the reference data, which belongs to others and so lives beside the project."""

import json

import pytest

from beam_markdown.parsing.scan import find_headers
from tests.support.caps import assert_capped, assert_hardly_bare
from tests.support.corpus import corpus, corpus_texts
from tests.support.definitions import as_flag, indexer
from tests.support.folders import DiskFolder
from tests.support.generated import headings, plain_headers
from tests.support.runs import REFERENCE, replayed, run, sections, split

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", ["commonmark", "reported"])
def test_cases(name):
    cases = list(map(json.loads, (REFERENCE / f"cases/{name}.jsonl").open()))
    assert cases
    assert [case["name"] for case in cases if headings(case["markdown"]) != case["headings"]] == []


def test_azures_tutorial(tmp_path):
    expected = json.loads((REFERENCE / "cases/azure/tutorial.expected.json").read_text())
    definition = indexer(**expected["configuration"]) | {"fieldMappings": expected["fieldMappings"]}
    documents = split(
        REFERENCE / "cases/azure/tutorial.md", as_flag(tmp_path, "indexer", definition)
    )
    assert len(documents) == expected["count"] == 22
    for printed in expected["printed_documents"]:
        assert any(printed.items() <= document.items() for document in documents)


def test_the_scan_equals_the_plain_parser_on_the_corpus():
    texts = corpus_texts()
    assert len(texts) > 40_000
    assert [text[:80] for text in texts if find_headers(text) != plain_headers(text)] == []


def test_no_piece_of_the_corpus_is_over_the_cap_and_hardly_one_is_bare():
    from tests.support.model import MODEL, count_tokens

    texts = corpus_texts()
    assert_hardly_bare(assert_capped(text, len, 1000, max_chars=1000) for text in texts)
    assert_hardly_bare(
        assert_capped(text, count_tokens, 256, max_tokens=256, tokenizer=MODEL) for text in texts
    )


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_before_then_after_equals_a_first_run(tmp_path, output, format):
    link = tmp_path / "docs"
    source, first = DiskFolder(link, create=False), DiskFolder(tmp_path / "first")
    for date in ("before", "after"):
        link.unlink(missing_ok=True)
        link.symlink_to(corpus(date))
        result = run(source, output, f"--format={format}")
    assert result.counts("files") == {
        "new": 2481,
        "changed": 3147,
        "unchanged": 36628,
        "removed": 24,
    }
    assert run(source, output, f"--format={format}").counts("documents") == {}
    run(source, first, f"--format={format}")
    assert sections(output) == sections(first) == replayed(output)
