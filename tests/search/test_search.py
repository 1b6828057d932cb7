import json
import random
import shutil

import pytest

from beam_markdown.search.hybrid import fuse
from tests.support.embedding import openai_endpoint
from tests.support.folders import DiskFolder
from tests.support.indexes import search_index
from tests.support.processes import eventually
from tests.support.runs import command, run, sections

KINDS = ["sqlite", pytest.param("postgres", marks=pytest.mark.full)]
PAGES = {
    "keys.md": "# Keys\nThe vault holds them.\n## Rotation\nRun `vault_cli renew` every month.\n",
    "common.md": "".join(f"# Note {n}\nHow do the others do the work?\n" for n in range(30)),
    "ja.md": "# 緑茶\n緑茶の淹れ方を説明します。\n# 保存\n茶葉は缶に入れて保存してください。\n",
    "zh.md": "# 密钥\n如何轮换API密钥。\n",
    "ko.md": "# 설치\n패키지를 설치합니다.\n",
    "ru.md": "# Чай\nЗаваривайте ЧАЙ три минуты.\n",
    "hi.md": "# चाय\nपानी उबालें\n",
    "th.md": "# ชา\nวิธีชงชาเขียว\n",
    "odd.md": "# Escape\nA bell \x1b[31m rings near config.yaml.\n",
}


def search(target, question, *flags, status=0):
    return command("search", *target.flags, *flags, "--", question, status=status)


def found(target, question, *flags):
    return json.loads(search(target, question, "--json", *flags).out)


def anchors(target, question, *flags):
    return [document["anchor"] for document in found(target, question, *flags)]


@pytest.fixture(scope="module", params=[[], ["--search-text"]], ids=str)
def flags(request):
    return request.param


@pytest.fixture(scope="module", params=KINDS)
def loaded(request, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    source, output = DiskFolder(folder / "source").fill(PAGES), DiskFolder(folder / "output")
    with search_index(request.param) as target:
        run(source, output, *target.flags, *flags, "--link=https://d.io/{page}/#{anchor}")
        target.expected = sections(output)
        yield target


@pytest.fixture(params=KINDS)
def target(request):
    with search_index(request.param) as index:
        yield index


def test_questions_in_any_script_find_their_section(loaded):
    expected = {
        "how do I do the rotation?": "rotation",  # by its header, and by the one rare word
        "vault_cli": "rotation",
        "config.yaml": "escape",
        "茶葉の保存": "保存",
        "淹れ方": "緑茶",
        "轮换": "密钥",
        "api": "密钥",
        "패키지": "설치",
        "заваривайте чай": "чай",
        "उबालें": "चाय",
        "ชาเขียว": "ชา",
    }
    assert {question: anchors(loaded, question)[0] for question in expected} == expected


def test_an_answer_gives_the_file_the_lines_and_the_link(loaded):
    title, place, link, text = search(loaded, "renew").out.splitlines()
    assert title == "1. Keys > Rotation"
    assert place.endswith("/keys.md, line 4")
    assert link.strip() == "https://d.io/keys/#rotation"
    assert text.strip() == "Run `vault_cli renew` every month."
    (document,) = found(loaded, "renew")
    assert document == loaded.expected[document["id"]]
    assert "\x1b" not in search(loaded, "bell").out


def test_the_words_that_frame_a_question_count_only_when_alone(loaded):
    assert anchors(loaded, "How do I renew?") == ["rotation"]
    assert len(anchors(loaded, "How do I?")) == 5


def test_the_limit_and_no_match(loaded):
    assert [len(found(loaded, "others", f"--limit={n}")) for n in (1, 20, 10**30)] == [1, 20, 30]
    assert found(loaded, "zeppelin") == found(loaded, "?!") == []
    assert "No section matches" in search(loaded, "zeppelin").err


def test_no_question_is_syntax(loaded):
    rng = random.Random(0)
    parts = [*"\"'*^:()&|!<->\\%_;,{}\0\udc80\u0301 ", "NEAR", "NOT", "AND", "content:", "$1", "--"]
    for _ in range(20):
        noise = "".join(rng.choices(parts, k=6))
        assert "rotation" in anchors(loaded, f"{noise} renew {noise}"), repr(noise)
    assert "rotation" in anchors(loaded, "renew " + " ".join(map(str, range(100, 20_000))))


def test_an_edited_or_removed_section_leaves_the_results(source, output, target):
    run(source.fill({"a.md": "# One\nkettle\n# Two\nteapot\n# 茶\n急須\n"}), output, *target.flags)
    assert anchors(target, "kettle") == ["one"]
    run(source.fill({"a.md": "# Two\nsamovar\n# 茶\n急須\n"}), output, *target.flags)
    assert anchors(target, "kettle teapot one") == []
    assert (anchors(target, "samovar"), anchors(target, "急須")) == (["two"], ["茶"])


def test_mistakes_are_named_and_leave_no_file(tmp_path):
    url = f"--target=sqlite:///{tmp_path}/docs.db"
    (tmp_path / "text.db").write_text("not a database, " * 100)
    for arguments, message in [
        (["tea"], "search needs --target"),
        (["tea", url], "there is no such table"),
        ([" ", url], "the question is empty"),
        (["tea", url, "--limit=0"], "at least 1"),
        (["tea", "--target=sqlite://docs.db"], "sqlite:///docs.db"),
        (["tea", f"--target=sqlite:///{tmp_path}/text.db"], "not a database"),
        (["tea", "--target=opensearch+http://127.0.0.1:9"], "its own client"),
    ]:
        assert message in command("search", *arguments, status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["text.db"]


def test_what_both_rankings_like_comes_first():
    assert fuse([["keyword", "both"], ["meaning", "both"]])[0] == "both"
    rankings = [[f"{name}{n}" for n in range(30)] + ["middling"] for name in "ab"]
    assert fuse(rankings)[:2] == ["a0", "b0"]


@pytest.mark.full
def test_meaning_joins_in_where_there_are_vectors(source, output, target):
    with openai_endpoint(dimensions=256) as endpoint:
        run(source.fill(PAGES), output, *target.flags, "--embed=openai:small")
        endpoint.take()
        shutil.rmtree(output.path)  # the index alone knows its model
        documents = found(target, "renew")
        assert endpoint.take() == ["renew"]
        assert len(documents) == 5 and documents[0]["anchor"] == "rotation"
        assert "embedding" not in documents[0]
        assert "not openai:other" in search(target, "renew", "--embed=openai:other", status=2).err

        endpoint.faults += [(401, {})]
        result = search(target, "renew", "--json")
        assert len(json.loads(result.out)) == 1 and "by keyword only" in result.err


@pytest.mark.full
@pytest.mark.parametrize("dimensions", [16, 3072])
def test_postgres_searches_through_its_indexes(source, output, dimensions):
    used = """
        SELECT amname FROM pg_stat_user_indexes AS used JOIN pg_class ON oid = indexrelid
        JOIN pg_am ON pg_am.oid = relam WHERE used.relname = $1 AND idx_scan > 0
    """
    with search_index("postgres") as target, openai_endpoint(dimensions):
        run(source.fill(PAGES), output, *target.flags, "--embed=openai:small")
        target.url += "?options=-c%20enable_seqscan%3Doff"  # the table is tiny
        assert anchors(target, "renew")[0] == "rotation"
        eventually(lambda: {("gin",), ("hnsw",)} <= set(target.sql(used, target.name)))
