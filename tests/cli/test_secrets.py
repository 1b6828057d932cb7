import pytest

from beam_markdown.cli.secrets import has_password
from tests.support.runs import command

URLS = [
    "postgresql://me:hunter2@127.0.0.1:9/db",
    "postgresql://me:a/hunter2 #?='@x@127.0.0.1:9/db",
    "opensearch+https://me@corp:hunter2@127.0.0.1:9",
    "postgresql://127.0.0.1:9/db?sslmode=require&password=hunter2",
    "host=127.0.0.1 password='a hunter2'",
]
PLACES = [
    "URL",
    "--target URL run SOURCE OUTPUT",
    "run SOURCE OUTPUT URL",
    "run SOURCE URL",
    "run URL OUTPUT",
    "run SOURCE OUTPUT --taget URL",
    "run SOURCE OUTPUT --taget=URL",
    "run SOURCE OUTPUT --target-index URL",
    "run SOURCE OUTPUT --format URL",
    "run SOURCE OUTPUT --max-chars=URL",
    "run SOURCE OUTPUT --json --exclude URL",
    "run SOURCE OUTPUT --index URL",
    "run SOURCE OUTPUT --json=URL",
    "run SOURCE OUTPUT --direct_num_workers=URL",
    "verify OUTPUT URL",
    "verify URL",
    "status --target URL",
    "split URL",
    "search words URL",
    "prune OUTPUT --keep URL",
]


@pytest.mark.parametrize("place", PLACES)
def test_a_misplaced_password_is_never_printed(source, output, place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = place.replace("SOURCE", source.fill({"a.md": "text"}).url).replace("OUTPUT", output.url)
    for url in URLS:
        result = command(*(word.replace("URL", url) for word in line.split()), status=2)
        assert "hunter2" not in result.out + result.err
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize(
    "text", ["https://d.io:8080/@scope/{page}", "https://d.io/a:b@c", "reset-password=x.md"]
)
def test_other_text_is_not_taken_for_one(text):
    assert not has_password(text)
