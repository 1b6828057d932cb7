"""--link, --skip, and pages that give no documents."""

import pytest

from tests.support.runs import assert_true_to, command, run, sections, split

LINK = "--link=https://d.io/{page}/#{anchor}"


@pytest.mark.parametrize(
    ("name", "front_matter", "template", "url"),
    [
        ("a/b.md", "", "{page}/#{anchor}", "a/b/#th%C3%A9"),
        ("a/index.md", "", "{page}/#{anchor}", "a/#th%C3%A9"),
        ("a/README.MD", "", "{page}", "a"),
        ("index.md", "", "{page}/#{anchor}", "#th%C3%A9"),
        ("a/v1.2.mdx", "", "{page}.html", "a/v1.2.html"),
        ("a/index.md", "", "{page}.html", "a/"),
        ("a b/{anchor}#?.md", "", "blob/{path}", "blob/a%20b/%7Banchor%7D%23%3F.md"),
        ("a/b.md", "slug: c", "{page}/", "a/c/"),
        ("a/b.md", "slug: /c d", "{page}/", "c%20d/"),
        ("a/b.md", "permalink: /docs/c/", "{page}/", "docs/c/"),
        ("a/b.md", "permalink: /c.html", "{page}/", "c.html"),
        ("a/b.md", "url: https://other.io/c", "{page}/", "a/b/"),
        ("a/b.md", "slug: ../../../c", "{page}/", "c/"),
    ],
)
def test_links(source, name, front_matter, template, url):
    source.write(name, f"---\nx: 1\n{front_matter}\n---\n# Thé\ntext\n")
    for base in ([], ["--base-url=https://files.io/docs"]):
        (document,) = split(source.url, f"--link=https://d.io/{template}", *base)
        assert document["url"] == f"https://d.io/{url}"


def test_a_link_with_no_anchor_is_that_of_the_page(source):
    source.write("a.md", "Lead\n# A\ntext\n")
    assert split(source.url, LINK)[0]["url"] == "https://d.io/a/"
    assert split(source.url, LINK, "--submode=oneToOne")[0]["url"] == "https://d.io/a/"


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_another_link_only_moves_documents(source, output, format):
    source.write("a.md", "# A\ntext\n")
    run(source, output, LINK, "--search-text", f"--format={format}")
    flags = "--link=https://new.io/{page}", "--search-text"
    assert run(source, output, *flags, f"--format={format}").counts("documents") == {"move": 1}
    assert_true_to(source, output, *flags)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--link=https://d.io/{slug}"], "unknown placeholder {slug}"),
        (["--link=https://d.io/"], "needs {page} or {path}"),
        (["--link=https://me:secret@d.io/{page}"], "holds credentials"),
        (["--skip=draft"], "FIELD=VALUE"),
        (["--skip=a=b", "--parsing-mode=json"], "work on Markdown"),
        (["--search-text", "--submode=oneToOne"], "oneToMany"),
    ],
)
def test_options_that_cannot_work_are_refused(source, flags, cause):
    assert cause in command("split", source.url, *flags, status=2).err


@pytest.mark.parametrize(
    ("block", "is_skipped"),
    [
        ("---\ndraft: true\n---", True),
        ("---\r\nDraft: 'True'\r\n---", True),
        ("\ufeff+++\ndraft = true\n+++", True),
        ("---\ntags: [tea, private]\n---", True),
        ("---\ndraft: false\ntags: [tea]\n---", False),
        ("draft: true", False),
    ],
)
def test_skip(source, block, is_skipped):
    source.write("a.md", f"{block}\n# A\ntext\n")
    assert bool(split(source.url, "--skip=draft=true", "--skip=tags=private")) != is_skipped


def test_a_page_that_becomes_a_draft_is_deleted(source, output):
    source.fill({f"{name}.md": "# A\ntext\n" for name in "abc"})
    run(source, output, "--skip=draft=true")
    source.write("a.md", "---\ndraft: true\n---\n# A\ntext\n")
    assert run(source, output, "--skip=draft=true").counts("documents") == {"delete": 1}
    assert len(sections(output)) == 2


def test_a_draft_with_broken_front_matter_is_not_published(source):
    source.write("a.md", "---\ntitle: a: b\ndraft: true\n---\n# A\ntext\n")
    result = command("split", source.url, "--skip=draft=true", status=1)
    assert (result.out, "--skip draft=true may apply" in result.err) == ("", True)


def test_a_page_that_gives_no_documents_is_counted(source, output):
    source.fill({"a.md": "---\ntitle: Rakes\n---\n", "b.md": "# B\ntext\n"})
    assert "1 file gave no documents" in command("split", source.url).err
    assert run(source, output).summary["files"]["empty"] == 1
    assert "empty" not in run(source, output, "--search-text").counts("files")
    assert "a > Rakes" in [document["search_text"] for document in sections(output).values()]
