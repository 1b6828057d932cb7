"""What a pipeline hands back to the command, and how it reads."""

from msgspec import Struct

from beam_markdown.cli.terminal import counted, say, show
from beam_markdown.job.delivery import TargetReport
from beam_markdown.storage.summary import Summary

_SHOWN = 20


class Report(Struct):
    summary: Summary
    target: TargetReport | None
    would_delete: list[dict[str, str]] | None


def list_problems(summary: Summary) -> None:
    if summary.changed_settings:  # a forgotten flag would otherwise go unnoticed
        say(f"note: settings differ from the last run's: {', '.join(summary.changed_settings)}")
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


def describe_target(report: TargetReport, quiet: bool) -> None:
    if not quiet:
        show(f"  target:    {report}")
    if report.unsent_fields and report.written:
        say(f"warning: the target has no field for {', '.join(report.unsent_fields)}")
    for item in report.refused:
        say(f"refused: {item}")
    if report.problem:
        say(f"error: cannot update {report.target}: {report.problem.rstrip('.')}.")
    if not report.is_complete:
        owed = "what is missing" if report.problem else counted(report.failed, "item")
        say(f"The run is committed. The next run with this target sends {owed} again.")
