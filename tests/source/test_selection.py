import pytest

from beam_markdown.documents.options import load_settings
from beam_markdown.source.selection import Selection
from tests.support.runs import split

NAMES = ["a.md", "B.MD", "c.mdx", "d.txt", ".e.md", ".f/g.md", "h/i.markdown", "h/j/a.md"]


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({}, "B.MD a.md c.mdx h/i.markdown h/j/a.md"),
        ({"hidden": True, "include": ["*.md"]}, ".e.md .f/g.md a.md h/j/a.md"),
        ({"include": ["*.txt", "/a.md"]}, "a.md d.txt"),
        ({"exclude": ["j/", "*.mdx"]}, "B.MD a.md h/i.markdown"),
        ({"exclude": ["*.md", "!/a.md"]}, "B.MD a.md c.mdx h/i.markdown"),
        ({"exclude": ["h/", "!a.md"]}, "B.MD a.md c.mdx"),
    ],
)
def test_a_walk_and_a_flat_listing_choose_the_same_files(source, options, chosen):
    source.fill(dict.fromkeys(NAMES, "text"))
    flags = [f"--{k}={p}" for k in ("include", "exclude") for p in options.get(k, ())]
    documents = split(source.url, "--base-url=/", *flags, *["--hidden"] * ("hidden" in options))
    assert [document["metadata_storage_path"][1:] for document in documents] == chosen.split()
    assert sorted(filter(Selection(load_settings(**options)).wants_file, NAMES)) == chosen.split()
