import pickle
import random
import re

import pytest

from beam_markdown import split_sections
from beam_markdown.errors import SettingsError
from beam_markdown.parsing.anchors import assign_anchors, slug
from beam_markdown.parsing.commonmark import rendered_text
from beam_markdown.parsing.markdown import parse_markdown
from tests.support.generated import plain_headers, tangled_markdown


def outline(text, **options):
    return [
        (s.headers, s.content, s.start_line, s.end_line) for s in split_sections(text, **options)
    ]


def test_content_is_a_slice_less_the_blank_lines_around_it():
    assert outline("\nLead\n\n# A\n \n\n  one  \n\ntwo \n\t\n### C\nlast") == [
        ((), "Lead\n", 2, 2),
        (("A",), "  one  \n\ntwo \n", 7, 9),
        (("A", "", "C"), "last", 12, 12),
    ]


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_line_ends_are_kept(end):
    text = "---\na: 1\n---\nA\n=\none\n\n## B\ntwo\n".replace("\n", end)
    assert outline(text) == [(("A",), f"one{end}", 6, 6), (("A", "B"), f"two{end}", 9, 9)]


def test_only_lf_and_cr_end_lines():
    assert outline("a\f# b\u2028# c\x85# d\n") == [((), "a\f# b\u2028# c\x85# d\n", 1, 1)]


def test_deeper_headers_stay_in_the_content():
    assert outline("# A\n## B\ntext\n", header_depth="h1") == [(("A",), "## B\ntext\n", 2, 3)]


def test_empty_sections_are_kept_only_on_request():
    assert outline("# A\n## B\nb\n# C") == [(("A", "B"), "b\n", 3, 3)]
    assert outline("# A\n## B\nb\n# C", keep_empty=True) == [
        (("A",), "", 2, 1),
        (("A", "B"), "b\n", 3, 3),
        (("C",), "", 5, 4),
    ]


@pytest.mark.parametrize(
    ("header", "name", "anchor"),
    [
        ("Hello, World!", "Hello, World!", "hello-world"),
        ("Flat {#fix}", "Flat", "fix"),
        ("Flat {/*fix*/}", "Flat", "fix"),
        ("Set {a, b}", "Set {a, b}", "set-a-b"),
        ("[Link](http://x.y) and `<b>`", "[Link](http://x.y) and `<b>`", "link-and-b"),
        ("_Em_ snake_case &amp; <i>x</i>", "_Em_ snake_case &amp; <i>x</i>", "em-snake_case--x"),
        ("Über 绿茶 हिंदी 🚀", "Über 绿茶 हिंदी 🚀", "über-绿茶-हिंदी-"),
    ],
)
def test_anchors(header, name, anchor):
    (section,) = split_sections(f"# {header}\ntext\n")
    assert (section.headers, section.anchor) == ((name,), anchor)


def test_repeated_anchors_count_headers_that_do_not_split():
    found = split_sections("# A\nx\n## A\n# A 2\nx\n# A\nx\n", header_depth="h1")
    assert [section.anchor for section in found] == ["a", "a-2", "a-3"]


