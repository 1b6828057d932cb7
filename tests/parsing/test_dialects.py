import pytest

from beam_markdown import split_sections
from tests.support.generated import headings


def titles(text, name="a.md"):
    return [title for _, title in headings(text, file_name=name)]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["a.md", "a.mdx"])
@pytest.mark.parametrize(
    "block",
    [
        "$$\na\n=\nb\n$$",
        "$$a\n---\nb$$ {#eq}",
        "$$\na\n\n# b\n$$",
        "{/*\n\n# old\n\n*/}",
        "<!--\n\n# old\n\n-->",
        "{% highlight sh %}\n\n# note\n{% endhighlight %}",
        "{%- comment -%}\n# old\n{%- endcomment -%}",
        "{{< highlight go >}}\n# note\n{{< /highlight >}}",
    ],
)
def test_a_closed_block_holds_no_headers(block, name, end):
    assert titles(f"# A\n\n{block}\n\n# B\n".replace("\n", end), name) == ["A", "B"]


@pytest.mark.parametrize("opener", ["$$", "$$ is the shell's id", "{/*", "{% highlight sh %}"])
def test_an_opener_that_is_never_closed_hides_nothing(opener):
    assert titles(f"{opener}\n\n# A\n\n```\n$$\n```\n\n# B\n") == ["A", "B"]


def test_a_stray_mark_does_not_pair_with_the_next_formula():
    assert titles("$$\n\n# A\n\n$$\nx\n$$\n\n# B\n") == ["A", "B"]


@pytest.mark.parametrize(
    ("text", "in_mdx", "in_markdown"),
    [
        ("<Tab>\n# A\n</Tab>\n", ["A"], []),
        ("<Tab>\n\n    # A\n</Tab>\n", ["A"], []),
        ("<Step>\n    Text\n    ### A\n</Step>\n", ["A"], []),
        ("<Step>\n    Run:\n    ```sh\n    # a\n\n    # b\n    ```\n    # C\n</Step>\n", ["C"], []),
        ("<Code\n  text={`\n\n# a\n`}\n/>\n\n# B\n", ["B"], ["a", "B"]),
        ("export const a = `\n\n# a\n`\n\n# B\n", ["B"], ["a", "B"]),
        ("- item\n\n    # a\n\n> # b\n", [], []),
    ],
)
def test_only_mdx_files_are_read_as_mdx(text, in_mdx, in_markdown):
    assert titles(text, "a.mdx") == titles(text, "A.MDX") == in_mdx
    assert titles(text) == in_markdown


@pytest.mark.parametrize(
    ("header", "name", "anchor"),
    [
        ("Tea { #pot }", "Tea", "pot"),
        ("Tea {: #pot .wide }", "Tea", "pot"),
        ('Tea { id="pot" }', "Tea", "pot"),
        ('Tea { title="see #cup" #pot }', "Tea", "pot"),
        ("Tea { .wide }", "Tea", "tea"),
        ("Tea \\{#pot}", "Tea", "pot"),
        ("Tea\n{: #pot}", "Tea", "pot"),
        ('<a name="pot"></a>Tea', "Tea", "pot"),
        ("Tea <a id='pot'/>", "Tea", "pot"),
        ('<a id="pot">Tea</a>', '<a id="pot">Tea</a>', "tea"),
        ('`<a id="pot"></a>`', '`<a id="pot"></a>`', "a-idpota"),
        ("GET /users/{id}", "GET /users/{id}", "get-usersid"),
        ("Let {x = 1}", "Let {x = 1}", "let-x--1"),
        ("{{ page.title }}", "{{ page.title }}", "-pagetitle-"),
    ],
)
def test_explicit_ids(header, name, anchor):
    (section,) = split_sections(f"# {header}\ntext\n")
    assert (section.headers, section.anchor, section.content) == ((name,), anchor, "text\n")


@pytest.mark.parametrize(
    ("style", "anchors"),
    [
        ("github", ["2-café--tea", "2-café--tea-1", "绿茶", "a_b", "own"]),
        ("mkdocs", ["2-cafe-tea", "2-cafe-tea_1", "_1", "a_b", "own"]),
        ("vitepress", ["_2-cafe-tea", "_2-cafe-tea-1", "绿茶", "a-b", "own"]),
    ],
)
def test_each_generators_slugs(style, anchors):
    text = "# 2. Café & *tea*\n" * 2 + "# 绿茶\n# `a_b`\n# Last {#own}\n"
    assert [s.anchor for s in split_sections(text, keep_empty=True, anchors=style)] == anchors
