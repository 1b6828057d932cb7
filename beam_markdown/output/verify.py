"""Check OUTPUT's files against each other."""

from collections.abc import Iterator
from typing import Any

import msgspec

from beam_markdown.errors import RunError
from beam_markdown.output import publish, state
from beam_markdown.output.folder import Output, checksum
from beam_markdown.output.parts import read_parts
from beam_markdown.output.pruning import pruned_through
from beam_markdown.output.state import Commit, StoredFile, run_file, shard_of
from beam_markdown.output.summary import FileCounts, Summary


def verify_output(output: Output, commit: Commit) -> Iterator[str]:
    """Each way in which the state, sections/, changes/ and runs/ disagree."""
    published = set(output.runs(state.RUNS))
    pruned = pruned_through(output)
    for run in range(min(pruned + 1, commit.run), commit.run + 1):
        if run not in published:
            yield f"{run_file(state.RUNS, run)} is missing"
    yield from _verify_state(output, commit)
    expected = commit.sections()
    for name in output.sections().keys() - expected.keys():
        if publish.looks_like_documents(name):
            yield f"{name} is not part of run {commit.run}"
    yield from _verify_copies(output, expected)
    for run in range(pruned + 1, commit.run + 1):
        if run in published:
            yield from _verify_run(output, run)


def _verify_state(output: Output, commit: Commit) -> Iterator[str]:
    keys: set[str] = set()
    try:
        for reader in read_parts(output, commit.layouts, commit.parts):
            for file in reader.files:
                if shard_of(file.path, commit.shard_count) != reader.part.shard:
                    yield f"{file.path} is in the wrong shard"
                for document in reader.documents(file):
                    if (key := document[reader.layout.schema.key]) in keys:
                        yield f"the key {key} of {file.path} is stored twice"
                    keys.add(key)
    except RunError as error:
        yield str(error)
        return
    if len(keys) != (total := commit.summary.documents.total):
        yield f"the state holds {len(keys):,} documents, but run {commit.run} counted {total:,}"


def _verify_copies(output: Output, files: dict[str, StoredFile]) -> Iterator[str]:
    def check(name: str) -> str:
        try:
            with output.store.open(name) as file:
                return "" if checksum(file) == files[name].crc32 else f"{name} has been altered"
        except FileNotFoundError:
            return f"{name} is missing"

    return filter(None, output.store.each(check, files, lambda name: files[name].size))


def _verify_run(output: Output, run: int) -> Iterator[str]:
    try:
        commit = output.read_sealed(run_file(state.COMMITS, run), Commit)
    except RunError as error:
        yield str(error)
        return
    if not _says_the_same(output.store.read(run_file(state.RUNS, run)), commit.summary):
        yield f"{run_file(state.RUNS, run)} has been altered"
    expected = commit.change_files()
    present = output.store.sizes(state.changes_folder(run))
    for name in filter(publish.looks_like_documents, present.keys() - expected.keys()):
        yield f"{name} is not part of run {run}"
    yield from _verify_copies(output, expected)


def _says_the_same(stored: bytes, summary: Summary) -> bool:
    """A summary may have gained fields since an earlier release wrote the file."""
    try:
        values = msgspec.json.decode(stored, type=dict[str, Any])
    except msgspec.DecodeError:
        return False
    now = summary.to_dict()
    if isinstance(values.get("files"), dict):
        values["files"] = msgspec.to_builtins(FileCounts()) | values["files"]
    return "documents" in values and values.items() <= now.items()
