"""Make a commit visible in sections/, changes/ and runs/. Every step can be repeated."""

import io
import time
from typing import NamedTuple

import msgspec

from beam_markdown.errors import RunError
from beam_markdown.output import state
from beam_markdown.output.folder import Output
from beam_markdown.output.state import Commit, run_file
from beam_markdown.stores.local import DRAFTS

_DRAFT_LIFE_SECONDS = 3600


class Transfer(NamedTuple):
    stored: str
    public: str


def looks_like_documents(name: str) -> bool:
    return name.endswith((".jsonl", ".avro")) and "/." not in name


def refuse_foreign_sections(output: Output) -> None:
    for name in output.sections():
        if looks_like_documents(name) and not state.OUR_SHARD(name.removeprefix(state.SECTIONS)):
            raise RunError(
                f"{output.url}/{name} was not written by beam-markdown, and readers would take it "
                "for documents. Move it elsewhere."
            )


def is_published(output: Output, commit: Commit) -> bool:
    return commit.run in output.runs(state.RUNS)


def plan_transfers(output: Output, commit: Commit) -> list[Transfer]:
    """What the run wrote, and any section file that has since gone missing or changed size."""
    present, own = output.sections(), f"{state.DATA}{commit.run:06}-"
    return [
        Transfer(file.name, name)
        for name, file in (commit.change_files() | commit.sections()).items()
        if file.name.startswith(own) or present.get(name) != file.size
    ]


def transfer(output: Output, run: int, transfers: list[Transfer]) -> None:
    def transfer_one(item: Transfer) -> None:
        is_change = item.public.startswith(state.CHANGES)
        try:
            (output.store.move if is_change else output.store.copy)(*item)
        except FileNotFoundError:
            is_done = is_change and item.public in output.store.sizes(state.changes_folder(run))
            if not is_done and output.latest_run() == run:
                raise output.damaged(f"{item.stored} is missing") from None

    list(output.store.each(transfer_one, transfers, at_once=output.store.copies_at_once))
    _make_up_for_delay(output, run)


def _make_up_for_delay(output: Output, run: int) -> None:
    """A slow worker may have overwritten or removed what a later run published: redo that."""
    if output.latest_run() > run:
        restore_sections(output, output.require_latest())


def restore_sections(output: Output, commit: Commit) -> None:
    transfer(output, commit.run, [Transfer(f.name, name) for name, f in commit.sections().items()])
    _remove_old_sections(output, commit)


def _remove_old_sections(output: Output, commit: Commit) -> None:
    current = commit.sections()
    old = [n for n in output.sections() if n not in current and state.OUR_SHARD(n.split("/")[-1])]
    if old:
        list(output.store.each(output.store.delete, old))
        _make_up_for_delay(output, commit.run)


def finish(output: Output, commit: Commit) -> None:
    """Announce a commit whose transfers are done, and drop what it made obsolete."""
    _remove_old_sections(output, commit)
    summary = msgspec.json.format(msgspec.json.encode(commit.summary.to_dict())) + b"\n"
    output.store.put(run_file(state.RUNS, commit.run), io.BytesIO(summary))
    sweep(output, commit)


def complete(output: Output, commit: Commit) -> None:
    """Publish the commit of a run that died before it could."""
    if not is_published(output, commit):
        transfer(output, commit.run, plan_transfers(output, commit))
        finish(output, commit)


def sweep(output: Output, commit: Commit) -> int:
    """Delete unused data of this run and earlier ones; a later one may be at work. Counts them."""
    used = {file.name for file in commit.data_files()}
    unused = [
        name
        for name in output.store.sizes(state.DATA)
        if (run := name.removeprefix(state.DATA).partition("-")[0]).isdecimal()
        and int(run) <= commit.run
        and name not in used
    ]
    unused += [
        name
        for name in output.store.sizes(DRAFTS)
        if (began := name.removeprefix(DRAFTS).partition("-")[0]).isdecimal()
        and int(began) < time.time() - _DRAFT_LIFE_SECONDS
    ]
    list(output.store.each(output.store.delete, unused))
    return len(unused)
