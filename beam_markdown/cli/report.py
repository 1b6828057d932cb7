"""What a pipeline hands back to the command, and how it reads."""

from typing import Any

from msgspec import Struct

from beam_markdown.cli.terminal import counted, say, show
from beam_markdown.job.delivery import TargetReport
from beam_markdown.storage.location import as_folder
from beam_markdown.storage.state import SECTIONS, changes_folder
from beam_markdown.storage.summary import Summary

_SHOWN = 20


class Report(Struct):
    summary: Summary
    target: TargetReport | None
    would_delete: list[dict[str, str]] | None


def list_problems(summary: Summary) -> None:
    if summary.previous_settings:  # a forgotten flag would otherwise go unnoticed
        before = ", ".join(_as_it_was(*setting) for setting in summary.previous_settings.items())
        say(f"note: settings differ from the last run's: {before}.")
        say("Settings are not remembered. If you forgot a flag, run again with it.")
    for warning in summary.warnings[:_SHOWN]:
        say(f"warning: {warning}")
    if len(summary.warnings) > _SHOWN:
        say("There are more warnings; --json lists up to a hundred.")
    for failure in summary.failures:
        say(f"failed: {failure}")
    if summary.files.failed > len(summary.failures):
        say(f"{summary.files.failed:,} failed in all; `beam-markdown status` names every one.")
    if summary.files.failed:
        say("Failed files keep their documents, and are tried again next run.")


def _as_it_was(name: str, value: Any) -> str:
    flag = "--map" if name == "mappings" else f"--{name.replace('_', '-')}"
    if value is None or value is False or value in ("", []):
        return f"{flag} was not given"
    if value is True:
        return f"{flag} was given"
    if name in ("mappings", "index", "data_source"):
        return f"{flag} was another"
    return f"{flag} was {' and '.join(value) if isinstance(value, list) else value}"


def describe_output(summary: Summary, output: str) -> None:
    folder, counts = as_folder(output), summary.documents
    show(f"  sections:  {folder}{SECTIONS}*.{summary.format}")
    if counts.add or counts.update or counts.move or counts.delete:
        show(f"  changes:   {folder}{changes_folder(summary.run)}*.{summary.format}")


def describe_target(report: TargetReport, quiet: bool) -> None:
    if not quiet:
        has_begun = report.written or report.merged or report.deleted or report.failed
        show(f"  target:    {report if has_begun or not report.problem else 'not updated'}")
    if report.unsent_fields and report.written:
        say(f"warning: the target has no field for {', '.join(report.unsent_fields)}")
    for item in report.refused:
        say(f"refused: {item}")
    if report.problem:
        say(f"error: cannot update {report.target}: {report.problem.rstrip('.')}.")
    if not report.is_complete:
        owed = "what is missing" if report.problem else counted(report.failed, "item")
        say(f"The run is committed. The next run with this target sends {owed} again.")
