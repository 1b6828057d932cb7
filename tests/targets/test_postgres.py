"""What is particular to PostgreSQL."""

import hashlib
import random
import re
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from beam_markdown.cli.progress import _Progress
from beam_markdown.indexing import plan
from beam_markdown.indexing.progress import PROGRESS
from tests.support.deliveries import assert_in_step, sent, verify
from tests.support.indexes import search_index
from tests.support.processes import eventually, started
from tests.support.runs import COMMAND, command, run
from tests.support.services import port_of

pytestmark = pytest.mark.full


@contextmanager
def role(postgres, options=""):
    """A user with no rights, and the flags that log in as that."""
    name = f"r{uuid.uuid4().hex}"
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'secret' {options}")
    url = f"postgresql://{name}:secret@127.0.0.1:{port_of('postgres')}/postgres"
    try:
        yield name, [f"--target={url}", postgres.flags[1]]
    finally:
        postgres.sql(f"DROP OWNED BY {name}")


def test_a_killed_runs_statement_that_is_already_at_the_server(source, output, postgres):
    run(source.fill({"a.md": "first"}), output, *postgres.flags)
    lock = random.randrange(2**31)
    postgres.sql(
        f"CREATE FUNCTION {postgres.name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "IF current_setting('application_name') = 'slow' THEN "
        f"PERFORM pg_advisory_xact_lock({lock}); END IF; RETURN NULL; END $$"
    )
    postgres.sql(
        "CREATE TRIGGER stall BEFORE INSERT ON THE_TABLE FOR EACH STATEMENT "
        f"EXECUTE FUNCTION {postgres.name}()"
    )
    postgres.sql(f"SELECT pg_advisory_lock({lock})")
    waiting = f"SELECT FROM pg_locks WHERE objid = {lock} AND NOT granted"
    slow = f"--target={postgres.direct_url}?application_name=slow"
    source.write("a.md", "stalled")
    with started(*COMMAND, "run", source.url, output.url, slow, postgres.flags[1]) as process:
        eventually(lambda: postgres.sql(waiting).rowcount, process)
    run(source.fill({"a.md": "newest"}), output, *postgres.flags)
    postgres.sql(f"SELECT pg_advisory_unlock({lock})")
    postgres.sql(f"SELECT pg_advisory_xact_lock({lock})")  # granted once the statement has ended
    assert_in_step(output, postgres)
    assert len(output.names("_state/targets")) == 1  # two spellings of one URL


def test_one_url_that_the_environment_points_at_two_databases(
    source, output, postgres, monkeypatch
):
    import psycopg

    url = postgres.direct_url.removesuffix("/postgres")
    staging, prod = (f"d{uuid.uuid4().hex}" for _ in range(2))
    for database in (staging, prod):
        postgres.sql(f"CREATE DATABASE {database}")
    for text in ("old", "new"):
        source.write("a.md", text)
        for database in (staging, prod):
            monkeypatch.setenv("PGDATABASE", database)
            result = run(source, output, f"--target={url}")
            assert (sent(result), result.summary["target"]["reconciled"]) == ({"written": 1}, False)
            with psycopg.connect(url) as connection:
                assert connection.execute("SELECT content FROM sections").fetchall() == [(text,)]
    assert len(command("status", output.url, "--check", "--json").summary["targets"]) == 2


@pytest.mark.parametrize("allowed", [4, 1])
def test_more_workers_than_connections(source, output, postgres, monkeypatch, allowed):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 4)
    monkeypatch.setattr("beam_markdown.targets.retry.BACKOFF_SECONDS", (0.2, 0.5, 1, 2, 4, 8, 16))
    source.fill({f"{n}.md": "# h\ntext\n" * 20 for n in range(45)})
    with role(postgres, f"CONNECTION LIMIT {allowed}") as (name, flags):
        postgres.sql(f"GRANT CREATE ON SCHEMA public TO {name}")
        postgres.sql("CREATE TABLE THE_TABLE (id text PRIMARY KEY, content text)")
        postgres.sql(f"GRANT ALL ON THE_TABLE TO {name}")
        postgres.sql(f"REVOKE CREATE ON SCHEMA public FROM {name}")
        workers = ["--direct_running_mode=multi_threading", "--direct_num_workers=8"]
        assert sent(run(source, output, *flags, *workers)) == {"written": 900}


