import pytest

from beam_markdown.errors import SettingsError
from beam_markdown.targets.address import Address


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@db/docs?sslmode=require",
        "postgresql://db/docs?password=hunter2&sslmode=require",
        "postgresql://db/docs?sslmode=require&password=hunter2",
    ],
)
def test_a_target_is_named_without_its_password(url):
    address = Address(url, "t")
    assert repr(address) == "t at postgresql://db/docs?sslmode=require"
    assert "hunter2" not in address.scrub(f"cannot reach {url}")


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@db",
        "http://me:hunter2@db:9200",
        "postgresql://me:hunter2/x@db/docs",
        "postgresql://me:x#hunter2@db",
        "opensearch://me:[hunter2@db",
    ],
)
def test_a_bad_url_is_refused_unseen(url):
    with pytest.raises(SettingsError, match="--target must be") as refusal:
        Address(url, "t").connect()
    assert "hunter2" not in str(refusal.value)
