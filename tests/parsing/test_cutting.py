"""Where the cuts fall. That the cap is hard and nothing is lost is in test_pieces.py."""

import random
from textwrap import indent

import pytest

from tests.support.caps import assert_capped, cut_pieces, is_bare

PROSE = "Water the beds at dawn. Keep the hose out of the sun.\n"
BLOCKS = {
    "fence": ("```sh\n", "water bed\n\n", "```\n"),
    "tildes": ("~~~\n", "water bed\n\n", "~~~\n"),
    "formula": ("$$\n", "a + b = c\n", "$$\n"),
    "highlight": ("{% highlight sh %}\n", "water bed\n\n", "{% endhighlight %}\n"),
    "table": ("| a | b |\n|---|---|\n", "| 1 | 2 |\n", ""),
    "HTML table": ("<table>\n", "<tr><td>1</td></tr>\n", "</table>\n"),
    "colons": (":::tip\n\n", "Stay dry.\n\n", ":::\n"),
    "MkDocs admonition": ("!!! note\n", "\n    Stay dry.\n", ""),
    "callout": ("> [!NOTE]\n", "> Stay dry.\n", ""),
    "component": ("<Note>\n", "Stay dry.\n\n", "</Note>\n"),
}
PLACES = {
    "alone": lambda text: text,
    "in a component": lambda text: f"<Tab>\n{indent(text, '    ')}</Tab>\n",
    "in a tab": lambda text: f'=== "Tab"\n\n{indent(text, "    ")}',
    "in a list": lambda text: f"1. First\n\n{indent(text, '   ')}",
}


def block(kind, lines):
    opener, line, closer = BLOCKS[kind]
    return opener + line * lines + closer


def contents(text, cap):
    return [p.content for p in assert_capped(text, len, cap, max_chars=cap, file_name="a.mdx")]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", BLOCKS)
def test_a_block_that_fits_is_kept_whole(kind, place):
    whole = block(kind, 4)
    for before in range(4):
        text = PLACES[place](f"{PROSE * before}\n{whole}\n{PROSE * 2}")
        assert any("".join(whole.split()) in "".join(c.split()) for c in contents(text, 160))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", BLOCKS)
def test_a_long_block_is_cut_between_lines_and_leaves_no_bare_markup(kind, place):
    opener = BLOCKS[kind][0].split("\n")[0]
    for lines in range(18, 28):
        pieces = contents(PLACES[place](f"{PROSE}\n{block(kind, lines)}"), 160)
        assert all(piece.endswith("\n") and not is_bare(piece) for piece in pieces), pieces
        if opener not in BLOCKS[kind][2]:
            assert not any(piece.rstrip().endswith(opener) for piece in pieces), pieces


def test_a_lead_in_stays_with_its_list():
    items = "- Prime the pump.\n" * 8
    for before in range(3):
        pieces = contents(f"{PROSE * before}\nThe steps are:\n\n{items}", 150)
        assert any("The steps are:\n\n- Prime" in piece for piece in pieces)


def test_pages_of_random_blocks_have_hardly_a_bare_piece():
    rng, pieces = random.Random(5), []
    for _ in range(150):
        parts = (
            rng.choice([*PLACES.values()])(block(rng.choice([*BLOCKS]), rng.randint(1, 30)))
            for _ in range(4)
        )
        text = f"\n{PROSE * rng.randint(0, 2)}\n".join(parts)
        pieces += cut_pieces(assert_capped(text, len, 300, max_chars=300, file_name="a.mdx"))
    # A block that only just fits leaves no room for the tags around it.
    assert sum(is_bare(piece.content) for piece in pieces) < len(pieces) / 100


@pytest.mark.parametrize(
    "text",
    [
        f'=== "A"\n\n    {PROSE}    ```\n\n=== "B"\n\n    {PROSE}    ```\n    b\n    ```\n',
        f":::tip\n{PROSE}<Note>\n{PROSE[:20]}\n$$\n:::\n{PROSE}$$\n</Note>\n{PROSE}",
        f"!!! note\n    {PROSE}    $$\n    a\n{PROSE}$$\n{PROSE}",
    ],
    ids=["stray fence", "crossed containers", "crossed formula"],
)
def test_blocks_that_overlap_do_not_shatter_the_text(text):
    assert all(piece.endswith("\n") for piece in contents(text, 100))
