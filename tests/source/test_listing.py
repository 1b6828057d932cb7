"""However a listing is shared out, it finds each file once, in tasks of bounded size."""

import math
import os
import random
from bisect import bisect_left
from hashlib import md5
from itertools import groupby

import pytest

from beam_markdown.documents.options import load_settings
from beam_markdown.source import folder, walk
from beam_markdown.source.folder import Listing, Source
from beam_markdown.stores import location
from beam_markdown.stores.object_store import ObjectStore
from beam_markdown.stores.store import Entry, Folder
from tests.support.folders import object_store
from tests.support.loopback import json_response
from tests.support.runs import assert_true_to, run

COUNT = 20_000
SHAPES = {
    "flat numbers": lambda: [f"page-{n:07}.md" for n in range(COUNT)],
    "flat hashes": lambda: [md5(b"%d" % n).hexdigest() + ".md" for n in range(COUNT)],
    "flat Chinese": lambda: [f"{chr(0x4E00 + n // 4)}{n}.md" for n in range(COUNT)],
    "2,500 folders": lambda: [f"{n % 2500}/{n}.md" for n in range(COUNT)],
    "one huge folder": lambda: [
        *(f"d{n}/a.md" for n in range(2500)),
        *(f"d1234/x/y/z/2024/{n}.md" for n in range(COUNT)),
    ],
}


class KeysOnly(ObjectStore):
    """A bucket with more keys than an emulator can be filled with. It can only list them."""

    client_errors = ()

    def __init__(self, keys):
        super().__init__("")
        self.keys, self.given, self.listings = sorted(keys), 0, 0

    def _list(self, prefix, delimiter, start, page_size):
        self.listings += 1
        at = bisect_left(self.keys, max(prefix, start))
        keys = (self.keys[n] for n in range(at, bisect_left(self.keys, prefix + "\U0010ffff" * 9)))
        for name, _ in groupby(
            keys, lambda key: "".join(key[len(prefix) :].partition(delimiter or "\0")[:2])
        ):
            self.given += 1
            is_folder = delimiter and name.endswith("/")
            yield Folder(prefix + name) if is_folder else Entry(prefix + name, 1, "v")


KeysOnly.__abstractmethods__ = frozenset()


@pytest.fixture
def bucket(monkeypatch):
    def source_over(store, **options):
        monkeypatch.setattr(location, "_connect", lambda _: store)
        return Source.at("s3://bucket", load_settings(**options))

    return source_over


def in_rounds(source, budgets):
    """All that was listed, and how many files each task gave."""
    groups, whole, sizes, firsts = [[source.first_task]], Listing(), [], 0
    for budget in (*budgets, math.inf):
        turns = [list(source.take_turn(tasks, budget)) for tasks in groups]
        groups = [item.tasks for turn in turns for item in turn if not isinstance(item, Listing)]
        for turn in turns:
            listings = [item for item in turn if isinstance(item, Listing)]
            sizes.append(sum(len(listing.entries) for listing in listings))
            for listing in listings:
                firsts += listing.is_first
                whole.add(listing)
    assert (groups, firsts) == ([], 1)
    return whole, sizes


def names(listing):
    return sorted(entry.name for entry in listing.entries)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_task_lists_much_of_a_bucket(bucket, shape):
    store = KeysOnly(SHAPES[shape]())
    whole, sizes = in_rounds(bucket(store), (40, 200, 200, 200))
    assert names(whole) == store.keys
    assert max(sizes) <= COUNT / 100


@pytest.mark.parametrize("seed", range(30))
def test_odd_keys_are_each_listed_once(bucket, seed):
    rng = random.Random(seed)
    letters = "ab/0. \ud7ff\ue000\U0010ffff茶"
    keys = {"".join(rng.choices(letters, k=rng.randint(0, 5))) for _ in range(300)}
    source = bucket(KeysOnly(keys), include="*", hidden=True)
    expected = names(next(source.walk_all()))
    assert len(expected) > 100
    assert names(in_rounds(source, [rng.randint(1, 9) for _ in range(3)])[0]) == expected


