"""What a pipeline hands back to the command, and how it reads."""

from typing import Any

from msgspec import Struct

from beam_markdown.cli.followup import FollowupReport
from beam_markdown.cli.terminal import print_message, print_result
from beam_markdown.indexing.settings_guard import flag_of
from beam_markdown.output.state import SECTIONS, changes_folder
from beam_markdown.output.summary import Summary
from beam_markdown.stores.location import as_folder

_SHOWN = 20


class Report(Struct):
    summary: Summary
    followup: FollowupReport
    would_delete: list[dict[str, str]] | None


def list_problems(summary: Summary) -> None:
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


def describe_output(summary: Summary, output: str) -> None:
    folder, counts = as_folder(output), summary.documents
    print_result(f"  sections:  {folder}{SECTIONS}*.{summary.format}")
    if counts.add or counts.update or counts.move or counts.delete:
        print_result(f"  changes:   {folder}{changes_folder(summary.run)}*.{summary.format}")
