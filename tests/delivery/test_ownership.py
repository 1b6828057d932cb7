import base64

import pytest

from beam_markdown.delivery.ownership import Claim, Ownership, find_path
from beam_markdown.mapping.key_encoding import short_hash, url_token


@pytest.mark.parametrize("name", ["a.md", "ab.md", "abc.md", "a;1.md", "茶 1.md"])
def test_a_path_is_found_in_each_of_its_spellings(name):
    path = f"https://host/{name}"
    wide = base64.urlsafe_b64encode(path.encode("utf-16-le")).decode()
    spellings = [path, url_token(path), url_token(path)[:-1], wide, wide.rstrip("=")]
    assert {find_path(spelling, "key") for spelling in spellings} == {path}
    assert find_path(None, url_token(f"{path};12")) == find_path(None, url_token(path)) == path


def test_a_hash_names_no_file():
    assert {find_path(None, short_hash(str(number))) for number in range(2000)} == {""}


@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("https://d.io/a b.md", "ours"),
        ("https://d.io/a%20b.MD", "ours"),
        ("https://old.io/a.md", "ours"),
        ("https://d.io/beta/a.md", "ours"),
        ("https://d.io/b/a.md", "foreign"),
        ("https://d.io.example/a.md", "foreign"),
        ("https://d.io/my%20drafts/a.md", "unread"),
        ("https://d.io/a.pdf", "unread"),
        ("https://d.io/bad%20one.md", "failed"),
        ("https://d.io/locked/a.md", "failed"),
        ("", "unattributed"),
    ],
)
def test_who_owns_a_path(path, owner):
    ours = [Claim("https://d.io/", exclude=("my drafts/",)), Claim("https://old.io/")]
    failed = {"https://d.io/bad one.md", "https://d.io/locked/"}
    others = [Claim("https://d.io/b/")]
    found = Ownership(ours, others, failed).owner(path)
    assert found == owner
