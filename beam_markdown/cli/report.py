"""What a run hands back to the command, and how it reads."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from beam_markdown.cli.followup import FollowupReport
from beam_markdown.cli.terminal import print_json, print_message, print_result
from beam_markdown.indexing.settings_guard import flag_of
from beam_markdown.mapping.fields import PATH
from beam_markdown.output.state import SECTIONS, changes_folder
from beam_markdown.output.summary import Summary
from beam_markdown.stores.location import as_folder

_SHOWN = 20


class Report(Struct):
    summary: Summary
    followup: FollowupReport
    would_delete: list[dict[str, str]] | None


def stale_documents(changes: Iterable[Mapping[str, Any]]) -> list[dict[str, str]]:
    deletes = sorted((c[PATH], c["id"]) for c in changes if c["action"] == "delete")
    return [{"id": key, PATH: path} for path, key in deletes]


def print_report(report: Report, output: str, as_json: bool, is_new: bool = True) -> None:
    """Unless it `is_new`, the summary is that of an earlier run, which still holds."""
    summary = report.summary
    if not is_new:
        print_message(f"OUTPUT is up to date at run {summary.run}.")
        report.followup.describe(quiet=as_json)
        return
    _list_problems(summary)
    if as_json:
        extras = {} if report.would_delete is None else {"would_delete": report.would_delete}
        print_json(summary.to_dict() | report.followup.to_dict() | extras)
    else:
        for stale in report.would_delete or ():
            print_result(f"would delete {stale['id']} of {stale[PATH]}")
        for line in str(summary).split("\n"):
            print_result(line)
        if not summary.dry_run:
            _describe_output(summary, output)
    report.followup.describe(quiet=as_json)


def _list_problems(summary: Summary) -> None:
    if summary.why_full:
        print_message(f"note: this was a full run, because {summary.why_full}.")
    if summary.previous_settings:
        before = ", ".join(_as_it_was(*setting) for setting in summary.previous_settings.items())
        print_message(f"note: settings differ from the last run's: {before}.")
    for warning in summary.warnings[:_SHOWN]:
        print_message(f"warning: {warning}")
    if len(summary.warnings) > _SHOWN:
        print_message("There are more warnings; --json lists up to a hundred.")
    for failure in summary.failures:
        print_message(f"failed: {failure}")
    if summary.files.failed > len(summary.failures):
        print_message(
            f"{summary.files.failed:,} failed in all; `beam-markdown status` names every one."
        )
    if summary.files.failed:
        print_message("Failed files keep their documents, and are tried again next run.")


def _as_it_was(name: str, value: Any) -> str:
    flag = flag_of(name)
    if value is None or value is False or value in ("", []):
        return f"{flag} was not given"
    if value is True:
        return f"{flag} was given"
    if name in ("mappings", "index", "data_source"):
        return f"{flag} was another"
    return f"{flag} was {' and '.join(value) if isinstance(value, list) else value}"


def _describe_output(summary: Summary, output: str) -> None:
    folder, counts = as_folder(output), summary.documents
    print_result(f"  sections:  {folder}{SECTIONS}*.{summary.format}")
    if counts.add or counts.update or counts.move or counts.delete:
        print_result(f"  changes:   {folder}{changes_folder(summary.run)}*.{summary.format}")
