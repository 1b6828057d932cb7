import base64
import hashlib

import pytest

from beam_markdown.documents import markdown
from benchmarks.measure import process
from tests.support.runs import COMMAND, assert_true_to, command, run, sections, split

TEA = "# Tea\nWarm the pot.\n\n## Green\nEighty degrees.\n"
ENCODED = "a%20b/%E8%8C%B6%20100%25%23.md"


@pytest.fixture
def documents(source):
    def read(text, *flags, name="guide.md"):
        source.write(name, text)
        return split(source.path / name, "--base-url=/docs", *flags)

    return read


def test_a_section(documents):
    assert documents(TEA, "--header-depth=h2")[1] == {
        "id": hashlib.sha256(b"/docs/guide.md\0Tea\0Green\x001.0").hexdigest()[:32],
        "content": "Eighty degrees.\n",
        "sections": {"h1": "Tea", "h2": "Green"},
        "ordinal_position": 2,
        "metadata_storage_path": "/docs/guide.md",
        "metadata_storage_name": "guide.md",
        "anchor": "green",
        "start_line": 5,
        "end_line": 5,
        "front_matter": {},
    }


def node(level, name, content, ordinal, *children):
    return {
        "header_level": level,
        "header_name": name,
        "content": content,
        "ordinal_position": ordinal,
        "sections": list(children),
    }


def test_a_tree(documents):
    text = "---\na: 1\n---\nLead\n### Early\n# A\n### C\nc\r\n## B\nb\n"
    (document,) = documents(text, "--submode=oneToOne")
    assert (document["document_content"], document["front_matter"]) == (text, {"a": 1})
    assert document["sections"] == [
        node("", "", "Lead", 1),
        node("h3", "Early", "", 2),
        node("h1", "A", "", 3, node("h3", "C", "c", 4), node("h2", "B", "b", 5)),
    ]


def test_stable_keys_survive_edits_around_them(documents):
    before = {
        d["content"]: d["id"] for d in documents("lead\n#\nblank\n# A\n# A\nsecond\n## B\nb\n")
    }
    edited = "# New\nn\n#\nblank\n# A\nfilled\n# A\nsecond\n## B\nb\n"
    after = {d["content"]: d["id"] for d in documents(edited, "--header-depth=h3")}
    assert len(set(before.values())) == 4
    assert all(after[content] == before[content] for content in ("blank\n", "second\n", "b\n"))


def test_position_keys_are_azures(documents):
    keys = [d["id"] for d in documents(TEA, "--keys=position")]
    assert keys == ["L2RvY3MvZ3VpZGUubWQ7MQ2", "L2RvY3MvZ3VpZGUubWQ7Mg2"]
    (whole,) = documents(TEA, "--keys=position", "--submode=oneToOne")
    assert whole["id"] == base64.urlsafe_b64encode(b"/docs/guide.md").decode().replace("=", "1")


@pytest.mark.parametrize(
    ("flags", "path"),
    [
        (["--keys=position", "--base-url=https://a.io/my%20c"], "https://a.io/my%20c/" + ENCODED),
        (["--keys=position", "--base-url=HTTP://a.io/my c"], "HTTP://a.io/my%20c/" + ENCODED),
        (["--keys=position", "--base-url=/c"], "/c/a b/茶 100%#.md"),
        (["--base-url=https://a.io/c"], "https://a.io/c/a b/茶 100%#.md"),
    ],
)
def test_with_azures_keys_a_web_address_is_percent_encoded(source, flags, path):
    source.fill({"a b/茶 100%#.md": TEA, "z.md": TEA * 3})
    for mode in (["--submode=oneToOne"], ["--map=title=/sections/h1"], []):
        first = split(source.url, *flags, *mode)[0]
        assert first["metadata_storage_path"] == path
        assert first["metadata_storage_name"] == "茶 100%#.md"
    if "--keys=position" in flags:
        assert base64.urlsafe_b64decode(first["id"][:-1] + "==").decode() == f"{path};1"


def test_a_file_whose_path_is_encoded_is_still_followed(source, output):
    flags = "--keys=position", "--base-url=https://a.io/c"
    source.fill({"a b/茶 100%#.md": TEA, "z.md": TEA * 3})
    run(source, output, *flags)
    source.delete("a b/茶 100%#.md")
    assert run(source, output, *flags).counts("documents") == {"delete": 2}
    assert_true_to(source, output, *flags)


def test_a_position_key_that_is_too_long_fails_its_file(source):
    source.write("a.md", TEA)
    result = command("split", source.url, "--keys=position", f"--base-url=/{'x' * 800}", status=1)
    assert "--keys stable" in result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_byte_order_mark_settles_the_encoding(documents, encoding):
    text = "# Thé\nChaud.\n"
    data = (("\ufeff" if encoding.endswith("be") else "") + text).encode(encoding)
    assert documents(data, "--encoding=cp1252") == documents(text)
    assert documents(text.encode("cp1252"), "--encoding=cp1252") == documents(text)


def test_a_small_file_cannot_give_endless_output(source):
    source.write("a.md", f"---\na: {'x' * 900_000}\n---\n" + "# h\nt\n" * 1000)
    assert "would repeat" in command("split", source.url, status=1).err


@pytest.mark.parametrize("size", [1, 2500], ids=["a list", "a stream"])
def test_whatever_one_file_raises_the_others_go_on(source, output, monkeypatch, size):
    key = markdown.section_key

    def failing_key(path, headers, *rest):
        if headers == ("Bad",):
            raise OverflowError("too large")
        return key(path, headers, *rest)

    monkeypatch.setattr(markdown, "section_key", failing_key)
    source.fill({"bad.md": "# A\nb\n" * size + "# Bad\nb\n", "good.md": TEA})
    result = run(source, output, "--max-failed-items=1")
    assert "bad.md" in result.out
    assert "could not be split (OverflowError" in result.out
    assert len(sections(output)) == 2


@pytest.mark.full
def test_a_million_sections_take_under_600_megabytes(source, output):
    source.write("a.md", "# a\nb\n" * 1_000_000)
    assert process(*COMMAND, "run", source.url, output.url).megabytes < 600
