import random
import re

import pytest

from beam_markdown import split_sections
from tests.support.caps import assert_search_text_capped
from tests.support.generated import tangled_markdown


def search_texts(text, **options):
    return [piece.search_text for piece in split_sections(text, search_text=True, **options)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("markdown", "seen"),
    [
        ("A [link](http://a.b/c_(d) 'title') and ![a cat](cat.png).", "A link and a cat."),
        ("See [this][ref].\n\n[ref]: http://a.b", "See this."),
        (
            "**Bold**, _em_, ~~gone~~, snake_case, 2 * 3 * 4",
            "Bold, em, gone, snake_case, 2 * 3 * 4",
        ),
        ("1\\. a\\_b &amp; c&nbsp;d", "1. a_b & c d"),
        ("Keep `<b>[a](b)**c**</b>` as it is", "Keep <b>[a](b)**c**</b> as it is"),
        ("```html\n<!-- a -->\n<b>*b*</b>\n```", "<!-- a -->\n<b>*b*</b>"),
        ('```js title="app.js"\nrun()\n```', "app.js\nrun()"),
        ("Text\n\n    <b>code</b>", "Text\n<b>code</b>"),
        ("a <!-- b\n\nc --> d {/* e */}", "a d"),
        ("H<sub>2</sub>O<br>ice<script>x()</script>", "H2O ice"),
        ('<Card title="Pumps" href="/pumps">\n  Prime it.\n</Card>', "Pumps\nPrime it."),
        ('<Frame\n  style={{ a: 1 }}\n  src="/x"\n>\nA pump\n</Frame>', "A pump"),
        ("> Quoted\n\n* [x] done\n  + open\n1. next", "Quoted\n- done\n- open\n1. next"),
        ("- ![](shed.png)\n- <br>", ""),
        ('!!! warning "Frost"\n\n    Cover the beds.', "warning Frost\nCover the beds."),
        (":::tip\nMulch.\n:::", "tip\nMulch."),
        ("| a | b |\n|:--|--:|\n| 1 | 2 |", "a | b\n1 | 2"),
        ("Mail <me@a.b> {% include x.html %}", "Mail me@a.b"),
        ("$$\na_1 * b_1\n$$", "a_1 * b_1"),
        ("import pumps from the north", "import pumps from the north"),
        ("&nbsp;\n<br/>\n\n---", ""),
    ],
)
def test_what_a_reader_sees(markdown, seen, end):
    assert search_texts(f"{markdown}\n".replace("\n", end)) == [seen]


@pytest.mark.parametrize(
    ("name", "front_matter", "lead"),
    [
        ("guide/drip-lines.md", "title: Watering", "drip lines > Watering > Care > In May"),
        ("guide/useHose.md", "a: b", "use Hose > Care > In May"),
        ("guide/index.md", "title: Watering", "Watering > Care > In May"),
        ("care.md", "title: CARE", "Care > In May"),
    ],
)
def test_the_page_and_the_headers_lead(name, front_matter, lead):
    text = f"---\n{front_matter}\n---\n# **Care**\n### In [May](may.md) {{#may}}\nDaily.\n"
    assert search_texts(text, file_name=name) == [f"{lead}\n\nDaily."]


def test_a_piece_that_starts_inside_a_fence_or_a_comment_is_read_as_such():
    text = "```\n" + "<b>x</b>\n" * 20 + "```\n<!--\n" + "secret\n" * 50 + "-->\n" + "word " * 20
    seen = " ".join(search_texts(text, max_chars=40))
    assert seen.split() == ["<b>x</b>"] * 20 + ["word"] * 20


def test_every_piece_of_an_html_table_names_its_columns():
    rows = "".join(f"<tr><td>crop {n}</td><td>{n}</td></tr>\n" for n in range(30))
    texts = search_texts(
        f"<table><tr><th>Crop</th><th>Kilos</th></tr>\n{rows}</table>", max_chars=80
    )
    assert len(texts) > 3
    assert all(text.startswith("Crop | Kilos") for text in texts)


def test_a_long_lead_leaves_room_for_the_text():
    texts = search_texts(f"# {'long ' * 99}end\n{'leaf ' * 50}", max_chars=60)
    assert all("end\n\nleaf leaf" in text and len(text) <= 60 for text in texts[:-1])


@pytest.mark.parametrize("overlap", [0, 5])
def test_random_text_is_capped_and_its_slices_are_kept(overlap):
    rng = random.Random(6)
    for _ in range(400):
        cap, name = rng.choice([12, 30, 80]), rng.choice(["a.md", "a.mdx"])
        text = "\n" + tangled_markdown(rng, "mdx")
        assert_search_text_capped(text, len, cap, max_chars=cap, overlap=overlap, file_name=name)


def test_every_visible_word_is_in_a_search_text_and_no_hidden_one():
    rng = random.Random(7)
    forms = [
        *("{} ", "{}\n\n", "**{}** ", "[{}](hidden) ", "`{}` ", "<b id='hidden'>{}</b> "),
        *("\n- {}\n", "\n```hidden\n{}\n```\n", "\n<Tab id='hidden'>\n{}\n</Tab>\n"),
        *("\n\n| {} |\n|---|\n\n", "{} <!-- hidden --> ", "\n\n> {}\n\n", "\n:::\n{}\n:::\n"),
    ]
    words = [f"w{n}" for n in range(40)]
    for _ in range(150):
        text = "".join(rng.choice(forms).format(word) for word in words)
        seen = " ".join(search_texts(text, max_chars=rng.choice([20, 50, 200])))
        assert re.findall(r"\w+", seen) == words, text


@pytest.mark.full
def test_random_text_is_capped_by_tokens():
    from tests.support.model import MODEL, count_tokens

    rng = random.Random(8)
    for _ in range(400):
        text = "\n" + tangled_markdown(rng, "mdx")
        assert_search_text_capped(text, count_tokens, 14, max_tokens=14, tokenizer=MODEL)
