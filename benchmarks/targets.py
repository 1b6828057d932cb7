"""A full load against a bare loop over the client's bulk call, and an unchanged run."""

import json
import time
from itertools import islice
from statistics import median

import apache_beam as beam
import psycopg
from azure.core.credentials import AzureKeyCredential
from azure.search.documents import SearchClient
from opensearchpy import helpers
from psycopg.types.json import Jsonb

from beam_markdown import SyncTarget
from beam_markdown.documents.schema import section_schema
from beam_markdown.targets.address import Address
from benchmarks import inputs
from benchmarks.measure import OURS, call, header, process, ratio, row, seconds, sized, take_turns
from tests.support.indexes import search_index


def batches(output):
    documents = (json.loads(line) for path in output.glob("sections/*") for line in path.open("rb"))
    return iter(lambda: list(islice(documents, 1000)), [])


def bare_postgres(index, output):
    with psycopg.connect(index.direct_url, autocommit=True) as connection:
        for batch in batches(output):
            rows = [[Jsonb(v) if isinstance(v, dict) else v for v in d.values()] for d in batch]
            connection.cursor().executemany(
                f"INSERT INTO {index.name} VALUES ({', '.join(['%s'] * 10)})", rows
            )


def bare_opensearch(index, output):
    actions = ({"_id": d["id"], "_source": d} for batch in batches(output) for d in batch)
    helpers.bulk(index.client, actions, chunk_size=1000, index=index.name)
    index.client.indices.refresh(index=index.name)


def bare_azure(index, output):
    client = SearchClient(
        index.direct_url.removeprefix("azure+"), index.name, AzureKeyCredential("test-key")
    )
    for batch in batches(output):
        client.upload_documents(
            [d | {"front_matter": json.dumps(d["front_matter"])} for d in batch]
        )


def sync(index, output):
    with beam.Pipeline("FnApiRunner") as pipeline:
        report = pipeline | SyncTarget(output, index.direct_url, index.name)
        report | beam.Map(lambda done: done.require_complete())


def flags_of(index):
    return f"--target={index.direct_url}", f"--target-index={index.name}"


def timed(kind, load, output):
    def measure():
        with search_index(kind) as index:
            target = Address(index.direct_url, index.name).connect()
            target.create(section_schema(6, False), None, None)
            target.close()
            # Lets the server finish with the index of the turn before.
            time.sleep(sized(2000) / 1000)
            return call(lambda: load(index, output))

    return measure


def added_to_an_unchanged_run(kind, source, output):
    with search_index(kind) as index:
        run = (*OURS, "run", source, output)
        flags = flags_of(index)
        process(*run, *flags)
        plain, delivering = take_turns(
            9, {"plain": lambda: process(*run), "target": lambda: process(*run, *flags)}
        ).values()
    return median(a.seconds - b.seconds for a, b in zip(delivering, plain, strict=True))


def main(scratch):
    source, output = inputs.write(scratch / "source", inputs.corpus_files()), scratch / "output"
    process(*OURS, "run", source, output)

    def command(index, output):
        process(*OURS, "run", source, output, *flags_of(index))

    names = ("bare loop", "`run` (share of its speed)", "`SyncTarget`", "added to an unchanged run")
    header("Full load of the corpus", *names)
    for name, kind, bare in (
        ("PostgreSQL", "postgres", bare_postgres),
        ("OpenSearch", "opensearch", bare_opensearch),
        ("Azure (stand-in)", "azure", bare_azure),
    ):
        turns = {load: timed(kind, load, output) for load in (bare, command, sync)}
        if kind == "opensearch":  # or the first to play would wait for the JVM to warm up
            turns[bare](), turns[command]()
        theirs, *ours = take_turns(3, turns).values()
        shares = (f"{seconds(costs)} ({ratio(theirs, costs):.0%})" for costs in ours)
        added = added_to_an_unchanged_run(kind, source, output)
        row(name, seconds(theirs), *shares, f"{added:.2f} s")