@pytest.mark.parametrize(
    ("block", "values"),
    [
        ("---\na: 1\nb: [x, 2.5, true, ~]\n---", {"a": 1, "b": ["x", 2.5, True, None]}),
        (
            "---\nday: 2024-01-02\nlang: no\nat: 12:30\nid: 007\n...",
            {"day": "2024-01-02", "lang": "no", "at": "12:30", "id": "007"},
        ),
        (
            "---\na: &x {b: '1'}\nc: {<<: *x, 2: .nan}\n---",
            {"a": {"b": "1"}, "c": {"b": "1", "2": ".nan"}},
        ),
        (
            "---\ntitle: a b\nempty:\nn: -3\nurl: http://x/y#z\n---",
            {"title": "a b", "empty": None, "n": -3, "url": "http://x/y#z"},
        ),
        (
            "+++\nday = 2024-01-02T03:04:05Z\n[t]\nn = inf\n+++",
            {"day": "2024-01-02T03:04:05Z", "t": {"n": "inf"}},
        ),
    ],
)
def test_front_matter(block, values):
    found, front_matter, warning = parse_markdown(f"{block}\n# A\ntext\n", 6, False)
    assert ([s.content for s in found], front_matter, warning) == (["text\n"], values, "")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("---\na: b: c\n# no header\n---\n", "not valid YAML on line 2"),
        (f"---\n{BOMB}---\n", "aliases expand"),
        ("---\na: &a [*a]\n---\n", "alias *a is not defined"),
        (f"---\na: {'[' * 100_000}\n---\n", "nest"),
        (f"+++\na = {'[' * 100_000}\n+++\n", "nested more than"),
        (f"+++\n{'a.' * 100_000}a = 1\n+++\n", "nested more than"),
        ("+++\na = \n+++\n", "not valid TOML"),
        (f"+++\na = 0x{'f' * 3600}\n+++\n", "more than 64 bits"),
        (f"+++\na = {'9' * 5000}\n+++\n", "kept as text"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_front_matter_stays_as_text(block, cause):
    found, front_matter, warning = parse_markdown(f"{block}# A\ntext\n", 6, False)
    assert [(s.headers, s.content) for s in found] == [((), block), (("A",), "text\n")]
    assert front_matter == {}
    assert cause in warning


@pytest.mark.parametrize(
    "text", ["---\nTitle\n---\nx\n", "---\n- a\n---\nx\n", "---\na: 1\n", "---\n\na: 1\n---\nx\n"]
)
def test_other_blocks_are_ordinary_markdown(text):
    found, front_matter, warning = parse_markdown(text, 6, False)
    assert (next(found).start_line, front_matter, warning) == (1, {}, "")


def test_every_line_is_a_header_or_blank_or_in_one_section():
    rng = random.Random(1)
    for _ in range(3000):
        text = "\n" + tangled_markdown(rng)
        if rng.random() < 0.2:
            text = text.replace("\r\n", "\r")
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
        kept = list(text)
        for _, _, start, end in plain_headers(text):
            kept[start:end] = [""] * (end - start)
        found = split_sections(text)
        assert "".join(s.content for s in found).split() == "".join(kept).split()
        assert all("".join(lines[s.start_line - 1 : s.end_line]) == s.content for s in found)


def test_bad_options_are_named():
    with pytest.raises(SettingsError, match="header_depth"):
        split_sections("", header_depth="h7")
    with pytest.raises(SettingsError, match=r"header_depth: .* Choose from 'h1', 'h2'"):
        split_sections("text", header_depth=2)
    with pytest.raises(TypeError, match="takes text, not bytes"):
        split_sections(b"text")
    with pytest.raises(SettingsError, match="'depth'"):
        split_sections("", depth=2)


@pytest.mark.parametrize("style", ["mkdocs", "vitepress"])
def test_a_header_with_no_markup_need_not_be_rendered(style):
    """An empty comment forces the rendering, and leaves nothing."""
    rng = random.Random(9)
    parts = [*"aB _*`[]!é-\\~.:\t", "[x y]", "(u/v)", "<i>", "&amp;", ":ok:"]
    for _ in range(3000):
        title = "a" + "".join(rng.choices(parts, k=rng.randint(0, 6))) + "z"
        assert assign_anchors([title], {}, style) == assign_anchors([f"{title}<!---->"], {}, style)


def test_a_slug_is_that_of_the_rendered_header():
    rng = random.Random(9)
    parts = [*"aB _*`[]!é-\\", "[x y]", "(u/v)", "<i>", "&amp;"]
    for _ in range(3000):
        title = "a" + "".join(rng.choices(parts, k=rng.randint(0, 6))) + rng.choice(["", "z"])
        assert slug(title) == re.sub(r"[^\w -]", "", rendered_text(title).lower()).replace(
            " ", "-"
        ), title


def test_sections_can_be_read_in_any_order_and_pickled_without_their_file():
    text = "# A\n" + "long\n" * 1000 + "# A\nx\n# B\n"
    _, short, empty = found = split_sections(text, keep_empty=True)
    assert [section.start_line for section in reversed(found)] == [1005, 1003, 2]
    assert pickle.loads(pickle.dumps([short, empty])) == [short, empty] != [empty, short]
    assert len(pickle.dumps(short)) < 300
    assert "anchor='a-1', start_line=1003" in repr(short)
