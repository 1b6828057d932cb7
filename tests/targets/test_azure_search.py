"""What the Azure SDK leaves to us, against the stand-in."""

import base64
import time
from collections import Counter
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from beam_markdown.targets.address import Address
from tests.support.azure_search import AzureSearch, error
from tests.support.definitions import as_flag, index
from tests.support.deliveries import assert_in_step, sent, verify
from tests.support.runs import command, run, sections

pytestmark = pytest.mark.full


@pytest.mark.parametrize(("status", "tries"), [(409, 3), (422, 3), (503, 3), (400, 1)])
def test_only_passing_item_failures_are_retried(source, output, azure, status, tries):
    seen = Counter()
    azure.service.item_status = lambda key: (
        seen.update([key]) or (status if seen[key] < 3 else None)
    )
    run(source.fill({"a.md": "text"}), output, *azure.flags, status=int(status == 400))
    assert list(seen.values()) == [tries]


@pytest.mark.parametrize("request_kind", ["definition", "index"])
@pytest.mark.parametrize(
    ("status", "times", "exit_status"), [(502, 1, 0), (429, 2, 0), (429, 9, 1)]
)
def test_throttling_passes_but_a_full_quota_does_not(
    source, output, azure, request_kind, status, times, exit_status
):
    azure.create("id", "content")
    azure.service.faults[request_kind] = [error(status, "no")] * times
    run(source.fill({"a.md": "text"}), output, *azure.flags, status=exit_status)


def test_batches_are_measured_in_the_bytes_that_are_sent(source, output, azure, monkeypatch):
    real, sizes = AzureSearch.__call__, []
    monkeypatch.setattr(
        AzureSearch, "__call__", lambda self, r: sizes.append(len(r.body)) or real(self, r)
    )
    source.fill({f"{n}.md": "茶" * 2_000_000 for n in range(4)} | {"huge.md": "茶" * 5_400_000})
    assert "huge.md" in run(source, output, *azure.flags, status=1).err
    assert len(azure.documents()) == 4
    assert 12_000_000 < max(sizes) <= 16_000_000


def test_an_index_whose_key_cannot_be_sorted_is_listed_by_skipping(source, output, azure):
    run(source.fill({"a.md": "# h\ntext\n" * 1500}), output, *azure.flags)
    azure.service.definitions[azure.name]["fields"][0]["sortable"] = False
    assert (
        command("verify", output.url, *azure.flags, "--json").summary["target"]["matching"] == 1500
    )


def test_a_created_index_can_be_filtered_and_searched(source, output, azure):
    run(source.fill({"a.md": "x" * 40_000}), output, *azure.flags)
    fields = {field["name"]: field for field in azure.service.definitions[azure.name]["fields"]}
    assert fields["metadata_storage_path"]["filterable"]
    assert fields["content"]["searchable"]
    assert azure.documents() == sections(output)


BLOBS = "https://account.blob.core.windows.net/docs"
TAKEOVER = [f"--base-url={BLOBS}", "--keys=position"]


def token(text, encoding="utf-8"):
    padded = base64.urlsafe_b64encode(text.encode(encoding)).decode()
    return padded.rstrip("=") + str(padded.count("="))


def fill_as_the_indexer_does(azure, blobs, key=token, path=str):
    types = {"content": "String", "metadata_storage_path": "String"}
    definition = index("id", **types, vector="Collection(Edm.Single)") | {"name": azure.name}
    azure.service.definitions[azure.name], azure.service.documents[azure.name] = definition, {}
    for name, text in blobs.items():
        url = f"{BLOBS}/{quote(name)}"
        fields = {"content": text, "metadata_storage_path": path(url), "vector": [0.5]}
        azure.put({"id": key(f"{url};1"), **fields})
    return definition