@pytest.mark.parametrize("fault", ["no order", "no start"])
def test_a_server_that_cannot_list_a_range_is_listed_whole(bucket, fault):
    class Imitation(KeysOnly):
        def _list(self, prefix, delimiter, start, page_size):
            keys = list(super()._list(prefix, delimiter, "", page_size))
            return iter(keys if fault == "no start" else keys[1::2] + keys[::2])

    store = Imitation(f"{n:03}.md" for n in range(100))
    assert names(in_rounds(bucket(store), (10, 10))[0]) == store.keys


def test_a_large_excluded_folder_is_jumped_over(bucket):
    store = KeysOnly(["a.md", *(f"m/{n}.md" for n in range(50_000)), "m0.md", "z.md"])
    whole, _ = in_rounds(bucket(store, exclude="m/"), (2000, 10_000))
    assert names(whole) == ["a.md", "m0.md", "z.md"]
    assert store.given < 10_000


def test_without_ranges_a_bucket_is_shared_out_by_folder(bucket, monkeypatch):
    monkeypatch.setattr(walk, "_LARGE_FOLDER", 500)
    store = KeysOnly([*SHAPES["2,500 folders"](), *(f"7/{n % 50}/x{n}.md" for n in range(COUNT))])
    store.lists_ranges = False
    whole, sizes = in_rounds(bucket(store), (40, 200, 200, 200))
    assert names(whole) == store.keys
    assert max(sizes) <= COUNT / 10


@pytest.mark.parametrize(
    "name", ["{}.md", "{}/a.md", "x/y/{}.md"], ids=["flat", "many folders", "one huge folder"]
)
def test_no_task_looks_at_much_of_a_disk(source, name, monkeypatch):
    monkeypatch.setattr(walk, "_NAMES_PER_TASK", 50)
    source.fill({name.format(n): "" for n in range(600)} | {"small/a.md": ""})
    beside = (source.path / name.format(0)).parent
    for n, target in enumerate(["/", "/etc/hostname", source.path / "small/a.md", "broken"] * 5):
        (beside / f"link{n}.md").symlink_to(target)
    (beside / os.fsdecode(b"\xff.md")).touch()
    listed = Source.at(source.url, load_settings())
    whole, sizes = in_rounds(listed, (5, 50))
    (expected,) = listed.walk_all()
    assert sorted(map(repr, whole.entries)) == sorted(map(repr, expected.entries))
    assert sorted(whole.skipped) == sorted(expected.skipped)
    assert (len(whole.entries), len(whole.skipped)) == (612, 10)
    assert max(sizes) <= 50


@pytest.mark.full
@pytest.mark.parametrize("service", ["s3", "gcs", "azurite"])
def test_a_run_over_a_listing_in_many_tasks(service, output, monkeypatch):
    monkeypatch.setattr(folder, "_OBJECT_BUDGETS", (3, 3))
    monkeypatch.setattr(walk, "_LARGE_FOLDER", 20)
    files = {f"{top}/{n} +&.md": "text" for top in [*"abcdefghijklmnop", "茶"] for n in range(3)}
    with object_store(service) as (make_folder, proxy):
        source = make_folder().fill(files)
        proxy.requests.clear()
        assert run(source, output, "--runner=FnApiRunner").counts("files") == {"new": len(files)}
        assert sum("prefix" in request.query for request in proxy.requests) > 16
        assert_true_to(source, output)

        def refuse_one_part(request):
            query = request.query
            start = query.get("start-after") or query.get("startOffset") or query.get("prefix", "")
            return start.startswith("top/f") and json_response(403, {})

        proxy.interfere = refuse_one_part
        assert (
            "list"
            in run(
                source, output, "--runner=FnApiRunner", status=1 if service == "azurite" else 2
            ).err
        )
        proxy.interfere = lambda request: False
        assert_true_to(source, output)
