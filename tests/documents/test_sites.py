"""Against real documentation sites, which belong to others and so live beside the project."""

import re
import subprocess

import pytest

from tests.support.caps import assert_capped, assert_hardly_bare, assert_search_text_capped
from tests.support.released import released_command
from tests.support.runs import assert_true_to, changes, run, sections
from tests.support.sites import SITES, compare_headings, pages, site

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", SITES)
def test_headings_are_found_with_the_sites_own_anchors(name):
    found, missed, invented = compare_headings(name)
    texts = pages(site(name))
    assert invented == []
    assert found > 800
    for file, heading in missed:
        is_html = not heading["id"] and re.search(rf"<h{heading['level']}\b", texts[file])
        # MkDocs itself misreads two fences that have a stray quote mark.
        assert is_html or heading["text"].startswith("```"), (file, heading)


@pytest.mark.parametrize("check", [assert_capped, assert_search_text_capped])
@pytest.mark.parametrize("name", SITES)
def test_under_one_piece_in_a_thousand_is_a_bare_fence_or_tag(name, check):
    from tests.support.model import MODEL, count_tokens

    for measure, cap, options in (
        (len, 1000, {"max_chars": 1000}),
        (count_tokens, 256, {"max_tokens": 256, "tokenizer": MODEL}),
    ):
        files = pages(site(name)).items()
        assert_hardly_bare(check(text, measure, cap, file_name=f, **options) for f, text in files)


def test_a_released_output_takes_the_new_rules_and_nothing_else_changes(source, output):
    source.fill({f"{n}/{file}": text for n in SITES for file, text in pages(site(n)).items()})
    subprocess.run([*released_command(), "run", source.url, output.url], check=True)
    before = sections(output)
    run(source, output)
    after = sections(output)
    affected = {key for key in before | after if before.get(key) != after.get(key)}
    assert {change["id"] for change in changes(output, 2)} == affected
    assert 0 < len(affected) < len(after) / 2
    assert_true_to(source, output)
    assert run(source, output).counts("documents") == {}
