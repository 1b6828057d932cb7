import gzip
from types import SimpleNamespace

import pytest

from tests.support.definitions import as_flag
from tests.support.folders import object_store, store_of
from tests.support.loopback import json_response
from tests.support.runs import assert_true_to, command, run, sections

pytestmark = pytest.mark.full


@pytest.fixture(params=["s3", "gcs", "azurite"])
def remote(request):
    with object_store(request.param) as (make_folder, proxy):
        yield make_folder().fill({"a.md": "one", "b.md": "two"}), proxy


def is_listing(request):
    return "prefix" in request.query


def test_an_unchanged_run_reads_no_object(remote, output):
    source, proxy = remote
    run(source, output)
    proxy.requests.clear()
    run(source, output)
    assert proxy.requests
    assert all(map(is_listing, proxy.requests))


@pytest.mark.parametrize("fault", [json_response(503, {}), None], ids=["503", "dropped"])
def test_passing_faults_are_retried(remote, output, fault):
    source, proxy = remote
    seen = set()
    proxy.interfere = lambda request: (
        request.target not in seen and (seen.add(request.target) or fault)
    )
    run(source, output)
    assert len(seen) >= 3
    assert len(sections(output)) == 2


def test_a_listing_that_fails_on_a_later_page_deletes_nothing(remote, output, monkeypatch):
    source, proxy = remote
    run(source, output)
    monkeypatch.setattr("beam_markdown.stores.object_store.ObjectStore.page_size", 1)
    later = {"continuation-token", "pageToken", "marker"}
    proxy.interfere = lambda request: bool(later & request.query.keys()) and json_response(403, {})
    assert "cannot list the folder" in run(source, output, "--max-shrink=1", status=2).err
    assert len(sections(output)) == 2


def test_an_object_that_cannot_be_read_keeps_its_documents(remote, output):
    source, proxy = remote
    run(source, output)
    source.write("a.md", "edited")
    proxy.interfere = lambda request: request.path.endswith("a.md") and json_response(403, {})
    assert "a.md: cannot be read" in run(source, output, status=1).err
    assert len(sections(output)) == 2
    proxy.interfere = lambda request: False
    run(source, output)
    assert_true_to(source, output)


def test_a_missing_bucket_is_an_error(remote, output):
    source, _ = remote
    missing = source.url.replace("/top", "x/top")
    result = command("run", missing, output.url, "--max-shrink=1", *source.flags, status=2)
    assert "cannot list the folder" in result.err


def test_worker_processes_get_the_storage_options_and_store_none(remote, caplog):
    source, _ = remote
    output = SimpleNamespace(url=f"{source.url}-out", flags=source.flags)
    workers = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]
    caplog.set_level("INFO")
    result = run(
        source, output, *workers, "--s3_access_key_id=me", "--s3_secret_access_key=hunter2"
    )
    assert result.counts("documents") == {"add": 2}
    status = command("status", output.url, "--json", *source.flags)
    assert "harness" in caplog.text  # so the workers' own log is in it
    said = result.out + result.err + status.out + caplog.text
    assert not any(secret in said for secret in ("hunter2", "AccountKey"))


def test_a_data_source_names_the_container(output, tmp_path):
    with object_store("azurite") as (make_folder, _):
        source = make_folder().fill({"a.md": "text"})
        account, container, folder = source.url.rsplit("/", 2)
        flag = as_flag(tmp_path, "data-source", {"container": {"name": container, "query": folder}})
        command("run", account, output.url, flag, *source.flags)
        assert_true_to(source, output)
        assert "container" in command("run", f"{account}/other", output.url, flag, status=2).err


def test_one_failed_copy_does_not_leave_a_run_unfinished(source):
    with object_store("gcs") as (make_folder, proxy):
        output, refused = make_folder(), []

        def refuse_once(request):
            if "/rewriteTo/" not in request.path or refused:
                return False
            refused.append(request)
            return json_response(503, {})

        proxy.interfere = refuse_once
        run(source.fill({"a.md": "one"}), output)
        assert refused
        assert_true_to(source, output)


def test_a_conflict_on_s3_is_tried_again(monkeypatch):
    monkeypatch.setattr("beam_markdown.stores.s3._CONFLICT_PAUSES", (0, 0, 0))
    conflict = (409, {}, b"<Error><Code>ConditionalRequestConflict</Code></Error>")
    with object_store("s3") as (make_folder, proxy):
        store, answers = store_of(make_folder()), [conflict] * 5
        proxy.interfere = lambda request: answers.pop() if answers else False
        with pytest.raises(OSError, match="keep getting in the way"):
            store.create("commit", b"first")
        assert store.create("commit", b"second")
        assert not store.create("commit", b"third")
        assert store.read("commit") == b"second"


@pytest.mark.parametrize("service", ["s3", "azurite"])
def test_an_object_stored_with_gzip_is_unpacked(service, output):
    with object_store(service) as (make_folder, _):
        source = make_folder()
        source.write_encoded("a.md", gzip.compress(b"# Tea\ntext\n"), "gzip")
        source.write_encoded("large.md", gzip.compress(b"a" * 5000), "gzip")
        if service == "s3":
            source.write_encoded("cut.md", gzip.compress(b"# Tea\ntext\n")[:-9], "gzip")
        said = run(source, output, "--max-file-bytes=1000", status=1).err
        assert [document["content"] for document in sections(output).values()] == ["text\n"]
        assert "large.md: is larger than 1,000 bytes" in said
        assert service != "s3" or "does not unpack" in said
