import random
from itertools import pairwise

import pytest

from beam_markdown import split_sections
from beam_markdown.errors import SettingsError
from beam_markdown.parsing.tokens import SpanCounts, token_counter
from tests.support.caps import assert_capped
from tests.support.generated import tangled_markdown
from tests.support.runs import split

CODE = "```\nfirst line\n\nsecond line\n```\n"
TABLE = "| a | b |\n|---|---|\n| 1 | 2 |\n"


def test_blocks_that_fit_stay_whole():
    text = f"# T\nAn opening paragraph.\n\n{CODE}\n{TABLE}\nA closing paragraph.\n"
    pieces = assert_capped(text, len, 40, max_chars=40)
    assert [(p.content.strip(), p.start_line) for p in pieces] == [
        ("An opening paragraph.", 2),
        (CODE.strip(), 4),
        (TABLE.strip(), 10),
        ("A closing paragraph.", 14),
    ]
    assert "".join(p.content for p in pieces) == text[4:]


@pytest.mark.parametrize("unit", ["x", "茶", "word ", "e\u0301", "👩‍👩‍👧", "line\r\n"])
def test_the_cap_is_hard_on_text_of_any_length(unit):
    pieces = assert_capped(unit * 5000, len, 50, max_chars=50)
    assert "".join(piece.content for piece in pieces) == unit * 5000


def test_random_text_is_capped_and_kept():
    rng = random.Random(2)
    for _ in range(1000):
        cap, name = rng.choice([1, 5, 20, 60]), rng.choice(["a.md", "a.mdx"])
        assert_capped(tangled_markdown(rng, "mdx"), len, cap, max_chars=cap, file_name=name)


def test_overlap_repeats_the_end_of_a_piece_and_loses_nothing():
    words = [f"w{n:04}" for n in range(3000)]
    pieces = assert_capped(" ".join(words), len, 60, max_chars=60, overlap=20)
    assert all(set(a.content.split()) & set(b.content.split()) for a, b in pairwise(pieces))
    assert {word for piece in pieces for word in piece.content.split()} == set(words)


def test_the_header_path_counts_towards_the_cap(source):
    source.write("a.md", f"# Tea\n## Green\n{'leaf ' * 50}\n# {'long ' * 40}\n{'leaf ' * 50}\n")
    documents = split(source.url, "--max-chars=60", "--header-path")
    assert documents[0]["header_path"] == "Tea > Green"
    assert max(len(f"{d['header_path']}\n\n{d['content']}") for d in documents) <= 60
    assert [d["ordinal_position"] for d in documents] == list(range(1, len(documents) + 1))
    assert len({d["id"] for d in documents}) == len(documents)


def test_a_cap_keeps_the_keys_of_sections_that_fit(source):
    source.write("a.md", f"# Long\n{'leaf ' * 50}\n# Short\nleaf\n")
    assert split(source.url, "--max-chars=60")[-1]["id"] == split(source.url)[-1]["id"]


@pytest.mark.parametrize(
    "options",
    [{"max_chars": 0}, {"max_tokens": 5}, {"overlap": 5}, {"max_chars": 5, "overlap": 5}],
    ids=str,
)
def test_caps_that_make_no_sense_are_refused(options):
    with pytest.raises(SettingsError):
        split_sections("text", **options)


@pytest.mark.full
@pytest.mark.parametrize("overlap", [0, 4])
def test_random_text_is_capped_by_tokens(overlap):
    from tests.support.model import MODEL, count_tokens

    rng = random.Random(3)
    for text in ["茶" * 9000, "x" * 3000, *(tangled_markdown(rng) for _ in range(400))]:
        assert_capped(text, count_tokens, 12, max_tokens=12, tokenizer=MODEL, overlap=overlap)


@pytest.mark.full
def test_counting_word_by_word_equals_the_tokenizer():
    from tests.support.model import MODEL, count_tokens

    rng, count = random.Random(4), token_counter(MODEL)
    parts = [
        *" \n\t\r\0\xa0\u0301\u200d茶é.#-",
        "tea",
        "ing",
        "[SEP]",
        "[",
        "]",
        "\f",
        "\v",
        "\x1c",
        "ß",
        "한",
        "_",
        "x" * 60,
        "İ",
    ]
    for _ in range(3000):
        text = "".join(rng.choices(parts, k=rng.randint(0, 12)))
        assert count(text) == count_tokens(text), text


def test_running_totals_equal_a_fresh_count():
    rng = random.Random(5)
    text = "".join(rng.choices(["tea", "x", " ", "\n"], k=300))
    counts = SpanCounts(text, lambda part: len(part.split()))
    for _ in range(2000):
        start, end = sorted(rng.choices(range(len(text) + 1), k=2))
        assert counts.of(start, end) == len(text[start:end].split())


@pytest.mark.full
def test_a_tokenizer_whose_tokens_span_spaces_is_given_the_whole_text(tmp_path):
    from tokenizers import Tokenizer, models

    vocabulary = {"a": 0, " ": 1, "a ": 2, "a a": 3}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("a", " "), ("a ", "a")]))
    tokenizer.save(path := str(tmp_path / "tokenizer.json"))
    assert token_counter(path)("a a") == 1


@pytest.mark.full
def test_a_tokenizer_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(SettingsError, match=r"cannot load the tokenizer .*none\.json"):
        split_sections("text", max_tokens=9, tokenizer=str(tmp_path / "none.json"))