def test_a_user_who_may_only_write_the_rows(source, output, postgres):
    postgres.create("id", "content", "metadata_storage_path")
    with role(postgres) as (name, flags):
        postgres.sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON THE_TABLE TO {name}")
        assert "no mark could be kept" in run(source.fill({"a.md": "1"}), output, *flags).err
        assert not run(source.fill({"b.md": "2"}), output, *flags).summary["target"]["reconciled"]
        postgres.sql("UPDATE THE_TABLE SET content = 'tampered'")
        assert sent(run(source, output, *flags)) == {"written": 2}


def test_a_locked_row_is_not_waited_for(source, output, postgres, monkeypatch):
    monkeypatch.setattr("beam_markdown.targets.postgres_connection.LOCK_SECONDS", 0.1)
    run(source.fill({"a.md": "old", "b.md": "old"}), output, *postgres.flags)
    source.fill({"a.md": "new"}).delete("b.md")
    with postgres.connection.transaction():
        postgres.sql("SELECT FROM THE_TABLE WHERE metadata_storage_name = 'a.md' FOR UPDATE")
        result = run(source, output, *postgres.flags, status=1)
    assert "lock timeout" in result.err
    assert sent(result) == {"deleted": 1}
    run(source, output, *postgres.flags)
    assert_in_step(output, postgres)


def test_a_long_list_of_checksums_is_stored(source, output, postgres):
    sums = "".join(
        f"{hashlib.sha256(bytes(n % 256) + str(n).encode()).hexdigest()}\n" for n in range(20_000)
    )
    run(source.fill({"sums.md": sums}), output, *postgres.flags)
    assert_in_step(output, postgres)


def test_a_mapped_title_is_text(source, output, postgres):
    source.fill({"a.md": "---\ntitle: Tea\n---\ntext", "b.md": "text"})
    flags = ["--map=title=/front_matter/title", *postgres.flags]
    run(source, output, *flags)
    run(source.fill({"c.md": "---\ntitle: 1984\n---\ntext"}), output, *flags)
    assert postgres.sql("SELECT FROM THE_TABLE WHERE title IN ('Tea', '1984')").rowcount == 2
    verify(output, postgres)


def test_nothing_outlives_a_transaction_as_poolers_need(source, output, postgres):
    run(source.fill({"a.md": "# h\ntext\n" * 8000}), output, *postgres.flags)
    assert postgres.wire.sent.count(b"json_populate_recordset") == 8
    assert not re.search(rb"(?s)P.{4}_pg3_", postgres.wire.sent)  # a named prepared statement
    assert b"SET TIME" not in postgres.wire.sent


def test_a_missing_password_is_reported_without_retries(source, output, monkeypatch):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    waits = []
    monkeypatch.setattr("beam_markdown.targets.retry.time", SimpleNamespace(sleep=waits.append))
    url = f"postgresql://test@127.0.0.1:{port_of('postgres')}/postgres"
    flags = [f"--target={url}", "--target-index=sections"]
    result = command("run", source.fill({"a.md": "text"}).url, output.url, *flags, status=1)
    assert "no password supplied" in result.err
    assert "target:    not updated" in result.out
    assert waits == []


def test_progress_counts_what_is_sent(source, output, caplog):
    with search_index("postgres") as target, caplog.at_level("INFO", PROGRESS.name):
        run(source.fill({"a.md": "# A\none\n# B\ntwo\n"}), output, *target.flags)
    progress = _Progress()
    for record in caplog.records:
        progress.emit(record)
    assert progress.line().startswith("Committed; 2 items sent to the target")
