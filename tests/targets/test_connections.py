"""Targets on servers, whose connections break, stall and are overtaken."""

import signal

import pytest

from beam_markdown.indexing import plan
from tests.support.corpus import corpus
from tests.support.deliveries import assert_in_step, sent
from tests.support.processes import eventually, started
from tests.support.runs import COMMAND, command, run, sections
from tests.support.services import POSTGRES_PASSWORD

pytestmark = pytest.mark.full


def test_the_corpus_before_then_after(source, output, server):
    flags = [f"--target={server.direct_url}", server.flags[1]]
    source.path.rmdir()
    for date in ("before", "after"):
        source.path.unlink(missing_ok=True)
        source.path.symlink_to(corpus(date))
        result = run(source, output, *flags)
    counts = result.summary["documents"]
    expected = {
        "written": counts["add"] + counts["update"],
        "merged": counts["move"],
        "deleted": counts["delete"],
    }
    assert sent(result) == expected
    assert server.documents() == sections(output)


def test_a_server_that_stops_halfway(source, output, server):
    source.fill({f"{n}.md": "# h\ntext\n" * 100 for n in range(40)})
    server.wire.budget = 900_000
    assert "cannot update" in run(source, output, *server.flags, status=1).err
    assert 0 < len(server.documents()) < 4000
    server.wire.budget = float("inf")
    source.delete("0.md")
    run(source, output, *server.flags)
    assert_in_step(output, server)

    server.wire.budget = 0
    source.delete("1.md")
    run(source, output, *server.flags, status=1)
    assert "still needs" in command("prune", output.url, "--keep=0").err
    server.wire.budget = float("inf")
    assert sent(run(source, output, *server.flags)) == {"deleted": 100}
    assert_in_step(output, server)


def test_a_run_that_is_killed_while_it_sends(source, output, server):
    source.fill({f"{n}.md": "# h\ntext\n" * 100 for n in range(200)})
    with started(*COMMAND, "run", source.url, output.url, *server.flags) as process:
        eventually(lambda: len(server.wire.sent) >= 1_000_000, process)
    assert process.returncode == -9
    run(source, output, *server.flags)
    assert_in_step(output, server)


def test_a_rejected_item_holds_back_nothing_and_is_tried_again(source, output, server):
    run(source.fill({f"{n}.md": "old" for n in range(9)}), output, *server.flags)
    key = next(k for k, d in sections(output).items() if d["metadata_storage_name"] == "3.md")
    source.fill({f"{n}.md": "new" for n in range(9)}).delete("8.md")
    with server.rejecting(key):
        result = run(source, output, *server.flags, status=1)
        assert sent(result) == {"written": 7, "deleted": 1, "failed": 1}
        assert f"{source.url}/3.md, key {key}" in result.err
        assert sent(run(source, output, *server.flags, status=1)) == {"failed": 1}
        assert command("status", output.url, "--json").summary["targets"][0]["acknowledged"] == 1
    assert sent(run(source, output, *server.flags)) == {"written": 1}
    assert_in_step(output, server)


def test_no_password_is_shown_or_stored(source, output, server):
    source.write("a.md", "text")
    said = [
        run(source, output, *server.flags),
        command("status", output.url),
        command("verify", output.url, server.flags[0]),
    ]
    server.wire.budget = 0
    said += [
        run(source, output, *server.flags, "--debug", status=1),
        command("verify", output.url, *server.flags, status=2),
    ]
    everything = str(said) + str(output.snapshot())
    assert not any(
        secret in everything for secret in ("hunter2", POSTGRES_PASSWORD[:4], "test-key")
    )


def test_an_unchanged_run_writes_and_scans_nothing(source, output, server):
    run(source.fill({"a.md": "text"}), output, *server.flags)
    assert server.write_marker in server.wire.sent
    server.wire.sent.clear()
    assert not run(source, output, *server.flags).summary["target"]["reconciled"]
    assert server.write_marker not in server.wire.sent


def test_an_outage_loses_none_of_what_had_arrived(source, output, server):
    source.fill({f"{n}.md": "# h\ntext\n" * 100 for n in range(40)})
    server.wire.budget = 900_000
    run(source, output, *server.flags, status=1)
    command("status", output.url, "--check", status=1)
    server.wire.budget = float("inf")
    arrived = len(server.documents())
    assert arrived
    assert sent(run(source, output, *server.flags)) == {"written": 4000 - arrived}
    command("status", output.url, "--check")


def test_connections_are_few_however_many_shards_there_are(source, output, server, monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 1)
    source.fill({f"{n}.md": "text" for n in range(40)})
    run(source, output, *server.flags, "--target-connections=2")
    assert server.wire.connections <= 4  # one to begin, two lanes, and one to end


@pytest.mark.parametrize("older", ["run", "repair", "killed run"])
def test_a_stalled_delivery_cannot_undo_a_newer_one(source, output, server, older):
    files = {f"{n}.md": "first" for n in range(3)}
    run(source.fill(files), output, *server.flags)
    source.fill(dict.fromkeys(files, "outdated"))
    arguments = ["run", source.url, output.url]
    if older == "repair":
        run(source, output)
        arguments = ["verify", output.url, "--repair"]
    server.wire.stall_at = b"outdated"
    with started(*COMMAND, *arguments, *server.flags) as process:
        eventually(server.wire.stalled.is_set, process)
        if older == "killed run":
            process.send_signal(signal.SIGKILL)
        source.fill({"0.md": "newest", "1.md": "first"}).delete("2.md")
        run(source, output, *server.flags)
        run(source, output, *server.flags)
        command("prune", output.url, "--keep=0")
        server.wire.released.set()
        said = process.communicate()[1]
    assert process.returncode != 0
    assert "Nothing was changed" not in said
    assert older == "killed run" or "newer run has taken over" in said
    if server.url.startswith("azure"):  # which can fence nothing off
        eventually(lambda: server.search("outdated") == 3)
    if server.url.startswith("postgres"):
        assert server.documents() == sections(output)
    if server.url.startswith("opensearch") and older != "killed run":
        assert "newest" in [document["content"] for document in server.documents().values()]
    run(source, output, *server.flags)
    assert_in_step(output, server)


def test_a_request_that_is_never_answered_is_sent_again(source, output, server, monkeypatch):
    for timeout in ("postgres_connection.STATEMENT", "opensearch.REQUEST", "azure_search.REQUEST"):
        monkeypatch.setattr(f"beam_markdown.targets.{timeout}_SECONDS", 4)
    server.wire.stall_at = b"unanswered"
    run(source.fill({"a.md": "unanswered"}), output, *server.flags)
    assert server.wire.stalled.is_set()
    assert_in_step(output, server)
