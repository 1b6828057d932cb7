import os

import pytest

from beam_markdown.stores.location import locate
from beam_markdown.stores.store import Entry
from tests.support.folders import object_store, store_of

FILES = {"a.md": "one", "in/茶 [1]#%.md": "two"}


def test_an_entry_on_disk_is_what_a_scan_gives(source, tmp_path):
    source.fill(FILES)
    (tmp_path / "secret.md").write_text("secret")
    links = {"inside.md": "a.md", "out.md": "../secret.md", "broken.md": "no.md", "folder": "in"}
    for name, target in links.items():
        (source.path / name).symlink_to(target)
    os.mkfifo(source.path / "pipe.md")
    store = store_of(source)
    listed = [item for top in ("", "in/") for item in store.scan(top) if isinstance(item, Entry)]
    assert len(listed) == 5
    assert [store.entry(item.name) for item in listed] == listed
    absent = ["no.md", "in", "out.md", "folder", "folder/茶 [1]#%.md", "a.md/x", "../secret.md"]
    assert [store.entry(name) for name in absent] == [None] * len(absent)
    with pytest.raises(FileNotFoundError):
        locate(tmp_path / "missing", "SOURCE").store.entry("a.md")


@pytest.mark.full
@pytest.mark.parametrize("service", ["s3", "gcs", "azurite"])
def test_an_objects_entry_is_what_a_listing_gives(service):
    with object_store(service) as (make_folder, proxy):
        folder = make_folder().fill(FILES)
        store = store_of(folder)
        listed = list(store.scan("", deep=True))
        proxy.requests.clear()
        assert len(listed) == 2
        assert [store.entry(item.name) for item in listed] == listed
        assert store.entry("no.md") is store.entry("in") is None
        assert not any("prefix" in request.query for request in proxy.requests)
        folder.url = folder.url.replace("/top", "x/top")
        with pytest.raises(FileNotFoundError):
            store_of(folder).entry("a.md")
