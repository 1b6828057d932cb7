"""beam-markdown status."""

from argparse import Namespace
from typing import Any

import msgspec

from beam_markdown.cli.opening import opened_output
from beam_markdown.cli.terminal import counted, print_json, print_result
from beam_markdown.delivery.backlog import is_behind
from beam_markdown.documents.settings import Settings
from beam_markdown.output import state
from beam_markdown.output.cursors import Cursor, read_cursors
from beam_markdown.output.parts import failed_files
from beam_markdown.output.state import Commit, run_file

_RUNS_SHOWN = 10
_ACTIONS = ("add", "update", "move", "delete", "total")


def main(arguments: Namespace) -> int:
    with opened_output(arguments) as (output, commit):
        published = output.runs(state.RUNS)
        runs = []
        for run in published[-_RUNS_SHOWN:]:
            try:
                runs.append(msgspec.json.decode(output.store.read(run_file(state.RUNS, run))))
            except msgspec.DecodeError:
                raise output.damaged(f"{run_file(state.RUNS, run)} is unreadable") from None
        failures = sorted(failed_files(output, commit))
        cursors = list(read_cursors(output).values())
        behind = [cursor.target for cursor in cursors if is_behind(output, commit, cursor)]
    is_finished = commit.run in published
    status = int(arguments.check and bool(behind or failures or not is_finished))
    if arguments.json:
        print_json(
            commit.summary.to_dict()
            | {
                "finished": is_finished,
                "runs": runs,
                "failures": [failure._asdict() for failure in failures],
                "targets": [
                    msgspec.to_builtins(cursor) | {"is_behind": cursor.target in behind}
                    for cursor in cursors
                ],
            }
        )
        return status
    _show_overview(commit)
    for cursor in cursors:
        print_result(f"Target:    {cursor.target} {_progress(cursor, cursor.target in behind)}")
    _show_runs(runs)
    if not is_finished:
        print_result(
            f"Run {commit.run} is committed but not yet published. The next run finishes it."
        )
    if failures:
        print_result("")
    for failure in failures:
        print_result(f"failed: {failure}")
    return status


def _show_overview(commit: Commit) -> None:
    summary = commit.summary
    defaults = Settings().to_dict()
    chosen = {
        name: value
        for name, value in summary.settings.items()
        if value != defaults.get(name) or name in ("submode", "header_depth", "keys")
    }
    if index := chosen.get("index"):
        chosen["index"] = [field["name"] for field in index["fields"]]
    files = sum(part.files for part in commit.parts)
    print_result(f"Source:    {summary.source}")
    print_result(f"Base URL:  {summary.base_url}")
    print_result(
        f"Settings:  format={summary.format} " + " ".join(f"{k}={v}" for k, v in chosen.items())
    )
    print_result(
        f"Holds:     {counted(summary.documents.total, 'document')} of {counted(files, 'file')}"
    )


def _progress(cursor: Cursor, is_behind: bool) -> str:
    """As of its last delivery. Only `verify` and a run look at the index itself."""
    if not cursor.is_loaded:
        return "is behind: its last delivery did not finish"
    progress = f"was sent run {cursor.sent}"
    if cursor.retry:
        progress += f" but for {counted(len(cursor.retry), 'item')}"
    if spared := sum(cursor.spared.values()):
        progress += f", and held {counted(spared, 'document')} of others when last compared"
    return f"is behind: it {progress}" if is_behind else progress


def _show_runs(runs: list[Any]) -> None:
    print_result("")
    print_result(
        f"{'run':>5}  {'started (UTC)':19}" + "".join(f"{n:>11}" for n in (*_ACTIONS, "failed"))
    )
    for run in runs:
        counts = [*(run["documents"][action] for action in _ACTIONS), run["files"]["failed"]]
        started = run["started"][:19].replace("T", " ")
        print_result(f"{run['run']:>5}  {started}" + "".join(f"{count:>11,}" for count in counts))