def test_a_takeover_leaves_right_documents_and_their_vectors(source, output, azure, tmp_path):
    kept = {"a b.md": "one", "茶.md": "two", "notes.txt": "three", ".github/g.md": "four"}
    definition = fill_as_the_indexer_does(azure, kept | {"gone 茶.md": "five"})
    before = azure.documents()
    flags = [*TAKEOVER, as_flag(tmp_path, "index", definition), *azure.flags]
    result = run(source.fill(kept), output, *flags)
    assert (sent(result), result.summary["target"]["spared"]) == ({"deleted": 1}, {"unread": 2})
    assert azure.documents() == {k: d for k, d in before.items() if d["content"] != "five"}


@pytest.mark.parametrize(
    "spelling",
    [
        {"path": token},
        {"path": lambda url: token(url)[:-1]},
        {"path": lambda url: token(url, "utf-16-le")},
        {"path": lambda _: None, "key": lambda text: token(text, "utf-16-le")},
    ],
    ids=["base64 path", "unpadded", "UTF-16 path", "UTF-16 key"],
)
def test_stale_documents_are_found_behind_an_encoding(source, output, azure, spelling):
    fill_as_the_indexer_does(azure, {"gone.md": "1", "gone!.md": "2", "gone!!.md": "3"}, **spelling)
    run(source.fill({"a.md": "text"}), output, *TAKEOVER)
    assert verify(output, azure, status=1).summary["target"]["stale"] == 3


def test_a_field_that_cannot_be_read_back_is_still_made_true(source, output, azure):
    fill_as_the_indexer_does(azure, {"a.md": "old"})["fields"][1]["retrievable"] = False
    assert sent(run(source.fill({"a.md": "new"}), output, *TAKEOVER, *azure.flags)) == {"merged": 1}
    assert [document["content"] for document in azure.documents().values()] == ["new"]
    assert "not checked" in verify(output, azure).err


def test_a_move_that_empties_a_collection(source, output, azure, tmp_path):
    definition = index("id", content="String", tags="Collection(Edm.String)")
    flags = [as_flag(tmp_path, "index", definition), "--map=tags=/front_matter/tags", *azure.flags]
    run(source.fill({"a.md": "---\ntags: [a]\n---\ntext"}), output, *flags)
    assert sent(run(source.fill({"a.md": "text"}), output, *flags)) == {"merged": 1}
    assert [document["tags"] for document in azure.documents().values()] == [[]]
    verify(output, azure)


def test_a_run_right_after_another_waits_until_searches_see_its_writes(
    source, output, azure, monkeypatch
):
    waits = []

    def catch_up(seconds):
        waits.append(seconds)
        azure.service.searchable.clear()

    monkeypatch.setattr("beam_markdown.targets.azure_search.AzureSearchTarget.lag_seconds", 600)
    monkeypatch.setattr(
        "beam_markdown.delivery.opening.time", SimpleNamespace(time=time.time, sleep=catch_up)
    )
    azure.service.searchable[azure.name] = {}
    run(source.fill({"a.md": "one", "b.md": "two"}), output, *azure.flags)
    source.delete("a.md")
    assert sent(run(source, output, *azure.flags)) == {"deleted": 1}
    assert len(waits) == 1
    assert_in_step(output, azure)


def test_a_service_with_no_room_for_marks_is_compared_in_every_run(source, output, azure):
    azure.service.most_indexes = 1
    assert "no mark could be kept" in run(source.fill({"a.md": "text"}), output, *azure.flags).err
    (key,) = sections(output)
    azure.put({"id": key, "content": "tampered"})
    assert sent(run(source, output, *azure.flags)) == {"written": 1}


@pytest.mark.parametrize(
    ("host", "audience"),
    [("windows.net", "azure.com"), ("azure.us", "azure.us"), ("azure.cn", "azure.cn")],
)
def test_each_cloud_is_asked_for_its_own_tokens(monkeypatch, host, audience):
    class Credential:
        def get_token(self, *scopes, **_):
            raise LookupError(*scopes)  # before any request is made

    monkeypatch.delenv("AZURE_SEARCH_API_KEY")
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Credential)
    with pytest.raises(LookupError, match=f"https://search.{audience}/.default"):
        Address(f"https://service.search.{host}").connect().columns("id")
