"""What the Azure SDK leaves to us, against the stand-in."""

from collections import Counter

import pytest

from tests.support.azure_search import AzureSearch, error
from tests.support.indexes import search_index
from tests.support.runs import command, run, sections

pytestmark = pytest.mark.full


@pytest.fixture
def azure():
    with search_index("azure") as index:
        yield index


@pytest.mark.parametrize(("status", "tries"), [(409, 3), (422, 3), (503, 3), (400, 1)])
def test_only_passing_item_failures_are_retried(source, output, azure, status, tries):
    seen = Counter()
    azure.service.item_status = lambda key: (
        seen.update([key]) or (status if seen[key] < 3 else None)
    )
    run(source.fill({"a.md": "text"}), output, *azure.flags, status=int(status == 400))
    assert list(seen.values()) == [tries]


@pytest.mark.parametrize(("status", "exit_status"), [(502, 0), (429, 1)])
def test_a_bad_gateway_passes_but_a_full_quota_does_not(
    source, output, azure, monkeypatch, status, exit_status
):
    real, faults = AzureSearch._index, [error(status, "no")]
    monkeypatch.setattr(AzureSearch, "_index", lambda *all: faults.pop() if faults else real(*all))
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
